id: java-tls-unverified
language: java
message: The server's certificate is not checked
note: Leave the check on, and trust the server's own authority if it is private.
rule:
  any:
    - kind: method_declaration
      all:
        - has: {field: name, regex: ^checkServerTrusted$}
        - has:
            field: body
            not:
              has: {regex: ;, stopBy: end}
    - kind: method_invocation
      all:
        - has: {field: name, regex: '[hH]ostnameVerifier$'}
        - has:
            field: arguments
            has: {regex: ->\s*true$|NoopHostnameVerifier|ALLOW_ALL}
metadata:
  cwe: CWE-295
  severity: high
  needs:
    - checkservertrusted | hostnameverifier
  excuses: healthcheck | health_check | localhost | 127.0.0.1
  switches: verif | insecure | unsafe | selfsigned | self_signed | ignore | skip | disable
  offending:
    - |
      class A {
        public void checkServerTrusted(X509Certificate[] chain, String type) {}
      }
    - |
      class A {
        void trust() { connection.setHostnameVerifier((host, session) -> true); }
      }
  innocent:
    - |
      class A {
        public void checkServerTrusted(X509Certificate[] chain, String type) { system.checkServerTrusted(chain, type); }
      }
