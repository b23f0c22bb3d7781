id: ruby-tls-unverified
language: ruby
message: The server's certificate is not checked
note: Leave the check on, and trust the server's own authority if it is private.
rule:
  any:
    - kind: assignment
      all:
        - has: {field: left, regex: verify_mode$}
        - has: {field: right, regex: '^(::)?OpenSSL::SSL::VERIFY_NONE$'}
    - kind: pair
      all:
        - has: {field: key, regex: verify_mode$}
        - has: {field: value, regex: '^OpenSSL::SSL::VERIFY_NONE$'}
metadata:
  cwe: CWE-295
  severity: high
  needs:
    - verify_none
  excuses: healthcheck | health_check | localhost | 127.0.0.1
  switches: verif | insecure | unsafe | selfsigned | self_signed | ignore | skip | disable
  offending:
    - http.verify_mode = OpenSSL::SSL::VERIFY_NONE
  innocent:
    - warn if http.verify_mode == OpenSSL::SSL::VERIFY_NONE
