id: python-request-forgery
language: python
message: A request chooses the host that the server calls
note: Check the host against a list of those allowed.
rule:
  kind: call
  all:
    - has: {field: function, regex: ^(requests|httpx)\.(get|post|put|patch|delete|head)$|(^|\.)urlopen$}
    - has:
        field: arguments
        has: {nthChild: 1, pattern: $URL}
metadata:
  cwe: CWE-918
  severity: high
  needs:
    - requests. | httpx. | urlopen | urllib.request
    - request. | req. | .route( | @app. | @router. | get_argument
  flow: {URL: request_first}
  offending:
    - |
      def preview():
          url = request.args["url"]
          return requests.get(url).text
  innocent:
    - |
      def user():
          return requests.get("https://api.example/users/" + request.args["id"])
