id: csharp-command-injection
language: csharp
message: A shell runs a command that can vary
note: Run the program with a list of arguments and no shell.
rule:
  any:
    - kind: invocation_expression
      all:
        - has: {field: function, regex: (^|\.)Process\.Start$}
        - has:
            field: arguments
            has: {nthChild: 1, regex: '(cmd|sh|powershell)(\.exe)?"$'}
        - has:
            field: arguments
            has: {nthChild: 2, pattern: $COMMAND}
    - kind: object_creation_expression
      all:
        - has: {field: type, regex: ProcessStartInfo$}
        - has:
            field: arguments
            has: {nthChild: 1, regex: '(cmd|sh|powershell)(\.exe)?"$'}
        - has:
            field: arguments
            has: {nthChild: 2, pattern: $COMMAND}
    - kind: assignment_expression
      all:
        - has: {field: left, regex: Arguments$}
        - has: {field: right, pattern: $COMMAND, regex: '^[$@]*"(/[cC]|-c) '}
metadata:
  cwe: CWE-78
  severity: high
  needs:
    - process
    - cmd | bash | /sh | powershell
  flow: {COMMAND: varying}
  offending:
    - |
      using Run = System.Diagnostics.Process;
      class A {
        void Ping(string host) { Run.Start("cmd.exe", "/c ping " + host); }
      }
  innocent:
    - |
      class A {
        void List() { Process.Start("cmd.exe", "/c dir"); }
      }
