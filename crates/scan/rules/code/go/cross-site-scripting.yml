id: go-cross-site-scripting
language: go
message: A request's data is written into a page unescaped
note: Escape it, or render it through a template that does.
rule:
  kind: call_expression
  all:
    - has: {field: function, regex: ^template\.HTML$}
    - has:
        field: arguments
        has: {nthChild: 1, pattern: $HTML}
metadata:
  cwe: CWE-79
  severity: high
  needs:
    - template.html(
    - .url | formvalue | pathvalue | .query( | .param( | mux.vars | urlparam | queryparam | postform
  flow: {HTML: request}
  offending:
    - |
      package main
      func hello(w http.ResponseWriter, r *http.Request) { show(template.HTML(r.FormValue("name"))) }
  innocent:
    - |
      package main
      func rule(r *http.Request) { show(r.URL, template.HTML("<hr>")) }
