//! A malicious version is never downloaded, whoever asks for it.

use nightmend_testkit::{Package, World, package};
use serde_json::json;

use super::upgrades::{node_project, npm_project};
use crate::expect::{gate, moves, verdict_is};

const NEEDS: &[(&str, &str, &str)] = &[("helper", "1.0.0", "2.0.0")];

fn declare_malicious(world: &World, versions: &[&str]) {
    let affected = ["PyPI", "npm", "crates.io"]
        .map(|ecosystem| json!({"package": {"ecosystem": ecosystem, "name": "helper"}, "versions": versions}));
    world.add_record(
        &json!({"id": "MAL-2099-1", "summary": "Malicious code", "affected": affected}),
    );
}

/// Locks `outer` 1.0.0, whose fix brings `helper`, whose newest release is malicious.
fn hijacked(lock: impl FnOnce(&World)) -> World {
    let world = World::new();
    package("outer", "1.0.0").publish(&world.registry);
    lock(&world);
    world.add_advisory(20, "outer", json!([{"introduced": "0"}, {"fixed": "1.0.1"}]));
    Package { needs: NEEDS, ..package("outer", "1.0.1") }.publish(&world.registry);
    ["1.0.0", "1.1.0"]
        .iter()
        .for_each(|version| package("helper", version).publish(&world.registry));
    declare_malicious(&world, &["1.1.0"]);
    world
}

#[track_caller]
fn assert_never_fetched(world: &World) {
    let log = world.registry.take_log();
    assert!(log.iter().all(|(path, _)| !path.contains("helper-1.1.0")), "{log:?}");
}

#[test]
fn an_upgrade_brings_the_release_before_it() {
    let world = hijacked(|world| npm_project(world, json!({"outer": "^1.0.0"}), 3));
    let candidate = world.candidate();
    verdict_is(&candidate, "verified");
    assert_eq!(moves(&candidate), ["helper 1.0.0", "outer 1.0.1"]);
    assert_never_fetched(&world);
}

#[test]
fn pip_is_kept_off_it_though_nothing_pins_it() {
    let world = hijacked(|world| {
        world.write("requirements.txt", "outer==1.0.0\n");
        world.write_python_tests(&["outer"]);
    });
    verdict_is(&world.candidate(), "verified");
    assert_never_fetched(&world);

    declare_malicious(&world, &["1.0.0", "1.1.0"]);
    says!(world.nightmend("run . --retry").expect(0).stdout, "helper has malicious versions");
    assert_never_fetched(&world);
}

/// The `regression` gate of a change to a project that locks nothing.
fn regression_of(world: &World, source: &str) -> String {
    world.shell(&format!("git init -q; git add .; git commit -qm base; echo >>{source}; git diff >../change.diff; git checkout -q ."));
    let report = world.nightmend("verify . --patch ../change.diff --format json").json();
    gate(&report["repositories"][0]["candidates"][0], "regression")
}

#[test]
fn an_install_with_no_lockfile_is_refused() {
    let world = hijacked(|world| {
        node_project(world, json!({"outer": "^1.0.0"}));
        world.write("index.js", "\n");
    });
    says!(regression_of(&world, "index.js"), "helper 1.1.0 is malicious (MAL-2099-1)");
    assert_never_fetched(&world);
}

#[test]
fn cargo_builds_nothing_with_it() {
    let world = hijacked(|world| {
        world.write(
            "Cargo.toml",
            "[package]\nname = 'app'\nedition = '2021'\n[dependencies]\nouter = '1'\n",
        );
        world.write("src/lib.rs", "#[test]\nfn answers() { outer::answer(); }\n");
    });
    says!(regression_of(&world, "src/lib.rs"), "helper 1.1.0 is malicious (MAL-2099-1)");
}
