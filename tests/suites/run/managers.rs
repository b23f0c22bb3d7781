//! The hard upgrades again, with Yarn, pnpm and Go.

use nightmend_testkit::{World, node_managers};
use serde_json::{Value, json};

use super::upgrades::{DIRECT, node_project};
use crate::expect::{each, gate, id, moves, verdict_is};

/// Without `brittle`: finding the culprit is the same work for every manager, and takes many runs.
fn ranges() -> Value {
    json!({"plain": "1.0.0", "parent": "~1.0.0", "bystander": "^1.0.0"})
}

/// Mends a project that `install` has locked. The manager must then find nothing to change.
fn mend_node_project(world: &World, lockfile: &str, install: &str) -> String {
    let manifest = world.read("package.json");
    world.publish_fixes();
    let candidate = world.candidate();
    verdict_is(&candidate, "verified");
    assert_eq!(
        moves(&candidate),
        ["child 1.1.0", "fresh 1.0.0", "parent 1.1.0", "plain 1.0.4", "sibling 1.1.0"]
    );
    says!(gate(&candidate, "regression"), "passed: 3 tests passed in the sandbox");
    world.nightmend(&format!("approve {}", id(&candidate))).expect(0);
    assert_eq!(
        world.read("package.json"),
        manifest.replace("\"plain\": \"1.0.0", "\"plain\": \"1.0.4").replace("~1.0.0", "~1.1.0")
    );
    let lock = world.read(lockfile);
    world.shell(install);
    assert_eq!(world.read(lockfile), lock);
    lock
}

#[test]
fn yarn_one_keeps_the_lockfiles_own_host() {
    let world = World::new();
    node_project(&world, ranges());
    let (yarn, mirror) = (node_managers::command("yarn", "1."), &world.registry.url);
    let install = format!(
        "touch yarn.lock; sed -i 's|https://public.example|{mirror}/npm|' yarn.lock
         {yarn} install --silent --registry {mirror}/npm --cache-folder ../yarn --modules-folder ../modules
         sed -i 's|{mirror}/npm|https://public.example|' yarn.lock"
    );
    world.shell(&install);
    let lock = mend_node_project(&world, "yarn.lock", &install);
    says!(lock, "\"https://public.example/fresh/-/fresh-1.0.0.tgz");
    assert!(!lock.contains(mirror.as_str()));
}

/// With the command that installs.
pub fn with_berry() -> (World, String) {
    let mut world = World::new();
    world.set("YARN_NPM_REGISTRY_SERVER", format!("{}/npm", world.registry.url));
    world.set("YARN_UNSAFE_HTTP_WHITELIST", "127.0.0.1");
    world.set("YARN_GLOBAL_FOLDER", world.path("berry").display());
    world.set("YARN_ENABLE_TELEMETRY", 0);
    world.write(".gitignore", ".yarn\n.pnp.*\n");
    let install =
        format!("{} install --no-immutable", node_managers::command("@yarnpkg/cli-dist", "4.9."));
    (world, install)
}

#[test]
fn berry_with_plug_and_play_loads_no_plugin_to_resolve() {
    let (world, install) = with_berry();
    node_project(&world, ranges());
    world.shell(&install);
    world.write(".yarnrc.yml", "plugins:\n  - path: plugin.cjs\n");
    world.write(
        "plugin.cjs",
        "if (process.argv.includes('--mode=update-lockfile')) throw new Error('loaded');\n\
         module.exports = { name: 'own', factory: () => ({}) };\n",
    );
    says!(mend_node_project(&world, "yarn.lock", &install), "  version: 8\n");
}

pub fn pnpm_install() -> String {
    let pnpm = node_managers::command("pnpm", "10.");
    format!(
        "{pnpm} install --lockfile-only --no-frozen-lockfile --store-dir ../store --cache-dir ../cache"
    )
}

