id: js-mongo-injection
language: javascript
message: A MongoDB $where clause is built from a value that can vary
note: Use the query's own operators.
rule:
  kind: pair
  all:
    - has: {field: key, regex: \$where}
    - has: {field: value, pattern: $CODE}
metadata:
  cwe: CWE-943
  severity: high
  needs:
    - $where
  flow: {CODE: built}
  offending:
    - 'function find(name) { return users.find({ $where: `this.name == "${name}"` }); }'
  innocent:
    - 'users.find({ $where: "this.a > this.b" });'
