//! When a candidate is `unverifiable` or `failed`, and never `verified`.

use nightmend_testkit::World;
use serde_json::json;

use crate::expect::{each, gate, id, moves, verdict_is};

fn unverifiable(world: &World, because: &str) -> serde_json::Value {
    let candidate = world.candidate();
    verdict_is(&candidate, "unverifiable");
    says!(candidate["reason"], because);
    assert_eq!(moves(&candidate), ["plain 1.0.4"]);
    candidate
}

#[test]
fn with_no_tests_it_takes_an_explicit_approval() {
    let world = World::python("plain==1.0.0\n");
    world.shell("rm -r tests");
    let approve = format!("approve {}", id(&unverifiable(&world, "has no tests")));
    says!(world.nightmend(&approve).expect(2).error(), "unverifiable", "--unverified");
    assert_eq!(world.read("requirements.txt"), "plain==1.0.0\n");
    world.nightmend(&format!("{approve} --unverified")).expect(0);
    assert_eq!(world.read("requirements.txt"), "plain==1.0.4\n");
}

#[test]
fn a_base_that_does_not_build() {
    unverifiable(&World::python("plain==1.0.0\nabsent==1.0.0\n"), "the base does not build");
}

#[test]
fn a_base_that_mostly_fails() {
    let world = World::python("plain==1.0.0\n");
    world.write(
        "tests/test_more.py",
        "def test_a():\n    raise OSError('no database')\n\n\ndef test_b():\n    assert False\n",
    );
    unverifiable(
        &world,
        "2 of 3 tests already fail on the base, such as tests/test_more.py::test_a (OSError: no database)",
    );
}

#[test]
fn a_base_whose_test_files_do_not_load() {
    let world = World::python("plain==1.0.0\n");
    world.write("tests/test_more.py", "import absent\n");
    unverifiable(&world, "1 of 2 test files do not load");
}

#[test]
fn a_command_that_succeeds_without_testing() {
    let world = World::python("plain==1.0.0\n");
    world.write("nightmend.toml", "[test]\ncommand = \"echo all fine\"\n");
    unverifiable(&world, "no test ran");
}

#[test]
fn tests_that_ran_against_the_old_version() {
    let world = World::python("plain==1.0.0\n");
    world.write("nightmend.toml", "[test]\nsetup = [\"pip install plain==1.0.0\"]\n");
    unverifiable(&world, "the tests ran with plain 1.0.0");
}

#[test]
fn tests_that_never_install_the_package() {
    let world = World::python("plain==1.0.0 ; sys_platform == 'win32'\n");
    world.write("tests/test_answers.py", "def test_sum():\n    assert 1 + 1 == 2\n");
    assert_eq!(unverifiable(&world, "the tests do not install plain")["exercised"], "no");
    world.shell("git init -q; git add .; git commit -qm base");
    let padded = super::verify::verify(
        &world,
        "sed -i s/1.0.0/1.0.4/ requirements.txt; echo a >README",
        "",
        1,
    );
    verdict_is(&padded, "unverifiable");
}

#[test]
fn a_crate_that_the_tests_never_compile() {
    let world = World::new();
    world.write("Cargo.toml", "[package]\nname = \"app\"\nversion = \"1.0.0\"\n[dependencies]\nplain = { version = \"1\", optional = true }\n");
    world.write("src/lib.rs", "#[test]\nfn sums() { assert_eq!(1 + 1, 2); }\n");
    world.shell("cargo generate-lockfile -q");
    world.publish_fixes();
    unverifiable(&world, "the tests do not install plain");
}

#[test]
fn nor_does_a_compiled_crate_vouch_for_the_fix_that_brought_it_along() {
    let world = World::new();
    world.write(
        "Cargo.toml",
        "[package]\nname = 'app'\n[dependencies]\nsibling = '1'\nchild = { version = '1', optional = true }\n",
    );
    world.write("src/lib.rs", "#[test]\nfn sums() { assert_eq!(1 + 1, 2); }\n");
    world.shell("cargo generate-lockfile -q");
    world.publish_fixes();
    let candidate = world.candidate();
    verdict_is(&candidate, "unverifiable");
    says!(candidate["reason"], "the tests do not install child");
}

#[test]
fn a_missing_toolchain_is_named() {
    let mut world = World::python("plain==1.0.0\n");
    world.set("NIGHTMEND_TOOLCHAINS_PYTHON", "no-such-python");
    says!(
        world.nightmend("run .").expect(0).stdout,
        "left out",
        "`no-such-python` does not run",
        "toolchains.python"
    );
    says!(world.nightmend("doctor").expect(0).stdout, "missing  PyPI toolchain");
}

#[test]
fn a_flaky_test_is_not_blamed_on_the_patch() {
    let world = World::python("plain==1.0.0\n");
    world.write(
        "tests/test_flaky.py",
        "import importlib.metadata\nimport os\n\n\ndef test_flaky():\n    first = not os.path.exists('ran')\n    \
         open('ran', 'w').close()\n    assert not first or importlib.metadata.version('plain') == '1.0.0'\n",
    );
    let candidate = world.candidate();
    verdict_is(&candidate, "verified");
    says!(gate(&candidate, "regression"), "1 flaky");
}

#[test]
fn a_failure_cannot_be_approved_and_is_not_tried_again() {
    let world = World::python("brittle==1.1.0\n");
    let candidate = world.candidate();
    verdict_is(&candidate, "failed");
    says!(
        world.nightmend(&format!("approve {} --unverified", id(&candidate))).expect(2).error(),
        "cannot be approved"
    );
    says!(
        world.nightmend(&format!("show {} --logs", id(&candidate))).expect(0).stdout,
        "$ python -m unittest",
        "2 != 1"
    );
    world.registry.take_log();
    assert_eq!((world.candidate(), world.registry.take_log()), (candidate, vec![]));
}

#[test]
fn a_registry_outage_is_never_a_verdict() {
    let world = World::python("plain==1.0.0\n");
    for under in ["/simple/plain", "/files/plain-1.0.4"] {
        world.registry.set_outage(Some(under));
        let report = world.report("run .", 3);
        assert_eq!(
            (&report["candidates"], each(&report["remediations"], "/status")),
            (&json!([]), vec!["pending".into()])
        );
        says!(report["problems"], "could not be fixed", "registry");
    }
    world.registry.set_outage(None);
    verdict_is(&world.candidate(), "verified");
}
