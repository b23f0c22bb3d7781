//! What was not looked at is not called clean, and keeps nothing else from being fixed.

use nightmend_testkit::World;
use nightmend_testkit::samples::web_shell;
use serde_json::json;

use super::verify::{committed, verify};
use crate::expect::{each, gate, verdict_is};

#[test]
fn unchecked_dependencies_leave_a_scan_incomplete_and_exact_pins_are_checked_once() {
    let world = World::new();
    world.write("setup.py", "setup(install_requires=['plain==1.0.0'])\n");
    let unlocked = world.report("scan . --packages", 3);
    assert_eq!(unlocked["status"], "incomplete");
    assert_eq!(each(&unlocked["packages"], "/path"), ["setup.py"]);
    says!(unlocked["findings"], "plain");

    world.write("requirements/3.11/app.txt", "plain==1.0.0\n");
    let locked = world.report("scan . --packages", 0);
    assert_eq!(each(&locked["packages"], "/path"), ["requirements/3.11/app.txt"]);

    world.write("setup.py", "setup(install_requires=['plain==1.0.0', 'left'])\n");
    world.write("mix.lock", r#"%{"plug": {:hex, :plug, "1.0.0"}}"#);
    assert_eq!(each(&world.report("scan .", 3)["problems"], "/path"), ["mix.lock", "setup.py"]);
}

#[test]
fn an_unchecked_or_unread_file_keeps_no_other_from_being_fixed_and_closed() {
    let world = World::python("plain==1.0.0\n");
    world.write("docs/requirements.txt", "plain\n");
    world.write("tools/requirements.txt", "<<<<<<< ours\n");
    verdict_is(&world.report("run .", 3)["candidates"][0], "verified");
    let open = |requirements| {
        world.write("requirements.txt", requirements);
        world.report("run .", 3);
        each(&world.nightmend("remediations --format json").json()["remediations"], "/id").len()
    };
    assert_eq!([open("plain\n"), open("plain==1.0.4\n")], [1, 0]);
}

#[test]
fn a_patch_that_adds_an_unpinned_dependency_is_not_verified() {
    let change =
        "sed -i s/plain==1.0.0/plain==1.0.4/ requirements.txt; echo bystander >>requirements.txt";
    let world = committed();
    let candidate = verify(&world, change, "", 1);
    says!(gate(&candidate, "no_new_findings"), "bystander in a version that nothing locks");
}

#[test]
fn a_package_that_is_malware_in_every_version_quarantines_without_a_pin() {
    let world = World::new();
    world.write("package.json", r#"{"dependencies": {"lefty": "^1"}}"#);
    let ranges = json!([{"type": "SEMVER", "events": [{"introduced": "0"}]}]);
    let affected = json!({"package": {"ecosystem": "npm", "name": "lefty"}, "ranges": ranges});
    world.add_record(&json!({"id": "MAL-2099-3", "affected": [affected]}));
    says!(world.report("run .", 3)["holds"], "malicious package lefty");
}

#[test]
fn a_file_past_the_limit_is_still_searched_for_malware() {
    let mut world = World::new();
    world.set("NIGHTMEND_LIMITS_FILE_MB", 1);
    // The payload lies across the end of the first part that is read.
    let padding = "1234567\n".repeat((1 << 20) - 1);
    world.write("big.png", &padding);
    assert_eq!(world.report("scan .", 0)["status"], "complete");
    world.write("big.png", padding + &web_shell());
    for command in ["scan .", "run ."] {
        says!(world.report(command, 3)["holds"], "php-web-shell in big.png:1048576");
    }
}
