id: python-django-debug-on
language: python
message: Debugging is switched on
note: Read the switch from the environment, and leave it off by default.
ignores: ['**/*dev*.py', '**/*local*.py', '**/*test*.py']
rule:
  pattern: DEBUG = True
  inside: {stopBy: end, kind: module, regex: INSTALLED_APPS|ALLOWED_HOSTS}
  not:
    inside: {stopBy: end, kind: block}
metadata:
  cwe: CWE-489
  severity: medium
  needs:
    - debug = true | debug=true
  offending:
    - |
      DEBUG = True
      ALLOWED_HOSTS = []
  innocent:
    - DEBUG = True
    - |
      if LOCAL:
          DEBUG = True
      ALLOWED_HOSTS = []
