id: php-open-redirect
language: php
message: A request chooses where the browser is sent
note: Allow only paths of your own site.
rule:
  kind: function_call_expression
  all:
    - has: {field: function, regex: '(?i)^\\?(header)$'}
    - has:
        field: arguments
        has: {nthChild: 1, pattern: $URL, regex: '(?i)^["'']location:\s*(["'']|\{?\$)'}
metadata:
  cwe: CWE-601
  severity: medium
  needs:
    - 'location:'
    - $_get | $_post | $_request | $_cookie | $request->
  flow: {URL: request}
  excuses: referer | referrer
  offending:
    - 'header("Location: " . $_GET["next"]);'
  innocent:
    - 'header("Location: /users/" . $_GET["id"]);'
