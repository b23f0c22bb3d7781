id: java-jwt-unverified
language: java
message: A JWT's signature is not checked
note: Verify the token with its key and a fixed list of algorithms.
rule:
  any:
    - kind: method_invocation
      has: {field: name, regex: ^parse(ClaimsJwt|PlaintextJwt|UnsecuredClaims)$}
    - kind: method_invocation
      all:
        - has: {field: name, regex: ^none$}
        - has: {field: object, regex: ^Algorithm$}
    - kind: method_invocation
      all:
        - has: {field: name, regex: ^decode$}
        - has: {field: object, regex: ^JWT$}
        - not:
            inside: {stopBy: end, kind: program, regex: '[vV]erif'}
metadata:
  cwe: CWE-347
  severity: high
  needs:
    - parseclaimsjwt | parseplaintextjwt | algorithm.none | parseunsecured | jwt.decode
  offending:
    - |
      class A {
        void user(String token) { JWT.decode(token); }
      }
    - |
      class A {
        void user(String token) { Jwts.parser().parseClaimsJwt(token); }
      }
  innocent:
    - |
      class A {
        void user(String token) { Jwts.parser().setSigningKey(key).parseClaimsJws(token); }
      }
