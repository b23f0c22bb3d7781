//! What did not look closes nothing.

use nightmend_testkit::World;
use serde_json::json;

use super::samples::sarif;
use super::{import, listed};
use crate::expect::counted;

fn open(world: &World, flags: &str, code: i32) -> usize {
    world.report(&format!("run . {flags}"), code);
    listed(world, "").as_array().unwrap().len()
}

#[test]
fn a_failed_scan_resolves_nothing_and_a_partial_one_only_what_it_read() {
    let world = World::new();
    world.write("a.c", "");
    world.write("b.c", "");
    let both = sarif(&[("one", "One", "a.c", 1), ("two", "Two", "b.c", 1)]);
    import(&world, "lint.sarif", both, "--repo .");
    assert_eq!(open(&world, "", 0), 2);
    let fail = |report: String| {
        world.write("../lint.sarif", report);
        world.nightmend("import ../lint.sarif --repo . --format json").expect(3).json()["kept"]
            .take()
    };
    let mut failed = sarif(&[]);
    failed["runs"][0]["invocations"] = json!([{"executionSuccessful": false}]);
    assert_eq!([fail(String::new()), fail(failed.to_string())], [2, 2]);
    assert_eq!(open(&world, "", 3), 2);

    let place = json!({"physicalLocation": {"artifactLocation": {"uri": "./b.c"}}});
    failed["runs"][0]["invocations"] =
        json!([{"toolExecutionNotifications": [{"level": "error", "locations": [place]}]}]);
    assert_eq!(fail(failed.to_string()), 1);
    assert_eq!(counted(&world.report("scan .", 3)), ["two b.c:1"]);
    assert_eq!(open(&world, "", 3), 1);

    import(&world, "lint.sarif", sarif(&[]), "--repo .");
    assert_eq!(open(&world, "", 0), 0);
}

#[test]
fn a_finding_outlasts_the_malware_rule_that_is_no_longer_loaded() {
    let world = World::new();
    world.write("notes.txt", "a harmless marker\n");
    world.write("../rules/own.yar", r#"rule own_mark { strings: $a = "marker" condition: $a }"#);
    assert_eq!(open(&world, "--rules ../rules", 3), 1);
    assert_eq!(open(&world, "", 0), 1);
    world.write("notes.txt", "nothing\n");
    assert_eq!(open(&world, "--rules ../rules", 0), 0);
}

#[test]
fn a_finding_outlasts_the_rule_that_an_outside_scanner_no_longer_loads() {
    let world = World::new();
    world.write("a.c", "");
    let with = |rules: [&str; 2], results: &[(&str, &str, &str, u32)]| {
        let mut log = sarif(results);
        log["runs"][0]["tool"]["driver"]["rules"] = json!(rules.map(|id| json!({"id": id})));
        let command = json!(format!("echo '{log}' >\"$REPORT\""));
        world.write("../own.toml", format!("[scan.commands.house]\ncommand = {command}\n"));
        open(&world, "--config ../own.toml", 0)
    };
    assert_eq!(with(["one", "two"], &[("one", "One", "a.c", 1)]), 1);
    assert_eq!(with(["two", "three"], &[]), 1);
    assert_eq!(with(["one", "two"], &[]), 0);
}
