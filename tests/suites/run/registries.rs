//! A registry that demands a token, over TLS.

use nightmend_testkit::git_host::behind_tls;
use nightmend_testkit::{Daemon, Package, Server, World, package};
use serde_json::json;

use super::upgrades::npm_project;
use crate::expect::{moves, verdict_is};

const TOKEN: &str = "opensesame";

/// It has `acme`, with a flaw and a fix.
fn private_registry(world: &mut World) -> (Server, Daemon) {
    let mut server = Server::plain();
    let (port, daemon) = behind_tls(world, &server);
    server.url = format!("https://localhost:{port}");
    for variable in ["npm_config_cafile", "NPM_CONFIG_CAFILE"] {
        world.set(variable, world.path("tls.pem").display());
    }
    world.add_advisory(20, "acme", json!([{"introduced": "0"}, {"fixed": "1.0.1"}]));
    package("acme", "1.0.0").publish(&server);
    (server, daemon)
}

fn lock_it(world: &mut World, server: &Server, names: &[&str]) {
    package("acme", "1.0.1").publish(server);
    server.demand(&format!("Bearer {TOKEN}"));
    world.set("REGISTRY_TOKEN", TOKEN);
    let settings = json!({&server.url: {"token_variable": "REGISTRY_TOKEN", "names": names}});
    world.set("NIGHTMEND_REGISTRIES_PRIVATE", settings);
}

#[test]
fn npm_installs_from_it_and_the_sandbox_never_has_the_token() {
    let mut world = World::new();
    let (server, _tls) = private_registry(&mut world);
    world.set("npm_config_registry", format!("{}/npm/", server.url));
    npm_project(&world, json!({"acme": "^1.0.0"}), 3);
    let bystander = Server::plain();
    // In capitals, so that no masking could hide it.
    let look = format!(
        "{{ env; cat ~/.npmrc /proc/*/environ /proc/*/cmdline; grep -rh sesame /run/nightmend; curl -sv {0}/npm/acme; \
         curl -siX PUT {0}/npm/acme; curl -si --request-target x:@127.0.0.1:{1}/ {0}; }} 2>&1 | tr '\\0' '\\n' | grep -aiE 'opens|^HTTP/|^< HTTP/' | tr a-z A-Z",
        server.url, bystander.port
    );
    world.write("look.sh", look);
    world.write("nightmend.toml", "[test]\nsetup = ['sh look.sh']\n");
    lock_it(&mut world, &server, &[]);
    let candidate = world.candidate();
    verdict_is(&candidate, "verified");
    let log =
        world.nightmend(&format!("show {} --logs", crate::expect::id(&candidate))).expect(0).stdout;
    says!(log, "< HTTP/1.1 200 OK", "405 ONLY DOWNLOADS");
    assert!(!log.to_lowercase().contains(TOKEN), "{log}");

    assert_eq!(bystander.take_log(), []);

    world.set("REGISTRY_TOKEN", "stale");
    says!(world.nightmend("run . --retry").stderr, "give it a valid token in `registries.private`");
}

#[test]
fn a_private_name_never_comes_from_the_public_index() {
    let mut world = World::python("acme==1.0.0\nplain==1.0.0\n");
    let (server, _tls) = private_registry(&mut world);
    world.set("PIP_EXTRA_INDEX_URL", format!("{}/simple", server.url));
    lock_it(&mut world, &server, &["acme*"]);
    for squatter in [package("acme", "1.0.1"), package("acmegone", "1.0.0")] {
        Package { answer: 666, ..squatter }.publish(&world.registry);
    }
    let candidate = world.candidate();
    verdict_is(&candidate, "verified");
    assert_eq!(moves(&candidate), ["acme 1.0.1", "plain 1.0.4"]);

    world.write("requirements.txt", "plain==1.0.0\nAcmeGone==1.0.0\n");
    let candidate = world.candidate();
    verdict_is(&candidate, "unverifiable");
    says!(candidate["reason"], "refused the private name acmegone");
    assert!(world.registry.take_log().iter().all(|(path, _)| !path.contains("acme")));
}

#[test]
fn cargo_takes_a_crate_from_a_named_registry_that_demands_a_token() {
    let mut world = World::new();
    let (server, _tls) = private_registry(&mut world);
    let config = |is_locked| {
        json!({"dl": format!("{}/crates", server.url), "auth-required": is_locked}).to_string()
    };
    server.put("/cargo/config.json", config(false));
    world.set("CARGO_HTTP_CAINFO", world.path("tls.pem").display());
    world.set("CARGO_REGISTRIES_OWN_INDEX", format!("sparse+{}/cargo/", server.url));
    world.write(
        "Cargo.toml",
        "[package]\nname = 'app'\nedition = '2021'\n[dependencies]\nplain = '1'\nacme = { version = '1', registry = 'own' }\n",
    );
    world.write(
        "src/lib.rs",
        "#[test]\nfn answers() { assert_eq!(acme::answer(), plain::answer()); }\n",
    );
    world.shell("cargo generate-lockfile -q");
    world.publish_fixes();
    server.put("/cargo/config.json", config(true));
    lock_it(&mut world, &server, &["acme*"]);
    let candidate = world.candidate();
    verdict_is(&candidate, "verified");
    assert_eq!(moves(&candidate), ["acme 1.0.1", "plain 1.0.4"]);
    assert!(world.registry.take_log().iter().all(|(path, _)| !path.contains("acme")));
}

/// The outcome of a run for the same folder as a repository of another project.
fn as_another_project(world: &World) -> String {
    world.nightmend("run . --project other").expect(0).stdout
}

#[test]
fn a_token_serves_only_the_projects_that_are_named() {
    let mut world = World::new();
    let (server, _tls) = private_registry(&mut world);
    world.set("npm_config_registry", format!("{}/npm/", server.url));
    npm_project(&world, json!({"acme": "^1.0.0"}), 3);
    lock_it(&mut world, &server, &[]);
    says!(as_another_project(&world), "this project may not use the token");

    let settings = json!({&server.url: {"token_variable": "REGISTRY_TOKEN", "projects": ["oth*"]}});
    world.set("NIGHTMEND_REGISTRIES_PRIVATE", settings);
    says!(as_another_project(&world), "(verified)");
}

#[test]
fn nor_can_another_projects_scripts_borrow_a_password_in_an_index_url() {
    let mut world = World::python("plain==1.0.0\n");
    let (server, _tls) = private_registry(&mut world);
    // "u:p", as Basic sends it.
    server.demand("Basic dTpw");
    world.set("PIP_EXTRA_INDEX_URL", format!("{}/simple", server.url.replace("://", "://u:p@")));
    world.write(
        "nightmend.toml",
        format!("[test]\nsetup = ['! curl -sf {}/simple/acme/']\n", server.url),
    );
    says!(as_another_project(&world), "(verified)");
}
