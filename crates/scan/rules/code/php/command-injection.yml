id: php-command-injection
language: php
message: A shell runs a command that can vary
note: Run the program with a list of arguments and no shell.
rule:
  any:
    - kind: function_call_expression
      all:
        - has: {field: function, regex: '(?i)^\\?(system|exec|shell_exec|passthru|popen|proc_open)$'}
        - has:
            field: arguments
            has:
              nthChild: 1
              pattern: $COMMAND
              not: {regex: '^\['}
    - {kind: shell_command_expression, pattern: $COMMAND}
metadata:
  cwe: CWE-78
  severity: high
  needs:
    - system | exec | passthru | popen | proc_open
  sift:
    - (?i)(^|[^\w>:$])(system|exec|shell_exec|passthru|popen|proc_open)(\s*\(| as )|(=|echo|return)\s*`
  flow: {COMMAND: varying}
  offending:
    - |
      $host = str_replace(";", "", $_GET["host"]);
      exec("ping $host");
    - |
      $host = $_REQUEST["host"];
      shell_exec("ping " . $host);
    - |
      use function passthru as run;
      function ping($host) { run("ping $host"); }
  innocent:
    - function ping($host) { exec("ping " . escapeshellarg($host)); }
    - system("uptime");
