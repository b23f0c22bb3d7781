//! The same hard upgrades in every lockfile format.

use nightmend_testkit::{Package, World, package};
use serde_json::{Value, json};

use crate::expect::{each, id, moves, verdict_is};

pub const DIRECT: [&str; 4] = ["plain", "brittle", "parent", "bystander"];

/// Mends the project, and checks the outcome that is common to all formats.
fn mend(world: &World) -> Value {
    world.publish_fixes();
    let before = world.snapshot();
    let candidate = world.candidate();
    assert!(before == world.snapshot(), "`run` wrote to the project");
    verdict_is(&candidate, "verified");
    let expected = [
        "brittle 1.1.0",
        "child 1.1.0",
        "fresh 1.0.0",
        "parent 1.1.0",
        "plain 1.0.4",
        "sibling 1.1.0",
    ];
    assert_eq!(moves(&candidate), expected);
    assert_eq!(each(&candidate["left_out"], "/version"), ["2.0.0"]);
    says!(candidate["left_out"][0]["reason"], "brittle", "fails");
    world.nightmend(&format!("approve {}", id(&candidate))).expect(0);
    assert_eq!(each(&world.report("scan .", 0)["findings"], "/rule"), ["TEST-3"]);
    candidate
}

#[test]
fn plain_pins_in_utf16_with_crlf() {
    let world = World::new();
    let utf16 = |text: String| {
        format!("\u{FEFF}{text}").encode_utf16().flat_map(u16::to_le_bytes).collect::<Vec<u8>>()
    };
    let text = "# pins, café\r\nPlain == 1.0.0  # keep\r\n\r\nbrittle==1.0.0\r\n-r more/pins.cfg\r\nbystander==1.0.0";
    world.write("requirements.txt", utf16(text.into()));
    world.write("more/pins.cfg", "parent==1.0.0\nchild==1.0.0\nsibling==1.0.0\n");
    world.write("requirements-dev.txt", "plain==1.0.0\n");
    world.write_python_tests(&DIRECT);
    world.publish_fixes();
    let before = world.snapshot();
    let candidate = world.candidate();
    verdict_is(&candidate, "verified");
    world.nightmend(&format!("approve {}", id(&candidate))).expect(0);
    let expected = text.replace("== 1.0.0", "== 1.0.4").replace("brittle==1.0.0", "brittle==1.1.0");
    assert_eq!(std::fs::read(world.project.join("requirements.txt")).unwrap(), utf16(expected));
    assert_eq!(world.read("more/pins.cfg"), "parent==1.1.0\nchild==1.1.0\nsibling==1.1.0\n");
    assert_eq!(world.read("requirements-dev.txt"), "plain==1.0.4\n");
    world.nightmend(&format!("rollback {}", id(&candidate))).expect(0);
    assert!(before == world.snapshot());
}

#[test]
fn compiled_requirements_with_hashes() {
    let world = World::new();
    world.write("requirements.in", "plain==1.0.0\nbrittle\nparent<1.1\nbystander\n");
    world.write_python_tests(&DIRECT);
    let compile = "uv pip compile -q --generate-hashes requirements.in -o requirements.txt";
    world.shell(compile);
    mend(&world);
    assert_eq!(world.read("requirements.in"), "plain==1.0.4\nbrittle\nparent<1.2\nbystander\n");
    let ours = world.read("requirements.txt");
    world.shell(&format!("rm -r \"$UV_CACHE_DIR\"; {compile}"));
    assert_eq!(ours, world.read("requirements.txt"));
}

#[test]
fn uv_lock_from_before_revisions() {
    let world = World::new();
    let manifest = "[project]\nname = \"app\"\nversion = \"1\"\nrequires-python = \">=3.9\"\n\
                    dependencies = [\"plain==1.0.0\", \"brittle>=1\", 'parent ~= 1.0.0', \"bystander\"]  # ours\n";
    world.write("pyproject.toml", manifest);
    world.write_python_tests(&DIRECT);
    world.shell("uv lock -q; sed -i '/^revision = /d' uv.lock");
    mend(&world);
    assert_eq!(
        world.read("pyproject.toml"),
        manifest.replace("==1.0.0", "==1.0.4").replace("~= 1.0.0", "~= 1.1.0")
    );
    assert!(!world.read("uv.lock").contains("revision"));
    world.shell("uv lock --locked");
}

pub fn poetry_command(world: &World, release: &str) -> String {
    format!(
        "POETRY_PYPI_MIRROR_URL={}/simple/ POETRY_CACHE_DIR=../poetry \
         uv tool run -q --from '{release}' --with poetry-plugin-pypi-mirror poetry -q",
        world.registry.url
    )
}

