id: ruby-command-injection
language: ruby
message: A shell runs a command that can vary
note: Run the program with a list of arguments and no shell.
rule:
  any:
    - kind: call
      all:
        - has: {field: method, regex: '^(system|exec|spawn|popen[23]?|capture(2|2e|3))$'}
        - not:
            has:
              field: receiver
              not: {regex: ^(Kernel|IO|Open3)$}
        - has:
            field: arguments
            has:
              nthChild: 1
              pattern: $COMMAND
              not: {kind: array}
        - not:
            has:
              field: arguments
              has:
                nthChild: 2
                not: {kind: pair}
    - {kind: subshell, pattern: $COMMAND}
metadata:
  cwe: CWE-78
  severity: high
  needs:
    - system | ` | %x | exec | spawn | popen | capture
    - '#{ | params |  + '
  sift:
    - (?m)^[^#\n]*(\b(system|exec|spawn|popen\d?|capture\w+)[ (]|%x|`[^`\n]*#\{)
  flow: {COMMAND: built}
  offending:
    - |
      def ping(host)
        system("ping #{host}")
      end
    - |
      def ping(host)
        `ping #{host}`
      end
  innocent:
    - |
      def ping(host)
        system("ping", "#{host}")
      end
    - |
      def ping(host)
        `ping #{host.shellescape}`
      end
