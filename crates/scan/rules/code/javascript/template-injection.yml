id: js-template-injection
language: javascript
message: A template is built from a value that can vary
note: Keep the template constant, and pass the value to it as a variable.
rule:
  kind: call_expression
  all:
    - has: {field: function, regex: '(?i)^(ejs|pug|handlebars|nunjucks|mustache)\.(render|renderString|compile)$|^(_|lodash)\.template$'}
    - has:
        field: arguments
        has: {nthChild: 1, pattern: $TEMPLATE}
metadata:
  cwe: CWE-1336
  severity: high
  needs:
    - ejs | pug | handlebars | nunjucks | mustache | lodash
    - .render | .compile | .template(
  sift:
    - '["''](ejs|pug|handlebars|nunjucks|mustache)["'']|(?i:\b(ejs|pug|handlebars|nunjucks|mustache))\.(render|compile)|\b(_|lodash)\.template\('
  flow: {TEMPLATE: built}
  offending:
    - |
      const engine = require("ejs");
      app.get("/", (req, res) => res.send(engine.render("<p>" + req.query.name + "</p>")));
  innocent:
    - |
      const ejs = require("ejs");
      function hello(name) { return ejs.render("<p><%= name %></p>", { name }); }
