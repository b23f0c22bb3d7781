//! A person beside the agent: diff blocks, guidance, stopping, and rejecting with a comment.

use std::process::Stdio;

use nightmend_testkit::model::{Provider, Turn};
use nightmend_testkit::{Daemon, World, binary, eventually};
use serde_json::{Value, json};

use super::*;
use crate::expect::{each, id, verdict_is};

fn in_background(world: &World, arguments: &str) -> Daemon {
    Daemon(
        world
            .command(binary())
            .args(arguments.split(' '))
            .stdout(Stdio::null())
            .stderr(Stdio::null())
            .spawn()
            .unwrap(),
    )
}

fn listed(world: &World, noun: &str) -> Value {
    world.nightmend(&format!("{noun} --format json")).expect(0).json()[noun].take()
}

fn next_request(world: &World) -> Value {
    eventually("a block waits", || listed(world, "requests") != json!([]));
    listed(world, "requests")[0].take()
}

#[test]
fn a_rejected_block_is_undone_and_its_reason_and_any_guidance_reach_the_model() {
    let mut world = defective();
    let mut turns = honest_repair();
    turns.insert(1, edit("app.py", "n * 3", "n + n + n"));
    let model = attach(&mut world, Provider::Compatible, turns);
    world.nightmend("policy set review_edits=true").expect(0);
    let mut running = in_background(&world, FIX);
    let first = next_request(&world);
    says!(
        world.nightmend("requests").expect(0).stdout,
        "app.py:6",
        "-    return n * 3",
        "+    return n + n + n"
    );
    assert_eq!(each(&listed(&world, "jobs"), "/state"), ["running"]);
    world
        .nightmend(&format!("jobs --guide {} look-at-double", first["job"].as_str().unwrap()))
        .expect(0);
    world.nightmend(&format!("answer {} reject --note triple-is-fine", id(&first))).expect(0);
    world.nightmend(&format!("answer {} accept", id(&next_request(&world)))).expect(0);
    assert!(running.0.wait().unwrap().success());
    says!(model.requests()[2], "edit_rejected", "triple-is-fine", "look-at-double");
    let candidate = world.nightmend("list --format json").expect(0).json()["candidates"][0].take();
    assert!(
        !world
            .nightmend(&format!("show {}", id(&candidate)))
            .expect(0)
            .stdout
            .contains("n + n + n")
    );
}

#[test]
fn silence_parks_the_job_and_approves_nothing() {
    let mut world = defective();
    world.set("NIGHTMEND_AGENT_REVIEW_SECONDS", 0);
    let (model, fix) =
        (attach(&mut world, Provider::Bedrock, honest_repair()), format!("{FIX} --review"));
    let request = world.report(&fix, 3)["request"].take();
    assert_eq!(world.report(&fix, 3)["request"], request);
    assert_eq!(
        (each(&listed(&world, "jobs"), "/state"), model.requests().len()),
        (vec!["parked".to_owned()], 2)
    );
    world.nightmend(&format!("answer {} accept", request.as_str().unwrap())).expect(0);
    verdict_is(&world.report(&fix, 0)["candidates"][0], "verified");
    assert_eq!(model.requests().len(), 4);
}

#[test]
fn a_stop_ends_a_call_that_is_under_way() {
    let mut world = defective();
    // Far longer than the test waits, so that no renewal can be what notices.
    world.set("NIGHTMEND_QUEUE_LEASE_SECONDS", 3_600);
    let model = attach(&mut world, Provider::OpenRouter, vec![read("app.py"), Turn::Hang]);
    let _worker = world.start("serve", "home");
    world.shell("git init -q; git add .; git commit -qm one; git clone -q --bare . ../app.git");
    let mut running = in_background(
        &world,
        &FIX.replace(" . ", &format!(" file://{} ", world.path("app.git").display())),
    );
    eventually("the second call is made", || model.requests().len() == 2);
    let job = listed(&world, "jobs")[0].take();
    world.nightmend(&format!("jobs --cancel {}", id(&job))).expect(0);
    eventually("the command ends", || running.0.try_wait().unwrap().is_some());
    says!(
        world.nightmend(&format!("jobs --guide {} more", id(&job))).expect(2).error(),
        "unfinished"
    );
    assert_eq!(model.requests().len(), 2);
}

#[test]
fn rejecting_with_a_comment_starts_another_attempt_that_knows_it() {
    let mut world = defective();
    let second =
        vec![read("app.py"), edit("app.py", "n + 2", "n + n"), gates(), submit(&["app.py"])];
    let model = attach(&mut world, Provider::Compatible, [honest_repair(), second].concat());
    let first = world.report(FIX, 0)["candidates"][0].take();
    let again = world.report(&format!("reject {} --note add-instead", id(&first)), 0)["candidates"]
        [0]
    .take();
    says!(model.requests()[4], "A reviewer rejected", "+    return n * 2", "add-instead");
    says!(again["diff"], "+    return n + n");
    says!(world.nightmend(&format!("reject {}", id(&again))).expect(0).stdout, "not offered again");
    assert_eq!(model.requests().len(), 8);
}
