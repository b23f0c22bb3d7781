id: js-weak-hash
language: javascript
message: MD5 or SHA-1 is used where it must resist an attacker
note: Use SHA-256 or better; for passwords, Argon2, scrypt or bcrypt.
rule:
  kind: call_expression
  all:
    - has: {field: function, regex: (^|\.)createHash$}
    - has:
        field: arguments
        has: {nthChild: 1, regex: '(?i)^.(md5|sha1).$'}
metadata:
  cwe: CWE-328
  severity: medium
  needs:
    - createhash
    - md5 | sha1
  context: passw | pwd | secret | token | signature | credential | api_key | apikey | session
  excuses: fever | ntlm | cram | etag | gravatar | pwned | hibp | oauth1 | digest_auth | digestauth | websocket | radius | subsonic | lastfm | cache | random_bytes | random_int | urandom | randombytes | securerandom
  offending:
    - const digest = crypto.createHash("md5").update(password).digest("hex");
  innocent:
    - const etag = crypto.createHash("md5").update(body).digest("hex");
    - crypto.createHash("sha256").update(password);
