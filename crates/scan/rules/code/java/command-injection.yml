id: java-command-injection
language: java
message: A shell runs a command that can vary
note: Run the program with a list of arguments and no shell.
rule:
  any:
    - kind: method_invocation
      all:
        - has: {field: name, regex: ^exec$}
        - has: {field: object, regex: getRuntime\(\)$|^(rt|runtime)$}
        - has:
            field: arguments
            has:
              nthChild: 1
              pattern: $COMMAND
              not: {kind: array_creation_expression}
    - kind: object_creation_expression
      all:
        - has: {field: type, regex: ProcessBuilder$}
        - has:
            field: arguments
            has: {nthChild: 2, regex: '^"(-c|/[cC])"$'}
        - has:
            field: arguments
            has: {nthChild: 3, pattern: $COMMAND}
    - kind: array_initializer
      regex: sh",\s*"-c",|"/[cC]",
      has: {nthChild: 3, pattern: $COMMAND}
metadata:
  cwe: CWE-78
  severity: high
  needs:
    - .exec( | processbuilder
  flow: {COMMAND: varying}
  offending:
    - |
      class A {
        void run(String line) { Runtime.getRuntime().exec(new String[] {"sh", "-c", line}); }
      }
    - |
      class A {
        void ping(String host) { Runtime.getRuntime().exec("ping " + host); }
      }
    - |
      class A {
        void ping(String host) { new ProcessBuilder("sh", "-c", "ping " + host); }
      }
  innocent:
    - |
      class A {
        void list() { Runtime.getRuntime().exec("ls"); }
      }
    - |
      class A {
        void ping(String host) { new ProcessBuilder("ping", host); }
      }
