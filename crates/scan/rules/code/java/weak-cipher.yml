id: java-weak-cipher
language: java
message: A broken cipher, or ECB mode, is used
note: Use AES-GCM or ChaCha20-Poly1305.
rule:
  kind: method_invocation
  all:
    - has: {field: name, regex: ^getInstance$}
    - has: {field: object, regex: Cipher$}
    - has:
        field: arguments
        has: {nthChild: 1, regex: '^"(DES|RC[24]|Blowfish|AES"|AES/ECB)'}
metadata:
  cwe: CWE-327
  severity: medium
  needs:
    - cipher.getinstance
  excuses: ntlm | mschap | vnc
  offending:
    - |
      class A {
        void lock() { Cipher.getInstance("AES/ECB/PKCS5Padding"); }
      }
  innocent:
    - |
      class A {
        void lock() { Cipher.getInstance("AES/GCM/NoPadding"); }
      }
