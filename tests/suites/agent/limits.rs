//! How a run ends when the model does not end it.

use nightmend_testkit::model::{Provider, Turn};
use nightmend_testkit::organisation::poll;
use nightmend_testkit::{Daemon, binary, eventually, postgres};
use serde_json::json;

use super::*;
use crate::expect::{each, verdict_is};

#[test]
fn at_a_limit_the_last_verified_revision_is_offered_or_else_what_was_tried_is_shown() {
    let mut world = defective();
    world.set("NIGHTMEND_AGENT_STEPS", 5);
    let spoil = vec![
        call("reopen_repair", json!({"reason": "to tidy"})),
        edit("app.py", "n * 3", "n * 4"),
        gates(),
    ];
    let model =
        attach(&mut world, Provider::Compatible, [honest_repair()[..3].to_vec(), spoil].concat());
    let report = world.report(FIX, 0);
    assert_eq!((&report["repair"]["outcome"], model.requests().len()), (&json!("step_limit"), 5));
    verdict_is(&report["candidates"][0], "verified");
    assert!(!report["candidates"][0]["diff"].as_str().unwrap().contains("n * 4"));
    let _model = attach(
        &mut world,
        Provider::Compatible,
        vec![read("app.py"), edit("app.py", "n + 2", "n - 2")],
    );
    says!(
        world.nightmend(FIX).expect(1).stdout,
        "No repair is offered",
        "stopped without submitting",
        "+    return n - 2"
    );
}

#[test]
fn money_tokens_and_time_each_end_a_run() {
    let mut world = defective();
    let model = attach(&mut world, Provider::OpenAi, vec![read("app.py"); 20]);
    let ending = |world: &nightmend_testkit::World| world.report(FIX, 1)["repair"].take();
    world.write("../home/config.toml", "[agent]\ntokens = 1000\n");
    says!(ending(&world), "over_budget", "agent.tokens", r#""steps":0"#);
    // This model has no price, and is held by the dollars all the same.
    world.write("../home/config.toml", "[agent]\nusd = 0.01\n");
    says!(ending(&world), "over_budget", "agent.usd", r#""steps":0"#);
    assert!(model.requests().is_empty());
    // A call may cost $8.19 and does cost $0.02, so only three fit.
    world.write(
        "../home/config.toml",
        "[agent]\nusd = 8.24\n[model.prices.gpt-fake]\noutput = 1000.0\n",
    );
    says!(ending(&world), "over_budget", "agent.usd", r#""micro_usd":60000"#, r#""steps":3"#);
    world.nightmend("policy set night_usd=8.24").expect(0);
    says!(ending(&world), "over_budget", "night_usd", r#""steps":0"#);
    let _model = attach(&mut world, Provider::Anthropic, vec![Turn::Hang]);
    world.write("../home/config.toml", "[agent]\nseconds = 1\n");
    says!(ending(&world), "time_limit", "agent.seconds");
}

#[test]
fn an_outage_is_its_own_outcome_and_a_short_one_costs_no_step() {
    let mut world = defective();
    world.set("NIGHTMEND_MODEL_ATTEMPTS", 2);
    let _model = attach(&mut world, Provider::Anthropic, vec![Turn::Status(529); 4]);
    says!(
        world.nightmend(FIX).expect(3).stdout,
        "its provider failed, which says nothing of a fix"
    );
    let mut turns = honest_repair();
    turns.splice(2..2, [Turn::Status(500), Turn::Cut]);
    let model = attach(&mut world, Provider::Anthropic, turns);
    assert_eq!((&world.report(FIX, 0)["repair"]["steps"], model.requests().len()), (&json!(4), 6));
}

#[test]
fn what_cannot_work_is_refused_before_any_job() {
    let mut world = defective();
    says!(world.nightmend(FIX).expect(2).error(), "no model is set", "--model");
    world.set("ANTHROPIC_API_KEY", "");
    says!(
        world.nightmend(&format!("{FIX} --model claude-any")).expect(2).error(),
        "ANTHROPIC_API_KEY"
    );
    says!(
        world.nightmend("fix . --issue= --model script/none").expect(2).error(),
        "the issue is empty"
    );
    says!(world.nightmend("jobs").expect(0).stdout, "no jobs");
}

#[tokio::test(flavor = "multi_thread")]
async fn another_worker_resumes_a_killed_run_and_pays_for_no_step_again() {
    let mut world = defective();
    world.shell("git init -q; git add .; git commit -qm one; git clone -q --bare . ../app.git");
    world.set("NIGHTMEND_DATABASE_URL", postgres::fresh_database().await);
    world.set("NIGHTMEND_QUEUE_LEASE_SECONDS", 3);
    let mut turns = honest_repair();
    turns.insert(2, Turn::Hang);
    let model = attach(&mut world, Provider::Anthropic, turns);
    let arguments = FIX.replace(" . ", &format!(" file://{} ", world.path("app.git").display()));
    let first = Daemon(
        world
            .command(binary())
            .args(arguments.split(' '))
            .stderr(std::process::Stdio::null())
            .spawn()
            .unwrap(),
    );
    eventually("the third call is made", || model.requests().len() == 3);
    drop(first);
    // Only the killed run needs a short lease, which a busy machine could make the next one lose.
    world.env.remove("NIGHTMEND_QUEUE_LEASE_SECONDS");
    // Its own home, so that it has no copy of the repository or the draft.
    let (_scheduler, _worker) =
        (world.start("scheduler", "second"), world.start("worker", "second"));
    let jobs = || world.nightmend("jobs --format json").expect(0).json()["jobs"].take();
    poll("the job is done", || each(&jobs(), "/state") == ["done"]);
    let (repair, requests) = (jobs()[0]["result"]["repair"].take(), model.requests());
    assert_eq!(
        (&repair["outcome"], &repair["steps"], requests.len()),
        (&json!("submitted"), &json!(4), 5)
    );
    assert_eq!(requests[2], requests[3]);
    // Four replies of 170 tokens, and all that the killed call had reserved.
    assert!(repair["spent"]["unpriced_tokens"].as_u64().unwrap() > 4 * 170 + 8_192, "{repair}");
    says!(world.nightmend("list").expect(0).stdout, "verified");
}
