id: js-regex-from-request
language: javascript
message: A request supplies a regular expression, which can take for ever
note: Escape it, or search for it as plain text.
rule:
  kind: new_expression
  all:
    - has: {field: constructor, regex: ^RegExp$}
    - has:
        field: arguments
        has:
          nthChild: 1
          pattern: $PATTERN
          not: {regex: \.replace}
metadata:
  cwe: CWE-1333
  severity: medium
  needs:
    - new regexp(
    - req.query | req.params | req.body
  flow: {PATTERN: request}
  offending:
    - app.get("/", (req) => find(new RegExp(req.query.q, "i")));
  innocent:
    - app.get("/", (req) => find(new RegExp(escapeRegExp(req.query.q))));
