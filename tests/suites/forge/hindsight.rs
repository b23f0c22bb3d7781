//! What is learnt after a fix was checked, or cannot be learnt at all.

use nightmend_testkit::World;
use nightmend_testkit::gitea::Gitea;
use nightmend_testkit::github::GitHub;
use serde_json::json;

use super::{approve_the_one_waiting, publish, recorded, run, state};
use crate::expect::{each, id};

fn declare_malicious(world: &World, version: &str) {
    let affected =
        json!([{"package": {"ecosystem": "PyPI", "name": "plain"}, "versions": [version]}]);
    world.add_record(&json!({"id": "MAL-2099-1", "affected": affected}));
}

#[test]
fn a_target_declared_malicious_is_not_approved_published_or_left_open() {
    let mut world = World::python("plain==1.0.0\n");
    let gitea = Gitea::start(&mut world);
    run(&world, &gitea.url);
    declare_malicious(&world, "1.0.4");
    says!(approve_the_one_waiting(&world).1.expect(2).error(), "declared malicious");

    let second = publish(&world, &gitea.url);
    says!(gitea.only_pull()["body"], "1.1.0");
    declare_malicious(&world, "1.1.0");
    run(&world, &gitea.url);
    assert_eq!(
        (state(&world, &second), &gitea.only_pull()["state"]),
        (json!("superseded"), &json!("closed"))
    );
    says!(gitea.comments(1), "malicious");

    // Approved while it is sound, and published only later, by a campaign's wave or a freed cap.
    world.nightmend("policy set publish=false").expect(0);
    let (third, approved) = approve_the_one_waiting(&world);
    approved.expect(0);
    declare_malicious(&world, "1.0.4");
    world.report(&format!("run {} --publish", gitea.url), 0);
    assert_eq!((state(&world, &third), gitea.pulls().len()), (json!("superseded"), 1));
}

#[test]
fn a_closed_pull_request_leaves_its_flaws_open() {
    let mut world = World::python("plain==1.0.0\n");
    let gitea = Gitea::start(&mut world);
    publish(&world, &gitea.url);
    gitea.app("PATCH /pulls/1", json!({"state": "closed"}));
    run(&world, &gitea.url);
    let open =
        world.nightmend("remediations --format json").expect(0).json()["remediations"].take();
    assert_eq!(each(&open, "/status"), ["no_fix"]);
    says!(open[0]["agent_notes"], "closed by the maintainers");
}

#[test]
fn checks_that_cannot_be_read_are_unknown() {
    let mut world = World::python("plain==1.0.0\n");
    let github = GitHub::start(&mut world);
    publish(&world, &github.app_url);
    github.state().hides_check_runs = true;
    run(&world, &github.app_url);
    assert_eq!(recorded(&world, "/ci"), ["unknown"]);
}

#[test]
fn every_spelling_of_a_repository_is_that_one_repository() {
    let mut world = World::python("plain==1.0.0\n");
    let gitea = Gitea::start(&mut world);
    let loud = format!("{}/{}/APP", gitea.site, gitea.org.to_uppercase());
    let first = run(&world, &gitea.url);
    assert_eq!(id(&run(&world, &loud)["candidates"][0]), id(&first["candidates"][0]));

    let other = format!("{}/{}/other", gitea.site, gitea.org);
    world.write("../list.csv", format!("{},{loud},{other}\r\n", gitea.url));
    says!(world.nightmend("repo add --file ../list.csv").expect(0).stdout, "Added 2 repositories");
    world.write("../list.csv", format!("{other}\n{other}/tree/main\n"));
    says!(
        world.nightmend("repo add --file ../list.csv").expect(2).error(),
        "line 2",
        format!("give its own address, {other}")
    );
}
