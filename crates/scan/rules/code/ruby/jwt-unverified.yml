id: ruby-jwt-unverified
language: ruby
message: A JWT's signature is not checked
note: Verify the token with its key and a fixed list of algorithms.
rule:
  kind: call
  all:
    - has: {field: method, regex: ^decode$}
    - has: {field: receiver, regex: JWT$}
    - has:
        field: arguments
        has: {nthChild: 3, pattern: $CHECK}
metadata:
  cwe: CWE-347
  severity: high
  needs:
    - jwt.decode
  flow: {CHECK: 'false'}
  offending:
    - JWT.decode(token, nil, false)
  innocent:
    - 'JWT.decode(token, key, true, algorithm: "HS256")'
