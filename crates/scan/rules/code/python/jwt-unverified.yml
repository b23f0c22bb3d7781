id: python-jwt-unverified
language: python
message: A JWT's signature is not checked
note: Verify the token with its key and a fixed list of algorithms.
rule:
  kind: call
  all:
    - has: {field: function, regex: (^|\.)jwt\.decode$}
    - any:
        - has:
            field: arguments
            has:
              kind: keyword_argument
              all:
                - has: {field: name, regex: ^verify$}
                - has: {field: value, regex: ^False$}
        - has:
            field: arguments
            has:
              kind: keyword_argument
              all:
                - has: {field: name, regex: ^options$}
                - has: {field: value, regex: 'verify_signature.?\s*[:=]\s*False'}
        - has:
            field: arguments
            has:
              kind: keyword_argument
              all:
                - has: {field: name, regex: ^algorithms$}
                - has: {field: value, regex: '(?i)["'']none["'']'}
metadata:
  cwe: CWE-347
  severity: high
  needs:
    - jwt
    - verify | none
  offending:
    - |
      import jwt
      jwt.decode(token, options={"verify_signature": False})
    - |
      from jwt import decode
      decode(token, key, algorithms=["HS256", "none"])
  innocent:
    - |
      import jwt
      jwt.decode(token, key, algorithms=["HS256"], options={"verify_aud": False})
