id: python-tls-context-unverified
language: python
message: The server's certificate is not checked
note: Leave the check on, and trust the server's own authority if it is private.
rule:
  any:
    - {kind: attribute, regex: ^ssl\._create_unverified_context$}
    - kind: assignment
      all:
        - has: {field: left, regex: \.verify_mode$}
        - has: {field: right, regex: CERT_NONE$}
    - kind: keyword_argument
      all:
        - has: {field: name, regex: ^cert_reqs$}
        - has: {field: value, regex: CERT_NONE}
metadata:
  cwe: CWE-295
  severity: high
  needs:
    - _create_unverified_context | cert_none | ssl.cert_none
  switches: verif | insecure | unsafe | selfsigned | self_signed | ignore | skip | disable
  offending:
    - |
      import ssl
      context = ssl._create_unverified_context()
    - context.verify_mode = ssl.CERT_NONE
  innocent:
    - |
      if context.verify_mode == ssl.CERT_NONE:
          warn()
