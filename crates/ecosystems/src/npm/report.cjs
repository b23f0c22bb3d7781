// Loaded into every Node process that `npm test` starts. It makes whichever runner it finds
// itself in say how each test went, however deep in the project's scripts that runner is.
"use strict";

const fs = require("fs");
const Module = require("module");
const { basename, relative } = require("path");

const { appendFileSync, realpathSync } = fs;
const folder = process.env.NIGHTMEND_REPORTS;
const checkout = "/sandbox/repo";
const onlyFiles = (process.env.NIGHTMEND_ONLY_FILES || "").split("\n").filter(Boolean);
const isSerial = Boolean(process.env.NIGHTMEND_SERIALLY);

function report(file, name, status, error) {
  const message = String((error && error.message) || "").split("\n")[0];
  appendFileSync(`${folder}/${file}`, JSON.stringify({ name, status, message }) + "\n");
}

// Keeps the runner's workers, and any runner that the tests start, silent.
function claim() {
  delete process.env.NIGHTMEND_REPORTS;
}

// A runner that stopped at its first failure would hide how much never ran.
function addArguments(...added) {
  const isInTheWay = (word) => /^(-b|--(bail|fail-fast|watch|watchAll)(=.*)?)$/.test(word);
  const isItsValue = (word, at) => isInTheWay(process.argv[at - 1]) && /^(\d+|true|false)$/.test(word);
  process.argv = process.argv.filter((word, at) => !isInTheWay(word) && !isItsValue(word, at));
  const end = process.argv.indexOf("--");
  process.argv.splice(end < 0 ? process.argv.length : end, 0, ...added);
  claim();
}

function watchMocha(Runner) {
  const statuses = { pass: "passed", fail: "failed", pending: "skipped" };
  const emit = Runner.prototype.emit;
  const note = (test, status, error) => {
    const file = test.file ? relative(checkout, test.file) + "::" : "";
    report("tests.jsonl", file + test.fullTitle(), status, error);
  };
  const carryOn = (suite) => {
    suite.bail(false);
    suite.tests = suite.tests.filter((test) => !onlyFiles.length || onlyFiles.includes(relative(checkout, test.file || "")));
    suite.suites.forEach(carryOn);
  };
  // Mocha says nothing of the tests that a failed hook keeps from running.
  const prevented = new Map();
  Runner.prototype.emit = function (event, test, error) {
    if (event === "start") {
      claim();
      carryOn(this.suite);
    } else if (event === "end") {
      prevented.forEach((cause, one) => note(one, "failed", cause));
    } else if (statuses[event] && test && test.fullTitle && !process.env.MOCHA_WORKER_ID) {
      note(test, statuses[event], error);
      prevented.delete(test);
      if (test.type === "hook" && test.parent && test.parent.eachTest) {
        test.parent.eachTest((one) => one.state || one.isPending() || prevented.set(one, error));
      }
    }
    return emit.apply(this, arguments);
  };
}

function watchJasmine(Jasmine) {
  const execute = Jasmine.prototype.execute;
  Jasmine.prototype.execute = function () {
    claim();
    // Flags, settings and helpers can all ask it to stop early, and all have had their say by then.
    const { env } = this;
    const start = env.execute;
    env.execute = function () {
      const settings = env.configuration ? env.configuration() : {};
      const key = "stopOnSpecFailure" in settings ? "stopOnSpecFailure" : "failFast";
      if (settings[key]) env.configure({ [key]: false });
      return start.apply(this, arguments);
    };
    env.addReporter({
      specDone({ fullName, status, failedExpectations }) {
        const known = status === "passed" || status === "failed";
        report("tests.jsonl", fullName, known ? status : "skipped", failedExpectations[0]);
      },
    });
    return execute.apply(this, arguments);
  };
}

function watchLoads() {
  const load = Module.prototype.load;
  Module.prototype.load = function (file) {
    const result = load.apply(this, arguments);
    if (/\/node_modules\/mocha\/lib\/runner\.c?js$/.test(file)) {
      watchMocha(this.exports.Runner || this.exports);
    } else if (file.endsWith("/node_modules/jasmine/lib/jasmine.js")) {
      watchJasmine(this.exports);
    }
    return result;
  };
}

function mainScript() {
  try {
    return realpathSync(require.resolve(process.argv[1]));
  } catch {
    return "";
  }
}

if (folder) {
  const main = mainScript();
  const output = `${folder}/${process.pid}.json`;
  if (/\/node_modules\/(jest(-cli)?\/bin\/jest|(react-scripts|react-app-rewired|@craco\/craco(\/dist)?)\/scripts\/test)\.js$/.test(main)) {
    const patterns = onlyFiles.map((file) => file.replace(/[^\w/]/g, "."));
    const workers = isSerial ? process.argv.findIndex((word) => /^(-w|--max-?[wW]orkers)(=|$)/.test(word)) : -1;
    if (workers >= 0) process.argv.splice(workers, process.argv[workers].includes("=") ? 1 : 2);
    addArguments("--json", ...(isSerial ? ["--runInBand"] : []), `--outputFile=${output}`, ...patterns);
  } else if (main.endsWith("/node_modules/vitest/vitest.mjs")) {
    addArguments("--reporter=default", "--reporter=json", `--outputFile.json=${output}`, ...onlyFiles.map((file) => basename(file)));
  } else if (/\/node_modules\/ava\/(entrypoints\/)?cli\.m?js$/.test(main)) {
    addArguments("--tap", "--no-fail-fast", ...(isSerial ? ["--serial"] : []));
  } else if (/\/node_modules\/tap\/(bin\/run\.js|dist\/esm\/run\.mjs)$/.test(main)) {
    addArguments("--reporter=tap", ...(isSerial ? ["--jobs=1"] : []));
  } else {
    watchLoads();
    // With no runner at all, a test script that exits cleanly is one passing test.
    const name = relative(checkout, main);
    const onlyPrepares = /set.?up|prepare|seed|teardown|clean.?up/.test(basename(name)) || /^(pre|post)test/.test(process.env.npm_lifecycle_event);
    if (main && !onlyPrepares && !name.includes("node_modules/") && /^(?!\.\.).*(\b|_)(test|spec)s?(\b|_)/.test(name)) {
      process.on("exit", (code) => report("scripts.jsonl", name, code ? "failed" : "passed"));
    }
  }
}
