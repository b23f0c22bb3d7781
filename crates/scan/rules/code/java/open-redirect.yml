id: java-open-redirect
language: java
message: A request chooses where the browser is sent
note: Allow only paths of your own site.
rule:
  kind: method_invocation
  all:
    - has: {field: name, regex: ^sendRedirect$}
    - has:
        field: arguments
        has: {nthChild: 1, pattern: $URL}
metadata:
  cwe: CWE-601
  severity: medium
  needs:
    - sendredirect
    - getparameter | getheader | @requestparam | @pathvariable | @queryparam | @pathparam | @requestbody | getpathinfo
  flow: {URL: request_first}
  excuses: referer | referrer
  offending:
    - |
      class A {
        void login(HttpServletRequest request) { response.sendRedirect(request.getParameter("next")); }
      }
  innocent:
    - |
      class A {
        void show(HttpServletRequest request) { response.sendRedirect("/users/" + request.getParameter("id")); }
      }
