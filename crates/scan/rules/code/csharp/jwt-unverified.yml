id: csharp-jwt-unverified
language: csharp
message: A JWT's signature is not checked
note: Verify the token with its key and a fixed list of algorithms.
rule:
  kind: assignment_expression
  all:
    - has: {field: left, regex: RequireSignedTokens$}
    - has: {field: right, regex: ^false$}
metadata:
  cwe: CWE-347
  severity: high
  needs:
    - requiresignedtokens
  offending:
    - |
      class A {
        void Set() { var rules = new TokenValidationParameters { RequireSignedTokens = false }; }
      }
  innocent:
    - |
      class A {
        void Set() { var rules = new TokenValidationParameters { RequireSignedTokens = true }; }
      }
