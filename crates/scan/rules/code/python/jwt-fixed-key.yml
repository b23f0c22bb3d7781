id: python-jwt-fixed-key
language: python
message: A JWT is signed with a key that is written in the source
note: Replace the key, and read the new one from the environment.
rule:
  kind: call
  all:
    - has: {field: function, regex: (^|\.)jwt\.encode$}
    - has:
        field: arguments
        has: {nthChild: 2, pattern: $KEY}
metadata:
  cwe: CWE-321
  severity: high
  needs:
    - jwt
    - encode
  flow: {KEY: literal}
  offending:
    - |
      import jwt
      KEY = "not so secret"
      def sign(claims):
          return jwt.encode(claims, KEY)
  innocent:
    - |
      import jwt
      jwt.encode(claims, os.environ["KEY"])
