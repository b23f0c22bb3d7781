//! What keeps maintainers from switching it off, against a real Gitea.

use nightmend_testkit::gitea::Gitea;
use nightmend_testkit::{World, binary, eventually};
use serde_json::{Value, json};

use super::{approve_the_one_waiting, publish, recorded, run, state, waiting};
use crate::expect::{each, id};

fn start() -> (World, Gitea) {
    let mut world = World::python("plain==1.0.0\n");
    let gitea = Gitea::start(&mut world);
    (world, gitea)
}

fn branch(pull: &Value) -> &str {
    pull["head"]["ref"].as_str().unwrap()
}

/// From here on only 1.1.0 is safe, so the remedy is another.
fn change_the_remedy(world: &World) {
    world.add_advisory(9, "plain", json!([{"introduced": "0"}, {"fixed": "1.1.0"}]));
}

#[test]
fn it_only_reports_until_asked_and_approves_nothing_by_itself() {
    let (world, gitea) = start();
    let report = world.report(&format!("run {} --publish", gitea.url), 0);
    assert_eq!(
        (&report["candidates"][0]["state"], gitea.pulls().len()),
        (&json!("awaiting_approval"), 0)
    );
    let on_a_terminal = |answer: &str| {
        let command = format!("{} run {} --publish", binary().display(), gitea.url);
        world.shell(&format!("echo {answer} | script -qec '{command}' /dev/null"))
    };
    says!(on_a_terminal("n"), "+plain==1.0.4", "[y/N]");
    assert_eq!(gitea.pulls().len(), 0);
    says!(on_a_terminal("y"), "Pull request for", "/pulls/1");

    change_the_remedy(&world);
    run(&world, &gitea.url);
    says!(approve_the_one_waiting(&world).1.expect(0).stdout, "git apply");
    run(&world, &gitea.url);
    assert_eq!(gitea.read(branch(&gitea.only_pull()), "requirements.txt"), "plain==1.0.4\n");
}

#[test]
fn a_pull_request_is_left_alone_then_updated_in_place_then_closed_on_rejection() {
    let (world, gitea) = start();
    world.nightmend("policy set draft=true branch_prefix=bots/").expect(0);
    let first = publish(&world, &gitea.url);
    let before = gitea.only_pull();
    assert!(branch(&before).starts_with("bots/") && before["draft"] == true);
    gitea.commit("main", "README", "Unrelated.");
    assert_eq!(
        id(&run(&world, &gitea.url)["candidates"][0]),
        first,
        "the same change needs no new approval"
    );
    let fields = |pull: &Value| {
        ["/head/sha", "/body", "/title", "/comments"].map(|field| pull.pointer(field).cloned())
    };
    assert_eq!(fields(&gitea.only_pull()), fields(&before));

    change_the_remedy(&world);
    run(&world, &gitea.url);
    assert_eq!(fields(&gitea.only_pull()), fields(&before), "not before the newer one is approved");
    let (second, approved) = approve_the_one_waiting(&world);
    says!(approved.expect(0).stdout, "updated");
    let after = gitea.only_pull();
    says!(after["body"], "1.1.0");
    assert_eq!(
        (gitea.read(branch(&after), "requirements.txt").as_str(), &after["draft"]),
        ("plain==1.1.0\n", &json!(true))
    );
    assert_eq!([state(&world, &first), state(&world, &second)], ["superseded", "published"]);

    world.nightmend(&format!("reject {second} --note unwise")).expect(0);
    assert_eq!(
        (&gitea.only_pull()["state"], recorded(&world, "/state")),
        (&json!("closed"), vec!["closed".to_owned()])
    );
    says!(gitea.comments(1), "rejected", "unwise");
    assert_eq!(each(&gitea.app("GET /branches", json!(null)), "/name"), ["main"]);
}

#[test]
fn a_branch_that_a_person_pushed_to_is_never_overwritten() {
    let (world, gitea) = start();
    publish(&world, &gitea.url);
    let branch = branch(&gitea.only_pull()).to_owned();
    gitea.commit(&branch, "NOTES", "Mine.");
    change_the_remedy(&world);
    run(&world, &gitea.url);
    let (second, approved) = approve_the_one_waiting(&world);
    says!(approved.expect(0).stdout, "is not pushed");
    assert_eq!(
        (state(&world, &second), recorded(&world, "/edited")),
        (json!("approved"), vec!["true".to_owned()])
    );

    // Another installation knows nothing of the branch, so only the push's own check stands in its way.
    world.shell("rm ../home/nightmend.db*");
    world.nightmend("policy set publish=true").expect(0);
    run(&world, &gitea.url);
    says!(
        approve_the_one_waiting(&world).1.expect(0).stdout,
        "a commit that nightmend did not make"
    );
    assert_eq!(
        [gitea.read(&branch, "NOTES"), gitea.read(&branch, "requirements.txt")],
        ["Mine.", "plain==1.0.4\n"]
    );
}

