//! Waves, windows, halting, the forge's refusals, and processes that die.

use nightmend_core::time;
use nightmend_testkit::organisation::{Organisation, poll};
use serde_json::json;

use super::{approve_all, close, groups, members, merge, on_forge, push_small, reaches, states};
use crate::expect::each;

fn report_ci(org: &Organisation, name: &str, state: &str) {
    let commit = org.pulls(name)[0]["head"]["sha"].as_str().unwrap().to_owned();
    org.gitea.call(&format!("POST /repos/ORG/{name}/statuses/{commit}"), json!({"state": state}));
}

fn apply(org: &Organisation, rollout: &str) {
    let plan = format!(
        "[select]\nrepositories = '*'\n[remedy]\nrule_file = 'rule.yml'\n[rollout]\n{rollout}\n"
    );
    org.world.write("tidy.toml", plan);
    org.run("campaign apply tidy.toml").expect(0);
}

fn says_next(org: &Organisation, words: &str) {
    poll(words, || org.run("campaign show tidy").expect(0).stdout.contains(words));
}

#[tokio::test]
async fn waves_keep_to_their_windows_and_halt_when_they_go_wrong() {
    let (mut org, all) = (Organisation::default(), ["a", "b", "c", "d", "e"]);
    org.start_fleet().await;
    push_small(&org, &all);
    org.triage(&all);
    // The epoch was a Thursday.
    let far_day = ["thu", "fri", "sat", "sun", "mon", "tue", "wed"]
        [(time::now() / time::DAY + 3) as usize % 7];
    apply(&org, &format!("growth = 2\nwindows = ['{far_day}']"));
    reaches(&org, "tidy", "a in_review, b in_review, c in_review, d in_review, e in_review");
    says!(groups(&org, "tidy"), "+    return format(");
    approve_all(&org, "tidy");
    says_next(&org, &format!("a window: {far_day}"));
    org.run(&format!("repo triage {}", org.url("a"))).expect(0);
    org.settle();
    assert_eq!(on_forge(&org, &all).concat(), "");

    apply(&org, "growth = 2\nwindows = ['mon-sun']");
    says_next(&org, "wave 1 is watched until");
    assert_eq!(on_forge(&org, &all), ["open", "", "", "", ""]);
    report_ci(&org, "a", "pending");
    apply(&org, "growth = 2\nsoak_minutes = 0");
    poll("its CI is seen", || members(&org, "tidy")[0]["ci"] == "pending");
    says_next(&org, "the CI of wave 1 has yet to report");
    report_ci(&org, "a", "failure");
    org.run("campaign refresh tidy").expect(0);
    says_next(&org, "It is halted: 1 of 1 pull request in wave 1 failed CI");
    assert_eq!(states(&org, "tidy"), "a open, b approved, c approved, d approved, e approved");

    apply(&org, "growth = 2");
    org.run("policy set max_per_hour=2").expect(0);
    org.run("campaign resume tidy").expect(0);
    apply(&org, "growth = 2\nsoak_minutes = 0");
    says_next(&org, "wave 2 has 1 pull request to open");
    apply(&org, "growth = 2");
    org.settle();
    assert_eq!(on_forge(&org, &all).concat(), "openopen");
    org.run("policy set max_per_hour=20").expect(0);
    reaches(&org, "tidy", "a open, b open, c open, d approved, e approved");
    close(&org, "b");
    org.run("campaign refresh tidy").expect(0);
    says_next(&org, "It is halted: 1 of 2 pull requests in wave 2");

    org.run("campaign cancel tidy").expect(0);
    reaches(&org, "tidy", "a cancelled, b refused, c cancelled, d cancelled, e cancelled");
    assert_eq!(on_forge(&org, &all), ["closed", "closed", "closed", "", ""]);
    says!(
        org.gitea.call("GET /repos/ORG/c/issues/1/comments", json!(null)),
        "its campaign has been called off"
    );
}

