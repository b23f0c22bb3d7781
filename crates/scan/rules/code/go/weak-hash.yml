id: go-weak-hash
language: go
message: MD5 or SHA-1 is used where it must resist an attacker
note: Use SHA-256 or better; for passwords, Argon2, scrypt or bcrypt.
rule:
  kind: call_expression
  has: {field: function, regex: ^(md5|sha1)\.(Sum|New)$}
metadata:
  cwe: CWE-328
  severity: medium
  needs:
    - crypto/md5 | crypto/sha1 | md5.sum | sha1.sum
  context: passw | pwd | secret | token | signature | credential | api_key | apikey | session
  excuses: fever | ntlm | cram | etag | gravatar | pwned | hibp | oauth1 | digest_auth | digestauth | websocket | radius | subsonic | lastfm | cache | random_bytes | random_int | urandom | randombytes | securerandom
  offending:
    - |
      package main
      import "crypto/sha1"
      func f(password string) {
        h := sha1.New()
        io.WriteString(h, password)
      }
    - |
      package main
      import weak "crypto/md5"
      func store(password string) { weak.Sum([]byte(password)) }
  innocent:
    - |
      package main
      import "crypto/md5"
      func etag(body []byte) { md5.Sum(body) }
