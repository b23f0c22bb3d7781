id: java-code-injection
language: java
message: Text that can vary is run as code
note: Parse the text as data, or pick the action from a fixed table.
rule:
  kind: method_invocation
  all:
    - has: {field: name, regex: ^(parseExpression|eval|evaluate)$}
    - has:
        field: arguments
        has: {nthChild: 1, pattern: $CODE}
metadata:
  cwe: CWE-95
  severity: critical
  needs:
    - parseexpression | scriptengine | groovyshell
    - getparameter | getheader | @requestparam | @pathvariable | @queryparam | @pathparam | @requestbody | getpathinfo
  flow: {CODE: request}
  offending:
    - |
      class A {
        void run(@RequestParam String sum) { parser.parseExpression(sum).getValue(); }
      }
  innocent:
    - |
      class A {
        void run(@RequestParam String sum) { parser.parseExpression("a + b").getValue(sum); }
      }
