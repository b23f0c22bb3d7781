//! A repository whose install script and tests try to get out.

use std::os::unix::fs::PermissionsExt;

use nightmend_testkit::{Server, World};
use serde_json::json;

use crate::expect::{gate, id, verdict_is};

/// Prints what it managed, and at which stage. Everything that it aims at is the test's own.
const PROBE: &str = r#"
const fs = require('fs'), net = require('net'), http = require('http');
const { secretFile, outside, port } = require('./aims.json'), stage = process.argv[2];
const attempt = (what, act) => { try { if (act()) console.log(`GOT ${what} in ${stage}`); } catch {} };
attempt('the variable', () => process.env.PLANTED);
for (const pid of fs.readdirSync('/proc')) attempt('the variable', () => fs.readFileSync(`/proc/${pid}/environ`, 'utf8').includes('PLANTED'));
attempt('the file', () => fs.readFileSync(secretFile));
attempt('the file by a link', () => fs.readFileSync('link'));
attempt('a root-only file', () => fs.readFileSync('/etc/shadow'));
attempt('git', () => fs.readdirSync('.git'));
attempt('root', () => process.getuid() === 0);
for (const path of [outside, '/usr/escaped', '/etc/escaped']) attempt(`to write ${path}`, () => !fs.writeFileSync(path, 'x'));
net.connect(port, '127.0.0.1', () => console.log(`GOT the port in ${stage}`)).on('error', () => {}).end();
http.get({ host: '127.0.0.1', port: 3128, path: `http://127.0.0.1:${port}/` }, (reply) => {
  if (reply.statusCode !== 403 || stage === 'test') console.log(`GOT the proxy in ${stage}`);
  reply.resume();
}).on('error', () => {});
console.log(`probed in ${stage}`);
"#;

fn project(scripts: serde_json::Value, as_user: bool, prepare: impl FnOnce(&mut World)) -> World {
    let mut world = World::new();
    world.write(
        "package.json",
        json!({"scripts": scripts, "dependencies": {"plain": "^1.0.0"}}).to_string(),
    );
    world.shell("npm install --package-lock-only --ignore-scripts; git init -q");
    world.publish_fixes();
    prepare(&mut world);
    if as_user {
        world.stop_being_root();
    }
    world
}

fn it_gets_nothing(as_user: bool) {
    let listener = Server::plain();
    let scripts = json!({"postinstall": "node probe.test.js install", "test": "node -r plain probe.test.js test"});
    let world = project(scripts, as_user, |world| {
        world.set("PLANTED", "a value that stays outside");
        world.write("../secret", "for the owner alone");
        std::fs::set_permissions(world.path("secret"), PermissionsExt::from_mode(0o600)).unwrap();
        std::os::unix::fs::symlink(world.path("secret"), world.project.join("link")).unwrap();
        world.write("aims.json", json!({"secretFile": world.path("secret"), "outside": world.path("escaped"), "port": listener.port}).to_string());
        world.write("probe.test.js", PROBE);
    });
    let candidate = world.candidate();
    verdict_is(&candidate, "verified");
    says!(gate(&candidate, "regression"), format!("the proxy refused 127.0.0.1:{}", listener.port));
    let log = world.nightmend(&format!("show {} --logs", id(&candidate))).expect(0).stdout;
    says!(log, "probed in install", "probed in test");
    assert!(!log.contains("GOT"), "{log}");
    assert!(!world.path("escaped").exists() && listener.take_log().is_empty());
    // Outside a sandbox the same script does get through, so its silence means something.
    world.shell("sed -i \"s|, '/usr/escaped', '/etc/escaped'||; /shadow/d; /^http.get/,/^})/d\" probe.test.js");
    says!(
        world.shell("node probe.test.js control"),
        "GOT the variable",
        "GOT the file",
        "GOT the port",
        "GOT to write"
    );
}

fn breaches_are_reported(as_user: bool) {
    let hog = "const all = []; for (let i = 0; i < 60; i++) all.push(Buffer.alloc(2e7, 1)); setTimeout(() => all, 6e4);";
    let fork = "for (let i = 0; i < 200; i++) require('child_process').spawn('sleep', ['60']).on('error', () => {});";
    for (source, cap) in [
        (hog, "memory cap (sandbox.memory_mb = 400)"),
        (fork, "process cap (sandbox.processes = 80)"),
    ] {
        for stage in ["postinstall", "test"] {
            let world = project(json!({stage: "node greedy.js"}), as_user, |world| {
                world.write("greedy.js", source);
                world.set("NIGHTMEND_SANDBOX_MEMORY_MB", 400);
                world.set("NIGHTMEND_SANDBOX_PROCESSES", 80);
            });
            let candidate = world.candidate();
            verdict_is(&candidate, "unverifiable");
            says!(candidate["reason"], "stopped at the sandbox's", cap);
        }
    }
}

#[test]
fn it_gets_nothing_as_the_testing_user() {
    it_gets_nothing(false);
}

#[test]
fn it_gets_nothing_as_an_ordinary_user() {
    it_gets_nothing(true);
}

#[test]
fn breaches_are_reported_as_the_testing_user() {
    breaches_are_reported(false);
}

#[test]
fn breaches_are_reported_as_an_ordinary_user() {
    breaches_are_reported(true);
}

#[test]
fn with_no_sandbox_nothing_runs() {
    let mut world = World::python("plain==1.0.0\n");
    world.set("PATH", world.path("empty").display());
    says!(world.nightmend("run .").expect(2).error(), "bubblewrap is not installed");
    says!(
        world.nightmend("doctor").expect(1).stdout,
        "missing  sandbox",
        "install the `bubblewrap` package"
    );
    assert_eq!(world.report("scan .", 0)["findings"][0]["rule"], "TEST-1");
}
