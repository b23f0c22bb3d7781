id: ruby-unsafe-deserialisation
language: ruby
message: Data that can vary is deserialised into arbitrary objects
note: Use a format that holds only data, such as JSON.
rule:
  any:
    - kind: call
      all:
        - has: {field: method, regex: ^(load|restore)$}
        - has: {field: receiver, regex: ^Marshal$}
        - has:
            field: arguments
            has:
              nthChild: 1
              pattern: $DATA
              not: {regex: ^Marshal\.dump}
    - kind: call
      all:
        - has: {field: method, regex: ^unsafe_load$}
        - has: {field: receiver, regex: ^(YAML|Psych)$}
        - has:
            field: arguments
            has: {nthChild: 1, pattern: $DATA}
    - kind: call
      all:
        - has: {field: method, regex: ^load$}
        - has: {field: receiver, regex: ^YAML$}
        - has:
            field: arguments
            has: {nthChild: 1, pattern: $INPUT}
metadata:
  cwe: CWE-502
  severity: medium
  needs:
    - marshal | unsafe_load | yaml.load
  flow: {DATA: varying, INPUT: request}
  offending:
    - |
      Codec = Marshal
      def load(blob)
        Codec.load(blob)
      end
    - |
      def load
        YAML.load(params[:cart])
      end
  innocent:
    - |
      def copy(x)
        Marshal.load(Marshal.dump(x))
      end
    - YAML.load(File.read("settings.yml"))
