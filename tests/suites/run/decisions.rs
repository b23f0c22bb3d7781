//! `list`, `show`, `export`, `approve`, `reject` and `rollback`.

use nightmend_core::digest::sha256;
use nightmend_testkit::World;
use serde_json::Value;

use crate::expect::{each, id, verdict_is};

fn awaiting() -> (World, String) {
    let world = World::python("plain==1.0.0\n");
    let candidate = world.candidate();
    verdict_is(&candidate, "verified");
    (world, id(&candidate).to_owned())
}

#[test]
fn a_candidate_is_reviewed_applied_and_undone() {
    let (mut world, id) = awaiting();
    world.shell("chmod 640 requirements.txt");
    let before = world.snapshot();
    says!(
        world.nightmend("list").expect(0).stdout,
        id,
        "verified",
        "Upgrade plain in requirements.txt"
    );
    says!(world.nightmend("list --project other").expect(2).error(), "no project `other`");
    world.nightmend("policy set publish=false --project other").expect(0);
    says!(world.nightmend("list --project other").expect(0).stdout, "No candidate");
    says!(
        world.nightmend(&format!("approve {id} --patch-sha256 00")).expect(2).error(),
        "has changed since you saw it"
    );
    says!(world.nightmend(&format!("rollback {id}")).expect(2).error(), "it is awaiting approval");
    world.nightmend(&format!("approve {} --actor release-team --note fine", &id[..6])).expect(0);
    assert_eq!(world.read("requirements.txt"), "plain==1.0.4\n");
    says!(world.nightmend(&format!("approve {id}")).expect(2).error(), "it is applied");
    world.write("requirements.txt", "plain==1.1.0\n");
    says!(
        world.nightmend(&format!("rollback {id}")).expect(2).error(),
        "requirements.txt has changed meanwhile"
    );
    world.write("requirements.txt", "plain==1.0.4\n");
    // It needs no cache.
    world.shell("rm -r ../home/cache");
    world.nightmend(&format!("rollback {id}")).expect(0);
    assert!(before == world.snapshot());
    world.set("CLICOLOR_FORCE", 1);
    world.set("NO_COLOR", "");
    says!(
        world.nightmend(&format!("show {id}")).expect(0).stdout,
        "by release-team: fine",
        "\u{1b}[32m+plain==1.0.4",
        "1 test passed"
    );
}

#[test]
fn the_package_is_four_sealed_files() {
    let (world, id) = awaiting();
    world.nightmend(&format!("export {id} ../out")).expect(0);
    assert_eq!(
        world.shell("ls ../out"),
        "approval-request.json\nmanifest.json\npatch.diff\nvalidation-summary.json\n"
    );
    let json =
        |name: &str| serde_json::from_str::<Value>(&world.read(&format!("../out/{name}"))).unwrap();
    let files = &json("manifest.json")["files"];
    let hashes: Vec<String> = each(files, "/path")
        .iter()
        .map(|name| sha256(world.read(&format!("../out/{name}"))))
        .collect();
    assert_eq!((hashes.len(), &hashes), (3, &each(files, "/sha256")));
    says!(
        json("approval-request.json"),
        hashes[1],
        "\"regression_tests_passed\":true",
        "\"changed_files\":[\"requirements.txt\"]",
        "Python 3"
    );
    says!(json("validation-summary.json"), "\"passed_count\":1", "Ran 1 test");
    world.shell("git apply ../out/patch.diff");
    assert_eq!(world.read("requirements.txt"), "plain==1.0.4\n");
}

#[test]
fn a_file_that_changed_meanwhile_is_refused() {
    let (world, id) = awaiting();
    world.write("requirements.txt", "plain==1.0.0\n# mine\n");
    says!(
        world.nightmend(&format!("approve {id}")).expect(2).error(),
        "requirements.txt has changed meanwhile",
        "nightmend run"
    );
    assert_eq!(world.read("requirements.txt"), "plain==1.0.0\n# mine\n");
    assert_ne!(world.candidate()["id"], id);
    says!(world.nightmend(&format!("approve {id}")).expect(2).error(), "superseded");
}

#[test]
fn a_moved_base_is_checked_again_before_applying() {
    let (mut world, id) = awaiting();
    world.env.remove("NIGHTMEND_ADVISORIES");
    world.write("README", "harmless");
    says!(world.nightmend(&format!("approve {id}")).expect(0).stderr, "they run again");
    says!(world.nightmend(&format!("show {id}")).stdout, "carried over from base");
    world.nightmend(&format!("rollback {id}")).expect(0);
    world.write("tests/test_pin.py", "import importlib.metadata\n\n\ndef test_pin():\n    assert importlib.metadata.version('plain') == '1.0.0'\n");
    says!(
        world.nightmend(&format!("approve {id}")).expect(2).error(),
        "was not applied",
        "test_pin fails"
    );
    assert_eq!(world.read("requirements.txt"), "plain==1.0.0\n");
}

#[test]
fn a_second_run_redoes_neither_a_candidate_nor_a_rejection() {
    let (world, id) = awaiting();
    world.registry.take_log();
    assert_eq!(world.candidate()["id"], id);
    world.nightmend(&format!("reject {id}")).expect(0);
    world.write("README", "an unrelated change");
    says!(world.nightmend("run .").expect(0).stdout, "rejected");
    assert_eq!(world.registry.take_log(), []);
    says!(world.nightmend("run . --retry").expect(0).stdout, "verified", "approve");
}

#[test]
fn a_fix_that_was_reverted_by_hand_is_offered_again() {
    let (world, id) = awaiting();
    world.nightmend(&format!("approve {id}")).expect(0);
    world.write("requirements.txt", "plain==1.0.0\n");
    assert_eq!(world.candidate()["state"], "awaiting_approval");
}

#[test]
fn each_lockfile_gets_its_own_candidate() {
    let world = World::python("plain==1.0.0\n");
    world.shell("mkdir worker; cp -r requirements.txt tests worker; mv worker/tests/test_answers.py worker/tests/test_worker.py");
    let candidates = world.report("run .", 0)["candidates"].take();
    assert_eq!(each(&candidates, "/files/0/path"), ["requirements.txt", "worker/requirements.txt"]);
    for id in each(&candidates, "/id") {
        world.nightmend(&format!("approve {id}")).expect(0);
    }
    says!(world.nightmend("run .").expect(0).stdout, "no finding among", "2 packages");
}

#[test]
fn reopening_rejected_work_has_it_tried_again() {
    let world = World::python("plain==1.0.0\n");
    let first = world.candidate();
    world.nightmend(&format!("reject {}", id(&first))).expect(0);
    world
        .nightmend(&format!("remediation reopen {}", each(&first["remediations"], "")[0]))
        .expect(0);
    let second = world.candidate();
    assert!(second["id"] != first["id"] && second["state"] == "awaiting_approval", "{second}");
}