#[test]
fn closing_one_is_a_refusal_until_someone_asks_or_the_remedy_changes() {
    let (mut world, gitea) = start();
    let first = publish(&world, &gitea.url);
    gitea.app("PATCH /pulls/1", json!({"state": "closed"}));
    // No webhook comes, so this is found by polling.
    world.set("NIGHTMEND_PUBLISH_POLL_SECONDS", 1);
    world.nightmend("policy set publish=true").expect(0);
    world.shell("python3 -c \"import sqlite3; c = sqlite3.connect('../home/nightmend.db'); c.execute('UPDATE repositories SET sync_at = sync_at - 900000'); c.commit()\"");
    let serve = world.start("serve", "home");
    eventually("the refusal is noticed", || state(&world, &first) == "rejected");
    serve.stop();
    gitea.commit("main", "README", "Unrelated.");
    run(&world, &gitea.url);
    assert_eq!(
        (waiting(&world).len(), recorded(&world, "/state")),
        (0, vec!["refused".to_owned()])
    );

    world.report(&format!("run {} --retry", gitea.url), 0);
    says!(approve_the_one_waiting(&world).1.expect(0).stdout, "opened", "/pulls/2");
    // The fix for the moved head is already queued when this refusal is noticed.
    gitea.app("PATCH /pulls/2", json!({"state": "closed"}));
    gitea.commit("main", "README", "Still unrelated.");
    run(&world, &gitea.url);
    assert_eq!(waiting(&world).len(), 0);
    change_the_remedy(&world);
    run(&world, &gitea.url);
    says!(approve_the_one_waiting(&world).1.expect(0).stdout, "opened", "/pulls/3");
}

#[test]
fn one_in_conflict_is_rebuilt_and_one_fixed_otherwise_is_closed() {
    let (world, gitea) = start();
    publish(&world, &gitea.url);
    gitea.commit("main", "requirements.txt", "plain==1.0.1\n");
    run(&world, &gitea.url);
    assert_eq!(recorded(&world, "/conflicted"), ["true"]);
    let (rebuilt, approved) = approve_the_one_waiting(&world);
    says!(approved.expect(0).stdout, "updated");
    says!(gitea.only_pull()["body"], "`1.0.1` → `1.0.4`", "Verified", "loaded by the tests");
    eventually("Gitea finds it mergeable", || gitea.only_pull()["mergeable"] == true);

    // Unpinning fixes nothing.
    gitea.commit("main", "requirements.txt", "plain\n");
    world.report(&format!("run {}", gitea.url), 3);
    assert_eq!(gitea.only_pull()["state"], "open");
    gitea.commit("main", "requirements.txt", "plain==1.1.0\n");
    run(&world, &gitea.url);
    assert_eq!(
        (&gitea.only_pull()["state"], state(&world, &rebuilt)),
        (&json!("closed"), json!("superseded"))
    );
    says!(gitea.comments(1), "fixed in another way");
}

#[test]
fn a_moved_base_is_checked_again_before_anything_goes_out() {
    let (world, gitea) = start();
    world.nightmend("policy set publish=true").expect(0);
    run(&world, &gitea.url);
    gitea.commit("main", "tests/test_pin.py", "from importlib.metadata import version\n\n\ndef test_pin():\n    assert version('plain') == '1.0.0'\n");
    let (broken, approved) = approve_the_one_waiting(&world);
    says!(approved.expect(0).stdout, "gates run again", "failed");
    assert_eq!((state(&world, &broken), gitea.pulls().len()), (json!("failed"), 0));

    gitea.commit("main", "tests/test_pin.py", "");
    run(&world, &gitea.url);
    gitea.commit("main", "README", "Harmless.");
    says!(approve_the_one_waiting(&world).1.expect(0).stdout, "gates run again", "opened");
    assert_eq!(gitea.read(branch(&gitea.only_pull()), "README"), "Harmless.");

    gitea.app("POST /branches", json!({"new_branch_name": "trunk"}));
    gitea.app("PATCH ", json!({"default_branch": "trunk"}));
    run(&world, &gitea.url);
    let pulls = json!(gitea.pulls());
    assert_eq!(
        [each(&pulls, "/state"), each(&pulls, "/base/ref")],
        [["closed", "open"], ["main", "trunk"]]
    );
}

