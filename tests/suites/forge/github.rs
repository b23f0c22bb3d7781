//! GitHub's ways of going wrong, and workers that die between two steps.

use std::sync::mpsc;

use nightmend_testkit::github::{GitHub, InjectedFault, error};
use nightmend_testkit::{World, eventually};
use serde_json::json;

use super::{approve_the_one_waiting, recorded, run, state, waiting};
use crate::expect::each;

/// With a candidate that awaits approval, and publishing on.
fn start() -> (World, GitHub) {
    let mut world = World::python("plain==1.0.0\n");
    world.write(".github/CODEOWNERS", "*.txt @owner @acme/platform\n");
    let github = GitHub::start(&mut world);
    world.nightmend("policy set publish=true labels=security request_reviews=true").expect(0);
    run(&world, &github.app_url);
    (world, github)
}

fn statuses_of_opening(github: &GitHub) -> Vec<String> {
    let opening = |exchange: &&serde_json::Value| {
        exchange["method"] == "POST" && exchange["path"] == "/repos/acme/app/pulls"
    };
    each(&github.state().exchanges.iter().filter(opening).cloned().collect(), "/status")
}

#[track_caller]
fn has_exactly_one(world: &World, github: &GitHub) {
    assert_eq!(
        (github.state().pulls.len(), recorded(world, "/state")),
        (1, vec!["open".to_owned()])
    );
    assert_eq!(github.violations(), "");
}

/// Returns what says that the request has arrived, and what lets it go when dropped.
fn fall_silent(github: &GitHub, after_creating: bool) -> (mpsc::Receiver<()>, mpsc::Sender<()>) {
    let ((arrived, arrival), (hold, release)) = (mpsc::channel(), mpsc::channel());
    github.state().faults.push(InjectedFault::Silence { after_creating, arrived, release });
    (arrival, hold)
}

/// Approves through an API that has no worker, so that the test can choose its workers.
fn approve_for_a_fleet(world: &mut World) -> String {
    let (api, candidate) = (world.start("api", "home"), waiting(world).remove(0));
    world.set("NIGHTMEND_TOKEN", world.token("lead --role approver"));
    world.nightmend(&format!("approve {candidate} --server {}", api.url)).expect(0);
    candidate
}

#[test]
fn an_organisation_is_read_to_its_last_page() {
    let mut world = World::python("bystander==1.0.0\n");
    let github = GitHub::start(&mut world);
    github.state().repositories.extend((1..250).map(
        |n| json!({"name": format!("r{n}"), "size": 1, "archived": n == 7, "fork": n == 207}),
    ));
    says!(
        world.nightmend("repo discover acme").expect(0).stdout,
        "Following 248 repositories; 2 skipped"
    );
    // The second look is by a plain token, saved as an editor on Windows would.
    let token = nightmend_core::new_secret();
    world.write("../token", format!("\u{FEFF}{token}\r\n"));
    world.use_forge(&github.url, json!({"forge": "github", "token_file": world.path("token")}));
    github.state().tokens.push(token);
    github.state().repositories[120]["size"] = json!(0);
    says!(
        world.nightmend("repo discover acme").expect(0).stdout,
        "r120.git: empty",
        "Following 247"
    );
    assert_eq!(github.violations(), "");
    github.state().exchanges[0]["reply"]["id"] = json!("not a number");
    says!(github.violations(), "not of type");
}

#[test]
fn limits_an_expired_token_and_a_rival_still_leave_one() {
    let (world, github) = start();
    let reset = (nightmend_core::time::now() / 1000 + 2).to_string();
    let limited = |status, headers, message| {
        InjectedFault::Answer((status, headers, error(status, message).2))
    };
    github.state().faults = vec![
        limited(
            403,
            vec![("x-ratelimit-remaining", "0".into()), ("x-ratelimit-reset", reset)],
            "API rate limit exceeded",
        ),
        limited(403, vec![("retry-after", "1".into())], "You have exceeded a secondary rate limit"),
        limited(429, vec![("retry-after", "1".into())], "Too many requests"),
        limited(429, vec![("retry-after", "1".into())], "Too many requests"),
        InjectedFault::Expiry,
        InjectedFault::Rival,
    ];
    let (candidate, approved) = approve_the_one_waiting(&world);
    let approved = approved.expect(0);
    says!(approved.stderr, "rate limit is reached");
    // Four limits would have used up a person's four attempts, had they counted.
    assert_eq!(statuses_of_opening(&github), ["403", "403", "429", "429", "401", "422"]);
    says!(
        github.state().exchanges,
        r#""reviewers":["owner"],"team_reviewers":["platform"]"#,
        r#""labels":["security"]"#
    );
    github.state().check_runs =
        vec![json!({"conclusion": "success"}), json!({"conclusion": "failure"})];
    run(&world, &github.app_url);
    assert_eq!(recorded(&world, "/ci"), ["failed"]);
    has_exactly_one(&world, &github);
    world.nightmend(&format!("reject {candidate}")).expect(0);
    assert_eq!(
        (github.violations().as_str(), recorded(&world, "/state")),
        ("", vec!["closed".to_owned()])
    );
    let kept =
        world.shell("cat ../home/nightmend.db* ../home/cache/mirrors/*/config") + &approved.stderr;
    assert!(github.state().tokens.iter().all(|token| !kept.contains(token)));
}

