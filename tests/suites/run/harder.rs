//! Upgrades for which it matters when each release came out.

use nightmend_testkit::{Package, World, package};
use serde_json::json;

use super::managers::{pnpm_install, with_berry};
use super::upgrades::{node_project, npm_project};
use crate::expect::{gate, id, moves, verdict_is};

const NEEDS: &[(&str, &str, &str)] = &[("helper", "1.0.0", "2.0.0")];

fn publish(world: &World, days_old: i64, release: Package) {
    Package { days_old: Some(days_old), ..release }.publish(&world.registry);
}

/// Locks `outer` 1.0.0. Its fix brings `helper`, whose 1.1.0 breaks it and whose 1.2.0 came out today.
fn fix_that_brings_a_helper(lock: impl FnOnce(&World)) -> World {
    bring_a_helper(World::new(), lock)
}

fn bring_a_helper(world: World, lock: impl FnOnce(&World)) -> World {
    publish(&world, 900, package("outer", "1.0.0"));
    lock(&world);
    world.add_advisory(20, "outer", json!([{"introduced": "0"}, {"fixed": "1.0.1"}]));
    publish(&world, 600, package("helper", "1.0.0"));
    publish(&world, 500, Package { needs: NEEDS, relays: true, ..package("outer", "1.0.1") });
    publish(&world, 100, Package { answer: 2, ..package("helper", "1.1.0") });
    publish(&world, 0, package("helper", "1.2.0"));
    world
}

/// With the candidate's id.
fn is_mended_as_of_the_fix(world: &World) -> String {
    let candidate = world.candidate();
    verdict_is(&candidate, "verified");
    assert_eq!(moves(&candidate), ["helper 1.0.0", "outer 1.0.1"]);
    says!(candidate["notes"], "as of the fix's date");
    id(&candidate).to_owned()
}

#[test]
fn npm_steps_back_from_a_young_release_and_then_from_one_that_breaks() {
    is_mended_as_of_the_fix(&fix_that_brings_a_helper(|world| {
        npm_project(world, json!({"outer": "^1.0.0"}), 3)
    }));
}

fn node_manager_steps_back(world: World, install: &str, lockfile: &str) {
    let world = bring_a_helper(world, |world| {
        node_project(world, json!({"outer": "^1.0.0"}));
        world.shell(install);
    });
    let (id, manifest) = (is_mended_as_of_the_fix(&world), world.read("package.json"));
    world.nightmend(&format!("approve {id}")).expect(0);
    let lock = world.read(lockfile);
    world.shell(install);
    assert_eq!((world.read(lockfile), world.read("package.json")), (lock, manifest));
}

#[test]
fn so_does_pnpm() {
    node_manager_steps_back(World::new(), &pnpm_install(), "pnpm-lock.yaml");
}

#[test]
fn so_does_berry() {
    let (world, install) = with_berry();
    node_manager_steps_back(world, &install, "yarn.lock");
}

#[test]
fn so_do_compiled_requirements() {
    is_mended_as_of_the_fix(&fix_that_brings_a_helper(|world| {
        world.write_python_tests(&["outer"]);
        world.shell(
            "echo outer >requirements.in; uv pip compile -q requirements.in -o requirements.txt",
        );
    }));
}

#[test]
fn so_does_uv() {
    is_mended_as_of_the_fix(&fix_that_brings_a_helper(|world| {
        world.write_python_tests(&["outer"]);
        world.write("pyproject.toml", "[project]\nname = 'app'\nversion = '1'\nrequires-python = '>=3.9'\ndependencies = ['outer']\n");
        world.shell("uv lock -q");
    }));
}

#[test]
fn cargo_takes_nothing_young() {
    let world = fix_that_brings_a_helper(|world| {
        world.write(
            "Cargo.toml",
            "[package]\nname = \"app\"\nedition = \"2021\"\n[dependencies]\nouter = \"1\"\n",
        );
        world.write("src/lib.rs", "#[test]\nfn answers() { outer::answer(); }\n");
        world.shell("cargo generate-lockfile -q");
    });
    assert_eq!(moves(&world.candidate()), ["helper 1.1.0", "outer 1.0.1"]);
}

#[test]
fn a_young_fix_waits_and_is_looked_at_again() {
    let mut world = World::python("outer==1.0.0\n");
    world.add_advisory(20, "outer", json!([{"introduced": "0"}, {"fixed": "1.0.1"}]));
    publish(&world, 900, package("outer", "1.0.0"));
    publish(&world, 2, package("outer", "1.0.1"));
    for _ in 0..2 {
        let ran = world.nightmend("run .").expect(0);
        says!(ran.stdout, "outer 1.0.1 is younger than `fix.min_release_days`");
        says!(ran.stderr, "looking for upgrades");
    }
    world.set("NIGHTMEND_FIX_MIN_RELEASE_DAYS", 1);
    verdict_is(&world.candidate(), "verified");
}

#[test]
fn a_young_go_module_waits_too() {
    let world = World::new();
    world.add_advisory(20, "outer", json!([{"introduced": "0"}, {"fixed": "1.0.1"}]));
    publish(&world, 900, package("outer", "1.0.0"));
    world.write("app.go", "package app\n\nimport _ \"go.example/outer\"\n");
    world.write("go.mod", "module app.example/app\n\ngo 1.18\n");
    world.shell("go mod tidy");
    publish(&world, 2, package("outer", "1.0.1"));
    says!(
        world.nightmend("run .").expect(0).stdout,
        "outer 1.0.1 is younger than `fix.min_release_days`"
    );
}

/// Pins only `outer`, whose `helper` has since had a release that breaks it.
fn broken_by_time(needs_of_the_fix: &'static [(&str, &str, &str)]) -> World {
    let world = World::python("outer==1.0.0\n");
    world.add_advisory(20, "outer", json!([{"introduced": "0"}, {"fixed": "1.0.1"}]));
    publish(&world, 950, package("helper", "1.0.0"));
    for (days_old, version, needs) in [(900, "1.0.0", NEEDS), (500, "1.0.1", needs_of_the_fix)] {
        publish(&world, days_old, Package { needs, relays: true, ..package("outer", version) });
    }
    // It is older than the fix, which must not bring it in.
    publish(&world, 700, Package { answer: 2, ..package("helper", "1.1.0") });
    world
}

#[test]
fn what_is_not_pinned_is_installed_as_it_was_when_todays_breaks_the_base() {
    let candidate = broken_by_time(NEEDS).candidate();
    says!(gate(&candidate, "regression"), "passed: ", "as they were at its newest pin");
}

#[test]
fn but_not_what_the_upgrade_would_move_by_lifting_a_cap() {
    let world = broken_by_time(&[("helper", "1.0.0", "3.0.0")]);
    publish(&world, 100, Package { answer: 3, ..package("helper", "2.0.0") });
    let candidate = world.candidate();
    verdict_is(&candidate, "failed");
    says!(gate(&candidate, "regression"), "3 != 1");
}
