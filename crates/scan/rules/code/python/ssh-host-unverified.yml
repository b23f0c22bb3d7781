id: python-ssh-host-unverified
language: python
message: An SSH server's key is not checked
note: Load the known hosts' keys, and refuse any other.
rule:
  kind: call
  all:
    - has: {field: function, regex: \.set_missing_host_key_policy$}
    - has:
        field: arguments
        has: {nthChild: 1, regex: AutoAddPolicy|WarningPolicy}
metadata:
  cwe: CWE-322
  severity: medium
  needs:
    - autoaddpolicy | warningpolicy
  offending:
    - client.set_missing_host_key_policy(paramiko.AutoAddPolicy())
  innocent:
    - client.set_missing_host_key_policy(paramiko.RejectPolicy())
