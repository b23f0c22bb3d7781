id: csharp-xml-entities
language: csharp
message: An XML parser resolves external entities
note: Leave entities and document types switched off.
rule:
  kind: assignment_expression
  all:
    - has: {field: left, regex: XmlResolver$}
    - has: {field: right, regex: ^new XmlUrlResolver}
metadata:
  cwe: CWE-611
  severity: high
  needs:
    - xmlurlresolver
  offending:
    - |
      class A {
        void Load() { document.XmlResolver = new XmlUrlResolver(); }
      }
  innocent:
    - |
      class A {
        void Load() { document.XmlResolver = null; }
      }
