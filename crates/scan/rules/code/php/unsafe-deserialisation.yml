id: php-unsafe-deserialisation
language: php
message: Data that can vary is deserialised into arbitrary objects
note: Use a format that holds only data, such as JSON.
rule:
  kind: function_call_expression
  all:
    - has: {field: function, regex: '(?i)^\\?(unserialize)$'}
    - has:
        field: arguments
        has: {nthChild: 1, pattern: $DATA}
    - not:
        has:
          field: arguments
          has: {regex: allowed_classes}
metadata:
  cwe: CWE-502
  severity: critical
  needs:
    - unserialize
    - $_get | $_post | $_request | $_cookie | $request->
  flow: {DATA: request}
  offending:
    - $cart = unserialize(base64_decode($_COOKIE["cart"]));
  innocent:
    - $cart = unserialize($_COOKIE["cart"], ["allowed_classes" => false]);
