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
