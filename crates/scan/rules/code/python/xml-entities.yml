id: python-xml-entities
language: python
message: An XML parser resolves external entities
note: Leave entities and document types switched off.
rule:
  any:
    - kind: call
      all:
        - has: {field: function, regex: XMLParser$}
        - has:
            field: arguments
            has:
              kind: keyword_argument
              all:
                - has: {field: name, regex: ^resolve_entities$}
                - has: {field: value, regex: ^True$}
    - kind: call
      all:
        - has: {field: function, regex: \.setFeature$}
        - has:
            field: arguments
            has: {nthChild: 1, regex: feature_external_ges$}
        - has:
            field: arguments
            has: {nthChild: 2, regex: ^True$}
metadata:
  cwe: CWE-611
  severity: high
  needs:
    - resolve_entities | feature_external_ges
  offending:
    - parser = etree.XMLParser(resolve_entities=True)
  innocent:
    - parser = etree.XMLParser(resolve_entities=False)
