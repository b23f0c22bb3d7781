//! What `scripts/run` shows with no arguments. It installs real packages from the machine's index.

use nightmend_testkit::{World, source};

#[test]
fn the_example_is_mended_but_for_the_upgrade_that_breaks_it() {
    let mut world = World::new();
    let examples = source("examples").display().to_string();
    world.shell(&format!("cp -r '{examples}/notes-api/.' ."));
    world.set("NIGHTMEND_ADVISORIES", format!("{examples}/advisories"));
    world.use_machines_index();
    says!(
        world.nightmend("run .").expect(0).stdout,
        "(verified)",
        "starlette 0.36.3 → 0.40.0",
        "5 findings gone; 8 tests passed",
        "pyjwt 2.4.0: regression: tests/test_notes.py::test_a_note_carries_its_author fails",
        "nightmend approve ",
    );
}
