id: python-weak-hash
language: python
message: MD5 or SHA-1 is used where it must resist an attacker
note: Use SHA-256 or better; for passwords, Argon2, scrypt or bcrypt.
rule:
  any:
    - kind: call
      has: {field: function, regex: ^hashlib\.(md5|sha1)$}
    - kind: call
      all:
        - has: {field: function, regex: ^hashlib\.new$}
        - has:
            field: arguments
            has: {nthChild: 1, regex: '(?i)^.(md5|sha1).$'}
  not:
    has:
      field: arguments
      has:
        kind: keyword_argument
        all:
          - has: {field: name, regex: ^usedforsecurity$}
          - has: {field: value, regex: 'False'}
metadata:
  cwe: CWE-328
  severity: medium
  needs:
    - md5 | sha1 | hashlib.md5
    - hashlib
  sift:
    - \b(md5|sha1|MD5|SHA1)\b
  context: passw | pwd | secret | token | signature | credential | api_key | apikey | session
  excuses: fever | ntlm | cram | etag | gravatar | pwned | hibp | oauth1 | digest_auth | digestauth | websocket | radius | subsonic | lastfm | cache | random_bytes | random_int | urandom | randombytes | securerandom
  offending:
    - |
      import hashlib
      def f(password):
          digest = hashlib.md5()
          digest.update(password)
    - |
      from hashlib import md5
      def store(password):
          return md5(password.encode()).hexdigest()
    - |
      import hashlib as h
      token = h.new("sha1", seed)
  innocent:
    - |
      import hashlib
      etag = hashlib.md5(body).hexdigest()
    - |
      import hashlib
      hashlib.md5(token, usedforsecurity=False)
