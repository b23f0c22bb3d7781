id: python-weak-random
language: python
message: A predictable random value is used as a secret
note: Use the secrets module.
rule:
  kind: call
  all:
    - has: {field: function, regex: '^random\.(random|randint|choices?|getrandbits|randrange|sample)$'}
    - inside:
        stopBy: end
        any:
          - kind: assignment
            has: {field: left, regex: '(?i)passw|secret|api_?key|salt|otp|(^|reset|auth|session|access|csrf|invite|verification)_?token'}
          - kind: function_definition
            has: {field: name, regex: '(?i)(make|new|gen|create|random).*(passw|secret|token|api_key|apikey|salt|nonce|otp)'}
metadata:
  cwe: CWE-338
  severity: medium
  needs:
    - import random | from random | random.choice
    - passw | secret | token | api_key | apikey | salt | nonce | otp
  context: passw | secret | token | api_key | apikey | salt | nonce | otp
  offending:
    - |
      import random
      token = "".join(random.choice(LETTERS) for _ in range(32))
  innocent:
    - |
      import random
      delay = random.random()  # before the token is renewed
    - |
      import random
      token = random.SystemRandom().choice(LETTERS)
