id: php-file-inclusion
language: php
message: A request chooses a file to run
note: Pick the file from a fixed list.
rule:
  any:
    - {kind: include_expression}
    - {kind: include_once_expression}
    - {kind: require_expression}
    - {kind: require_once_expression}
  has: {nthChild: 1, pattern: $PATH}
metadata:
  cwe: CWE-98
  severity: critical
  needs:
    - include | require
    - $_get | $_post | $_request | $_cookie | $request->
  sift:
    - (?i)(?m)(^|[^\w'"$>])(include|require)(_once)?[\s(][^;\n]*\$
  flow: {PATH: request}
  offending:
    - |
      $page = $_GET["page"];
      include "pages/" . $page;
  innocent:
    - |
      $page = $_GET["page"];
      if (in_array($page, PAGES)) { include "pages/" . $page; }
