//! Whatever pins, exports, vendors or bundles a package moves with it, or is named.

use nightmend_testkit::{World, node_managers};
use serde_json::{Value, json};

use super::upgrades::{node_project, npm_project, poetry_command};
use crate::expect::{each, gate, id, moves, verdict_is};

const PROJECT: &str = "[project]\nname = 'app'\nversion = '1'\nrequires-python = '>=3.9'\n";

/// Applies the only candidate, which must be verified and change just these files.
fn mend(world: &World, files: &[&str]) -> Value {
    world.publish_fixes();
    let candidate = world.candidate();
    verdict_is(&candidate, "verified");
    assert_eq!(each(&candidate["files"], "/path"), files);
    world.nightmend(&format!("approve {}", id(&candidate))).expect(0);
    candidate
}

/// Why the run offers nothing.
pub fn refusal(world: &World) -> Value {
    let report = world.report("run .", 0);
    assert_eq!(report["candidates"], json!([]));
    report["remediations"][0]["agent_notes"].clone()
}

#[test]
fn set_up_files_inputs_and_images_move_with_what_is_compiled_from_them() {
    let world = World::new();
    let files = [
        ("Dockerfile", "FROM base\nRUN pip install plain==1.0.0\n"),
        ("deps/caps.in", "plain<=1.0.0\n"),
        (
            "requirements.txt",
            "#    pip-compile setup.py deps/caps.in\nplain==1.0.0\n    # via app (setup.py)\n",
        ),
        ("setup.cfg", "[options.extras_require]\nmore =\n    plain==1.0.0\n"),
        (
            "setup.py",
            "import setuptools\n\nsetuptools.setup(name='app', packages=[], install_requires=['Plain == 1.0.0'])\n",
        ),
    ];
    files.iter().for_each(|(path, text)| world.write(path, text));
    world.write_python_tests(&["plain"]);
    mend(&world, &files.map(|(path, _)| path));
    for (path, text) in files {
        assert_eq!(world.read(path), text.replace("1.0.0", "1.0.4"));
    }
}

#[test]
fn files_compiled_for_each_python_follow_their_shared_input() {
    let world = World::new();
    world.write("requirements/app.in", "plain==1.0.0\n");
    world.write_python_tests(&["plain"]);
    world.shell("for v in 3.9 3.11; do mkdir requirements/$v; uv pip compile -q --python-version $v requirements/app.in -o requirements/$v/app.txt; done");
    world.publish_fixes();
    let report = world.report("run .", 0);
    assert_ne!(report["candidates"], json!([]));
    for candidate in report["candidates"].as_array().unwrap() {
        verdict_is(candidate, "verified");
        assert_eq!(
            each(&candidate["files"], "/path"),
            ["requirements/3.11/app.txt", "requirements/3.9/app.txt", "requirements/app.in"]
        );
    }
}

#[test]
fn a_pin_that_no_patch_may_change_is_named() {
    let world = World::python("plain==1.0.0\n");
    world.write("tox.ini", "[testenv:docs]\ndeps = plain==1.0.0\n");
    says!(refusal(&world), "tox.ini also pins plain 1.0.0");
}

#[test]
fn uv_exports_move_with_their_lockfile() {
    let world = World::new();
    world.write("pyproject.toml", format!("{PROJECT}dependencies = ['plain==1.0.0', 'parent']\n"));
    world.write_python_tests(&["plain", "parent"]);
    let export = "uv export -q -o deploy/requirements.txt; uv export -q --no-header --no-annotate -o requirements.txt";
    world.shell(&format!("mkdir deploy; {export}"));
    mend(&world, &["deploy/requirements.txt", "pyproject.toml", "requirements.txt", "uv.lock"]);
    let before = world.snapshot();
    world.shell(&format!("export UV_PROJECT_ENVIRONMENT=../env; {export}"));
    assert!(before == world.snapshot(), "{}", world.read("requirements.txt"));
}

#[test]
fn a_poetry_export_moves_with_its_lockfile() {
    let world = World::new();
    let manifest = "[tool.poetry]\npackage-mode = false\n[tool.poetry.dependencies]\npython = '^3.9'\nparent = '^1'\n";
    world.write("pyproject.toml", manifest);
    world.write_python_tests(&["parent", "child"]);
    let poetry = poetry_command(&world, "poetry<2");
    let export = format!("{poetry} export --without-urls -o requirements.txt");
    world.shell(&format!("{poetry} lock; {export}"));
    mend(&world, &["poetry.lock", "requirements.txt"]);
    let ours = world.read("requirements.txt");
    world.shell(&export);
    assert_eq!(ours, world.read("requirements.txt"));
}

#[test]
fn an_export_of_a_lockfile_that_is_only_read_is_left_with_it() {
    let world = World::python("plain==1.0.0\n");
    world.write(
        "Pipfile.lock",
        json!({"_meta": {}, "default": {"plain": {"version": "==1.0.0"}}}).to_string(),
    );
    let report = world.report("run .", 0);
    assert_eq!(report["candidates"], json!([]));
    says!(report["remediations"], "requirements.txt repeats Pipfile.lock");
}

#[test]
fn of_two_pins_the_one_for_this_python_moves() {
    let pins = "plain==1.0.1 ; python_version < '3'\nplain==1.0.0 ; python_version >= '3'\n";
    let world = World::python(pins);
    let candidate = mend(&world, &["requirements.txt"]);
    says!(candidate["left_out"], "pinned separately for `python_version < '3'`");
    assert_eq!(world.read("requirements.txt"), pins.replace("1.0.0", "1.0.4"));
    let open = &world.report("scan .", 0)["findings"];
    assert_eq!(each(open, "/package/version"), ["1.0.1"]);
    assert_ne!(open[0]["fingerprint"], candidate["findings"][0]);
}

