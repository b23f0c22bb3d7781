id: php-debug-on
language: php
message: Debugging is switched on
note: Read the switch from the environment, and leave it off by default.
rule:
  kind: function_call_expression
  all:
    - has: {field: function, regex: '(?i)^\\?(ini_set)$'}
    - has:
        field: arguments
        has: {nthChild: 1, regex: display_errors}
    - has:
        field: arguments
        has: {nthChild: 2, regex: '(?i)^.?(1|on|true).?$'}
    - not:
        inside: {stopBy: end, any: [{kind: if_statement}, {kind: case_statement}]}
metadata:
  cwe: CWE-489
  severity: low
  needs:
    - display_errors
  offending:
    - ini_set("display_errors", "1");
  innocent:
    - if (DEBUG) { ini_set("display_errors", "1"); }
