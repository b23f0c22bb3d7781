id: js-open-redirect
language: javascript
message: A request chooses where the browser is sent
note: Allow only paths of your own site.
rule:
  kind: call_expression
  all:
    - has: {field: function, regex: ^(res|ctx|reply)\.redirect$}
    - has:
        field: arguments
        has:
          nthChild: {position: 1, reverse: true}
          pattern: $URL
metadata:
  cwe: CWE-601
  severity: medium
  needs:
    - .redirect(
    - .query | .params | .body
  flow: {URL: request_first}
  excuses: referer | referrer
  offending:
    - app.get("/", (req, res) => res.redirect(302, req.query.next));
  innocent:
    - app.get("/", (req, res) => res.redirect("/users/" + req.params.id));