#[tokio::test]
async fn killing_the_fleet_mid_wave_neither_repeats_nor_skips() {
    let (mut org, all) = (Organisation::default(), ["a", "b", "c", "d"]);
    org.start_fleet().await;
    push_small(&org, &all);
    org.triage(&all);
    apply(&org, "canary = 4");
    let is_running =
        |org: &Organisation, kind| org.jobs("running").iter().any(|job| job["kind"] == kind);
    nightmend_testkit::eventually("one is being prepared", || is_running(&org, "codefix"));
    // Each write to the forge now takes its turn slowly, so the next kill lands between two.
    org.world.set("NIGHTMEND_PUBLISH_WRITE_INTERVAL_MILLIS", 1_500);
    org.restart();
    reaches(&org, "tidy", "a in_review, b in_review, c in_review, d in_review");
    assert_eq!(each(&org.json("list --all")["candidates"], "/id").len(), 4);

    approve_all(&org, "tidy");
    let branches = |name| {
        org.gitea
            .call(&format!("GET /repos/ORG/{name}/branches"), json!(null))
            .as_array()
            .unwrap()
            .len()
    };
    nightmend_testkit::eventually("a branch is pushed", || {
        all.into_iter().any(|name| branches(name) > 1)
    });
    org.world.set("NIGHTMEND_PUBLISH_WRITE_INTERVAL_MILLIS", 20);
    org.restart();
    reaches(&org, "tidy", "a open, b open, c open, d open");
    org.settle();
    assert_eq!(on_forge(&org, &all), ["open"; 4]);
    assert!(
        org.jobs("done").iter().any(|job| job["kind"] == "publish" && job["attempts"] != 1),
        "the kill hit no job"
    );
}

#[test]
fn on_one_machine_a_refusal_is_retried_and_a_conflict_is_mended_in_place() {
    let org = Organisation::default();
    push_small(&org, &["a", "b"]);
    org.triage(&["a", "b"]);
    org.gitea.call(
        "POST /repos/ORG/a/branch_protections",
        json!({"rule_name": "nightmend/*", "enable_push": false}),
    );
    apply(&org, "soak_minutes = 0");
    // Its base moves, away from the file that it changes.
    org.push("b", &[("README", "Words.")]);
    approve_all(&org, "tidy");
    says!(org.run("campaign show tidy").expect(0).stdout, "It is halted");
    assert_eq!(states(&org, "tidy"), "a failed, b approved");
    says!(groups(&org, "tidy"), "could not be opened", "protected");
    org.gitea.call("DELETE /repos/ORG/a/branch_protections/nightmend%2F*", json!(null));
    org.run("campaign retry tidy").expect(0);
    says!(org.run("campaign resume tidy").expect(0).stdout, "2 open");

    org.push("a", &[("app.py", "def show(other):\n    return str(other) + ''\n")]);
    org.run("campaign refresh tidy").expect(0);
    assert_eq!(states(&org, "tidy"), "a in_review, b open");
    approve_all(&org, "tidy");
    assert_eq!(
        (states(&org, "tidy"), on_forge(&org, &["a", "b"]).concat()),
        ("a open, b open".to_owned(), "openopen".to_owned())
    );
    says!(
        org.gitea.call("GET /repos/ORG/a/pulls/1.diff", json!(null)),
        "+    return format(other) + ''"
    );
    org.run("campaign close tidy").expect(0);
    org.run("campaign refresh tidy").expect(0);
    assert_eq!(on_forge(&org, &["a", "b"]), ["open"; 2]);
    org.push("b", &[("app.py", "def show(another):\n    return str(another) + ''\n")]);
    org.run("campaign refresh tidy").expect(0);
    assert_eq!(on_forge(&org, &["a", "b"]), ["open", "closed"]);
}

#[test]
fn a_pause_forgives_nothing_and_a_merge_does_not_swallow_a_newer_remedy() {
    let org = Organisation::default();
    push_small(&org, &["a", "b"]);
    org.triage(&["a", "b"]);
    apply(&org, "canary = 1");
    approve_all(&org, "tidy");
    org.run("campaign pause tidy").expect(0);
    report_ci(&org, "a", "failure");
    org.run("campaign refresh tidy").expect(0);
    assert_eq!(members(&org, "tidy")[0]["ci"], "failed");
    says!(org.run("campaign resume tidy").expect(0).stdout, "is halted");
    org.run("campaign resume tidy").expect(0);

    let newer = "id: newer\nlanguage: python\nrule:\n  any: [{pattern: str($A)}, {pattern: format($A)}]\nfix: repr($A)\n";
    org.world.write("rule.yml", newer);
    apply(&org, "canary = 1");
    merge(&org, "a", 1);
    org.triage(&["a"]);
    org.run("campaign refresh tidy").expect(0);
    assert_eq!(states(&org, "tidy"), "a in_review, b in_review");
    org.run("campaign revert tidy").expect(0);
    assert_eq!(states(&org, "tidy"), "a reverting, b cancelled");
}

#[test]
fn on_one_machine_dropping_a_repository_closes_its_pull_request() {
    let org = Organisation::default();
    push_small(&org, &["a", "b"]);
    org.triage(&["a", "b"]);
    apply(&org, "canary = 2");
    approve_all(&org, "tidy");
    org.world.shell("sed -i \"2a exclude = 'b'\" tidy.toml");
    org.run("campaign apply tidy.toml").expect(0);
    assert_eq!(on_forge(&org, &["a", "b"]), ["open", "closed"]);
}
