id: go-tls-unverified
language: go
message: The server's certificate is not checked
note: Leave the check on, and trust the server's own authority if it is private.
rule:
  any:
    - {kind: keyed_element, regex: '^InsecureSkipVerify:\s*true$'}
    - kind: assignment_statement
      all:
        - has: {field: left, regex: \.InsecureSkipVerify$}
        - has: {field: right, regex: ^true$}
  not:
    inside:
      stopBy: end
      kind: if_statement
      has: {field: condition, regex: '(?i)insecure|skip|verif|ignore|self.?signed'}
metadata:
  cwe: CWE-295
  severity: high
  needs:
    - insecureskipverify
  excuses: healthcheck | health_check | localhost | 127.0.0.1
  switches: verif | insecure | unsafe | selfsigned | self_signed | ignore | skip | disable
  offending:
    - |
      package main
      var config = &tls.Config{InsecureSkipVerify: true}
  innocent:
    - |
      package main
      var config = &tls.Config{InsecureSkipVerify: options.Insecure}
    - |
      package main
      func set() {
        if options.Insecure { config.InsecureSkipVerify = true }
      }
