id: csharp-path-traversal
language: csharp
message: A request chooses the path of a file
note: Keep only the last part of the name, or resolve the path and check that it is still inside its folder.
rule:
  any:
    - kind: invocation_expression
      all:
        - has: {field: function, regex: '(^|\.)File\.(Read|Write|Append|Open|Delete)[A-Za-z]*$|^PhysicalFile$'}
        - has:
            field: arguments
            has: {nthChild: 1, pattern: $PATH}
    - kind: object_creation_expression
      all:
        - has: {field: type, regex: FileStream$}
        - has:
            field: arguments
            has: {nthChild: 1, pattern: $PATH}
metadata:
  cwe: CWE-22
  severity: high
  needs:
    - file. | filestream | physicalfile
    - request. | request[ | [from | [http
  flow: {PATH: request}
  offending:
    - |
      class A {
        [HttpGet]
        string Show(string name) { return File.ReadAllText(Path.Combine(Root, name)); }
      }
  innocent:
    - |
      class A {
        [HttpGet]
        string Show(string name) { return File.ReadAllText(Path.Combine(Root, Path.GetFileName(name))); }
      }