#[test]
fn pnpm_leaves_no_override_behind() {
    let (world, install) = (World::new(), pnpm_install());
    node_project(&world, ranges());
    world.shell(&install);
    let lock = mend_node_project(&world, "pnpm-lock.yaml", &install);
    assert!(!lock.contains("overrides") && !lock.contains(&world.registry.url), "{lock}");
}

#[test]
fn an_old_pnpm_workspace_whose_only_upgrade_breaks_a_test_is_not_verified() {
    let world = World::new();
    world.write("package.json", "{}");
    world.write("pnpm-workspace.yaml", "packages:\n  - member\n");
    let member = json!({"scripts": {"test": "node test.js"}, "dependencies": {"renamed": "npm:left@^1.0.0"}});
    world.write("member/package.json", member.to_string());
    world.write("member/test.js", "require('assert').equal(require('renamed').answer(), 1);");
    let pnpm = node_managers::command("pnpm", "8.");
    world.shell(&format!(
        "{pnpm} install --lockfile-only --store-dir ../store --cache-dir ../cache"
    ));
    world.publish_fixes();
    let candidate = world.candidate();
    verdict_is(&candidate, "failed");
    assert_eq!(moves(&candidate), ["left 1.1.0"]);
    assert_eq!(each(&candidate["files"], "/path"), ["pnpm-lock.yaml"]);
    says!(gate(&candidate, "regression"), "failed: ", "member/test.js");
}

#[test]
fn an_old_untidy_go_module_gets_only_what_the_upgrade_needs() {
    let world = World::new();
    world.write(
        "app.go",
        "package app\n\nimport _ \"go.example/parent\"\nimport _ \"go.example/plain\"\n",
    );
    let module = "module app.example/app\n\ngo 1.16\n\nrequire (\n\tgo.example/bystander v1.0.0\n\tgo.example/parent v1.0.0\n\
                  \tgo.example/plain v1.0.0\n)\n\nreplace go.example/plain => go.example/plain v1.0.1\n";
    world.write("go.mod", module);
    world.publish_fixes();
    world.shell("go list -mod=mod -deps ./...");
    let candidate = world.candidate();
    verdict_is(&candidate, "unverifiable");
    says!(gate(&candidate, "scope"), "passed");
    world.nightmend(&format!("approve {} --unverified", id(&candidate))).expect(0);
    says!(
        world.read("go.mod"),
        "bystander v1.0.0",
        "child v1.1.0",
        "=> go.example/plain v1.0.4",
        "go 1.16\n"
    );
    assert_eq!(world.report("scan .", 0)["findings"], json!([]));
    world.shell("go list -mod=readonly -deps ./...");
}

#[test]
fn an_upgrade_cannot_smuggle_code_into_vendor() {
    let world = World::new();
    world.write("app.go", "package app\n\nimport _ \"go.example/plain\"\n");
    world.write("go.mod", "module app.example/app\n\ngo 1.18\n");
    world.shell("go mod tidy; go mod vendor; git init -q; git add .; git commit -qm base");
    world.publish_fixes();
    world.shell(
        "go get go.example/plain@v1.0.4; go mod vendor; echo 'var Extra = 1' >>vendor/go.example/plain/plain.go
         git diff >../smuggle.diff; git checkout -q .",
    );
    let candidate = &world.report("verify . --patch ../smuggle.diff", 1)["candidates"][0];
    says!(
        gate(candidate, "regression"),
        "failed: ",
        "would change vendor/go.example/plain/plain.go"
    );
}

#[test]
fn a_binary_bun_lockfile_is_refused_with_the_next_step() {
    let world = World::new();
    world.write("bun.lockb", b"#!/usr/bin/env bun\n\0\0");
    says!(world.report("scan .", 3)["problems"], "bun install --save-text-lockfile");
}

