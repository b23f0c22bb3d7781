id: php-path-traversal
language: php
message: A request chooses the path of a file
note: Keep only the last part of the name, or resolve the path and check that it is still inside its folder.
rule:
  kind: function_call_expression
  all:
    - has: {field: function, regex: '(?i)^\\?(file_get_contents|file_put_contents|fopen|readfile|unlink)$'}
    - has:
        field: arguments
        has: {nthChild: 1, pattern: $PATH}
metadata:
  cwe: CWE-22
  severity: high
  needs:
    - file_get_contents | file_put_contents | fopen | readfile | unlink
    - $_get | $_post | $_request | $_cookie | $request->
  flow: {PATH: request}
  offending:
    - readfile("/srv/" . $_GET["name"]);
  innocent:
    - readfile("/srv/" . basename($_GET["name"]));
