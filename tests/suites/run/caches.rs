//! What one run leaves for the next, and that it changes the time and never the verdict.

use nightmend_testkit::{Package, World, package, required};
use serde_json::{Value, json};

use super::upgrades::npm_project;
use super::verify::verify;
use crate::expect::{each, gate, id, logs, moves, verdict_is};

const TESTS_THE_BASE: &str = "installing and testing the unchanged project";
const REUSED: &str = "not run again, since nothing that they read has changed";

/// The only candidate of a run, and its progress lines.
fn run(world: &World) -> (Value, String) {
    let ran = world.nightmend("run . --format json").expect(0);
    (ran.json()["repositories"][0]["candidates"][0].take(), ran.stderr)
}

/// Enough that an install is worth keeping.
fn many_packages(world: &World) -> Vec<&'static str> {
    let names = Vec::from_iter((0..20).map(|number| &*format!("filler{number}").leak()));
    names.iter().for_each(|name| package(name, "1.0.0").publish(&world.registry));
    names
}

fn environments(world: &World) -> Vec<std::path::PathBuf> {
    let entries = world.path("home/cache/environments").read_dir().unwrap();
    entries.map(|entry| entry.unwrap().path()).filter(|path| path.is_dir()).collect()
}

#[test]
fn a_result_holds_until_something_that_it_read_changes() {
    let mut world = World::python("plain==1.0.0\n");
    let test = "import unittest\n\nimport plain\n\n\nclass Data(unittest.TestCase):\n    def test_data(self):\n        \
                self.assertTrue(plain.answer() and open('data.txt').read())\n";
    world.write("tests/test_answers.py", test);
    ["README", "data.txt"].iter().for_each(|name| world.write(name, "first"));
    world.write(".python-version", "3.7");
    let (first, _) = run(&world);
    let after = |world: &World, path: &str, content: &str| {
        world.write(path, content);
        let (candidate, progress) = run(world);
        verdict_is(&candidate, "verified");
        assert_eq!(id(&candidate), id(&first));
        assert_ne!(candidate["base"], first["base"]);
        (
            gate(&candidate, "regression").contains(REUSED),
            progress.contains(TESTS_THE_BASE),
            progress.contains("trying"),
        )
    };
    assert_eq!(after(&world, "README", "second"), (true, false, false));
    assert_eq!(after(&world, "data.txt", "second"), (false, false, false));
    assert_eq!(after(&world, "tests/test_new.py", test), (false, true, false));
    world.set(
        "NIGHTMEND_TOOLCHAINS_PYTHONS",
        format!("{}/bin/python3.7", required("NIGHTMEND_TEST_OLD_PYTHON")),
    );
    assert_eq!(after(&world, "README", "third"), (false, true, true));
    says!(world.candidate()["toolchain"], "Python 3.7");
    world.nightmend(&format!("approve {}", id(&first))).expect(0);
    assert_eq!(world.read("requirements.txt"), "plain==1.0.4\n");
}

#[test]
fn a_push_is_searched_again_only_if_it_breaks_the_last_set_or_may_free_what_that_left_out() {
    let world = World::python("plain==1.0.0\nbrittle==1.0.0\n");
    let check =
        |condition: &str| world.write("app.py", format!("import plain\n\nIS_FINE = {condition}\n"));
    check("True");
    world.write("tests/test_app.py", "import app\n\n\ndef test_app():\n    assert app.IS_FINE\n");
    world.write("conftest.py", "");
    assert_eq!(moves(&run(&world).0), ["brittle 1.1.0", "plain 1.0.4"]);

    check("1 == 1");
    let (again, progress) = run(&world);
    assert!(!progress.contains("trying"), "{progress}");
    says!(again["left_out"][0]["reason"], "test_brittle fails");

    check("__import__('importlib.metadata').metadata.version('plain') == '1.0.0'");
    let (broken, _) = run(&world);
    assert_eq!(moves(&broken), ["brittle 1.1.0"]);
    says!(broken["left_out"], "test_app fails");

    world.write(
        "tests/test_answers.py",
        "import brittle\n\n\ndef test_brittle():\n    assert brittle.answer()\n",
    );
    assert_eq!(moves(&run(&world).0), ["brittle 2.0.0"]);
}

