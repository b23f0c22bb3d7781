//! Files that are too much, scanned under a memory cap.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;

use nightmend_testkit::samples::{SHELL_FLAW, token};
use nightmend_testkit::{Ran, World, binary};
use serde_json::Value;

use crate::expect::counted;

/// With 400 MB of data for the scan itself.
fn capped_scan(world: &World, code: i32) -> Value {
    let mut command = world.command("prlimit");
    command
        .arg("--data=400000000")
        .arg(binary())
        .args(["scan", ".", "--format", "json"])
        .env("RAYON_NUM_THREADS", "2");
    Ran::of(command.env("TOKIO_WORKER_THREADS", "2")).expect(code).json()["repositories"][0].take()
}

fn problem(report: &Value, path: &str) -> String {
    let mut problems = report["problems"].as_array().unwrap().iter();
    problems
        .find(|problem| problem["path"] == path)
        .map_or(String::new(), |problem| format!("{} {}", problem["kind"], problem["message"]))
}

#[test]
fn each_is_scanned_or_named_and_costs_no_other_file() {
    let world = World::new();
    world.write("net.py", SHELL_FLAW);
    world.write("long.py", format!("{SHELL_FLAW}{}A = '{}'\n", "\n".repeat(2_200_000), token("a")));
    world.write(
        "line.js",
        format!("{}eval(req.query.sum);k='{}'", "a=1;".repeat(20_000), token("b")),
    );
    world.write("lib.min.js", format!("{}eval(x)", "a=1;".repeat(20_000)));
    world.write(
        "deep.py",
        format!("def f(x):\n    eval({}x{})\n", "(".repeat(20_000), ")".repeat(20_000)),
    );
    world.write("deep/package-lock.json", "[".repeat(100_000));
    world.write("sum.py", format!("def f(x):\n    eval(x{})\n", " + 'a'".repeat(5_000)));
    std::fs::write(world.project.join(OsStr::from_bytes(b"caf\xE9.py")), SHELL_FLAW).unwrap();
    world.shell(
        "truncate -s 450M huge.sql; truncate -s 60M film.mp4; ln -s loop loop; ln -s .. deep/up",
    );
    let report = capped_scan(&world, 3);
    says!(counted(&report), "net.py:5", "gitlab-token long.py:2200006", "gitlab-token line.js:1");
    says!(report["findings"], "js-code-injection", "deep.py", "sum.py");
    says!(problem(&report, "long.py"), "unread", "limits.source_mb");
    says!(problem(&report, "huge.sql"), "unread", "limits.file_mb");
    says!(problem(&report, "film.mp4"), "unchecked");
    says!(problem(&report, "lib.min.js"), "unchecked", "minified");
    says!(problem(&report, "deep/package-lock.json"), "unread");
    says!(problem(&report, "caf\u{FFFD}.py"), "not UTF-8");
}

#[test]
fn a_parser_that_dies_costs_one_file() {
    let mut world = World::new();
    world.write("a.py", format!("eval(x)\n{}", "a = [1, 2]\n".repeat(150_000)));
    (0..20).for_each(|number| world.write(&format!("net{number}.py"), SHELL_FLAW));
    world.set("NIGHTMEND_LIMITS_PARSE_MEMORY_MB", 40);
    let report = capped_scan(&world, 3);
    says!(problem(&report, "a.py"), "unread", "limits.parse_memory_mb");
    assert_eq!(counted(&report).len(), 20);
}
