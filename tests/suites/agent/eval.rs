//! `nightmend eval`, and the suite that ships with it.

use nightmend_testkit::model::{Provider, Turn};
use nightmend_testkit::{World, source};
use serde_json::json;

use super::*;
use crate::expect::each;

/// The shipped tasks install real packages from the machine's index.
fn online() -> World {
    let mut world = World::new();
    world.use_machines_index();
    std::os::unix::fs::symlink(source("examples/fastapi-defects"), world.path("shipped")).unwrap();
    world
}

#[test]
fn the_gates_verify_every_shipped_reference_patch() {
    let references = online()
        .nightmend("eval ../shipped --references --format json")
        .expect(0)
        .json()["references"]
        .take();
    assert_eq!(each(&references, "/verdict"), ["verified"; 13]);
}

#[test]
fn the_recorded_script_needs_no_key_and_is_given_no_rate() {
    let arguments = "eval ../shipped --task static-route-shadowed --tools structured \
                     --model script/../shipped/static-route-shadowed/script.json";
    let ran = online().nightmend(arguments).expect(0);
    says!(ran.stderr, "inspect_fastapi_routes", "submit_repair");
    says!(ran.stdout, "1 of 13 verified", "not a fix rate");
}

#[test]
fn each_task_has_one_attempt_and_results_are_corrected_only_by_errata() {
    let mut world = defective();
    world.shell(
        "for task in a b c d e; do mkdir -p ../suite/$task; cp -r . ../suite/$task/project; done",
    );
    for task in "abcde".chars() {
        world.write(
            &format!("../suite/{task}/task.toml"),
            "\u{FEFF}issue = 'doubling'\r\ntests = ['test_double']\r\n",
        );
    }
    world.set("NIGHTMEND_MODEL_ATTEMPTS", 1);
    let idle = vec![Turn::Say("No.".into()); 3];
    let turns = [
        honest_repair(),
        honest_repair()[..3].to_vec(),
        idle.clone(),
        vec![read("app.py"), Turn::Status(502)],
        idle,
    ]
    .concat();
    let model = attach(&mut world, Provider::Compatible, turns);
    let eval = |flags: &str, code| {
        world
            .nightmend(&format!("eval ../suite --results ../out --format json {flags}"))
            .expect(code)
    };
    assert_eq!(eval("--task a --task b --task c --task d", 0).json()["rate"], json!(null));
    // As a killed run leaves it.
    world.write("../out/leases/e", "");
    let (calls, aggregate) = (model.requests().len(), eval("", 0).json());
    assert_eq!(
        each(&aggregate["tasks"], "/outcome"),
        ["verified", "unsubmitted", "provider_failure", "not_fixed", "interrupted"]
    );
    assert_eq!((&aggregate["rate"], model.requests().len()), (&json!(0.2), calls));
    assert!(!json!(model.requests()).to_string().contains("suite"));
    says!(eval("--tools structured", 2).error(), "frozen", "`tools`");
    says!(eval("--task d --erratum verified --reason hope", 2).error(), "only the gates");
    let published = world.read("../out/tasks/a/result.json");
    assert_eq!(
        eval("--task a --erratum not_fixed --reason the-test-was-weak", 0).json()["rate"],
        0.0
    );
    assert_eq!(world.read("../out/tasks/a/result.json"), published);
    world.write("../out/tasks/a/result.json", published.replace("submitted a repair", "was great"));
    says!(eval("--aggregate", 2).error(), "has changed since it was published");
}
