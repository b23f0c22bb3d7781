id: js-jwt-unverified
language: javascript
message: A JWT's signature is not checked
note: Verify the token with its key and a fixed list of algorithms.
rule:
  any:
    - kind: call_expression
      all:
        - has: {field: function, regex: ^(jsonwebtoken|jwt)\.verify$}
        - has:
            field: arguments
            has:
              kind: object
              has:
                kind: pair
                all:
                  - has: {field: key, regex: '^.?(algorithms).?$'}
                  - has: {field: value, regex: '(?i)["'']none["'']'}
    - kind: call_expression
      all:
        - has: {field: function, regex: ^(jsonwebtoken|jwt)\.decode$}
        - not:
            has:
              field: arguments
              has:
                nthChild: 2
                not: {kind: object}
        - not:
            inside: {stopBy: end, kind: program, regex: '[vV]erify'}
metadata:
  cwe: CWE-347
  severity: high
  needs:
    - jsonwebtoken | jwt
  sift:
    - '["''](?i:none)["'']\s*[,\]]|\bdecode\b'
    - jsonwebtoken|jwt\.(decode|verify)
  offending:
    - |
      import tokens from "jsonwebtoken";
      tokens.verify(token, key, { algorithms: ["HS256", "none"] });
    - |
      const jwt = require("jsonwebtoken");
      function user(req) { return jwt.decode(req.headers.authorization); }
  innocent:
    - |
      const jwt = require("jsonwebtoken");
      const header = jwt.decode(token, { complete: true });
      jwt.verify(token, keyFor(header), { algorithms: ["RS256"] });
