id: js-weak-random
language: javascript
message: A predictable random value is used as a secret
note: Use crypto.randomBytes or crypto.randomUUID.
rule:
  pattern: Math.random()
  inside:
    stopBy: {kind: statement_block}
    any:
      - kind: variable_declarator
        has: {field: name, regex: '(?i)passw|secret|api_?key|salt|otp|(^|reset|auth|session|access|csrf|invite|verification)_?token'}
      - kind: assignment_expression
        has: {field: left, regex: '(?i)passw|secret|api_?key|salt|otp|(^|reset|auth|session|access|csrf|invite|verification)_?token'}
metadata:
  cwe: CWE-338
  severity: medium
  needs:
    - math.random
    - passw | secret | token | api_key | apikey | salt | nonce | otp
  sift:
    - (?i)(passw|secret|api_?key|salt|otp|token)\w*\s*\+?=[^;]*math\.random
  context: passw | secret | token | api_key | apikey | salt | nonce | otp
  offending:
    - const resetToken = Math.random().toString(36).slice(2);
  innocent:
    - const delay = Math.random() * 100; // before the token is renewed
