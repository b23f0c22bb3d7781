id: go-path-traversal
language: go
message: A request chooses the path of a file
note: Keep only the last part of the name, or resolve the path and check that it is still inside its folder.
rule:
  any:
    - kind: call_expression
      all:
        - has: {field: function, regex: ^(os|ioutil)\.(Open|OpenFile|ReadFile|WriteFile|Create|Remove|RemoveAll)$}
        - has:
            field: arguments
            has: {nthChild: 1, pattern: $PATH}
    - kind: call_expression
      all:
        - has: {field: function, regex: ^http\.ServeFile$}
        - has:
            field: arguments
            has:
              nthChild: 3
              pattern: $PATH
              not: {regex: URL\.Path}
metadata:
  cwe: CWE-22
  severity: high
  needs:
    - os.open | readfile | writefile | os.create | os.remove | servefile
    - .url | formvalue | pathvalue | .query( | .param( | mux.vars | urlparam | queryparam | postform
  flow: {PATH: request}
  offending:
    - |
      package main
      func show(w http.ResponseWriter, r *http.Request) {
        name := r.URL.Query().Get("name")
        data, _ := os.ReadFile(filepath.Join("/srv", name))
      }
  innocent:
    - |
      package main
      func show(w http.ResponseWriter, r *http.Request) { os.ReadFile(filepath.Join("/srv", filepath.Base(r.FormValue("name")))) }
