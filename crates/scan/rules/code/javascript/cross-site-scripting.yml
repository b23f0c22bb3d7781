id: js-cross-site-scripting
language: javascript
message: A request's data is written into a page unescaped
note: Escape it, or render it through a template that does.
rule:
  kind: call_expression
  all:
    - has: {field: function, regex: ^res\.(send|write|end)$}
    - has:
        field: arguments
        has: {nthChild: 1, pattern: $HTML}
metadata:
  cwe: CWE-79
  severity: high
  needs:
    - res.send | res.write | res.end
    - req.query | req.params | req.body | req.url
  flow: {HTML: markup}
  offending:
    - |
      app.get("/", (req, res) => {
        const name = req.query.name;
        res.send(`<h1>Hello ${name}</h1>`);
      });
  innocent:
    - app.get("/", (req, res) => res.send(`<h1>${escapeHtml(req.query.name)}</h1>`));
    - 'app.post("/", (req, res) => res.send({ name: req.body.name }));'
