id: go-query-injection
language: go
message: Part of a query is built from a request's data
note: Pass values as the query's parameters, and pick names from a fixed list.
rule:
  kind: call_expression
  all:
    - has: {field: function, regex: \.(Where|Order|Having)$}
    - has:
        field: arguments
        has: {nthChild: 1, pattern: $SQL}
metadata:
  cwe: CWE-89
  severity: critical
  needs:
    - .where( | .order( | .having(
    - .url | formvalue | pathvalue | .query( | .param( | mux.vars | urlparam | queryparam | postform
  flow: {SQL: built_from_request}
  offending:
    - |
      package main
      func find(r *http.Request) { db.Where("name = " + r.FormValue("name")) }
  innocent:
    - |
      package main
      func find(r *http.Request) { db.Where("name = ?", r.FormValue("name")) }
