id: go-ssh-host-unverified
language: go
message: An SSH server's key is not checked
note: Load the known hosts' keys, and refuse any other.
rule:
  kind: call_expression
  has: {field: function, regex: \.InsecureIgnoreHostKey$}
metadata:
  cwe: CWE-322
  severity: medium
  needs:
    - insecureignorehostkey
  offending:
    - |
      package main
      var config = ssh.ClientConfig{HostKeyCallback: ssh.InsecureIgnoreHostKey()}
  innocent:
    - |
      package main
      var config = ssh.ClientConfig{HostKeyCallback: ssh.FixedHostKey(key)}
