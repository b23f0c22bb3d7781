id: php-code-injection
language: php
message: Text that can vary is run as code
note: Parse the text as data, or pick the action from a fixed table.
rule:
  kind: function_call_expression
  all:
    - has: {field: function, regex: '(?i)^\\?(eval|create_function)$'}
    - has:
        field: arguments
        has:
          nthChild: {position: 1, reverse: true}
          pattern: $CODE
metadata:
  cwe: CWE-95
  severity: high
  needs:
    - eval | create_function
  sift:
    - (?i)(^|[^\w>:$])(eval|create_function)\s*\(
  flow: {CODE: varying}
  offending:
    - function compute($sum) { return eval("return $sum;"); }
  innocent:
    - eval("return 1;");
