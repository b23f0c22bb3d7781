id: python-code-injection
language: python
message: Text that can vary is run as code
note: Parse the text as data, or pick the action from a fixed table.
rule:
  kind: call
  all:
    - has: {field: function, regex: '^(builtins\.)?(eval|exec)$'}
    - has:
        field: arguments
        has:
          nthChild: 1
          pattern: $CODE
          not: {regex: '\.read(_text)?\(|^compile\('}
metadata:
  cwe: CWE-95
  severity: high
  needs:
    - eval( | exec(
  sift:
    - (^|[^\w.])(eval|exec)\(|builtins
  flow: {CODE: varying}
  offending:
    - |
      def compute(text):
          return eval(text)
    - |
      def run():
          code = request.form["code"]
          exec(code)
  innocent:
    - eval("1 + 1")
    - |
      def compute(text):
          return ast.literal_eval(text)
    - exec(open("version.py").read())
    - |
      def go(model, x):
          model.eval(x)