#[test]
fn a_policy_approves_only_what_it_may_and_caps_hold_the_rest_back() {
    let mut world = World::new();
    let test = |name: &str| format!("def test_it():\n    import {name}\n");
    for (folder, package) in [("a", "plain"), ("b", "plain"), ("major", "brittle")] {
        world.write(&format!("{folder}/requirements.txt"), format!("{package}==1.0.0\n"));
        world.write(&format!("{folder}/test_it.py"), test(package));
    }
    world.publish_fixes();
    let gitea = Gitea::start(&mut world);
    world.nightmend("policy set publish=true auto_approve=true auto_approve_name=small max_open_per_repository=1").expect(0);
    says!(
        world.nightmend(&format!("run {}", gitea.url)).expect(0).stderr,
        "max_open_per_repository = 1"
    );
    says!(gitea.only_pull()["body"], "Approved by `policy: small`");
    says!(world.nightmend("list").expect(0).stdout, "brittle");
    assert_eq!(waiting(&world).len(), 1);

    world.nightmend("policy set max_open_per_repository=9 max_per_hour=1").expect(0);
    says!(world.nightmend(&format!("run {}", gitea.url)).expect(0).stderr, "max_per_hour = 1");
    assert_eq!(gitea.pulls().len(), 1);
    world.nightmend("policy set max_per_hour=2").expect(0);
    run(&world, &gitea.url);
    assert_eq!(gitea.pulls().len(), 2);
    says!(world.nightmend("policy set branch_prefix=").expect(2).error(), "branch_prefix");
    says!(world.nightmend("policy set publsh=true").expect(2).error(), "did you mean `publish`");
}

#[test]
fn a_secrets_fix_waits_for_a_person_and_its_pull_request_names_nothing() {
    let (mut world, secret) =
        (World::python("bystander==1.0.0\n"), nightmend_testkit::samples::token("published"));
    world.write("deploy.py", format!("API_TOKEN = \"{secret}\"\n"));
    world.write("test_it.py", "def test_it():\n    import deploy\n");
    let gitea = Gitea::start(&mut world);
    world.nightmend("policy set auto_approve=true").expect(0);
    let candidate = publish(&world, &gitea.url);
    let pull = gitea.only_pull();
    says!(gitea.read(branch(&pull), "deploy.py"), "os.environ");
    let said = format!("{} {} {}", pull["title"], pull["body"], branch(&pull)).to_lowercase();
    assert!(
        ["secret", "token", "deploy", "glpat"].iter().all(|word| !said.contains(word)),
        "{said}"
    );
    gitea.merge(1);
    run(&world, &gitea.url);
    says!(world.nightmend(&format!("rollback {candidate}")).expect(2).error(), "removed a secret");
}

/// Each remediation's status and notes, by its title.
fn work(world: &World, package: &str) -> String {
    let all = world.nightmend("remediations --format json").expect(0).json();
    let mut all = all["remediations"].as_array().unwrap().iter();
    let one = all.find(|one| one["title"].as_str().unwrap().contains(package)).unwrap();
    format!("{} {}", one["status"], one["agent_notes"])
}

#[test]
fn a_merge_into_another_branch_fixes_nothing() {
    let (world, gitea) = start();
    let candidate = publish(&world, &gitea.url);
    gitea.app("POST /branches", json!({"new_branch_name": "later"}));
    gitea.app("PATCH /pulls/1", json!({"base": "later"}));
    gitea.merge(1);
    run(&world, &gitea.url);
    assert_eq!(
        (state(&world, &candidate), recorded(&world, "/state")),
        (json!("superseded"), vec!["closed".to_owned()])
    );
    says!(work(&world, "plain"), "pending");
}

#[test]
fn what_a_pull_request_leaves_out_says_why_before_and_after_its_merge() {
    let mut world = World::python("brittle==1.0.0\nbystander==1.0.0\n");
    world.write("tests/test_pin.py", "from importlib.metadata import version\n\n\ndef test_pin():\n    assert version('bystander') == '1.0.0'\n");
    let gitea = Gitea::start(&mut world);
    publish(&world, &gitea.url);
    world.add_advisory(9, "bystander", json!([{"introduced": "0"}, {"fixed": "1.1.0"}]));
    run(&world, &gitea.url);
    says!(work(&world, "bystander"), "no_fix", "test_pin");
    says!(work(&world, "brittle"), "pr_created");
    gitea.merge(1);
    run(&world, &gitea.url);
    says!(work(&world, "brittle"), "no_fix", "brittle 2.0.0");
}