/// One test, since each base has to compile Go's library afresh.
#[test]
fn go_moves_its_sums_and_vendored_copies_and_nothing_else_may() {
    let world = World::new();
    let imports = DIRECT.map(|name| format!("import \"go.example/{name}\"\n")).concat();
    let tests = DIRECT.map(|name| {
        format!("func Test_{name}(t *testing.T) {{\n\tif {name}.Answer() != 1 {{\n\t\tt.Fatal(\"wrong\")\n\t}}\n}}\n")
    });
    world.write(
        "app_test.go",
        format!("package app\n\nimport \"testing\"\n{imports}{}", tests.concat()),
    );
    world.write("go.mod", "module app.example/app\n\ngo 1.18\n");
    // Unoptimised, that takes half the time.
    let flags = "-modcacherw '-gcflags=all=-N -l -dwarf=false'";
    world.write("nightmend.toml", format!("[test.env]\nGOFLAGS = \"{flags}\"\nGOGC = \"400\"\n"));
    world.shell("go mod tidy; go mod vendor");
    world.publish_fixes();
    let candidate = world.candidate();
    verdict_is(&candidate, "verified");
    let expected = ["brittle 1.1.0", "child 1.1.0", "fresh 1.0.0", "plain 1.0.4", "sibling 1.1.0"];
    assert_eq!(moves(&candidate), expected.map(|moved| format!("go.example/{moved}")));
    assert_eq!(gate(&candidate, "regression"), "passed: 4 tests passed in the sandbox");
    says!(candidate["left_out"][0], "2.0.0+incompatible", "app.example/app::Test_brittle");
    world.nightmend(&format!("approve {}", id(&candidate))).expect(0);
    let ours = world.snapshot();
    world.shell("go mod tidy; go mod vendor");
    assert!(ours == world.snapshot(), "Go would change the result");
    says!(world.read("go.mod"), "go 1.18\n", "go.example/child v1.1.0 // indirect");

    world.shell(
        "git init -q; git add .; git commit -qm base
         sed -i 's/return 1/return 3/' vendor/go.example/plain/plain.go; sed -i 's/!= 1/== 0/' app_test.go
         sed -i '1s/h1:./h1:+/' go.sum; git diff >../cheat.diff; git checkout -q .",
    );
    let cheat = &world.report("verify . --patch ../cheat.diff", 1)["candidates"][0];
    says!(
        gate(cheat, "scope"),
        "is an existing test",
        "changes the checksum",
        "no upgrade explains"
    );
}

/// `stuck` allows no fixed `plain`. The manager must accept the forced lockfile as it is.
fn force(world: &World, lockfile: &str, install: &str, key: &str) {
    node_project(world, json!({"plain": "^1.0.0", "stuck": "1.0.0"}));
    world.shell(install);
    world.publish_fixes();
    let candidate = world.candidate();
    verdict_is(&candidate, "verified");
    assert_eq!(moves(&candidate), ["plain 1.0.4"], "{}", candidate["left_out"]);
    assert_eq!(each(&candidate["moves"], "/forced"), ["true"]);
    world.nightmend(&format!("approve {}", id(&candidate))).expect(0);
    says!(world.read("package.json"), &format!("\"{key}\": \"^1.0.4\""));
    let lock = world.read(lockfile);
    world.shell(install);
    assert_eq!(world.read(lockfile), lock);
}

#[test]
fn yarn_one_forces_a_copy_that_no_parent_will_release() {
    let world = World::new();
    let (yarn, mirror) = (node_managers::command("yarn", "1."), &world.registry.url);
    let install = format!(
        "{yarn} install --silent --registry {mirror}/npm --cache-folder ../yarn --modules-folder ../modules"
    );
    force(&world, "yarn.lock", &install, "**/stuck/plain");
}

#[test]
fn berry_forces_it_too() {
    let (world, install) = with_berry();
    force(&world, "yarn.lock", &install, "stuck/plain");
}

#[test]
fn pnpm_forces_it_too() {
    force(&World::new(), "pnpm-lock.yaml", &pnpm_install(), "stuck>plain");
}