#[test]
fn one_workers_rate_limit_holds_back_every_other_job() {
    let (mut world, github) = start();
    github.state().faults.push(InjectedFault::Answer((
        403,
        vec![("retry-after", "600".into())],
        error(403, "Slow down").2,
    )));
    approve_for_a_fleet(&mut world);
    let first = world.start("worker", "home");
    eventually("the job has snoozed", || first.log().contains("snoozed"));
    first.stop();
    let (asked, second) = (github.state().exchanges.len(), world.start("serve", "home"));
    let token = world.token("admin --role admin");
    let headers = format!("-H 'Authorization: Bearer {token}' --json '{{\"url\": \"acme\"}}'");
    world.shell(&format!("curl -sf {headers} {}/api/v1/projects/default/sources", second.url));
    eventually("the other job has snoozed", || second.log().contains("snoozed"));
    assert_eq!(github.state().exchanges.len(), asked);
}

#[test]
fn a_protected_branch_is_reported_and_the_approval_kept() {
    let (world, github) = start();
    let hook = "../github/acme/app.git/hooks/pre-receive";
    world.write(hook, "#!/bin/sh\necho 'GH006: Protected branch update failed' >&2; exit 1\n");
    world.shell(&format!("chmod +x {hook}"));
    let (candidate, approved) = approve_the_one_waiting(&world);
    says!(approved.expect(2).error(), "was refused", "GH006", "branch_prefix");
    assert_eq!((state(&world, &candidate), github.state().pulls.len()), (json!("approved"), 0));
    world.shell(&format!("rm {hook}"));
    world.report(&format!("run {} --publish", github.app_url), 0);
    has_exactly_one(&world, &github);
}

#[test]
fn a_timeout_after_it_was_created_leaves_one() {
    let (mut world, github) = start();
    let (_arrival, hold) = fall_silent(&github, true);
    let candidate = approve_for_a_fleet(&mut world);
    world.set("NIGHTMEND_PUBLISH_TIMEOUT_SECONDS", 4);
    let worker = world.start("worker", "home");
    eventually("the request has timed out", || worker.log().contains("does not answer"));
    drop(hold);
    eventually("it is published", || state(&world, &candidate) == "published");
    assert_eq!(statuses_of_opening(&github), ["201"]);
    has_exactly_one(&world, &github);
}

fn kill_a_worker_at_the_request(after_creating: bool) {
    let (mut world, github) = start();
    let (arrival, hold) = fall_silent(&github, after_creating);
    let candidate = approve_for_a_fleet(&mut world);
    world.set("NIGHTMEND_QUEUE_LEASE_SECONDS", 6);
    let doomed = world.start("worker", "home");
    arrival.recv_timeout(crate::contract::LONG).unwrap();
    drop((doomed, hold));
    assert_eq!(
        (state(&world, &candidate), github.state().pulls.len()),
        (json!("publishing"), usize::from(after_creating))
    );
    says!(
        world.shell("git -C ../github/acme/app.git branch; rm -r ../home/cache/mirrors"),
        "nightmend/"
    );
    let _heir = world.start("worker", "home");
    eventually("it is published", || state(&world, &candidate) == "published");
    has_exactly_one(&world, &github);
}

#[test]
fn a_worker_killed_between_push_and_pull_request_leaves_one() {
    kill_a_worker_at_the_request(false);
}

#[test]
fn a_worker_killed_before_recording_the_pull_request_leaves_one() {
    kill_a_worker_at_the_request(true);
}
