use nightmend_testkit::organisation::poll;
use nightmend_testkit::services::Subscriber;
use nightmend_testkit::{World, eventually};

use crate::fleet::listed;
use crate::fleet::schedule_a_night;

/// By the commands that docs/backup.md gives.
#[tokio::test]
async fn a_night_that_was_dumped_halfway_ends_in_another_fleet() {
    let mut world = World::python("plain==1.0.0\n");
    world.shell("git init -q; git add .; git commit -qm one; for name in a b c; do git clone -q --bare . ../$name.git; done");
    world.join_fleet().await;
    world.set("NIGHTMEND_QUEUE_LEASE_SECONDS", 8);
    world.set("PGSSLROOTCERT", world.path("trusted.pem").display());
    for name in ["a", "b", "c"] {
        world.nightmend(&format!("repo add file://{}.git", world.path(name).display())).expect(0);
    }
    let old = [world.start("scheduler", "old"), world.start("worker --concurrency 1", "old")];
    schedule_a_night(&world, 5_000);
    // The middle of the night is soon over, so this asks often.
    eventually("one fix is made", || !listed(&world, "list", "candidates", "/id").is_empty());
    eventually("another job runs", || {
        !listed(&world, "jobs --state running", "jobs", "/id").is_empty()
    });
    world.shell("pg_dump --format=custom --file ../nightmend.dump \"$NIGHTMEND_DATABASE_URL\"");
    drop(old);

    let prefix = world.join_fleet().await;
    world.shell("pg_restore --no-owner --single-transaction --dbname \"$NIGHTMEND_DATABASE_URL\" ../nightmend.dump");
    let earlier = listed(&world, "list", "candidates", "/id");
    assert!((1..3).contains(&earlier.len()), "the dump is not of the middle of the night");
    let mut subscriber = Subscriber::start(&prefix);
    let _new = [world.start("scheduler", "new"), world.start("worker --concurrency 2", "new")];
    poll("every job is done", || listed(&world, "jobs", "jobs", "/state") == ["done"; 6]);
    assert_eq!(listed(&world, "list --all", "candidates", "/verdict"), ["verified"; 3]);
    says!(listed(&world, "list", "candidates", "/id"), earlier[0]);
    let report = std::iter::repeat_with(|| subscriber.receive())
        .find(|notice| notice["type"] == "report.morning")
        .unwrap();
    let report = &report["data"];
    assert!(
        report["triaged"] == 3 && report["unfinished_jobs"] == 0 && report["waiting"]["total"] == 3,
        "{report}"
    );
}
