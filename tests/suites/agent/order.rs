//! Upgrades and codemods go first, and the agent gets only what they could not do.

use nightmend_testkit::World;
use nightmend_testkit::model::{Provider, Turn};

use super::*;
use crate::expect::{each, moves, verdict_is};

#[test]
fn an_upgrade_that_breaks_the_tests_goes_to_the_agent_with_the_failure() {
    let mut world = World::python("plain==1.0.0\nbrittle==1.0.0\n");
    world.write("app.py", "import brittle\n\n\ndef one():\n    return brittle.answer()\n");
    world.write("tests/test_answers.py", tests(&[("one", "app.one(), 1")]));
    let turns = vec![
        read("app.py"),
        edit("app.py", "brittle.answer()", "min(brittle.answer(), 1)"),
        gates(),
        submit(&["app.py"]),
    ];
    let model = attach(&mut world, Provider::Compatible, turns);
    let report = world.report("run .", 0);
    says!(
        model.requests()[0],
        "This upgrade is already made",
        "brittle 1.0.0 to 2.0.0",
        "test_one"
    );
    let candidates = report["candidates"].as_array().unwrap();
    let by =
        |maker: &str| candidates.iter().find(|candidate| candidate["made_by"] == maker).unwrap();
    assert_eq!(moves(by("upgrade")), ["brittle 1.1.0", "plain 1.0.4"]);
    verdict_is(by("agent"), "verified");
    says!(by("agent")["diff"], "+brittle==", "+    return min(");
    assert_eq!(each(&report["remediations"], "/status"), ["code_review"; 2]);
    // A commit elsewhere redoes the upgrade, but is not worth paying a model for.
    world.write("README", "news");
    assert_eq!(each(&world.report("run .", 0)["remediations"], "/status"), ["code_review"; 2]);
    assert_eq!(model.requests().len(), 4);
}

#[test]
fn what_a_codemod_fixes_costs_nothing_and_an_outage_is_never_no_fix() {
    let mut world = World::new();
    world.write("app.py", "import random\n\n\ndef make_token():\n    return random.choice('ab')\n");
    world.write("tests/test_app.py", tests(&[("token", "len(app.make_token()), 1")]));
    world.set("NIGHTMEND_MODEL_ATTEMPTS", 1);
    let model = attach(&mut world, Provider::Compatible, vec![Turn::Status(503); 4]);
    assert_eq!(world.candidate()["made_by"], "codemod");
    assert!(model.requests().is_empty());
    let rest = "\n\ndef size(data):\n    return len(data)\n";
    world.write(
        "load.py",
        format!("import pickle\n\n\ndef load(data):\n    return pickle.loads(data)\n{rest}"),
    );
    let status = |report: Value| {
        let ours = report["remediations"]
            .as_array()
            .unwrap()
            .iter()
            .find(|one| one["title"].as_str().unwrap().ends_with("load.py"));
        format!("{} {}", ours.unwrap()["status"], ours.unwrap()["agent_notes"])
    };
    says!(status(world.report("run .", 3)), "pending", "its provider failed");
    model.push(vec![
        write("load.py", &world.read("load.py").replace("pickle", "json")),
        gates(),
        submit(&["load.py"]),
    ]);
    says!(status(world.report("run .", 0)), "code_review");
    says!(model.requests()[4], "python-unsafe-deserialisation must be gone from load.py:5");
    // Its patch still fits the file, so it is checked again and not written again.
    let calls = model.requests().len();
    world.write("load.py", world.read("load.py") + "\n\n\n\ndef other():\n    return 1\n");
    says!(status(world.report("run .", 0)), "code_review");
    assert_eq!(model.requests().len(), calls);
}

#[test]
fn one_run_pays_for_no_more_repairs_than_allowed_and_a_spent_night_is_not_a_verdict() {
    let mut world = World::new();
    for name in ["a", "b"] {
        world.write(
            &format!("load_{name}.py"),
            "import pickle\n\n\ndef load(data):\n    return pickle.loads(data)\n",
        );
        world.write(
            &format!("run_{name}.py"),
            "import os\n\n\ndef run(name):\n    os.system('ls | grep ' + name)\n",
        );
    }
    world.set("NIGHTMEND_FIX_MAX_REPAIRS", 3);
    world.set("NIGHTMEND_AGENT_STEPS", 1);
    let model = attach(&mut world, Provider::Compatible, Vec::new());
    world.nightmend("policy set night_tokens=10").expect(0);
    says!(world.report("run .", 3)["problems"], "night_tokens");
    world.nightmend("policy set night_tokens=10000000").expect(0);
    for calls in [3, 4, 4] {
        world.report("run .", 0);
        assert_eq!(model.requests().len(), calls);
    }
}
