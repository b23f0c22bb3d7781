id: java-xml-entities
language: java
message: An XML parser resolves external entities
note: Leave entities and document types switched off.
rule:
  kind: method_invocation
  all:
    - has: {field: name, regex: ^set(Feature|Property)$}
    - has:
        field: arguments
        has: {nthChild: 1, regex: external-general-entities|IS_SUPPORTING_EXTERNAL_ENTITIES}
    - has:
        field: arguments
        has: {nthChild: 2, regex: '(?i)true$'}
metadata:
  cwe: CWE-611
  severity: high
  needs:
    - external-general-entities | is_supporting_external_entities
  offending:
    - |
      class A {
        void set() { factory.setProperty(XMLInputFactory.IS_SUPPORTING_EXTERNAL_ENTITIES, true); }
      }
  innocent:
    - |
      class A {
        void set() { factory.setProperty(XMLInputFactory.IS_SUPPORTING_EXTERNAL_ENTITIES, false); }
      }
