id: csharp-open-redirect
language: csharp
message: A request chooses where the browser is sent
note: Allow only paths of your own site.
rule:
  kind: invocation_expression
  all:
    - has: {field: function, regex: '^(Response\.)?Redirect$'}
    - has:
        field: arguments
        has: {nthChild: 1, pattern: $URL}
metadata:
  cwe: CWE-601
  severity: medium
  needs:
    - redirect(
    - request. | request[ | [from | [http
  flow: {URL: request_first}
  excuses: referer | referrer
  offending:
    - |
      class A {
        [HttpGet]
        IActionResult Login(string next) { return Redirect(next); }
      }
  innocent:
    - |
      class A {
        [HttpGet]
        IActionResult Login(string next) {
          if (!Url.IsLocalUrl(next)) { return Forbid(); }
          return Redirect(next);
        }
      }
