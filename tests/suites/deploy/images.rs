//! The shipped image's worker, under the restraints that Compose and the chart put on it.

use std::os::unix::fs::MetadataExt;

use nightmend_testkit::organisation::poll;
use nightmend_testkit::services::{Role, docker};
use nightmend_testkit::{World, binary, postgres, required, succeed};
use serde_json::json;

use super::source;
use crate::expect::verdict_is;
use crate::fleet::listed;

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

/// With the binary under test, which the first stage would otherwise spend many minutes building.
fn build(world: &World, base: &str) -> String {
    let (image, context) = (format!("nightmend-on-{base}"), world.path("context"));
    std::fs::create_dir_all(context.join("dist")).unwrap();
    std::fs::hard_link(binary(), context.join("dist/nightmend")).unwrap();
    for name in ["Dockerfile", ".dockerignore"] {
        std::fs::copy(source(name), context.join(name)).unwrap();
    }
    let arguments = format!(
        "build --network host -t {image} --build-arg BASE={base} --build-arg BUILDER=nightmend-test-base \
         --build-arg BINARY=dist/nightmend"
    );
    succeed(docker().env("DOCKER_BUILDKIT", "0").args(arguments.split(' ')).arg(context));
    image
}

/// The container has no toolchain settings but its variables. Returns each candidate's toolchain.
async fn mend_in_a_container(
    mut world: World,
    base: &str,
    options: &str,
    fixes: usize,
) -> Vec<String> {
    world.shell("git init -q; git add .; git commit -qm one; git clone -q --bare . ../app.git");
    world.set("NIGHTMEND_DATABASE_URL", postgres::fresh_database().await);
    world.write("../gitconfig", "[safe]\ndirectory = *\n");
    let (image, root) = (build(&world, base), world.path("").display().to_string());
    let name = format!("worker-{}", nightmend_core::JobId::generate());
    let options = format!(
        "run --rm --name {name} --network host --read-only --tmpfs /tmp --cap-drop ALL --security-opt no-new-privileges \
         --volume {root}:{root}:ro --volume {root}gitconfig:/etc/gitconfig:ro {options}"
    );
    let mut command = docker();
    let variables = world.env.iter().filter(|(name, _)| *name != "NIGHTMEND_HOME");
    command
        .args(options.split(' '))
        .args(variables.map(|(name, value)| format!("--env={name}={value}")));
    let worker = Role::start(command.args([&image, "worker", "--listen=127.0.0.1:0"]));
    assert_eq!(succeed(docker().args(["exec", &name, "id", "-u"])), "10001\n");
    let url = format!("file://{root}app.git");
    world.nightmend(&format!("repo add {url}")).expect(0);
    world.nightmend(&format!("repo triage {url}")).expect(0);
    poll("every job has ended", || {
        !listed(&world, "jobs", "jobs", "/finished_at").contains(&"null".into())
    });
    succeed(docker().args([
        "exec",
        &name,
        "nightmend",
        "ready",
        "--listen",
        &worker.url["http://".len()..],
    ]));
    worker.stop();
    assert_eq!(listed(&world, "jobs", "jobs", "/error"), vec!["null"; 1 + fixes]);
    let toolchain = |id: &String| {
        let candidate =
            world.nightmend(&format!("show {id} --logs --format json")).expect(0).json();
        verdict_is(&candidate, "verified");
        candidate["toolchain"].to_string()
    };
    let toolchains =
        Vec::from_iter(listed(&world, "list --all", "candidates", "/id").iter().map(toolchain));
    assert_eq!(toolchains.len(), fixes);
    toolchains
}

#[tokio::test]
async fn the_small_image_mends_three_ecosystems_in_docker_sandboxes() {
    let (mut world, engine) = (three_ecosystems(), required("NIGHTMEND_TEST_DOCKER"));
    world.use_docker();
    let socket = engine.trim_start_matches("unix://");
    let options = format!(
        "--volume {socket}:{socket} --group-add {}",
        std::fs::metadata(socket).unwrap().gid()
    );
    for toolchain in mend_in_a_container(world, "nightmend-test-base", &options, 3).await {
        says!(toolchain, "in image", "Docker");
    }
}

#[tokio::test]
async fn on_the_sandboxs_image_a_worker_needs_no_engine() {
    let options = ["seccomp", "apparmor", "systempaths"]
        .map(|name| format!("--security-opt {name}=unconfined"));
    let world = World::python("plain==1.0.0\n");
    says!(
        mend_in_a_container(world, "nightmend-sandbox", &options.join(" "), 1).await,
        "bubblewrap"
    );
}
