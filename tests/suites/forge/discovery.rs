//! Following an organisation on a real Gitea.

use nightmend_testkit::gitea::Gitea;
use nightmend_testkit::{World, binary, eventually, succeed};
use serde_json::json;

use crate::expect::each;

#[test]
fn each_night_notices_what_has_changed() {
    let mut world = World::python("bystander==1.0.0\n");
    let gitea = Gitea::start(&mut world);
    for name in ["empty", "archived", "old-name", "doomed", "unwanted", "sandbox-1"] {
        gitea.create(name);
    }
    gitea.call("PATCH /repos/ORG/archived", json!({"archived": true}));
    gitea.app("POST /forks", json!({"organization": gitea.org, "name": "forked"}));
    gitea.app("PUT /topics", json!({"topics": ["python"]}));
    let discover = |flags: &str| {
        world
            .nightmend(&format!("repo discover {}/{} {flags}", gitea.site, gitea.org))
            .expect(0)
            .stdout
    };
    let list = |field| {
        each(&world.nightmend("repo list --format json").expect(0).json()["repositories"], field)
    };
    let names = || {
        list("/location")
            .iter()
            .map(|url| nightmend_core::short_name(url).to_owned())
            .collect::<Vec<_>>()
    };
    says!(discover("--topic Python"), "Following 1 repository; 7 skipped");
    discover("--include *d*,app,old* --exclude SANDBOX-?");
    assert_eq!(names(), ["app", "doomed", "old-name", "unwanted"]);
    let id = list("/id").remove(2);

    world.nightmend(&format!("repo remove {}/{}/unwanted", gitea.site, gitea.org)).expect(0);
    gitea.call("DELETE /repos/ORG/doomed", json!(null));
    gitea.call("PATCH /repos/ORG/old-name", json!({"name": "renamed"}));
    gitea.create("old-name");
    gitea.app("POST /branches", json!({"new_branch_name": "trunk"}));
    gitea.app("PATCH ", json!({"default_branch": "trunk"}));
    let serve = world.start("serve", "home");
    succeed(world.command(binary()).args([
        "schedule",
        "set",
        "often",
        "*/3 * * * * *",
        "--window-minutes",
        "600",
    ]));
    eventually("the night has looked", || names() == ["app", "old-name", "renamed"]);
    world.nightmend("schedule remove often").expect(0);
    assert_eq!(list("/id")[2], id, "a renamed repository keeps its history");
    let jobs = || {
        world.nightmend("jobs --limit 200 --state done --format json").expect(0).json()["jobs"]
            .take()
    };
    says!(jobs(), "app.git: trunk", "doomed.git: deleted");
    eventually("the new one is triaged that night", || {
        each(&jobs(), "/target").iter().any(|target| target.ends_with("old-name.git"))
    });
    serve.stop();
    says!(
        world.nightmend("repo discover nobody-here").expect(2).error(),
        "no such repository or owner"
    );
}
