//! Each fault gets one clear line with a next step, and loses nothing.

use std::io::{BufRead, BufReader, Read};
use std::process::Stdio;

use nightmend_testkit::{Ran, World, binary, free_port};
use nix::sys::signal::{Signal, kill};

use crate::expect::{each, moves, verdict_is};

#[test]
fn targets_that_cannot_be_read() {
    let mut world = World::new();
    for command in ["scan", "run"] {
        says!(
            world.nightmend(&format!("{command} nowhere")).expect(2).error(),
            "nowhere does not exist",
            "give a folder"
        );
        says!(
            world.nightmend(&format!("{command} .")).expect(3).error(),
            "has no files",
            "check that"
        );
        let unreachable = world
            .nightmend(&format!("{command} http://127.0.0.1:{}/a.git --format json", free_port()))
            .expect(3);
        says!(unreachable.error(), "cannot reach", "check the address");
        assert_eq!(unreachable.json()["repositories"][0]["status"], "failed");
    }
    says!(world.nightmend("show abc").expect(2).error(), "no candidate", "list --all");
    world.shell("touch a b c");
    world.set("NIGHTMEND_LIMITS_REPOSITORY_FILES", 2);
    says!(
        world.nightmend("scan .").expect(3).error(),
        "limit of 2 files",
        "limits.repository_files"
    );
    world.write("../home/config.toml", "[sandbox]\nmemory = 1\n");
    says!(world.nightmend("list").expect(2).error(), "did you mean `sandbox.memory_mb`");
}

#[test]
fn a_broken_lockfile_is_named_and_the_others_are_still_read() {
    let mut world = World::python("bystander==1.0.0\n");
    world.add_advisory(90, "bystander", serde_json::json!([{"introduced": "0"}]));
    world.set("NIGHTMEND_LIMITS_FILE_MB", 1);
    world.write("k/Cargo.toml", "[dependencies]\nplain = \"1\"\n");
    let conflict = "\n<<<<<<< HEAD\na\n=======\nb\n>>>>>>> other\n";
    for (path, content, why) in [
        ("a/requirements.txt", conflict, "merge markers at line 2; finish the merge"),
        ("b/package-lock.json", conflict, "merge markers at line 2"),
        ("c/package-lock.json", "{\"packages\": {", "make it anew with `npm install`"),
        ("d/package-lock.json", &"[".repeat(100_000), "is not valid"),
        ("e/Cargo.lock", "[[package]]\nname = 3\n", "line 2"),
        ("f/poetry.lock", "\0\0\0", "is not text"),
        ("g/requirements.txt", "plain=1.0.0\n", "pip cannot read (at 1)"),
        ("h/requirements.txt", "-r ../../outside.txt\n", "not in the repository"),
        ("i/uv.lock", &" ".repeat(2_000_000), "limit of 1 MB"),
        ("k/Cargo.lock", "\n", "is empty"),
        ("j/requirements.txt", "plain==one\n", "is not a version"),
    ] {
        world.write(path, content);
        let report = world.report("run .", 3);
        says!(
            report["problems"].as_array().unwrap().iter().find(|problem| problem["path"] == path),
            why
        );
        assert_eq!(each(&report["findings"], "/rule"), ["TEST-90"]);
    }
}

/// Sends a signal once the search has one result behind it, and returns the rest of the output.
fn interrupt(world: &World, signal: Signal) -> (Option<i32>, String) {
    let mut child = world
        .command(binary())
        .args(["run", "."])
        .stdout(Stdio::null())
        .stderr(Stdio::piped())
        .spawn()
        .unwrap();
    let mut progress = BufReader::new(child.stderr.take().unwrap());
    (&mut progress)
        .lines()
        .find(|line| line.as_ref().unwrap().contains("stopped:"))
        .unwrap()
        .unwrap();
    kill(nix::unistd::Pid::from_raw(child.id() as i32), signal).unwrap();
    let mut rest = String::new();
    progress.read_to_string(&mut rest).unwrap();
    (child.wait().unwrap().code(), rest)
}

fn carries_on_after(signal: Signal) -> (Option<i32>, String) {
    let mut world = World::python("plain==1.0.0\nbrittle==1.0.0\n");
    // It must not have to wait for the dead worker's lease.
    world.set("NIGHTMEND_QUEUE_LEASE_SECONDS", 36_000);
    let before = world.snapshot();
    let ending = interrupt(&world, signal);
    assert!(before == world.snapshot());
    let again = world.nightmend("run . --format json").expect(0);
    assert!(
        !again.stderr.contains("trying plain 1.0.4, brittle 2.0.0")
            && !again.stderr.contains("trying brittle 2.0.0, plain"),
        "{}",
        again.stderr
    );
    let candidate = &again.json()["repositories"][0]["candidates"][0];
    verdict_is(candidate, "verified");
    assert_eq!(moves(candidate), ["brittle 1.1.0", "plain 1.0.4"]);
    assert_eq!(world.shell("ls ../home/cache/workspaces"), "family\nturn\n");
    ending
}

#[test]
fn killed_halfway_the_same_command_carries_on() {
    assert_eq!(carries_on_after(Signal::SIGKILL).0, None);
}

#[test]
fn ctrl_c_says_so_and_loses_nothing() {
    let (code, said) = carries_on_after(Signal::SIGINT);
    assert_eq!(code, Some(2));
    says!(said, "nightmend: interrupted", "the same command carries on");
}

#[test]
fn a_full_disk_is_named_and_the_state_survives_it() {
    let mut world = World::new();
    world.write(
        "package.json",
        r#"{"scripts": {"test": "node test.js"}, "dependencies": {"plain": "^1.0.0"}}"#,
    );
    world.write("test.js", "require('plain');");
    world.shell("npm install --package-lock-only; mkdir ../small");
    world.publish_fixes();
    world.set("NIGHTMEND_HOME", world.path("small").display());
    world.stop_being_root();
    let before = world.snapshot();
    // A small disk of its own, filled so that a different write fails each time, and then freed.
    let script = r#"for free in 0 60 200 400 700 1200; do
            cat /dev/zero > ../small/filler 2>/dev/null; truncate -s -${free}K ../small/filler
            "$0" run . 2>&1 >/dev/null | tail -n 1; rm ../small/filler
        done; "$0" run . 2>/dev/null"#;
    let mut command = world.command("bwrap");
    command
        .args(["--dev-bind", "/", "/", "--size", "40000000", "--tmpfs"])
        .arg(world.path("small"))
        .args(["sh", "-c", script])
        .arg(binary());
    let output = Ran::of(&mut command).expect(0).stdout;
    let lines: Vec<&str> = output.lines().collect();
    lines[..4]
        .iter()
        .for_each(|line| says!(line, "nightmend: ", "the disk is full; free some space"));
    says!(lines[6..].join("\n"), "(verified)");
    assert!(before == world.snapshot());
}
