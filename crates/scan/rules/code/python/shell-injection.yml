id: python-shell-injection
language: python
message: A shell runs a command that can vary
note: Run the program with a list of arguments and no shell.
rule:
  kind: call
  all:
    - has: {field: function, regex: ^subprocess\.(run|call|check_call|check_output|Popen)$}
    - has:
        field: arguments
        has: {nthChild: 1, pattern: $COMMAND}
    - has:
        field: arguments
        has:
          kind: keyword_argument
          all:
            - has: {field: name, regex: ^shell$}
            - has: {field: value, pattern: $SHELL}
metadata:
  cwe: CWE-78
  severity: high
  needs:
    - subprocess
    - shell
  sift:
    - \bshell\s*=\s*[^\sF]
  flow: {COMMAND: varying, SHELL: 'true'}
  offending:
    - |
      import subprocess as sp
      def ping(host):
          sp.run(f"ping {host}", shell=True)
    - |
      from subprocess import check_output
      def run(line):
          check_output(line, text=True, shell=True)
  innocent:
    - |
      import subprocess
      LINE = "ls -l"
      def show():
          subprocess.run(LINE, shell=True)
    - |
      import subprocess
      def ping(host):
          subprocess.run(["ping", host], shell=False)
    - |
      from subprocess import run
      def later(run, line):
          run(line, shell=True)
