id: go-jwt-unverified
language: go
message: A JWT's signature is not checked
note: Verify the token with its key and a fixed list of algorithms.
rule:
  any:
    - kind: call_expression
      has: {field: function, regex: \.ParseUnverified$}
    - {kind: selector_expression, regex: \.UnsafeAllowNoneSignatureType$}
metadata:
  cwe: CWE-347
  severity: high
  needs:
    - parseunverified | unsafeallownonesignaturetype
  offending:
    - |
      package main
      func user(token string) { new(jwt.Parser).ParseUnverified(token, claims) }
  innocent:
    - |
      package main
      func user(token string) { jwt.Parse(token, keyOf) }
