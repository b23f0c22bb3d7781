//! What an operator installs: the images, Compose, the chart, monitoring, backups and packages.

mod chart;
mod compose;
mod images;
mod monitoring;
mod packages;
mod restore;
mod traces;

use std::collections::BTreeMap;

use nightmend_config::Settings;
use nightmend_testkit::organisation::poll;
use nightmend_testkit::services::Role;
use nightmend_testkit::{Ran, World, binary, free_port, source, succeed};

fn text_of(path: &str) -> String {
    std::fs::read_to_string(source(path)).unwrap()
}

/// Runs a container's command with its variables. Only their addresses become this world's.
fn run_as_deployed(world: &World, arguments: &[String], variables: BTreeMap<String, String>) {
    let settings = Vec::from_iter(
        Settings::describe().iter().map(|key| key.name.replace('.', "_").to_uppercase()),
    );
    let flags = text_of("docs/command-reference.md");
    let mut ports = BTreeMap::new();
    let mut local = |text: &str| match text.split_once("0.0.0.0:") {
        Some((start, port)) => {
            format!("{start}127.0.0.1:{}", ports.entry(port.to_owned()).or_insert_with(free_port))
        }
        None => text.to_owned(),
    };
    let mut command = world.command(binary());
    command.args(arguments.iter().map(|argument| local(argument)));
    for (name, value) in &variables {
        // nightmend itself passes over a name that is not close to any of its own.
        if let Some(key) = name.strip_prefix("NIGHTMEND_") {
            assert!(
                settings.iter().any(|own| own == key) || flags.contains(&format!("`{name}`")),
                "{name}"
            );
        }
        let is_address = name.ends_with("_URL") || name == "NIGHTMEND_DOCKER_HOST";
        command.env(
            name,
            world.env.get(name).filter(|_| is_address).cloned().unwrap_or_else(|| local(value)),
        );
    }
    if arguments == ["migrate"] {
        return drop(succeed(&mut command));
    }
    let (role, probed) = (Role::start(&mut command), format!("127.0.0.1:{}", ports["9090"]));
    let probe = || Ran::of(world.command(binary()).arg("ready").env("NIGHTMEND_LISTEN", &probed));
    poll("the role is ready", || probe().code == 0);
    says!(
        world.shell(&format!("curl -sf {probed}/metrics")),
        format!("build_info{{role=\"{}\"", arguments[0])
    );
    role.stop();
    says!(probe().expect(1).stdout, "nothing answers");
}

/// With the fleet's services, and an engine for whichever role asks for one.
async fn deployed_world() -> World {
    let mut world = World::new();
    world.join_fleet().await;
    world.use_docker();
    world.env.remove("NIGHTMEND_SANDBOX_KIND");
    world
}
