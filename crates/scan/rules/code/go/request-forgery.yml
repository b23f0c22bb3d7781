id: go-request-forgery
language: go
message: A request chooses the host that the server calls
note: Check the host against a list of those allowed.
rule:
  any:
    - kind: call_expression
      all:
        - has: {field: function, regex: ^http\.(Get|Post|Head)$}
        - has:
            field: arguments
            has: {nthChild: 1, pattern: $URL}
    - kind: call_expression
      all:
        - has: {field: function, regex: ^http\.NewRequest$}
        - has:
            field: arguments
            has: {nthChild: 2, pattern: $URL}
metadata:
  cwe: CWE-918
  severity: high
  needs:
    - http.get | http.post | http.newrequest
    - .url | formvalue | pathvalue | .query( | .param( | mux.vars | urlparam | queryparam | postform
  flow: {URL: request_first}
  offending:
    - |
      package main
      func preview(w http.ResponseWriter, r *http.Request) { http.Get(r.FormValue("url")) }
  innocent:
    - |
      package main
      func user(w http.ResponseWriter, r *http.Request) { http.Get("https://api.example/" + r.FormValue("id")) }