#[test]
fn of_two_copies_the_one_that_no_parent_holds_moves() {
    let mut world = World::new();
    world.set("NIGHTMEND_FIX_OVERRIDES", false);
    world.publish_fixes();
    npm_project(&world, json!({"plain": "1.0.1", "stuck": "1.0.0"}), 3);
    let candidate = world.candidate();
    verdict_is(&candidate, "verified");
    assert_eq!(moves(&candidate), ["plain 1.0.4"]);
    says!(candidate["left_out"], "stuck 1.0.0 requires plain");
}

#[test]
fn a_second_managers_lockfile_follows_the_manifest() {
    let world = World::new();
    npm_project(&world, json!({"plain": "1.0.0"}), 3);
    world.shell(&super::managers::pnpm_install());
    world.publish_fixes();
    let report = world.report("run .", 0);
    for candidate in report["candidates"].as_array().unwrap() {
        assert_eq!(
            each(&candidate["files"], "/path"),
            ["package-lock.json", "package.json", "pnpm-lock.yaml"]
        );
    }
    world.nightmend(&format!("approve {}", id(&report["candidates"][0]))).expect(0);
    world.shell(&format!(
        "{} install --frozen-lockfile --lockfile-only",
        node_managers::command("pnpm", "10.")
    ));
}

/// Its bundle is far longer than a patch may be, and changes throughout with the package's version.
fn bundled() -> World {
    let world = World::new();
    node_project(&world, json!({"plain": "1.0.0"}));
    world.write(".gitignore", "node_modules\n");
    world.write(
        "make.js",
        "const { version } = require('plain/package.json');\n\
         const body = `exports.version = '${version}';\\n`.repeat(400);\n\
         require('fs').writeFileSync('dist/index.js', `// node_modules/plain/index.js\\n${body}`);\n",
    );
    world.shell("mkdir dist; npm pkg set scripts.build='node make.js'; npm install; npm run build; rm -r node_modules");
    world
}

#[test]
fn a_committed_bundle_is_built_again() {
    let world = bundled();
    mend(&world, &["dist/index.js", "package-lock.json", "package.json"]);
    says!(world.read("dist/index.js"), "'1.0.4'");
}

#[test]
fn a_bundle_that_does_not_build_keeps_its_finding_open() {
    let world = bundled();
    world.write("make.js", "throw new Error('needs a licence');\n");
    world.publish_fixes();
    says!(refusal(&world), "dist/index.js would keep the old code", "needs a licence");
}

#[test]
fn a_given_patch_must_bring_the_bundle_that_the_build_writes() {
    let world = bundled();
    world.publish_fixes();
    world.shell(
        "git init -q; git add .; git commit -qm base
         npm install --save-exact plain@1.0.4; git diff >../stale.diff
         npm run build; echo 'exports.extra = 1;' >>dist/index.js; git diff >../altered.diff
         git checkout -q .; rm -r node_modules",
    );
    for patch in ["stale", "altered"] {
        let report = world.report(&format!("verify . --patch ../{patch}.diff"), 1);
        says!(
            gate(&report["candidates"][0], "resolved"),
            "failed: generating again would change dist/index.js"
        );
    }
}

#[test]
fn committed_node_modules_are_named() {
    let world = World::new();
    node_project(&world, json!({"plain": "1.0.0"}));
    world.shell("npm install; git init -q; git add .; git commit -qm base");
    world.publish_fixes();
    says!(refusal(&world), "node_modules/plain/package.json is a committed copy of plain 1.0.0");
}

#[test]
fn vendored_crates_come_and_go_with_the_lockfile() {
    let world = World::new();
    world.write(
        "Cargo.toml",
        "[package]\nname = 'app'\nedition = '2021'\n[dependencies]\nplain = '1'\nbystander = '1'\n",
    );
    world.write("src/lib.rs", "#[test]\nfn answers() { assert_eq!(plain::answer(), 1); }\n");
    world.shell("cargo vendor -q --respect-source-config --versioned-dirs crates");
    world.write(
        ".cargo/config.toml",
        "[source.crates-io]\nreplace-with = 'own'\n[source.own]\ndirectory = 'crates'\n",
    );
    world.publish_fixes();
    let candidate = world.candidate();
    verdict_is(&candidate, "verified");
    world.nightmend(&format!("approve {}", id(&candidate))).expect(0);
    assert_eq!(
        world.shell("ls crates/*/Cargo.toml").trim(),
        "crates/bystander-1.0.0/Cargo.toml\ncrates/plain-1.0.4/Cargo.toml"
    );
    world.shell("cargo metadata --frozen --format-version 1");
}

#[test]
fn a_go_module_that_is_only_unlisted_is_not_fixed() {
    let world = World::new();
    world.write("go.mod", "module app.example/app\n\ngo 1.18\n");
    world.write("app_windows.go", "package app\n\nimport _ \"go.example/left\"\n");
    world.write("app_test.go", "package app\n\nimport (\"testing\"; \"go.example/plain\")\n\nfunc TestIt(t *testing.T) { plain.Answer() }\n");
    world.shell("go mod tidy; git init -q; git add .; git commit -qm base");
    world.publish_fixes();
    world.shell("go get go.example/plain@v1.0.4; sed -i /left/d go.mod; git diff >../change.diff; git checkout -q .");
    let report = world.report("verify . --patch ../change.diff", 1);
    says!(
        gate(&report["candidates"][0], "resolved"),
        "failed: go.example/left is no longer listed"
    );
}
