id: csharp-weak-cipher
language: csharp
message: A broken cipher, or ECB mode, is used
note: Use AES-GCM or ChaCha20-Poly1305.
rule:
  any:
    - kind: invocation_expression
      has: {field: function, regex: (^|\.)(DES|TripleDES|RC2)\.Create$}
    - kind: object_creation_expression
      has: {field: type, regex: (DES|RC2)CryptoServiceProvider$}
    - kind: assignment_expression
      all:
        - has: {field: left, regex: Mode$}
        - has: {field: right, regex: CipherMode\.ECB$}
metadata:
  cwe: CWE-327
  severity: medium
  needs:
    - des.create | descrypto | rc2 | ciphermode.ecb
  excuses: ntlm | mschap | vnc
  offending:
    - |
      class A {
        void Lock() { aes.Mode = CipherMode.ECB; }
      }
  innocent:
    - |
      class A {
        void Lock() { aes.Mode = CipherMode.CBC; }
      }