fn poetry(release: &str, lock_version: &str) {
    let world = World::new();
    let manifest = "[tool.poetry]\npackage-mode = false\n\n[tool.poetry.dependencies]\npython = \"^3.9\"\n\
                    plain = \"1.0.0\"\nbrittle = \"^1.0\"\nparent = { version = \"~1.0\" }\nbystander = \"*\"\n";
    world.write("pyproject.toml", manifest);
    world.write_python_tests(&DIRECT);
    let poetry = poetry_command(&world, release);
    world.shell(&format!("{poetry} lock"));
    mend(&world);
    assert_eq!(
        world.read("pyproject.toml"),
        manifest.replace("\"1.0.0\"", "\"1.0.4\"").replace("~1.0", "~1.1.0")
    );
    says!(world.read("poetry.lock"), format!("lock-version = \"{lock_version}\""));
    world.shell(&format!("{poetry} check --lock"));
}

#[test]
fn poetry_one() {
    poetry("poetry<2", "2.0");
}

#[test]
fn poetry_two() {
    poetry("poetry>=2", "2.1");
}

pub fn node_project(world: &World, dependencies: Value) {
    let tests = dependencies
        .as_object()
        .unwrap()
        .keys()
        .map(|name| format!("test('{name}', () => equal(require('{name}').answer(), 1));\n"));
    world.write(
        "test/answers.js",
        format!(
            "const test = require('node:test'), {{ equal }} = require('assert');\n{}",
            tests.collect::<String>()
        ),
    );
    let manifest = json!({"name": "app", "version": "1.0.0", "scripts": {"test": "node --test"}, "dependencies": dependencies});
    world
        .write("package.json", format!("{manifest:#}\n").replace("  ", "\t").replace('\n', "\r\n"));
}

pub fn npm_project(world: &World, dependencies: Value, lock_version: u8) {
    node_project(world, dependencies);
    world.shell(&format!("npm install --package-lock-only --lockfile-version {lock_version}"));
}

fn npm(lock_version: u8) {
    let world = World::new();
    npm_project(
        &world,
        json!({"plain": "1.0.0", "brittle": "^1.0.0", "parent": "~1.0.0", "bystander": "^1.0.0"}),
        lock_version,
    );
    let manifest = world.read("package.json");
    mend(&world);
    assert_eq!(
        world.read("package.json"),
        manifest.replace("\"plain\": \"1.0.0", "\"plain\": \"1.0.4").replace("~1.0.0", "~1.1.0")
    );
    let lock = world.read("package-lock.json");
    says!(lock, format!("\r\n\t\"lockfileVersion\": {lock_version},\r\n"), "plain-1.0.4.tgz");
    world.shell(&format!(
        "npm ci; npm install --package-lock-only --lockfile-version {lock_version}"
    ));
    assert_eq!(world.read("package-lock.json"), lock);
}

#[test]
fn npm_lockfile_one() {
    npm(1);
}

#[test]
fn npm_lockfile_two() {
    npm(2);
}

#[test]
fn npm_lockfile_three() {
    npm(3);
}

#[test]
fn npm_workspaces_have_their_own_ranges_and_tests() {
    let world = World::new();
    world.write("package.json", json!({"workspaces": ["packages/*"]}).to_string());
    let member = json!({"name": "member", "version": "1.0.0", "scripts": {"test": "node test.js"}, "dependencies": {"renamed": "npm:plain@1.0.0"}});
    world.write("packages/member/package.json", member.to_string());
    world.write("packages/member/test.js", "require('renamed');");
    world.shell("npm install --package-lock-only");
    world.publish_fixes();
    let candidate = world.candidate();
    verdict_is(&candidate, "verified");
    assert_eq!(
        each(&candidate["files"], "/path"),
        ["package-lock.json", "packages/member/package.json"]
    );
    says!(candidate["diff"], "npm:plain@1.0.4");
}

#[test]
fn a_parent_that_cannot_rise_names_the_release_at_fault() {
    const OLD: &[(&str, &str, &str)] = &[("helper", "1.0.0", "1.0.1")];
    const NEW: &[(&str, &str, &str)] = &[("helper", "1.0.1", "2.0.0")];
    let mut world = World::new();
    world.set("NIGHTMEND_FIX_OVERRIDES", false);
    let outer = |version, needs| Package { needs, ..package("outer", version) };
    package("helper", "1.0.0").publish(&world.registry);
    outer("1.0.0", OLD).publish(&world.registry);
    npm_project(&world, json!({"outer": "^1.0.0", "brittle": "~1.0.0"}), 3);
    world.publish_fixes();
    package("helper", "1.0.1").publish(&world.registry);
    outer("1.0.1", OLD).publish(&world.registry);
    outer("1.0.2", NEW).publish(&world.registry);
    let (from_the_start, fixed) = (json!({"introduced": "0"}), json!({"fixed": "1.0.1"}));
    world.add_advisory(20, "helper", json!([from_the_start, fixed]));
    world.add_advisory(21, "outer", json!([from_the_start, fixed, {"introduced": "1.0.2"}]));
    says!(world.candidate()["left_out"], "outer 1.0.1 requires helper >=1.0.0 <1.0.1, which has");
}

