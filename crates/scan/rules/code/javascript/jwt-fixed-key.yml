id: js-jwt-fixed-key
language: javascript
message: A JWT is signed with a key that is written in the source
note: Replace the key, and read the new one from the environment.
rule:
  kind: call_expression
  all:
    - has: {field: function, regex: ^(jsonwebtoken|jwt)\.(sign|verify)$}
    - has:
        field: arguments
        has:
          nthChild: 2
          pattern: $KEY
          not: {kind: object}
metadata:
  cwe: CWE-321
  severity: high
  needs:
    - jsonwebtoken | jwt
    - sign | verify
  sift:
    - jsonwebtoken|jwt\.(sign|verify)\(
    - \b(sign|verify)\b
  flow: {KEY: literal}
  offending:
    - |
      const jwt = require("jsonwebtoken");
      const key = "not so secret";
      jwt.sign(claims, key);
  innocent:
    - jwt.sign(claims, process.env.KEY);