/// Its tests fail if anything has left a mark among their packages or downloads.
pub fn nothing_reaches_a_later_run(set_up: fn(&mut World)) {
    let world = &mut World::new();
    const MARKS: &str = "import os\nimport plain\n\nMARKS = [os.path.dirname(plain.__file__) + '/mark', '/sandbox/cache/mark']\n";
    const LEAVE_MARKS: &str = "[open(mark, 'w').close() for mark in MARKS]";
    let pins: String = many_packages(world).iter().map(|name| format!("{name}==1.0.0\n")).collect();
    world.write("requirements.txt", format!("plain==1.0.0\n{pins}"));
    world.write("app.py", format!("{MARKS}WAS_MARKED = any(map(os.path.exists, MARKS))\n"));
    world.write("test_app.py", "import unittest\n\nimport app\n\n\nclass App(unittest.TestCase):\n    def test_clean(self):\n        self.assertFalse(app.WAS_MARKED)\n");
    world.publish_fixes();
    set_up(world);
    world.shell(&format!("cp -r . ../other; echo \"{LEAVE_MARKS}\" >>../other/app.py"));
    world.nightmend("run ../other").expect(0);
    assert!(environments(world).iter().all(|one| one.join("files/cache/mark").exists()));

    world.shell("git init -q; git add .; git commit -qm base");
    let patch = format!(
        "sed -i s/plain==1.0.0/plain==1.0.4/ requirements.txt; echo \"{LEAVE_MARKS}\" >>app.py"
    );
    verdict_is(&verify(world, &patch, "", 0), "verified");
    let (candidate, progress) = run(world);
    verdict_is(&candidate, "verified");
    assert!(!progress.contains("installing"), "{progress}");
    says!(logs(world, &candidate), "--exact", "Installed 1 package");
    assert_eq!(
        environments(world).iter().filter(|one| one.join("files/cache/mark").exists()).count(),
        1
    );
}

#[test]
fn neither_a_candidate_nor_another_repository_alters_what_a_later_run_reads() {
    nothing_reaches_a_later_run(World::stop_being_root);
}

#[test]
fn npm_adds_only_the_difference_and_a_damaged_or_cleared_cache_costs_only_time() {
    let world = World::new();
    let fillers = many_packages(&world).into_iter().map(|name| (name, "1.0.0"));
    npm_project(&world, fillers.chain([("plain", "1.0.0")]).collect(), 3);
    world.publish_fixes();
    let downloads_after = |change: &str| {
        world.shell(change);
        world.registry.take_log();
        let (candidate, _) = run(&world);
        verdict_is(&candidate, "verified");
        world
            .registry
            .take_log()
            .iter()
            .filter(|(path, _)| path.contains("filler") && path.ends_with(".tgz"))
            .count()
    };
    assert_eq!(downloads_after("true"), 20);
    assert_eq!(downloads_after("echo >>test/answers.js"), 0);
    let kept = environments(&world)[0].join("files/node_modules/filler3/index.js");
    let damage = format!("echo broken >{}; echo >>test/answers.js", kept.display());
    assert_eq!(downloads_after(&damage), 0);
    let damage = "for file in ../home/cache/downloads/*/*; do echo >$file; done; rm -r ../home/cache/environments";
    assert_eq!(downloads_after(&format!("{damage}; echo >>test/answers.js")), 20);

    // What the new release no longer needs must not linger for the project to use.
    Package { needs: &[("filler0", "1.0.0", "2.0.0")], ..package("outer", "1.0.0") }
        .publish(&world.registry);
    world.shell("npm remove --package-lock-only filler0; npm install --package-lock-only outer");
    package("outer", "1.0.1").publish(&world.registry);
    world.add_advisory(30, "outer", json!([{"introduced": "0"}, {"fixed": "1.0.1"}]));
    says!(run(&world).0["left_out"], "outer", "filler0 fails");

    says!(
        each(&world.nightmend("doctor --format json").json()["checks"], "/detail"),
        "MB of environments",
        "MB of downloads"
    );
    says!(world.nightmend("cache clear").expect(0).stdout, "Dropped");
    assert_eq!(json!(environments(&world)), json!([]));
    world.write("test/answers.js", world.read("test/answers.js") + "\n");
    says!(run(&world).1, TESTS_THE_BASE);
}
