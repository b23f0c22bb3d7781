id: java-weak-hash
language: java
message: MD5 or SHA-1 is used where it must resist an attacker
note: Use SHA-256 or better; for passwords, Argon2, scrypt or bcrypt.
rule:
  any:
    - kind: method_invocation
      all:
        - has: {field: name, regex: ^getInstance$}
        - has: {field: object, regex: MessageDigest$}
        - has:
            field: arguments
            has: {nthChild: 1, regex: '(?i)^"(md5|sha-?1)"$'}
    - kind: method_invocation
      all:
        - has: {field: name, regex: ^(md5|sha1)}
        - has: {field: object, regex: DigestUtils$}
metadata:
  cwe: CWE-328
  severity: medium
  needs:
    - messagedigest | digestutils
    - md5 | sha1 | sha-1
  context: passw | pwd | secret | token | signature | credential | api_key | apikey | session
  excuses: fever | ntlm | cram | etag | gravatar | pwned | hibp | oauth1 | digest_auth | digestauth | websocket | radius | subsonic | lastfm | cache | random_bytes | random_int | urandom | randombytes | securerandom
  offending:
    - |
      class A {
        void f(String password) {
          MessageDigest digest = MessageDigest.getInstance("MD5");
          digest.update(password.getBytes());
        }
      }
    - |
      import static java.security.MessageDigest.getInstance;
      class A {
        byte[] hashPassword(byte[] text) { return getInstance("MD5").digest(text); }
      }
  innocent:
    - |
      class A {
        byte[] etag(byte[] body) { return MessageDigest.getInstance("MD5").digest(body); }
      }
