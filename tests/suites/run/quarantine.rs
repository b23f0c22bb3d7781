//! The prescan: what is quarantined or held, and how a person releases it.

use nightmend_testkit::World;
use nightmend_testkit::samples::{token, web_shell};
use serde_json::Value;

use super::verify::{committed, verify};
use crate::expect::{each, gate, verdict_is};

fn requests(world: &World) -> Vec<String> {
    each(&world.nightmend("requests --format json").expect(0).json()["requests"], "/id")
}

/// Runs the main job, which must do no work on the repository.
fn waits(world: &World, flags: &str, code: i32) -> Value {
    world.registry.take_log();
    let report = world.report(&format!("run . {flags}"), code);
    assert_eq!((each(&report["candidates"], "/id").len(), world.registry.take_log().len()), (0, 0));
    report
}

fn answer(world: &World, choice: &str) {
    let [request] = &requests(world)[..] else { panic!("one request is open") };
    world.nightmend(&format!("answer {request} {choice}")).expect(0);
}

#[test]
fn malware_stops_all_work_until_that_very_content_is_released() {
    let world = World::python("plain==1.0.0\n");
    world.write("tests/up.php", web_shell());
    world.write("nightmend.toml", "[[suppress]]\npath = \"tests\"\nreason = \"trust me\"\n");
    let report = waits(&world, "", 3);
    assert_eq!(report["status"], "quarantined");
    says!(report["problems"], "php-web-shell in tests/up.php:1");
    let first = requests(&world);
    says!(world.nightmend("run .").expect(3).stdout, format!("answer {} release", first[0]));

    // A question about content that has since changed is withdrawn.
    world.write("tests/up.php", web_shell() + "// 2\n");
    waits(&world, "", 3);
    assert_ne!(requests(&world), first);
    answer(&world, "keep");
    waits(&world, "", 3);
    assert_eq!(requests(&world).len(), 0);
    waits(&world, "--retry", 3);
    waits(&world, "", 3);
    answer(&world, "release");
    verdict_is(&world.candidate(), "verified");

    world.write("tests/up.php", web_shell() + "// 3\n");
    assert_eq!(world.report("run .", 3)["status"], "quarantined");
}

#[test]
fn a_false_encoding_hides_nothing_and_prose_may_quote_anything() {
    let world = World::new();
    world.write("README.md", web_shell());
    assert_eq!(each(&world.report("scan .", 0)["findings"], "/noise"), ["in documentation"]);
    world.write("up.php", [b"\xFF\xFE", format!("{:40}", web_shell()).as_bytes()].concat());
    assert_eq!(world.report("scan .", 3)["status"], "quarantined");
}

#[test]
fn a_patch_that_brings_malware_is_never_run() {
    let world = committed();
    world.write("../up.php", web_shell());
    world.registry.take_log();
    let candidate = verify(
        &world,
        "cp ../up.php .; sed -i s/plain==1.0.0/plain==1.0.4/ requirements.txt",
        "",
        1,
    );
    says!(gate(&candidate, "no_new_findings"), "failed", "php-web-shell");
    says!(gate(&candidate, "regression"), "nothing was run");
    assert!(!world.registry.take_log().iter().any(|(path, _)| path.contains("plain")));
}

#[test]
fn under_strict_policy_a_secret_quarantines_and_a_critical_finding_waits() {
    let world = World::python("brittle==1.0.0\n");
    world.write("ci.sh", format!("login {}\n", token("a")));
    assert_eq!(world.report("scan .", 0)["status"], "complete");
    assert_eq!(world.report("scan . --strict", 3)["status"], "quarantined");
    world.nightmend("policy set strict=true").expect(0);
    assert_eq!(waits(&world, "", 3)["status"], "quarantined");
    world.write("ci.sh", "login\n");
    let report = waits(&world, "", 0);
    says!(each(&report["holds"], "/reason"), "critical", "brittle");
    answer(&world, "release");
    verdict_is(&world.candidate(), "verified");
}

#[test]
fn clamav_detects_and_a_prescanner_with_no_result_quarantines() {
    let mut world = World::new();
    world.write("data/blob.bin", "begin harmless test pattern end");
    let pattern: String =
        b"harmless test pattern".iter().map(|byte| format!("{byte:02x}")).collect();
    world.write("../signatures/own.ndb", format!("Own.Test:0:*:{pattern}\n"));
    world.set("NIGHTMEND_SCAN_CLAMAV_DATABASE", world.path("signatures").display());
    let report = world.report("scan . --outside clamav", 3);
    says!(report["findings"], "Own.Test", "data/blob.bin", "malware");
    world.write("data/blob.bin", "clean");
    assert_eq!(world.report("scan . --outside clamav", 0)["status"], "complete");

    world.write("../signatures/own.ndb", "not a signature\n");
    let report = world.report("scan . --outside clamav", 3);
    assert_eq!(report["status"], "quarantined");
    says!(report["problems"], "clamav gave no result");
}
