id: csharp-debug-on
language: csharp
message: Debugging is switched on
note: Read the switch from the environment, and leave it off by default.
rule:
  kind: invocation_expression
  all:
    - has: {field: function, regex: \.UseDeveloperExceptionPage$}
    - not:
        inside: {stopBy: end, kind: if_statement}
metadata:
  cwe: CWE-489
  severity: medium
  needs:
    - usedeveloperexceptionpage
  offending:
    - |
      class A {
        void Configure() { app.UseDeveloperExceptionPage(); }
      }
  innocent:
    - |
      class A {
        void Configure() { if (env.IsDevelopment()) { app.UseDeveloperExceptionPage(); } }
      }
