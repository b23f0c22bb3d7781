//! Evidence from every source, as one ranked list.

mod analyst;
mod failed_scans;
mod graph;
mod importing;
mod lifecycle;
mod map;
mod open_work;
mod reports;
pub mod samples;
mod signals;

use nightmend_testkit::World;
use nightmend_testkit::graph::Graph;
use serde_json::Value;

/// The project's stored remediations that fit these options.
fn listed(world: &World, options: &str) -> Value {
    world.nightmend(&format!("remediations {options} --format json")).expect(0).json()["remediations"].take()
}

#[track_caller]
fn only(list: &Value) -> Value {
    assert_eq!(list.as_array().unwrap().len(), 1, "{list:#}");
    list[0].clone()
}

/// `options` follow the file's name.
fn import(world: &World, name: &str, report: impl ToString, options: &str) -> Value {
    world.write(&format!("../{name}"), report.to_string());
    world.nightmend(&format!("import ../{name} {options} --format json")).expect(0).json()
}

/// Returns the report of the triage that follows.
fn load(world: &World, lines: &str) -> Value {
    world.write("../graph.json", Graph::default().with("us", lines).export());
    world.report("graph load ../graph.json", 0)
}

/// "cisa_kev 800" for each part of a score.
fn parts(remediation: &Value) -> Vec<String> {
    remediation["breakdown"]
        .as_array()
        .unwrap()
        .iter()
        .map(|part| format!("{} {}", part["signal"].as_str().unwrap(), part["points"]))
        .collect()
}
