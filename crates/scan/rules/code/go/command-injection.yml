id: go-command-injection
language: go
message: A shell runs a command that can vary
note: Run the program with a list of arguments and no shell.
rule:
  kind: call_expression
  all:
    - has: {field: function, regex: '^exec\.Command(Context)?$'}
    - has:
        field: arguments
        has:
          pattern: $COMMAND
          follows:
            kind: interpreted_string_literal
            regex: ^"(-c|/[cC])"$
            stopBy: end
            follows: {stopBy: end, regex: (sh|cmd|cmd\.exe)"$}
metadata:
  cwe: CWE-78
  severity: high
  needs:
    - exec.command | os/exec
    - '"-c" | "/c"'
  flow: {COMMAND: varying}
  offending:
    - |
      package main
      import run "os/exec"
      func ping(host string) { run.Command("sh", "-c", "ping "+host) }
  innocent:
    - |
      package main
      import "os/exec"
      func ping(host string) { exec.Command("ping", "-c", "1", host) }
    - |
      package main
      import "os/exec"
      func list() { exec.Command("bash", "-c", "ls | wc") }
