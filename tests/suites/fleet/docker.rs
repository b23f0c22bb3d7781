//! The main job in the shipped image, and what is particular to Docker.

use std::process::Stdio;

use nightmend_testkit::services::{Role, docker};
use nightmend_testkit::{Daemon, World, binary, eventually, postgres, required, succeed};
use serde_json::json;

use super::listed;
use crate::expect::{each, verdict_is};

/// Adds an npm and a Cargo project beside the Python one.
fn three_ecosystems() -> World {
    let world = World::new();
    world.write("py/requirements.txt", "plain==1.0.0\n");
    world
        .write("py/test_a.py", "import plain\n\n\ndef test_a():\n    assert plain.answer() == 1\n");
    world.write("js/package.json", json!({"name": "app", "dependencies": {"plain": "^1.0.0"}, "scripts": {"test": "node --test"}}).to_string());
    world.write(
        "js/a.test.js",
        "require('node:test')('a', () => require('assert').equal(require('plain').answer(), 1));",
    );
    world.write("rs/Cargo.toml", "[package]\nname = \"app\"\nversion = \"1.0.0\"\nedition = \"2021\"\n[workspace]\n[dependencies]\nplain = \"1\"\n");
    world.write("rs/src/lib.rs", "#[test]\nfn a() {\n    assert_eq!(plain::answer(), 1);\n}\n");
    world.shell(
        "(cd js; npm install --silent --package-lock-only); (cd rs; cargo generate-lockfile -q)",
    );
    world.publish_fixes();
    world
}

/// The worker's container has no toolchain settings but its variables, and its home is a volume.
#[tokio::test]
async fn a_worker_in_a_container_mends_all_three_ecosystems() {
    let mut world = three_ecosystems();
    world.shell("git init -q; git add .; git commit -qm one; git clone -q --bare . ../app.git");
    world.set("NIGHTMEND_DATABASE_URL", postgres::fresh_database().await);
    world.use_docker();
    world.write("../gitconfig", "[safe]\ndirectory = *\n");
    let name = format!("worker-{}", nightmend_core::ids::JobId::generate());
    let same = |path: &str| format!("--volume={path}:{path}");
    let mut command = docker();
    command.args(["run", "--rm", "--network=host", "--volume=/home/nightmend", "--name", &name]);
    command.arg(same(required("NIGHTMEND_TEST_DOCKER").trim_start_matches("unix://")));
    command
        .arg(same(&world.path("").display().to_string()))
        .arg(format!("--volume={}:/nightmend:ro", binary().display()));
    command.arg(format!("--volume={}:/etc/gitconfig:ro", world.path("gitconfig").display()));
    command.args(world.env.iter().map(|(name, value)| format!("--env={name}={value}")));
    command.args([
        "--env=NIGHTMEND_HOME=/home/nightmend",
        "nightmend-sandbox",
        "/nightmend",
        "worker",
        "--listen=127.0.0.1:0",
    ]);
    let worker = Role::start(&mut command);
    let url = format!("file://{}", world.path("app.git").display());
    world.nightmend(&format!("repo add {url}")).expect(0);
    world.nightmend(&format!("repo triage {url}")).expect(0);
    for finished in 1..=4 {
        let states = || listed(&world, "jobs", "jobs", "/finished_at");
        eventually("another job has finished", || {
            states().iter().filter(|at| *at != "null").count() >= finished
        });
    }
    worker.stop();
    assert_eq!(listed(&world, "jobs", "jobs", "/error"), ["null"; 4]);
    let candidates = listed(&world, "list --all", "candidates", "/id");
    assert_eq!(candidates.len(), 3);
    for id in candidates {
        let candidate =
            world.nightmend(&format!("show {id} --logs --format json")).expect(0).json();
        verdict_is(&candidate, "verified");
        says!(candidate["toolchain"], "in image", "Docker");
    }
}

#[test]
fn a_killed_workers_container_stops_and_is_reaped() {
    let mut world = World::python("plain==1.0.0\n");
    world.write("nightmend.toml", "[test]\ncommand = \"sleep 500\"\n");
    world.use_docker();
    let mut run =
        Daemon(world.command(binary()).args(["run", "."]).stderr(Stdio::null()).spawn().unwrap());
    let containers = || {
        let family =
            std::fs::read_to_string(world.path("home/cache/workspaces/family")).unwrap_or_default();
        let filter = format!("label=nightmend.family={family}");
        succeed(docker().args([
            "ps",
            "-a",
            "--no-trunc",
            "--format",
            "{{.State}} {{.Command}}",
            "--filter",
            &filter,
        ]))
    };
    eventually("the tests run", || {
        containers().lines().any(|line| line.starts_with("running") && line.contains("sleep 500"))
    });
    run.0.kill().unwrap();
    run.0.wait().unwrap();
    eventually("the container has stopped by itself", || containers().starts_with("exited"));
    world.nightmend("doctor").expect(0);
    assert_eq!(containers(), "");
}

#[test]
fn each_toolchain_may_have_its_own_image() {
    let mut world = World::new();
    world.use_docker();
    world.set("NIGHTMEND_DOCKER_NODE_IMAGE", "nightmend-test-base");
    world.set("NIGHTMEND_DOCKER_CARGO_IMAGE", "absent");
    let details =
        each(&world.nightmend("doctor --format json").expect(0).json()["checks"], "/detail");
    says!(details, "Python 3", "set `docker.node_image`", "no image `absent`");
    world.set("NIGHTMEND_DOCKER_HOST", format!("unix://{}", world.path("absent.sock").display()));
    says!(world.nightmend("run .").expect(2).error(), "no engine answers", "docker.host");
}
