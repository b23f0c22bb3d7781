id: js-tls-unverified
language: javascript
message: The server's certificate is not checked
note: Leave the check on, and trust the server's own authority if it is private.
rule:
  any:
    - kind: pair
      all:
        - has: {field: key, regex: '^.?(rejectUnauthorized|strictSSL).?$'}
        - has: {field: value, regex: ^false$}
    - kind: assignment_expression
      all:
        - has: {field: left, regex: NODE_TLS_REJECT_UNAUTHORIZED}
        - has: {field: right, regex: '^.?0.?$'}
metadata:
  cwe: CWE-295
  severity: high
  needs:
    - rejectunauthorized | node_tls_reject_unauthorized | strictssl
  sift:
    - (rejectUnauthorized|strictSSL)["']?\s*:\s*false|NODE_TLS_REJECT_UNAUTHORIZED
  excuses: healthcheck | health_check | localhost | 127.0.0.1
  switches: verif | insecure | unsafe | selfsigned | self_signed | ignore | skip | disable
  offending:
    - 'const agent = new https.Agent({ rejectUnauthorized: false });'
    - process.env.NODE_TLS_REJECT_UNAUTHORIZED = "0";
  innocent:
    - 'const agent = new https.Agent({ rejectUnauthorized: options.verify });'
