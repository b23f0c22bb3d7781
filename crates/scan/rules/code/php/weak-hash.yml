id: php-weak-hash
language: php
message: MD5 or SHA-1 is used where it must resist an attacker
note: Use SHA-256 or better; for passwords, Argon2, scrypt or bcrypt.
rule:
  kind: function_call_expression
  has: {field: function, regex: '(?i)^\\?(md5|sha1)$'}
metadata:
  cwe: CWE-328
  severity: medium
  needs:
    - md5( | sha1(
    - passw | pwd | secret | token | signature | credential | api_key | apikey | session
  context: passw | pwd | secret | token | signature | credential | api_key | apikey | session
  offending:
    - $stored = md5($password);
  innocent:
    - $etag = md5($body); // not the password
