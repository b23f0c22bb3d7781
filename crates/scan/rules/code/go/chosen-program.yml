id: go-chosen-program
language: go
message: A request chooses a program to run
note: Pick the program from a fixed table.
rule:
  kind: call_expression
  all:
    - has: {field: function, regex: ^exec\.Command$}
    - has:
        field: arguments
        has: {nthChild: 1, pattern: $PROGRAM}
metadata:
  cwe: CWE-78
  severity: critical
  needs:
    - os/exec | exec.command
    - .url | formvalue | pathvalue | .query( | .param( | mux.vars | urlparam | queryparam | postform
  flow: {PROGRAM: request}
  offending:
    - |
      package main
      func run(r *http.Request) { exec.Command(r.FormValue("tool")) }
  innocent:
    - |
      package main
      func run(r *http.Request) { exec.Command("file", "--", r.FormValue("name")) }
