id: js-weak-cipher
language: javascript
message: A broken cipher, or ECB mode, is used
note: Use AES-GCM or ChaCha20-Poly1305.
rule:
  any:
    - kind: call_expression
      has: {field: function, regex: (^|\.)createCipher$}
    - kind: call_expression
      all:
        - has: {field: function, regex: (^|\.)createCipheriv$}
        - has:
            field: arguments
            has: {nthChild: 1, regex: '(?i)ecb|^.(des|rc4|bf)'}
metadata:
  cwe: CWE-327
  severity: medium
  needs:
    - createcipher
  excuses: ntlm | mschap | vnc
  offending:
    - crypto.createCipheriv("aes-128-ecb", key, null);
  innocent:
    - crypto.createCipheriv("aes-256-gcm", key, iv);
