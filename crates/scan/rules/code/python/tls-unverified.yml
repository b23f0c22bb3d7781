id: python-tls-unverified
language: python
message: The server's certificate is not checked
note: Leave the check on, and trust the server's own authority if it is private.
rule:
  any:
    - kind: call
      all:
        - has: {field: function, regex: '^(requests|httpx|aiohttp)\.|([Ss]ession|[Cc]lient)(\(\))?\.(get|post|put|patch|delete|head|request|send)$'}
        - has:
            field: arguments
            has:
              kind: keyword_argument
              all:
                - has: {field: name, regex: ^(verify|verify_ssl)$}
                - has: {field: value, pattern: $CHECK}
    - kind: assignment
      all:
        - has: {field: left, regex: \.verify$}
        - has: {field: right, pattern: $CHECK}
metadata:
  cwe: CWE-295
  severity: high
  needs:
    - verify= | verify = | verify_ssl | requests | httpx | aiohttp
    - 'false'
  sift:
    - verify(_ssl)?\s*=\s*[^\sT=]
  flow: {CHECK: 'false'}
  excuses: healthcheck | health_check | localhost | 127.0.0.1
  switches: verif | insecure | unsafe | selfsigned | self_signed | ignore | skip | disable
  offending:
    - |
      import requests
      requests.get(url, verify=False)
    - |
      def fetch(url):
          check = False
          return requests.post(url, verify=check)
    - session.verify = False
    - |
      import requests as web
      web.get(url, verify=False)
  innocent:
    - requests.get(url, verify=True, stream=False)
    - |
      def fetch(url, check=False):
          return requests.get(url, verify=check)
    - |
      import requests
      if options.insecure:
          requests.get(url, verify=False)
