id: js-request-forgery
language: javascript
message: A request chooses the host that the server calls
note: Check the host against a list of those allowed.
rule:
  kind: call_expression
  all:
    - has: {field: function, regex: '^(fetch|node_fetch|got|axios|(axios|got|needle|https?)\.(get|post|put|delete|head))$'}
    - has:
        field: arguments
        has:
          nthChild: 1
          pattern: $URL
          not: {kind: object}
metadata:
  cwe: CWE-918
  severity: high
  needs:
    - axios | fetch( | http.get | https.get | needle | got(
    - req.query | req.params | req.body
  flow: {URL: request_first}
  offending:
    - app.get("/", async (req, res) => res.send(await fetch(req.query.url)));
  innocent:
    - app.get("/", (req) => fetch(`https://api.example/users/${req.params.id}`));
