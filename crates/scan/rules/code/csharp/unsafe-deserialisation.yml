id: csharp-unsafe-deserialisation
language: csharp
message: Data that can vary is deserialised into arbitrary objects
note: Use a format that holds only data, such as JSON.
rule:
  any:
    - kind: object_creation_expression
      all:
        - has: {field: type, regex: (Binary|Soap|Los)Formatter$|NetDataContractSerializer$}
        - inside: {stopBy: end, kind: method_declaration, regex: Deserialize|ReadObject}
    - kind: assignment_expression
      all:
        - has: {field: left, regex: TypeNameHandling$}
        - has: {field: right, regex: \.(All|Auto|Objects)$}
metadata:
  cwe: CWE-502
  severity: high
  needs:
    - binaryformatter | soapformatter | netdatacontractserializer | losformatter | typenamehandling
  offending:
    - |
      class A {
        object Load(Stream data) { return new BinaryFormatter().Deserialize(data); }
      }
    - |
      class A {
        void Set() { settings.TypeNameHandling = TypeNameHandling.All; }
      }
  innocent:
    - |
      class A {
        void Set() { settings.TypeNameHandling = TypeNameHandling.None; }
      }
