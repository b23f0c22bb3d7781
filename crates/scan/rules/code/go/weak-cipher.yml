id: go-weak-cipher
language: go
message: A broken cipher, or ECB mode, is used
note: Use AES-GCM or ChaCha20-Poly1305.
rule:
  kind: call_expression
  has: {field: function, regex: '^(des\.New(TripleDES)?Cipher|rc4\.NewCipher)$'}
metadata:
  cwe: CWE-327
  severity: medium
  needs:
    - des.new | rc4.new
  excuses: ntlm | mschap | vnc
  offending:
    - |
      package main
      func lock(key []byte) { des.NewCipher(key) }
  innocent:
    - |
      package main
      func lock(key []byte) { aes.NewCipher(key) }
