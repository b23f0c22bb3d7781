//! A scheduler and workers as separate processes, sharing nothing but PostgreSQL.

use std::process::Stdio;

use nightmend_testkit::{Daemon, World, binary, eventually, free_port, postgres};
use nix::sys::signal::{Signal, kill};

use crate::expect::each;

fn start(world: &World, role: &str, home: &str) -> Daemon {
    let mut command = world.command(binary());
    command.args(role.split(' ')).env("NIGHTMEND_HOME", world.path(home)).stderr(Stdio::null());
    Daemon(command.spawn().unwrap())
}

fn listed(world: &World, command: &str, noun: &str, field: &str) -> Vec<String> {
    each(&world.nightmend(&format!("{command} --format json")).expect(0).json()[noun], field)
}

#[tokio::test]
async fn a_schedule_takes_repositories_to_approval_on_separate_workers() {
    let mut world = World::python("plain==1.0.0\n");
    world.set("NIGHTMEND_DATABASE_URL", postgres::fresh_database().await);
    world.shell("git init -q; git add .; git commit -qm one; for name in a b c; do git clone -q --bare . ../$name.git; done");
    let url = |name: &str| format!("file://{}", world.path(name).display());
    let (a, b, c) = (url("a.git"), url("b.git"), url("c.git"));
    world.write(
        "../list.txt",
        format!("\u{FEFF}# ours\r\n{a}\r\n\r\n  {b}  # old\r\n{a}/\r\n\"{c}\""),
    );
    // The worker that fixes has never fetched, so nothing can pass through a disk.
    let mut roles = [
        ("scheduler", "s1"),
        ("scheduler", "s2"),
        ("worker --kinds triage", "w1"),
        ("worker --kinds codefix --concurrency 2", "home"),
    ]
    .map(|(role, home)| start(&world, role, home));
    says!(
        world.nightmend("repo add --file ../list.txt").expect(0).stdout,
        "Added 3 repositories; 0 already"
    );
    nightmend_testkit::succeed(world.command(binary()).args([
        "schedule",
        "set",
        "often",
        "*/5 * * * * *",
        "--window-minutes",
        "0",
    ]));
    eventually("the schedule has fired", || !listed(&world, "jobs", "jobs", "/id").is_empty());
    world.nightmend("schedule remove often").expect(0);
    eventually("three candidates await approval", || {
        listed(&world, "list", "candidates", "/verdict") == ["verified"; 3]
    });
    for id in listed(&world, "list", "candidates", "/id") {
        says!(world.nightmend(&format!("approve {id}")).expect(0).stdout, "git apply");
    }
    let mut kinds = listed(&world, "workers", "workers", "/kinds");
    kinds.sort();
    assert_eq!(kinds, ["codefix", "triage"]);
    for Daemon(role) in &mut roles {
        kill(nix::unistd::Pid::from_raw(role.id() as i32), Signal::SIGTERM).unwrap();
        assert!(role.wait().unwrap().success());
    }
    says!(world.nightmend("workers").expect(0).stdout, "There are no workers");
}

#[test]
fn bad_fleet_input_is_refused_whole() {
    let mut world = World::new();
    world.write("list.txt", "https://git.example/a.git\n\nnot a url\n");
    says!(
        world.nightmend("repo add --file list.txt").expect(2).error(),
        "nothing was added",
        "line 3"
    );
    says!(world.nightmend("repo add .").expect(2).error(), "not a git URL");
    says!(world.nightmend("repo list").expect(0).stdout, "no repositories");
    says!(world.nightmend("schedule set n nightly").expect(2).error(), "not a cron pattern");
    says!(
        world.nightmend("schedule set n @daily --time-zone Mars/Base").expect(2).error(),
        "not a time zone"
    );
    says!(world.nightmend("worker --kinds publish").expect(2).error(), "codefix, triage");
    let password = nightmend_core::ids::JobId::generate().to_string();
    world.set(
        "NIGHTMEND_DATABASE_URL",
        format!("postgres://user:{password}@127.0.0.1:{}/db", free_port()),
    );
    let refused = world.nightmend("migrate").expect(2);
    says!(refused.error(), "cannot open the database", "database.url");
    assert!(!refused.stderr.contains(&password));
}
