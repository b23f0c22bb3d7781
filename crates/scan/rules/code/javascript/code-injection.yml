id: js-code-injection
language: javascript
message: Text that can vary is run as code
note: Parse the text as data, or pick the action from a fixed table.
rule:
  any:
    - kind: call_expression
      all:
        - has: {field: function, regex: '^(window\.|globalThis\.)?eval$|^vm\.runIn(This|New)?Context$'}
        - has:
            field: arguments
            has: {nthChild: 1, pattern: $CODE}
    - kind: new_expression
      all:
        - has: {field: constructor, regex: ^Function$}
        - has:
            field: arguments
            has:
              nthChild: {position: 1, reverse: true}
              pattern: $CODE
metadata:
  cwe: CWE-95
  severity: high
  needs:
    - eval( | new function( | runin | vm.runin
  sift:
    - (^|[^\w.$]|window\.|globalThis\.)eval\(|new Function\(|runIn\w*Context
  flow: {CODE: varying}
  offending:
    - app.post("/", (req, res) => res.json(eval(req.body.sum)));
    - function compile(body) { return new Function("x", body); }
  innocent:
    - eval("require");
    - const root = new Function("return this")();
    - function go(page, script) { page.$eval(script); }
