id: python-command-injection
language: python
message: A shell runs a command that can vary
note: Run the program with a list of arguments and no shell.
rule:
  kind: call
  all:
    - has: {field: function, regex: '^(os\.(system|popen)|subprocess\.get(status)?output|asyncio\.create_subprocess_shell)$'}
    - has:
        field: arguments
        has: {nthChild: 1, pattern: $COMMAND}
metadata:
  cwe: CWE-78
  severity: high
  needs:
    - system( | system as | os.system | os.popen | popen( | getoutput | getstatusoutput | create_subprocess_shell | asyncio.create_subprocess_shell
      | subprocess.getoutput
  sift:
    - \b(os|asyncio|subprocess)\b
    - \b(system|popen)\b(\(\s*[^\s)]| as )|getoutput|getstatusoutput|subprocess_shell
  flow: {COMMAND: varying}
  offending:
    - |
      import os
      def ping(host):
          os.system("ping " + host)
    - |
      from os import system as run
      def ping(host):
          line = f"ping {host}"
          run(line)
    - |
      import os as o
      def run(line):
          o.popen(line)
  innocent:
    - |
      import os
      os.system("clear")
    - |
      import os, shlex
      def ping(host):
          os.system("ping " + shlex.quote(host))
    - |
      from platform import system
      def name(x):
          system(x)
    - |
      import os
      def clear(windows):
          os.system("cls" if windows else "clear")
