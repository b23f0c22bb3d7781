id: csharp-weak-hash
language: csharp
message: MD5 or SHA-1 is used where it must resist an attacker
note: Use SHA-256 or better; for passwords, Argon2, scrypt or bcrypt.
rule:
  any:
    - kind: invocation_expression
      has: {field: function, regex: (^|\.)(MD5|SHA1)\.(Create|HashData)$}
    - kind: object_creation_expression
      has: {field: type, regex: (MD5|SHA1)(CryptoServiceProvider|Managed)$}
metadata:
  cwe: CWE-328
  severity: medium
  needs:
    - md5 | sha1
  context: passw | pwd | secret | token | signature | credential | api_key | apikey | session
  excuses: fever | ntlm | cram | etag | gravatar | pwned | hibp | oauth1 | digest_auth | digestauth | websocket | radius | subsonic | lastfm | cache | random_bytes | random_int | urandom | randombytes | securerandom
  offending:
    - |
      class A {
        void F(byte[] password) {
          using var hash = MD5.Create();
          hash.ComputeHash(password);
        }
      }
    - |
      class A {
        byte[] HashPassword(byte[] text) { return MD5.Create().ComputeHash(text); }
      }
  innocent:
    - |
      class A {
        byte[] ETag(byte[] body) { return MD5.HashData(body); }
      }
