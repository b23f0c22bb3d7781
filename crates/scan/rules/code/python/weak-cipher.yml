id: python-weak-cipher
language: python
message: A broken cipher, or ECB mode, is used
note: Use AES-GCM or ChaCha20-Poly1305.
rule:
  any:
    - kind: call
      has: {field: function, regex: (^|\.)(DES|DES3|ARC4|Blowfish)\.new$|(^|\.)modes\.ECB$|algorithms\.(ARC4|Blowfish)$}
    - kind: call
      all:
        - has: {field: function, regex: \.new$}
        - has:
            field: arguments
            has: {regex: MODE_ECB$}
metadata:
  cwe: CWE-327
  severity: medium
  needs:
    - mode_ecb | modes.ecb | des.new | des3.new | arc4 | blowfish
  excuses: ntlm | mschap | vnc
  offending:
    - cipher = AES.new(key, AES.MODE_ECB)
    - cipher = DES.new(key)
  innocent:
    - cipher = AES.new(key, AES.MODE_GCM)
