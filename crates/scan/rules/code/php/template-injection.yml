id: php-template-injection
language: php
message: A template is built from a value that can vary
note: Keep the template constant, and pass the value to it as a variable.
rule:
  any:
    - {kind: member_call_expression}
    - {kind: scoped_call_expression}
  all:
    - has: {field: name, regex: ^createTemplate$}
    - has:
        field: arguments
        has: {nthChild: 1, pattern: $TEMPLATE}
metadata:
  cwe: CWE-1336
  severity: high
  needs:
    - createtemplate | blade::render
  flow: {TEMPLATE: built}
  offending:
    - $twig->createTemplate("Hello " . $_GET["name"]);
  innocent:
    - $twig->createTemplate("Hello {{ name }}");