#[test]
fn a_copy_that_no_parent_will_release_is_explained_or_forced() {
    let mut world = World::new();
    world.set("NIGHTMEND_FIX_OVERRIDES", false);
    npm_project(&world, json!({"plain": "^1.0.0", "stuck": "1.0.0", "brittle": "~1.0.0"}), 3);
    world.publish_fixes();
    let candidate = world.candidate();
    assert_eq!(moves(&candidate), ["brittle 1.1.0"]);
    says!(
        candidate["left_out"],
        "stuck 1.0.0 requires plain >=1.0.0 <1.0.1, and no later release of it allows 1.0.4"
    );

    world.set("NIGHTMEND_FIX_OVERRIDES", true);
    let candidate = world.candidate();
    verdict_is(&candidate, "verified");
    assert_eq!(moves(&candidate), ["brittle 1.1.0", "plain 1.0.4"], "{}", candidate["left_out"]);
    assert_eq!(each(&candidate["moves"], "/forced"), ["false", "true"]);
    says!(
        world.nightmend(&format!("show {}", id(&candidate))).expect(0).stdout,
        "so it forces plain"
    );
    world.nightmend(&format!("approve {}", id(&candidate))).expect(0);
    says!(
        world.read("package.json"),
        "\r\n\t\"overrides\": {\r\n\t\t\"stuck\": {\r\n\t\t\t\"plain\": \"^1.0.4\""
    );
    world.shell("npm ci; npm ls --all");
}

#[test]
fn npm_raises_the_projects_own_override() {
    let world = World::new();
    node_project(&world, json!({"stuck": "1.0.0"}));
    world.shell("npm pkg set overrides.plain=1.0.0; npm install --package-lock-only");
    world.write("test/plain.test.js", "require('plain');\n");
    world.publish_fixes();
    let candidate = world.candidate();
    verdict_is(&candidate, "verified");
    assert_eq!(moves(&candidate), ["plain 1.0.4"]);
    says!(candidate["diff"], "+\t\t\"plain\": \"1.0.4\"");
}

#[test]
fn cargo_lock_keeps_its_version() {
    let world = World::new();
    let manifest = "[package]\nname = \"app\"\nversion = \"1.0.0\"\nedition = \"2021\"\n\n[dependencies]\n\
                    plain = \"=1.0.0\" # ours\nbrittle = \"1\"\nparent = { version = \"~1.0\" }\nbystander = \"1\"\n";
    world.write("Cargo.toml", manifest);
    world.write(
        "src/lib.rs",
        DIRECT
            .map(|name| format!("#[test]\nfn {name}() {{ assert_eq!({name}::answer(), 1); }}\n"))
            .concat(),
    );
    world.shell("cargo generate-lockfile -q; sed -i '/^version = 4$/,+1d' Cargo.lock");
    mend(&world);
    assert_eq!(
        world.read("Cargo.toml"),
        manifest.replace("=1.0.0", "=1.0.4").replace("~1.0", "~1.1.0")
    );
    assert!(!world.read("Cargo.lock").contains("version = 4"));
    world.shell("cargo fetch --locked");
}

#[test]
fn upgrades_that_work_only_together_move_as_one() {
    let world = World::python("left==1.0.0\nbrittle==1.1.0\nright==1.0.0\n");
    world.write_python_tests(&["brittle"]);
    world.write("tests/test_step.py", "import left\nimport right\n\n\ndef test_in_step():\n    assert left.answer() == right.answer()\n");
    let candidate = world.candidate();
    verdict_is(&candidate, "verified");
    assert_eq!(moves(&candidate), ["left 1.1.0", "right 1.1.0"]);
    assert_eq!(each(&candidate["left_out"], "/package"), ["brittle"]);
}

#[test]
fn a_version_with_an_advisory_of_its_own_is_passed_over() {
    let world = World::python("plain==1.0.0\n");
    world.add_advisory(90, "plain", json!([{"introduced": "1.0.4"}, {"fixed": "1.1.0"}]));
    assert_eq!(moves(&world.candidate()), ["plain 1.1.0"]);
}

#[test]
fn what_the_resolver_refuses_is_explained_and_the_cap_holds() {
    let mut world = World::python("plain==1.0.0\nstuck==1.0.0\nright==1.0.0\n");
    world.set("NIGHTMEND_FIX_MAX_REMEDIATIONS", 1);
    let report = world.report("run .", 0);
    assert_eq!(
        (each(&report["remediations"], "/status"), &report["candidates"]),
        (vec!["no_fix".into(), "pending".into()], &json!([]))
    );
    says!(
        report["remediations"][0]["agent_notes"],
        "plain 1.0.4",
        "stuck",
        "depend on plain<1.0.1"
    );
}
