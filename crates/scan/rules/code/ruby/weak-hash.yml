id: ruby-weak-hash
language: ruby
message: MD5 or SHA-1 is used where it must resist an attacker
note: Use SHA-256 or better; for passwords, Argon2, scrypt or bcrypt.
rule:
  kind: call
  all:
    - has: {field: method, regex: ^(hexdigest|digest|base64digest|new)$}
    - has: {field: receiver, regex: 'Digest::(MD5|SHA1)$'}
metadata:
  cwe: CWE-328
  severity: medium
  needs:
    - digest::md5 | digest::sha1
  context: passw | pwd | secret | token | signature | credential | api_key | apikey | session
  excuses: fever | ntlm | cram | etag | gravatar | pwned | hibp | oauth1 | digest_auth | digestauth | websocket | radius | subsonic | lastfm | cache | random_bytes | random_int | urandom | randombytes | securerandom
  offending:
    - stored = Digest::MD5.hexdigest(password)
  innocent:
    - etag = Digest::MD5.hexdigest(body)
