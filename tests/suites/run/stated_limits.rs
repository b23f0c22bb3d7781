//! A project's minimum runtime, cut-off date and tool version are kept, and given as the reason.

use nightmend_core::time::{self, DAY};
use nightmend_testkit::{Package, World, package};
use serde_json::json;

use super::in_step::refusal;
use super::managers::pnpm_install;
use super::upgrades::{node_project, npm_project};
use crate::expect::{id, moves, verdict_is};

const NEEDS: &[(&str, &str, &str)] = &[("helper", "1.0.0", "2.0.0")];

fn publish(world: &World, days_old: i64, release: Package) {
    Package { days_old: Some(days_old), ..release }.publish(&world.registry);
}

/// Locks `outer` 1.0.0. Its 1.0.1 fixes one flaw, and 1.0.2, which is 10 days old and needs `runtime`, the other.
fn two_fixes(
    mut world: World,
    runtime: Option<&'static str>,
    lock: impl FnOnce(&mut World),
) -> World {
    publish(&world, 900, package("outer", "1.0.0"));
    lock(&mut world);
    for (number, fix) in [(20, "1.0.1"), (21, "1.0.2")] {
        world.add_advisory(number, "outer", json!([{"introduced": "0"}, {"fixed": fix}]));
    }
    publish(&world, 500, package("outer", "1.0.1"));
    publish(&world, 10, Package { runtime, ..package("outer", "1.0.2") });
    world
}

#[track_caller]
fn takes_the_first_fix(world: &World, reason: &str) {
    let candidate = world.candidate();
    verdict_is(&candidate, "verified");
    says!(moves(&candidate), "outer 1.0.1");
    says!(candidate["left_out"][0]["reason"], reason);
}

fn uv_project(world: &World, settings: &str) {
    let project = "[project]\nname = 'app'\nversion = '1'\nrequires-python = '>=3.9'\ndependencies = ['outer']";
    world.write("pyproject.toml", format!("{project}\n[tool.uv]\n{settings}\n"));
    world.write_python_tests(&["outer"]);
}

#[test]
fn rust_version_is_kept() {
    let world = two_fixes(World::new(), Some("1.65"), |world| {
        let manifest = "[package]\nname = 'app'\nedition = '2021'\nrust-version = '1.63'\n[dependencies]\nouter = '1'\n";
        world.write("Cargo.toml", manifest);
        world.write("src/lib.rs", "#[test]\nfn answers() { outer::answer(); }\n");
        world.shell("cargo generate-lockfile -q");
    });
    takes_the_first_fix(&world, "outer 1.0.2 needs Rust 1.65, and the project supports 1.63");
}

#[test]
fn python_requires_is_kept() {
    let world = two_fixes(World::python("outer==1.0.0\n"), Some("3.10"), |world| {
        world.write("setup.cfg", "[options]\npython_requires = >=3.9\n");
    });
    takes_the_first_fix(&world, "outer 1.0.2 needs Python 3.10, and the project supports 3.9");
}

#[test]
fn the_go_line_is_kept() {
    let world = two_fixes(World::new(), Some("1.21"), |world| {
        world.write("app_test.go", "package app\n\nimport (\"testing\"; \"go.example/outer\")\n\nfunc TestIt(t *testing.T) { outer.Answer() }\n");
        world.write("go.mod", "module app.example/app\n\ngo 1.18\n");
        world.shell("go mod tidy");
    });
    takes_the_first_fix(&world, "needs Go 1.21, and the project supports 1.18");
}

#[test]
fn engines_bind_what_comes_along_too() {
    let world = World::new();
    publish(&world, 900, package("outer", "1.0.0"));
    npm_project(&world, json!({"outer": "^1.0.0"}), 3);
    world.shell("npm pkg set engines.node='>=16'; npm install --package-lock-only");
    world.add_advisory(20, "outer", json!([{"introduced": "0"}, {"fixed": "1.0.1"}]));
    publish(&world, 600, Package { runtime: Some("16.14"), ..package("helper", "1.0.0") });
    publish(&world, 500, Package { needs: NEEDS, ..package("outer", "1.0.1") });
    publish(&world, 400, Package { runtime: Some("18"), ..package("helper", "1.1.0") });
    assert_eq!(moves(&world.candidate()), ["helper 1.0.0", "outer 1.0.1"]);
}

#[test]
fn a_copy_that_an_older_python_needs_stays_while_the_other_moves() {
    let world = World::new();
    publish(&world, 900, package("outer", "1.0.0"));
    publish(&world, 800, Package { runtime: Some("3.10"), ..package("outer", "1.1.0") });
    uv_project(&world, "");
    world.shell("uv lock -q");
    world.add_advisory(20, "outer", json!([{"introduced": "0"}, {"fixed": "1.1.1"}]));
    publish(&world, 700, Package { runtime: Some("3.10"), ..package("outer", "1.1.1") });
    let candidate = world.candidate();
    verdict_is(&candidate, "verified");
    assert_eq!(candidate["moves"][0]["from"], json!(["1.1.0"]));
    says!(candidate["left_out"], "outer 1.1.1 needs Python 3.10");
    world.nightmend(&format!("approve {}", id(&candidate))).expect(0);
    world.shell("uv lock --locked");
}

#[test]
fn uvs_cut_off_is_given_as_the_reason() {
    let cutoff = time::now() - 100 * DAY;
    let world = two_fixes(World::new(), None, |world| {
        uv_project(world, &format!("exclude-newer = '{}'", time::iso(cutoff)));
        world.shell("uv lock -q");
    });
    let reason = format!(
        "outer 1.0.2 came after the cut-off of {}, set by `exclude-newer`",
        time::day(cutoff)
    );
    takes_the_first_fix(&world, &reason);
}

#[test]
fn the_uv_that_a_project_demands_is_used() {
    let world = two_fixes(World::new(), None, |world| {
        uv_project(world, "required-version = '==0.9.5'");
        world.shell("cd ..; uv tool run -q uv@0.9.5 lock -q --project project");
    });
    let candidate = world.candidate();
    verdict_is(&candidate, "verified");
    assert_eq!(moves(&candidate), ["outer 1.0.2"]);
    uv_project(&world, "required-version = '<0.1'");
    says!(refusal(&world), "the project asks for uv <0.1 by `required-version`");
}

#[test]
fn a_stricter_release_age_is_not_loosened() {
    let world = two_fixes(World::new(), None, |world| {
        npm_project(world, json!({"outer": "^1.0.0"}), 3);
        world.write(".npmrc", "min-release-age=30\n");
    });
    publish(&world, 500, Package { needs: NEEDS, ..package("outer", "1.0.1") });
    for (days_old, version) in [(600, "1.0.0"), (20, "1.1.0"), (0, "1.2.0")] {
        publish(&world, days_old, package("helper", version));
    }
    let candidate = world.candidate();
    assert_eq!(moves(&candidate), ["helper 1.0.0", "outer 1.0.1"]);
    says!(candidate["left_out"], "outer 1.0.2 is younger than `min-release-age` in .npmrc");
}

#[test]
fn the_operators_release_age_holds_for_every_manager() {
    let world = two_fixes(World::new(), None, |world| {
        node_project(world, json!({"outer": "^1.0.0"}));
        world.shell(&pnpm_install());
        world.set("npm_config_min_release_age", 30);
    });
    takes_the_first_fix(&world, "is younger than `min-release-age` in this machine's npm settings");
}
