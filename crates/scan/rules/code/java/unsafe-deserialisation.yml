id: java-unsafe-deserialisation
language: java
message: Data that can vary is deserialised into arbitrary objects
note: Use a format that holds only data, such as JSON.
rule:
  kind: object_creation_expression
  all:
    - has: {field: type, regex: (^|\.)(ObjectInputStream|XMLDecoder)$}
    - has:
        field: arguments
        has: {nthChild: 1, pattern: $DATA}
    - not:
        inside: {stopBy: end, kind: method_declaration, regex: setObjectInputFilter|ObjectOutputStream}
metadata:
  cwe: CWE-502
  severity: medium
  needs:
    - objectinputstream | xmldecoder
  flow: {DATA: varying}
  offending:
    - |
      class A {
        Object load(InputStream in) { return new ObjectInputStream(in).readObject(); }
      }
  innocent:
    - |
      class A {
        Object load(InputStream in) {
          var objects = new ObjectInputStream(in);
          objects.setObjectInputFilter(FILTER);
          return objects.readObject();
        }
      }
