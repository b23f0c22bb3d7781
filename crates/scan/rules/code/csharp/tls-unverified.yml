id: csharp-tls-unverified
language: csharp
message: The server's certificate is not checked
note: Leave the check on, and trust the server's own authority if it is private.
rule:
  kind: assignment_expression
  all:
    - has: {field: left, regex: 'Certificate(Custom)?ValidationCallback$'}
    - has: {field: right, regex: '(=>\s*true|\{\s*return true;\s*\}|DangerousAcceptAnyServerCertificateValidator)$'}
metadata:
  cwe: CWE-295
  severity: high
  needs:
    - validationcallback
  excuses: healthcheck | health_check | localhost | 127.0.0.1
  switches: verif | insecure | unsafe | selfsigned | self_signed | ignore | skip | disable
  offending:
    - |
      class A {
        void Trust() { handler.ServerCertificateCustomValidationCallback = (a, b, c, d) => true; }
      }
  innocent:
    - |
      class A {
        void Trust() { handler.ServerCertificateCustomValidationCallback = (a, b, c, errors) => errors == None; }
      }
