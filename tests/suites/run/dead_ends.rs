//! Projects and searches that could end with nothing to offer.

use std::process::Stdio;

use nightmend_core::Ecosystem;
use nightmend_testkit::{Daemon, Package, World, binary, eventually, package};
use serde_json::json;

use super::upgrades::npm_project;
use crate::expect::{each, gate, logs, moves, verdict_is};

#[test]
fn a_search_out_of_time_offers_what_it_has_and_the_next_goes_on() {
    let mut world = World::python("plain==1.0.0\nbrittle==1.0.0\n");
    world.set("NIGHTMEND_FIX_SEARCH_SECONDS", 0);
    let first = world.candidate();
    assert_eq!(moves(&first), ["plain 1.0.4"]);
    world.set("NIGHTMEND_FIX_SEARCH_SECONDS", 600);
    assert_eq!(moves(&world.candidate()), ["brittle 1.1.0", "plain 1.0.4"]);
}

#[test]
fn a_search_that_is_killed_has_offered_its_best_so_far() {
    let mut world = World::python("plain==1.0.0\nbrittle==1.0.0\n");
    world.set("NIGHTMEND_FIX_OFFER_AFTER_SECONDS", 0);
    let hangs = "import importlib.metadata, threading\n\n\ndef test_hangs():\n    \
                 if importlib.metadata.version('brittle') == '1.1.0':\n        threading.Event().wait()\n";
    world.write("tests/test_hangs.py", hangs);
    let run =
        Daemon(world.command(binary()).args(["run", "."]).stderr(Stdio::null()).spawn().unwrap());
    let waiting = || world.nightmend("list --format json").expect(0).json()["candidates"].take();
    eventually("something is on offer", || waiting() != json!([]));
    drop(run);
    assert_eq!(each(&waiting(), "/title"), ["Upgrade plain in requirements.txt"]);
    world.nightmend(&format!("approve {}", each(&waiting(), "/id")[0])).expect(0);
    assert_eq!(world.read("requirements.txt"), "plain==1.0.4\nbrittle==1.0.0\n");
}

#[test]
fn a_slow_suite_is_run_whole_only_to_find_a_failure_or_to_pass() {
    let world = World::python("brittle==1.0.0\n");
    let slow = "import time\n\n\ndef test_slow():\n    time.sleep(5)\n";
    world.write("tests/test_slow.py", slow);
    let candidate = world.candidate();
    assert_eq!(moves(&candidate), ["brittle 1.1.0"]);
    says!(gate(&candidate, "regression"), "2 tests passed");
    says!(candidate["left_out"][0]["reason"], "test_brittle fails");
    // The lesser version began with the file that the greater one had broken.
    says!(logs(&world, &candidate), "1 passed in", "2 passed in");
}

#[test]
fn a_lowest_fix_that_does_not_install_gives_way_to_a_higher_one() {
    let world = World::python("solo==1.0.0\n");
    ["1.0.0", "2.0.0", "2.0.1"]
        .map(|version| package("solo", version))
        .iter()
        .for_each(|one| one.publish(&world.registry));
    world.write("../solo-1.1.0/setup.py", "raise SystemExit('no compiler')\n");
    world.shell("cd ..; tar -czf solo.tgz solo-1.1.0");
    let (page, file) = ("/simple/solo/", "solo-1.1.0.tar.gz");
    world.registry.put(&format!("/files/{file}"), std::fs::read(world.path("solo.tgz")).unwrap());
    world
        .registry
        .put(page, format!("{}<a href=\"/files/{file}\">{file}</a>", world.registry.text(page)));
    world.add_advisory(30, "solo", json!([{"introduced": "0"}, {"fixed": "1.1.0"}]));
    let candidate = world.candidate();
    verdict_is(&candidate, "verified");
    assert_eq!(
        (moves(&candidate), &candidate["left_out"]),
        (vec!["solo 2.0.1".to_owned()], &json!([]))
    );
}

