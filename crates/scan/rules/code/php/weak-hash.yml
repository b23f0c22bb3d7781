id: php-weak-hash
language: php
message: MD5 or SHA-1 is used where it must resist an attacker
note: Use SHA-256 or better; for passwords, Argon2, scrypt or bcrypt.
rule:
  kind: function_call_expression
  has: {field: function, regex: '(?i)^\\?(md5|sha1)$'}
  # Hashing a proper hash again weakens nothing.
  not:
    has: {field: arguments, regex: '(?i)passw\w*hash'}
metadata:
  cwe: CWE-328
  severity: medium
  needs:
    - md5( | sha1(
    - passw | pwd | secret | token | signature | credential | api_key | apikey | session
  context: passw | pwd | secret | token | signature | credential | api_key | apikey | session
  excuses: fever | ntlm | cram | etag | gravatar | pwned | hibp | oauth1 | digest_auth | digestauth | websocket | radius | subsonic | lastfm | cache | random_bytes | random_int | urandom | randombytes | securerandom
  offending:
    - $stored = md5($password);
  innocent:
    - $etag = md5($body); // not the password
    - $token = md5(random_bytes(16));
    - $fever_token = md5("$user:$password");
