id: go-debug-on
language: go
message: Debugging is switched on
note: Read the switch from the environment, and leave it off by default.
rule:
  kind: call_expression
  all:
    - has: {field: function, regex: ^gin\.SetMode$}
    - has:
        field: arguments
        has: {nthChild: 1, regex: DebugMode$}
    - not:
        inside:
          stopBy: end
          any:
            - {kind: if_statement}
            - {kind: expression_case}
            - {kind: default_case}
metadata:
  cwe: CWE-489
  severity: low
  needs:
    - gin.debugmode
  offending:
    - |
      package main
      func main() { gin.SetMode(gin.DebugMode) }
  innocent:
    - |
      package main
      func main() {
        if debug { gin.SetMode(gin.DebugMode) }
      }
