// Loaded into every Node process of a project's build and tests. It lists the installed packages
// that they read code from.
"use strict";

const childProcess = require("child_process");
const fs = require("fs");
const Module = require("module");
const { resolve } = require("path");
const { fileURLToPath } = require("url");

const { appendFileSync, openSync, realpathSync, writeSync } = fs;
const checkout = "/sandbox/repo/";
const list = "/sandbox/node-loaded.txt";
const preload = `--require ${module.filename}`;
const inPackage = /^(.*node_modules\/(?:@[^/]+\/)?[^/]+)\/(.+)$/;
const code = /\.([cm]?[jt]sx?|json|node|wasm|vue|svelte|s?css|less)$/;
const description = /(^|\/)package\.json$|\.d\.[cm]?ts$/;
// These read packages without Node, where nothing here can see.
const unseen = /\besbuild\b.* --bundle\b|(^|[\s/])bun (build|run|test)\b/;

// What the probes in a marked copy of the source call.
const reached = new Set();
process.nightmendReached = (file) => {
  if (!reached.has(file)) appendFileSync(file, "");
  reached.add(file);
};

const seen = new Set();
let descriptor;
function write(line) {
  if (seen.has(line)) return;
  seen.add(line);
  writeSync(descriptor, line + "\n");
}

function note(file, isCode) {
  const name = typeof file === "string" ? file : file && file.href;
  if (!name || !name.includes("node_modules/")) return;
  const path = name.startsWith("file:") ? fileURLToPath(name) : resolve(name);
  const found = path.startsWith(checkout) && inPackage.exec(path.slice(checkout.length));
  if (found && (isCode || (code.test(found[2]) && !description.test(found[2])))) write(found[1]);
}

// A proxy keeps the function's own properties, such as the one that `promisify` reads.
function before(owner, name, look) {
  owner[name] = new Proxy(owner[name], {
    apply(original, self, args) {
      try {
        look(args);
      } catch {
        // The call itself reports a bad argument.
      }
      return Reflect.apply(original, self, args);
    },
  });
}

// Node's loaders, Jest's own and the bundlers all read a module's source through one of these.
function watchReads() {
  for (const name of ["readFileSync", "readFile", "createReadStream"]) before(fs, name, ([file]) => note(file));
  before(fs.promises, "readFile", ([file]) => note(file));
  before(process, "dlopen", ([, file]) => note(file));
  // From version 25 on, Node reads ES modules through a copy of `readFileSync` that it took earlier.
  if (parseInt(process.versions.node, 10) >= 25) {
    Module.registerHooks({
      resolve(specifier, context, next) {
        const found = next(specifier, context);
        if (Array.from(context.conditions || []).includes("import")) note(found.url);
        return found;
      },
    });
  }
}

// A child that is given an environment of its own is watched all the same.
function watchChildren() {
  const watched = (options = "") => (options.includes(preload) ? options : `${preload} ${options}`.trim());
  const noteCommand = (words) => unseen.test(words.join(" ")) && write("?");
  before(childProcess.ChildProcess.prototype, "spawn", ([options]) => {
    const prefix = "NODE_OPTIONS=";
    const own = options.envPairs.find((pair) => pair.startsWith(prefix));
    options.envPairs = options.envPairs.filter((pair) => pair !== own);
    options.envPairs.push(prefix + watched(own && own.slice(prefix.length)));
    noteCommand(options.args);
  });
  for (const name of ["spawnSync", "execSync", "execFileSync"]) {
    before(childProcess, name, (args) => {
      const at = args.findIndex((one) => one && one.env);
      if (at > 0) args[at] = { ...args[at], env: { ...args[at].env, NODE_OPTIONS: watched(args[at].env.NODE_OPTIONS) } };
      noteCommand([args[0]].concat(Array.isArray(args[1]) ? args[1] : []));
    });
  }
}

function mainScript() {
  try {
    return realpathSync(require.resolve(process.argv[1]));
  } catch {
    return "";
  }
}

const main = mainScript();
// A linter reads packages too, and runs none of the project. Nor does a package's own install script.
const isBystander = /\/node_modules\/(eslint|xo|standard|prettier)\//.test(main) || /\/node_modules\//.test(process.env.npm_package_json || process.env.PWD || "");
// A package manager reads the packages that it links.
const isManager = !main.startsWith(checkout) && /\/(npm-cli|npx-cli|pnpm|yarn)(\.c?js)?$/.test(main);
if (!isBystander) {
  descriptor = openSync(list, "a");
  watchChildren();
  if (!isManager) {
    note(main, true);
    watchReads();
  }
}
