id: csharp-template-injection
language: csharp
message: A template is built from a value that can vary
note: Keep the template constant, and pass the value to it as a variable.
rule:
  kind: invocation_expression
  all:
    - has: {field: function, regex: Razor\.(RunCompile|Parse)$}
    - has:
        field: arguments
        has: {nthChild: 1, pattern: $TEMPLATE}
metadata:
  cwe: CWE-1336
  severity: high
  needs:
    - razor
  flow: {TEMPLATE: built}
  offending:
    - |
      class A {
        void Hello(string name) { Engine.Razor.RunCompile("Hello " + name, "key"); }
      }
  innocent:
    - |
      class A {
        void Hello(object model) { Engine.Razor.RunCompile("Hello @Model.Name", "key", null, model); }
      }
