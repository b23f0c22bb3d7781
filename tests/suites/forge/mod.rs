//! Publishing, against a real Gitea and a fake GitHub.

mod alerts;
mod discovery;
mod github;
mod hindsight;
mod manners;
mod night;
mod tenants;

use nightmend_testkit::{Ran, World};
use serde_json::Value;

use crate::expect::{each, id};

/// Runs the main job, and returns its report.
fn run(world: &World, url: &str) -> Value {
    world.report(&format!("run {url}"), 0)
}

fn waiting(world: &World) -> Vec<String> {
    each(&world.nightmend("list --format json").expect(0).json()["candidates"], "/id")
}

#[track_caller]
fn approve_the_one_waiting(world: &World) -> (String, Ran) {
    let [id] = <[String; 1]>::try_from(waiting(world)).unwrap();
    let ran = world.nightmend(&format!("approve {id}"));
    (id, ran)
}

/// Turns publishing on and takes the repository's one fix to a pull request. Returns its candidate.
fn publish(world: &World, url: &str) -> String {
    world.nightmend("policy set publish=true").expect(0);
    let candidate = id(&run(world, url)["candidates"][0]).to_owned();
    says!(world.nightmend(&format!("approve {candidate}")).expect(0).stdout, "opened http");
    candidate
}

fn state(world: &World, candidate: &str) -> Value {
    world.nightmend(&format!("show {candidate} --format json")).expect(0).json()["state"].take()
}

/// One field of nightmend's own record of each pull request, newest first.
fn recorded(world: &World, field: &str) -> Vec<String> {
    each(&world.nightmend("pulls --all --format json").expect(0).json()["pulls"], field)
}
