id: python-unsafe-deserialisation
language: python
message: Data that can vary is deserialised into arbitrary objects
note: Use a format that holds only data, such as JSON.
rule:
  kind: call
  all:
    - has: {field: function, regex: '^((c|_)?[Pp]ickle|marshal|dill|cloudpickle)\.loads?$|^jsonpickle\.decode$'}
    - has:
        field: arguments
        has:
          nthChild: 1
          pattern: $DATA
          not: {regex: \.dumps\(}
metadata:
  cwe: CWE-502
  severity: medium
  needs:
    - pickle | marshal | dill
  sift:
    - (import|from)\s[^\n]*([Pp]ickle|marshal|dill)\b|ickle\.(load|decode)
  flow: {DATA: varying}
  offending:
    - |
      import pickle as p
      def load(blob):
          return p.loads(blob)
    - |
      from pickle import loads
      def load():
          return loads(base64.b64decode(request.cookies["cart"]))
  innocent:
    - |
      import pickle
      def copy(x):
          return pickle.loads(pickle.dumps(x))
    - |
      import pickle
      from json import loads
      def load(text):
          return loads(text)
