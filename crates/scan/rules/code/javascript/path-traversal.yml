id: js-path-traversal
language: javascript
message: A request chooses the path of a file
note: Keep only the last part of the name, or resolve the path and check that it is still inside its folder.
rule:
  any:
    - kind: call_expression
      all:
        - has: {field: function, regex: '^fs(_extra)?(\.promises)?\.(readFile|writeFile|appendFile|createReadStream|createWriteStream|unlink|rm|readdir)(Sync)?$'}
        - has:
            field: arguments
            has: {nthChild: 1, pattern: $PATH}
    - kind: call_expression
      all:
        - has: {field: function, regex: ^(res|response|reply)\.(sendFile|download)$}
        - has:
            field: arguments
            has: {nthChild: 1, pattern: $PATH}
        - not:
            has:
              field: arguments
              has: {kind: object, regex: root}
metadata:
  cwe: CWE-22
  severity: high
  needs:
    - readfile | writefile | createreadstream | createwritestream | unlink | sendfile | .download( | fs.readfile | fs.promises
    - req. | request. | ctx.
  sift:
    - \b(req|request|ctx)\.(query|params?|body|headers?|cookies|payload|originalUrl|url|path|request)\b
  flow: {PATH: request}
  offending:
    - |
      import { readFile } from "node:fs/promises";
      import path from "path";
      app.get("/", async (req, res) => {
        const file = path.join(__dirname, req.query.name);
        res.send(await readFile(file));
      });
    - app.get("/", (req, res) => res.sendFile("/srv/" + req.params.name));
  innocent:
    - 'app.get("/", (req, res) => res.sendFile(req.params.name, { root: "/srv" }));'
    - app.get("/", (req, res) => fs.readFile(path.join(ROOT, path.basename(req.query.name))));
