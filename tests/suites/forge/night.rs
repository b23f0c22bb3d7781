//! From an organisation's name to a merged fix and back, on a server that Gitea sends webhooks to.

use nightmend_testkit::gitea::{self, Gitea};
use nightmend_testkit::{World, binary, eventually, postgres, succeed};
use serde_json::json;

use super::{approve_the_one_waiting, recorded, state, waiting};
use crate::expect::each;

#[tokio::test]
async fn discover_fix_approve_merge_and_roll_back() {
    let mut world = World::python("plain==1.0.0\n");
    world.write("CODEOWNERS", ".*\\.txt @maintainer\n");
    let mut advisory: serde_json::Value =
        serde_json::from_str(&world.read("../advisories/osv/TEST-1.json")).unwrap();
    advisory["summary"] = json!("<img src=x> `@maintainer fixes #1");
    world.add_record(&advisory);
    let gitea = Gitea::start(&mut world);
    gitea.app("POST /issues", json!({"title": "A bystander"}));
    let secret = nightmend_core::new_secret();
    world.shell("ssh-keygen -q -t ed25519 -N '' -f ../signing");
    world.set("NIGHTMEND_DATABASE_URL", postgres::fresh_database().await);
    world.set("NIGHTMEND_GIT_WEBHOOK_SECRET", &secret);
    world.set("NIGHTMEND_PUBLISH_SIGNING_KEY", world.path("signing").display());
    let serve = world.start("serve", "home");
    let hook = format!("{}/hooks/forge", serve.url);
    let config = json!({"url": hook, "content_type": "json", "secret": secret});
    gitea.app("POST /hooks", json!({"type": "gitea", "active": true, "events": ["push", "pull_request", "status"], "config": config}));
    says!(
        world.shell(&format!("curl -s -H 'X-Hub-Signature-256: sha256=00' -d '{{}}' {hook}")),
        "signature"
    );
    let token = world.token("lead --role admin");
    world.set("NIGHTMEND_TOKEN", &token);
    world.set("NIGHTMEND_SERVER", &serve.url);

    says!(
        world.nightmend(&format!("repo discover {}", gitea.org)).expect(0).stdout,
        "Following 1 repository"
    );
    let policy = "policy set publish=true labels=security,deps request_reviews=true sign_off=true sign_commits=true author_email=bot@nightmend.example";
    succeed(world.command(binary()).args(policy.split(' ')).arg("author_name=Night Mend"));
    gitea.commit("main", "README", "A push to the default branch triggers a triage.");
    eventually("a candidate awaits approval", || waiting(&world).len() == 1);
    assert_eq!(gitea.pulls().len(), 0, "nothing goes out unapproved");
    let (candidate, approved) = approve_the_one_waiting(&world);
    approved.expect(0);
    eventually("it is published", || state(&world, &candidate) == "published");

    let pull = gitea.only_pull();
    println!("{}", pull["body"].as_str().unwrap());
    says!(
        pull["body"],
        "CVE-2099-0001",
        "CVSS 7.5",
        "`plain` `1.0.0` → `1.0.4`",
        "1 passed, 0 failed",
        "What was not checked",
        "Approved by `lead"
    );
    let rendered = gitea.call(
        "POST /markdown",
        json!({"Text": pull["body"], "Mode": "comment", "Context": format!("{}/app", gitea.org)}),
    );
    assert!(
        !rendered.to_string().contains("<img") && !rendered.to_string().contains("href"),
        "{rendered}"
    );
    assert_eq!(
        (each(&pull["labels"], "/name").len(), each(&pull["requested_reviewers"], "/login")),
        (2, vec!["maintainer".to_owned()])
    );
    let branch = pull["head"]["ref"].as_str().unwrap();
    let commit = world.shell(&format!(
        "echo \"bot@nightmend.example $(cat ../signing.pub)\" > ../signers
         git -c http.extraHeader='Authorization: token {}' fetch -q {} {branch}
         git -c gpg.ssh.allowedSignersFile=../signers log -1 --format='%G? %T %an %B' FETCH_HEAD",
        gitea::token("maintainer"),
        gitea.url
    ));
    let revision =
        world.nightmend(&format!("show {candidate} --format json")).expect(0).json()["revision"]
            .take();
    says!(
        commit,
        format!("G {} Night Mend Upgrade plain", revision.as_str().unwrap()),
        "Signed-off-by: Night Mend"
    );
    assert!(branch.starts_with("nightmend/"));
    gitea.app(
        &format!("POST /statuses/{}", pull["head"]["sha"].as_str().unwrap()),
        json!({"state": "success"}),
    );
    eventually("the forge's own result is known", || recorded(&world, "/ci") == ["passed"]);

    let findings = || {
        world.shell(&format!(
            "curl -s -H 'Authorization: Bearer {token}' {}/api/v1/projects/default/findings",
            serve.url
        ))
    };
    says!(findings(), "TEST-1");
    gitea.merge(2);
    eventually("the next scan has closed the finding", || {
        !findings().contains("TEST-1") && state(&world, &candidate) == "merged"
    });
    assert_eq!(gitea.app("GET /issues/1", json!(null))["state"], "open");

    world.nightmend(&format!("rollback {candidate} --note regret")).expect(0);
    eventually("a revert is open", || recorded(&world, "/state") == ["open", "merged"]);
    says!(gitea.pulls()[1]["body"], "undoes #2", "regret");
    gitea.merge(3);
    eventually("it is rolled back", || {
        findings().contains("TEST-1") && state(&world, &candidate) == "rolled_back"
    });
    assert_eq!(gitea.read("main", "requirements.txt"), "plain==1.0.0\n");
    let unfinished = || {
        each(&world.nightmend("jobs --format json").expect(0).json()["jobs"], "/finished_at")
            .contains(&"null".to_owned())
    };
    eventually("all is quiet", || !unfinished());
    assert_eq!(waiting(&world), [""; 0], "a reverted fix is not offered again");
    says!(
        world.nightmend(&format!("show {candidate}")).expect(0).stdout,
        "approve",
        "rollback",
        "regret"
    );

    let stored = world.shell("cat ../home/cache/mirrors/*/config")
        + &postgres::dump(&world.env["NIGHTMEND_DATABASE_URL"]);
    assert!(!(stored + &serve.log()).contains(&gitea::token("bot")));
}
