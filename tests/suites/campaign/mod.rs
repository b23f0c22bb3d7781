//! Campaigns, on a real Gitea: with a fleet, and on one machine.

mod duplicates;
mod plans;
mod replay;
mod review;
mod rollout;

use nightmend_core::short_name;
use nightmend_testkit::eventually;
use nightmend_testkit::organisation::{Organisation, poll};
use serde_json::{Value, json};

use crate::expect::each;

const RULE: &str = "id: new-name\nlanguage: python\nrule:\n  pattern: str($A)\nfix: format($A)\n";

/// Tested projects with no dependency, each of which the [`RULE`] changes.
fn push_small(org: &Organisation, names: &[&str]) {
    for name in names {
        let source = format!("# The {name} project.\ndef show({name}):\n    return str({name})\n");
        org.push(
            name,
            &[
                ("app.py", source),
                ("tests/test_app.py", crate::agent::tests(&[("show", "app.show(1), '1'")])),
            ],
        );
    }
    org.world.write("rule.yml", RULE);
    org.run("policy set publish=true").expect(0);
}

fn members(org: &Organisation, campaign: &str) -> Vec<Value> {
    org.json(&format!("campaign show {campaign}"))["repositories"].as_array().unwrap().clone()
}

fn names(members: &Value) -> Vec<String> {
    let mut names =
        Vec::from_iter(each(members, "/target").iter().map(|url| short_name(url).to_owned()));
    names.sort();
    names
}

/// "a open, b failed"
fn states(org: &Organisation, campaign: &str) -> String {
    let line = |one: &Value| {
        format!(
            "{} {}",
            short_name(one["target"].as_str().unwrap()),
            one["state"].as_str().unwrap()
        )
    };
    Vec::from_iter(members(org, campaign).iter().map(line)).join(", ")
}

fn reaches(org: &Organisation, campaign: &str, wanted: &str) {
    let mut last = String::new();
    poll(wanted, || {
        let now = states(org, campaign);
        if now != last {
            println!("{}", org.run(&format!("campaign show {campaign}")).stdout);
        }
        last = now;
        last == wanted
    });
}

fn groups(org: &Organisation, campaign: &str) -> Vec<Value> {
    org.json(&format!("campaign review {campaign}"))["groups"].as_array().unwrap().clone()
}

fn approve_all(org: &Organisation, campaign: &str) {
    let verified = Value::from_iter(
        groups(org, campaign).into_iter().filter(|group| group["kind"] == "verified"),
    );
    org.run(&format!("campaign approve {campaign} {}", each(&verified, "/id").join(" "))).expect(0);
}

/// The state of each pull request that the forge has, such as "open closed" for each repository.
fn on_forge(org: &Organisation, names: &[&str]) -> Vec<String> {
    names.iter().map(|name| each(&org.pulls(name).into(), "/state").join(" ")).collect()
}

fn merge(org: &Organisation, name: &str, number: u64) {
    let call = format!("POST /repos/ORG/{name}/pulls/{number}/merge");
    eventually("Gitea has merged it", || {
        org.gitea.attempt(&call, json!({"Do": "squash"})).0 == 200
    });
}

fn close(org: &Organisation, name: &str) {
    org.gitea.call(&format!("PATCH /repos/ORG/{name}/pulls/1"), json!({"state": "closed"}));
}
