id: js-unsafe-deserialisation
language: javascript
message: Data that can vary is deserialised into arbitrary objects
note: Use a format that holds only data, such as JSON.
rule:
  kind: call_expression
  all:
    - has: {field: function, regex: ^(node_serialize\.unserialize|funcster\.deepDeserialize|serialize_to_js\.deserialize)$}
    - has:
        field: arguments
        has: {nthChild: 1, pattern: $DATA}
metadata:
  cwe: CWE-502
  severity: high
  needs:
    - node-serialize | node_serialize | funcster | serialize-to-js | serialize_to_js
  flow: {DATA: varying}
  offending:
    - |
      const codec = require("node-serialize");
      function load(text) { return codec.unserialize(text); }
  innocent:
    - |
      const codec = require("node-serialize");
      function save(cart) { return codec.serialize(cart); }
