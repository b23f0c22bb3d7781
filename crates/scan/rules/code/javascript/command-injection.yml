id: js-command-injection
language: javascript
message: A shell runs a command that can vary
note: Run the program with a list of arguments and no shell.
rule:
  any:
    - kind: call_expression
      all:
        - has: {field: function, regex: ^(child_process\.(exec|execSync)|shelljs\.exec)$}
        - has:
            field: arguments
            has: {nthChild: 1, pattern: $COMMAND}
    - kind: call_expression
      all:
        - has: {field: function, regex: ^child_process\.(spawn|spawnSync|execFile|execFileSync)$}
        - has:
            field: arguments
            has: {nthChild: 1, pattern: $COMMAND}
        - has:
            field: arguments
            has:
              kind: object
              has:
                kind: pair
                all:
                  - has: {field: key, regex: '^.?(shell).?$'}
                  - has: {field: value, regex: ^true$}
    - kind: call_expression
      all:
        - has: {field: function, regex: ^child_process\.(spawn|spawnSync|execFile|execFileSync)$}
        - has:
            field: arguments
            has: {nthChild: 1, regex: (sh|cmd|cmd.exe).$}
        - has:
            field: arguments
            has:
              nthChild: 2
              kind: array
              regex: ^.\s*.(-c|/[cC]).,
              has: {nthChild: 2, pattern: $COMMAND}
metadata:
  cwe: CWE-78
  severity: high
  needs:
    - child_process | shelljs
  sift:
    - \bexec(Sync)?\b|\bshell\s*:\s*true|.(-c|/[cC]).,
  flow: {COMMAND: varying}
  offending:
    - |
      const cp = require("child_process");
      function run(line) { cp.spawn("sh", ["-c", line]); }
    - |
      const cp = require("child_process");
      const run = util.promisify(cp.exec);
      function list(folder) { run("ls " + folder); }
    - |
      const { exec: run } = require("node:child_process");
      function ping(host) { run("ping " + host); }
    - |
      import * as cp from "child_process";
      function ping(host) {
        const line = `ping ${host}`;
        cp.execSync(line);
      }
    - function run(line) { require("child_process").exec(line); }
    - |
      import { spawn } from "child_process";
      function run(line) { spawn(line, { shell: true }); }
  innocent:
    - |
      const cp = require("child_process");
      cp.exec("git status");
    - |
      const { execFile } = require("child_process");
      function ping(host) { execFile("ping", [host]); }
    - |
      const cp = require("child_process");
      function match(pattern, text) { return pattern.exec(text); }
