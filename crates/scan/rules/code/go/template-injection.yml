id: go-template-injection
language: go
message: A template is built from a value that can vary
note: Keep the template constant, and pass the value to it as a variable.
rule:
  kind: call_expression
  all:
    - has: {field: function, regex: ^template\.New\(.*\.Parse$}
    - has:
        field: arguments
        has: {nthChild: 1, pattern: $TEMPLATE}
metadata:
  cwe: CWE-1336
  severity: high
  needs:
    - template.new
    - .parse(
  flow: {TEMPLATE: request}
  offending:
    - |
      package main
      func hello(w http.ResponseWriter, r *http.Request) { template.New("t").Parse("Hello " + r.FormValue("name")) }
  innocent:
    - |
      package main
      func hello() { template.New("t").Parse("Hello {{.}}") }
