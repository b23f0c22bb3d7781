id: php-cross-site-scripting
language: php
message: A request's data is written into a page unescaped
note: Escape it, or render it through a template that does.
rule:
  any:
    - {kind: echo_statement}
    - {kind: print_intrinsic}
  has: {nthChild: 1, pattern: $HTML}
metadata:
  cwe: CWE-79
  severity: high
  needs:
    - echo | print | <?=
    - $_get | $_post | $_request | $_cookie
  flow: {HTML: request}
  offending:
    - <h1>Hello <?= $_GET["name"] ?></h1>
    - |
      $name = $_POST["name"];
      echo "<p>Hello $name</p>";
  innocent:
    - echo "<p>" . htmlspecialchars($_GET["name"]) . "</p>";
