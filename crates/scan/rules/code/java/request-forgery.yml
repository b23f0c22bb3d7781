id: java-request-forgery
language: java
message: A request chooses the host that the server calls
note: Check the host against a list of those allowed.
rule:
  kind: object_creation_expression
  all:
    - has: {field: type, regex: (^|\.)URL$}
    - has:
        field: arguments
        has: {nthChild: 1, pattern: $URL}
metadata:
  cwe: CWE-918
  severity: high
  needs:
    - new url(
    - getparameter | getheader | @requestparam | @pathvariable | @queryparam | @pathparam | @requestbody | getpathinfo
  flow: {URL: request_first}
  offending:
    - |
      class A {
        void preview(@RequestParam String url) { new URL(url).openStream(); }
      }
  innocent:
    - |
      class A {
        void user(@RequestParam String id) { new URL("https://api.example/" + id).openStream(); }
      }
