//! Finding and running tests as a project's own people would.

use nightmend_testkit::{World, required};
use serde_json::{Value, json};

use crate::expect::{gate, verdict_is};

/// The project pins brittle 1.0.0, so that one upgrade passes and another breaks a named test.
fn expect_both_outcomes(world: &World, passed: &str, broken: &str) {
    expect_both_of(&world.candidate(), passed, broken);
}

fn expect_both_of(candidate: &Value, passed: &str, broken: &str) {
    verdict_is(candidate, "verified");
    says!(gate(candidate, "regression"), passed);
    says!(candidate["left_out"][0]["reason"], broken);
}

const UNITTEST: &str = "import unittest\n\nimport brittle\n\n\nclass Answers(unittest.TestCase):\n    \
                        def test_brittle(self):\n        self.assertEqual(brittle.answer(), 1)\n";

#[test]
fn unittest_needs_no_pytest() {
    let world = World::python("brittle==1.0.0\n");
    world.write("tests/test_answers.py", UNITTEST);
    expect_both_outcomes(
        &world,
        "1 test passed",
        "test_answers.py::Answers::test_brittle fails (AssertionError: 2 != 1)",
    );
    assert!(!world.registry.take_log().iter().any(|(path, _)| path.contains("pytest")));
}

#[test]
fn django_runs_through_manage_py() {
    let world = World::python("brittle==1.0.0\ndjango\n");
    world.shell("rm -r tests");
    world.write("manage.py", "import os\n\nfrom django.core.management import execute_from_command_line\n\nos.environ['DJANGO_SETTINGS_MODULE'] = 'settings'\nexecute_from_command_line()\n");
    world.write(
        "settings.py",
        "DATABASES = {'default': {'ENGINE': 'django.db.backends.sqlite3'}}\n",
    );
    world.write("shop/__init__.py", "");
    world.write(
        "shop/tests.py",
        UNITTEST.replace("import unittest", "from django import test as unittest"),
    );
    // Django is not pinned, so the scan is incomplete.
    expect_both_of(
        &world.report("run .", 3)["candidates"][0],
        "1 test passed",
        "shop/tests.py::Answers::test_brittle fails",
    );
}

#[test]
fn pytest_options_that_run_nothing_are_set_aside() {
    let world = World::python("brittle==1.0.0\n");
    world.write("pytest.ini", "[pytest]\naddopts = --collect-only\n");
    expect_both_outcomes(
        &world,
        "1 test passed",
        "tests/test_answers.py::Answers::test_brittle fails",
    );
}

#[test]
fn a_candidate_is_held_to_the_options_that_its_base_ran_with() {
    let world = World::python("brittle==1.0.0\n");
    world.write("pytest.ini", "[pytest]\naddopts = -W error\n");
    world.write("tests/test_answers.py", "import warnings\n\nimport brittle\n\nif brittle.answer() != 1:\n    warnings.warn('old use')\n\n\ndef test_it():\n    assert brittle.answer()\n");
    expect_both_outcomes(&world, "1 test passed", "no longer loads");
}

#[test]
fn a_nested_projects_tests_are_its_own() {
    let world = World::python("brittle==1.0.0\n");
    world.write("plugin/requirements.txt", "sibling==1.0.0\n");
    world.write("plugin/test_plugin.py", "import sibling\n");
    expect_both_outcomes(&world, "1 test passed", "test_brittle fails");
}

#[test]
fn the_repository_can_name_its_own_command() {
    let world = World::python("brittle==1.0.0\n");
    world.write("nightmend.toml", "\u{FEFF}[test]\r\ncommand = \"python check.py\"\r\njunit = \"out.xml\"\r\nenv = { WANTED = \"1\" }\r\n");
    world.write(
        "check.py",
        "import os, brittle\nfailure = '' if brittle.answer() == int(os.environ['WANTED']) else '<failure message=\"wrong\"/>'\n\
         open('out.xml', 'w').write(f'<testsuite><testcase classname=\"own\" name=\"check\">{failure}</testcase></testsuite>')\n",
    );
    expect_both_outcomes(&world, "1 test passed", "own::check fails (wrong)");
    world.write("nightmend.toml", "[sandbox]\nmemory_mb = 99999\n");
    says!(world.report("run .", 3)["problems"], "nightmend.toml is not valid: line 1", "sandbox");
}

