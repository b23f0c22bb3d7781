//! What is particular to the Docker sandbox.

use std::process::Stdio;

use nightmend_testkit::services::docker;
use nightmend_testkit::{Daemon, World, binary, eventually, succeed};

use crate::expect::each;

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

#[test]
fn a_service_of_the_image_starts_on_the_containers_own_loopback() {
    let mut world = crate::run::environments::needing("test $(redis-cli -h cache incr runs) = 1");
    world.write(
        ".gitlab-ci.yml",
        "test:\n  services: [{name: redis, alias: cache}]\n  script: pytest\n",
    );
    world.use_docker();
    says!(crate::expect::gate(&world.candidate(), "regression"), "passed: ", "with redis");
}

#[test]
fn kept_environments_are_as_safe_in_containers() {
    crate::run::caches::nothing_reaches_a_later_run(World::use_docker);
}