#[test]
fn a_file_that_names_the_public_index_and_is_kept_in_a_folder_is_the_roots() {
    let world = World::python("plain==1.0.0\n");
    let index =
        format!("-i https://{}.python.org/simple\n", Ecosystem::PyPi.as_str().to_lowercase());
    world.write("requirements.txt", "-r deploy/requirements.txt\n");
    world.write("deploy/requirements.txt", format!("{index}plain==1.0.0\n"));
    let candidate = world.candidate();
    verdict_is(&candidate, "verified");
    says!(candidate["diff"], format!(" {index}-plain==1.0.0\n+plain==1.0.4\n"));
}

#[test]
fn with_no_tests_a_build_that_breaks_fails_the_move_and_one_that_passes_proves_little() {
    let world = World::new();
    npm_project(&world, json!({"brittle": "^1.0.0"}), 3);
    world.write(
        "build.js",
        "if (require('brittle').answer() !== 1) throw new Error('\\x1b[31mno bundle\\x1b[0m');\n",
    );
    world.shell(
        "rm -r test; npm pkg delete scripts.test; npm pkg set scripts.build='node build.js'",
    );
    world.publish_fixes();
    let candidate = world.candidate();
    verdict_is(&candidate, "unverifiable");
    assert_eq!(moves(&candidate), ["brittle 1.1.0"]);
    says!(candidate["reason"], "`npm run build` still passes", "has no tests");
    says!(candidate["left_out"][0]["reason"], "`npm run build` now fails (Error: no bundle");
}

#[test]
fn a_suite_with_too_many_workers_runs_with_one() {
    let mut world = World::python("plain==1.0.0\n");
    world.set("NIGHTMEND_SANDBOX_PROCESSES", 60);
    let workers = "import os, subprocess\n\n\ndef test_workers():\n    \
                   count = int(os.environ.get('PYTEST_XDIST_AUTO_NUM_WORKERS', 100))\n    \
                   workers = [subprocess.Popen('cat', stdin=subprocess.PIPE) for _ in range(count)]\n    \
                   assert [one.communicate() for one in workers]\n";
    world.write("tests/test_workers.py", workers);
    let candidate = world.candidate();
    verdict_is(&candidate, "verified");
    says!(gate(&candidate, "regression"), "2 tests passed", "one test at a time");
}

#[test]
fn the_oldest_runtime_does_not_bind_what_a_development_tool_brings_along() {
    let world = World::new();
    package("tool", "1.0.0").publish(&world.registry);
    npm_project(&world, json!({"tool": "^1.0.0"}), 3);
    world.shell("npm pkg set engines.node='>=10'; npm install --package-lock-only --save-dev tool");
    Package { runtime: Some("16"), ..package("modern", "1.0.0") }.publish(&world.registry);
    Package { needs: &[("modern", "1.0.0", "2.0.0")], ..package("tool", "1.0.1") }
        .publish(&world.registry);
    world.add_advisory(30, "tool", json!([{"introduced": "0"}, {"fixed": "1.0.1"}]));
    assert_eq!(moves(&world.candidate()), ["modern 1.0.0", "tool 1.0.1"]);
}

#[test]
fn an_install_as_of_a_date_keeps_the_bases_version_of_what_only_ci_adds() {
    let world = World::python("aged==1.0.0\nloose\n");
    let publish = |name, version, days, answer| {
        Package { days_old: Some(days), answer, ..package(name, version) }.publish(&world.registry);
    };
    ["aged", "loose", "runner"].iter().for_each(|name| publish(name, "1.0.0", 900, 1));
    publish("runner", "2.0.0", 600, 2);
    publish("aged", "1.0.1", 300, 1);
    publish("loose", "2.0.0", 100, 2);
    world.add_advisory(30, "aged", json!([{"introduced": "0"}, {"fixed": "1.0.1"}]));
    world.write_python_tests(&["aged", "loose", "runner"]);
    let steps = "jobs:\n  test:\n    steps:\n      - run: pip install runner\n      - run: python -m unittest discover -s tests\n";
    world.write(".github/workflows/ci.yml", steps);
    // One requirement is not pinned, so the scan is incomplete.
    let candidate = &world.report("run .", 3)["candidates"][0];
    verdict_is(candidate, "verified");
    says!(gate(candidate, "regression"), "3 tests passed", "as they were at its newest pin");
}
