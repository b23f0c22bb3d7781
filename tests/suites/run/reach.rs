//! What passing tests leave untried: packages that they never load, and the entry point.

use nightmend_testkit::World;
use serde_json::json;

use super::upgrades::npm_project;
use crate::expect::{each, id, moves, verdict_is};

#[test]
fn a_policy_leaves_an_upgrade_that_no_test_loads_to_a_person_unless_it_is_for_development() {
    for (file, state) in
        [("requirements.txt", "awaiting_approval"), ("requirements-dev.txt", "approved")]
    {
        let world = World::python("plain==1.0.0\n");
        world.shell(&format!(
            "echo left==1.0.0 >>{file}; git init -q; git add .; git commit -qm start"
        ));
        world.nightmend("policy set auto_approve=true").expect(0);
        let candidate =
            world.report(&format!("run file://{}", world.project.display()), 0)["candidates"][0]
                .take();
        verdict_is(&candidate, "verified");
        assert_eq!(moves(&candidate), ["left 1.1.0", "plain 1.0.4"]);
        assert_eq!(each(&candidate["moves"], "/exercised"), ["no", "yes"]);
        assert_eq!(
            (&candidate["exercised"], &candidate["state"]),
            (&json!("partly"), &json!(state))
        );
        says!(
            world.nightmend(&format!("show {}", id(&candidate))).expect(0).stdout,
            "no test loads left"
        );
    }
}

#[test]
fn an_upgrade_that_stops_the_server_is_left_out_though_the_tests_pass() {
    let world = World::new();
    npm_project(&world, json!({"plain": "^1.0.0", "brittle": "^1.0.0"}), 3);
    world.write("test/answers.js", "require('node:test')('loads', () => import('plain'));\n");
    world.write(
        "server.js",
        "if (require('brittle').answer() === 1) require('http').createServer().listen(8000);\n",
    );
    world.shell("npm pkg set 'scripts.start=nodemon server.js'");
    world.publish_fixes();
    let candidate = world.candidate();
    verdict_is(&candidate, "verified");
    assert_eq!(moves(&candidate), ["brittle 1.1.0", "plain 1.0.4"]);
    assert_eq!(each(&candidate["moves"], "/exercised"), ["no", "yes"]);
    says!(candidate["left_out"], "`node server.js` no longer starts to listen");
}

#[test]
fn an_upgrade_that_breaks_the_served_module_is_left_out() {
    let world = World::python("plain==1.0.0\nleft==1.0.0\n");
    world.write_python_tests(&["plain"]);
    world.write("Procfile", "web: gunicorn --bind 0.0.0.0:80 shop.site:app\n");
    world.write("shop/site.py", "import left\n\nassert left.answer() == 1\n");
    let candidate = world.candidate();
    assert_eq!(moves(&candidate), ["plain 1.0.4"]);
    says!(candidate["left_out"], "import shop.site'` now fails");
}

#[test]
fn upgrades_that_no_test_loads_are_offered_together_as_unverifiable() {
    let world = World::python("plain==1.0.0\nleft==1.0.0\n");
    world.write("tests/test_answers.py", "def test_nothing():\n    assert 1 + 1 == 2\n");
    let candidate = world.candidate();
    verdict_is(&candidate, "unverifiable");
    assert_eq!(moves(&candidate), ["left 1.1.0", "plain 1.0.4"]);
    assert_eq!((&candidate["exercised"], &candidate["left_out"]), (&json!("no"), &json!([])));
    says!(candidate["reason"], "no test reaches the change: none loads left", "1 test passed");
    says!(world.nightmend(&format!("approve {}", id(&candidate))).expect(2).stderr, "--unverified");
    // A changed file that no test could run does not make the question moot.
    let note = "--- /dev/null\n+++ b/NEWS\n@@ -0,0 +1 @@\n+Upgraded.\n";
    let note = format!("diff --git a/NEWS b/NEWS\nnew file mode 100644\n{note}");
    world.write("../fix.diff", format!("{}{note}", candidate["diff"].as_str().unwrap()));
    verdict_is(&world.report("verify . --patch ../fix.diff", 1)["candidates"][0], "unverifiable");
}

#[test]
fn python_packages_count_as_loaded_in_a_child_that_has_no_environment_and_does_not_end_well() {
    let world = World::python("plain==1.0.0\n");
    world.write(
        "tests/test_answers.py",
        "import subprocess\nimport sys\n\n\ndef test_child():\n    \
         script = 'import os, plain; os._exit(plain.answer())'\n    \
         assert subprocess.call([sys.executable, '-c', script], env={}) == 1\n",
    );
    let candidate = world.candidate();
    verdict_is(&candidate, "verified");
    assert_eq!(candidate["exercised"], "yes");
}

#[test]
fn node_packages_count_as_loaded_in_the_build_and_in_a_child_with_its_own_environment() {
    let world = World::new();
    npm_project(&world, json!({"plain": "^1.0.0", "left": "^1.0.0", "brittle": "^1.0.0"}), 3);
    world.write("build.js", "require('left');\n");
    world.shell("npm pkg set 'scripts.prepare=node build.js'");
    world.write(
        "test/answers.js",
        "require('node:test')('child', () => {\n  require('child_process')\
         .execFileSync(process.execPath, ['-e', 'require(\"plain\")'], { env: {} });\n});\n",
    );
    world.publish_fixes();
    let candidate = world.candidate();
    assert_eq!(each(&candidate["moves"], "/package"), ["brittle", "left", "plain"]);
    assert_eq!(each(&candidate["moves"], "/exercised"), ["no", "yes", "yes"]);
}

#[test]
fn a_patch_that_scope_refuses_is_not_installed() {
    let world = World::python("plain==1.0.0\n");
    world.write("nightmend.toml", "[test]\nsetup = ['false']\n");
    world.write("../fix.diff", "--- /dev/null\n+++ b/conftest.py\n@@ -0,0 +1 @@\n+import os\n");
    let ran = world.nightmend("verify . --patch ../fix.diff").expect(1);
    says!(ran.stdout, "not run, since scope failed");
    assert!(!ran.stderr.contains("installing"), "{}", ran.stderr);
}
