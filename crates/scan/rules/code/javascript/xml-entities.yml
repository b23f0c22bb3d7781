id: js-xml-entities
language: javascript
message: An XML parser resolves external entities
note: Leave entities and document types switched off.
rule:
  kind: call_expression
  all:
    - has: {field: function, regex: '\.parseXml(String)?$'}
    - has:
        field: arguments
        has:
          kind: object
          has:
            kind: pair
            all:
              - has: {field: key, regex: '^.?(noent).?$'}
              - has: {field: value, regex: ^true$}
metadata:
  cwe: CWE-611
  severity: high
  needs:
    - noent
  offending:
    - 'libxml.parseXml(text, { noent: true });'
  innocent:
    - 'libxml.parseXml(text, { noent: false });'
