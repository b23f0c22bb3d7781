id: php-tls-unverified
language: php
message: The server's certificate is not checked
note: Leave the check on, and trust the server's own authority if it is private.
rule:
  any:
    - kind: function_call_expression
      all:
        - has: {field: function, regex: '(?i)^\\?(curl_setopt)$'}
        - has:
            field: arguments
            has: {nthChild: 2, regex: CURLOPT_SSL_VERIFY(PEER|HOST)}
        - has:
            field: arguments
            has: {nthChild: 3, regex: '(?i)^(false|0)$'}
    - {kind: array_element_initializer, regex: '(?i)^.?(CURLOPT_SSL_VERIFYPEER|verify_peer|verify).?\s*=>\s*(false|0)$'}
metadata:
  cwe: CWE-295
  severity: high
  needs:
    - curlopt_ssl_verify | verify_peer | 'verify' | "verify"
  excuses: healthcheck | health_check | localhost | 127.0.0.1
  switches: verif | insecure | unsafe | selfsigned | self_signed | ignore | skip | disable
  offending:
    - curl_setopt($curl, CURLOPT_SSL_VERIFYPEER, false);
    - new Client(["verify" => false]);
  innocent:
    - curl_setopt($curl, CURLOPT_SSL_VERIFYHOST, 2);