/// The real runner is committed under `vendor`, since the test registry does not carry it.
fn node_project(script: &str, file: &str, source: &str) -> World {
    let world = World::new();
    world.write("package.json", json!({"scripts": {"test": "npm run inner", "inner": script}, "dependencies": {"brittle": "^1.0.0"}}).to_string());
    world.write(
        file,
        format!(
            "const {{ equal }} = require('assert'), {{ answer }} = require('brittle');\n{source}\n"
        ),
    );
    if let Some((runner, _)) =
        script.strip_prefix("node vendor/node_modules/").and_then(|rest| rest.split_once('/'))
    {
        world.shell(&format!(
            "mkdir vendor; tar -C {}/{runner} -I 'gzip -1' -cf vendor/runner.tgz node_modules",
            required("NIGHTMEND_TEST_RUNNERS")
        ));
        world.write(
            "nightmend.toml",
            "[test]\nsetup = [\"tar -C vendor -xzf vendor/runner.tgz\"]\n",
        );
    }
    world.shell("npm install --package-lock-only");
    world.publish_fixes();
    world
}

fn node(script: &str, file: &str, source: &str, passed: &str, broken: &str) {
    expect_both_outcomes(&node_project(script, file, source), passed, broken);
}

const SPEC: &str = "describe('brittle', () => { it('answers', () => equal(answer(), 1)); it('exists', () => equal(typeof answer, 'function')); });";

#[test]
fn mocha() {
    node(
        "node vendor/node_modules/mocha/bin/mocha.js --reporter dot",
        "test/a.js",
        SPEC,
        "2 tests passed",
        "test/a.js::brittle answers fails",
    );
}

#[test]
fn jest() {
    node(
        "node vendor/node_modules/jest/bin/jest.js --watchAll --bail",
        "a.test.js",
        SPEC,
        "2 tests passed",
        "a.test.js::brittle answers fails",
    );
}

#[test]
fn a_bare_node_script() {
    node("node test.js", "test.js", "equal(answer(), 1);", "1 test passed", "test.js fails");
}

#[test]
fn mocha_counts_the_tests_that_bailing_or_a_failed_hook_would_hide() {
    let source = "const many = (n) => [...Array(n).keys()].forEach((i) => it('t' + i, () => answer()));\n\
                  describe('a', () => many(20));\n\
                  describe('b', () => { before(() => equal(1, 2)); many(5); });\n\
                  describe('c', () => many(4));";
    let world =
        node_project("node vendor/node_modules/mocha/bin/mocha.js --bail", "test/a.js", source);
    says!(world.candidate()["reason"], "6 of 30 tests already fail");
}

#[test]
fn unittest_counts_them_too() {
    let world = World::python("plain==1.0.0\n");
    let class = |name: &str, tests: usize, hook: &str| {
        let tests: String = (0..tests).map(|n| format!("    def test_{n}(self): pass\n")).collect();
        format!("class {name}(unittest.TestCase):\n{hook}{tests}")
    };
    let classes = [
        class("A", 20, ""),
        class("B", 5, "    setUpClass = classmethod(lambda _: 1 / 0)\n"),
        class("C", 5, ""),
    ];
    world.write("tests/test_answers.py", format!("import unittest\n{}", classes.concat()));
    world.write(
        "nightmend.toml",
        "[test]\ncommand = 'python -m unittest discover -s tests --failfast'\n",
    );
    says!(world.candidate()["reason"], "5 of 30 tests already fail");
}

#[test]
fn a_set_up_script_does_not_stand_for_a_runner_that_failed() {
    let world = node_project("node set-up-test.js && karma start", "set-up-test.js", "");
    says!(world.candidate()["reason"], "no test ran on the base");
}

#[test]
fn each_of_a_jobs_commands_must_go_on_passing() {
    let world = World::python("brittle==1.0.0\n");
    world.write("tests/test_answers.py", "def test_loads():\n    import brittle\n");
    world.write("run_tests.py", "import brittle\n\nassert brittle.answer() == 1\n");
    world.write(".travis.yml", "script: [python run_tests.py, pytest]\n");
    expect_both_outcomes(&world, "1 test passed", "`python run_tests.py` fails");
}

#[test]
fn rust_is_compiled_with_the_variables_that_its_macros_read() {
    let world = World::new();
    world.write(
        "Cargo.toml",
        "[package]\nname = 'app'\nedition = '2021'\n[dependencies]\nplain = '1'\n",
    );
    world.write(
        "src/lib.rs",
        "#[test]\nfn answers() { assert_eq!(plain::answer().to_string(), env!(\"WANTED\")); }\n",
    );
    world.write(".travis.yml", "env: WANTED=1\nscript: cargo test\n");
    world.shell("cargo generate-lockfile -q");
    world.publish_fixes();
    verdict_is(&world.candidate(), "verified");
}
