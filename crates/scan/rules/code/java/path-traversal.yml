id: java-path-traversal
language: java
message: A request chooses the path of a file
note: Keep only the last part of the name, or resolve the path and check that it is still inside its folder.
rule:
  any:
    - kind: object_creation_expression
      all:
        - has: {field: type, regex: (^|\.)(File|FileInputStream|FileOutputStream|FileReader|FileWriter)$}
        - has:
            field: arguments
            has:
              nthChild: {position: 1, reverse: true}
              pattern: $PATH
              not: {kind: object_creation_expression}
    - kind: method_invocation
      all:
        - has: {field: name, regex: ^(get|of)$}
        - has: {field: object, regex: '^Paths?$'}
        - has:
            field: arguments
            has:
              nthChild: {position: 1, reverse: true}
              pattern: $PATH
metadata:
  cwe: CWE-22
  severity: high
  needs:
    - new file | paths.get | path.of
    - getparameter | getheader | @requestparam | @pathvariable | @queryparam | @pathparam | @requestbody | getpathinfo
  flow: {PATH: request}
  offending:
    - |
      class A {
        void show(HttpServletRequest request) {
          String name = request.getParameter("name");
          new FileInputStream("/srv/" + name);
        }
      }
  innocent:
    - |
      class A {
        void show(@RequestParam String name) { new File(ROOT, FilenameUtils.getBaseName(name)); }
      }
