//! One advisory: preview, review by shape, the pages, merging and reverting.

use nightmend_testkit::organisation::{LOADERS, Organisation, brittle, service};
use serde_json::json;

use super::{groups, members, merge, names, on_forge, reaches};
use crate::expect::{each, id};

const ALL: [&str; 7] = ["a", "b", "broken", "c", "late", "older", "untested"];

#[tokio::test]
async fn an_advisory_goes_from_preview_to_merge_and_back() {
    let mut org = Organisation::default();
    org.start_fleet().await;
    let project = |number, plain| service(number, plain, LOADERS[0]);
    for (name, sources) in [
        ("a", [project(0, "1.0.0"), vec![("CODEOWNERS".into(), "* @payments\n".into())]].concat()),
        ("b", project(2, "1.0.0")),
        ("c", project(7, "1.0.0")),
        ("older", project(1, "1.0.1")),
        ("broken", brittle(project(3, "1.0.0"))),
        ("untested", project(0, "1.0.0")[..2].to_vec()),
        ("late", project(4, "1.0.4")),
    ] {
        org.push(name, &sources);
    }
    org.triage(&ALL);
    org.run("policy set publish=true owners.*/b.git==cmd()").expect(0);
    org.run(&format!("repo triage {}", org.url("b"))).expect(0);
    org.settle();

    let jobs = org.jobs("done").len();
    let preview = org.json("campaign create --advisory cve-2099-0001 --preview");
    assert_eq!(names(&preview["repositories"]), ["a", "b", "broken", "c", "older", "untested"]);
    assert_eq!(
        (&preview["owners"], &preview["ceiling"]["micro_usd"]),
        (&json!({"@payments": 1, "=cmd()": 1}), &json!(0))
    );
    for (selector, number) in [
        ("--package PLAIN --repo a,b --repo c* --exclude b", 2),
        ("--cwe 502", 7),
        ("--severity high --remedy upgrade", 6),
    ] {
        assert_eq!(
            names(&org.json(&format!("campaign create x --preview {selector}"))["repositories"])
                .len(),
            number,
            "{selector}"
        );
    }
    says!(
        org.run("campaign create --kev").expect(2).error(),
        "selects nothing",
        "no open finding of the 7 repositories"
    );
    assert_eq!(
        (org.jobs("done").len(), org.jobs("queued").len(), &org.json("campaign list")["campaigns"]),
        (jobs, 0, &json!([]))
    );

    let name = "cve-2099-0001";
    says!(org.run("campaign create --advisory CVE-2099-0001 --deadline 2020-01-31 --soak-minutes 0 --growth 2").expect(0).stdout, name, "6 repositories");
    reaches(
        &org,
        name,
        "a in_review, b in_review, broken failed, c in_review, older in_review, untested unverifiable",
    );
    let listed = groups(&org, name);
    assert_eq!(
        Vec::from_iter(listed.iter().map(|group| names(&group["members"]).join(" "))),
        ["a b c", "older", "untested", "broken"]
    );
    says!(
        org.run(&format!("campaign review {name}")).expect(0).stdout,
        "+plain==1.0.4",
        "the change breaks tests",
        "test_version",
        id(&listed[0])
    );

    // It becomes affected after the review was read, and joins the same group.
    org.push("late", &project(4, "1.0.0"));
    org.triage(&["late"]);
    reaches(
        &org,
        name,
        "a in_review, b in_review, broken failed, c in_review, late in_review, older in_review, untested unverifiable",
    );
    assert_eq!(names(&groups(&org, name)[0]["members"]), ["a", "b", "c", "late"]);
    assert_eq!(on_forge(&org, &ALL).concat(), "", "nothing goes out unapproved");
    says!(
        org.run(&format!("campaign approve {name} {}", id(&listed[2]))).expect(2).error(),
        "--unverified"
    );
    says!(
        org.run(&format!("campaign approve {name} {}", id(&listed[3]))).expect(2).error(),
        "retried"
    );
    let decided = org.json(&format!("campaign approve {name} {} --note read", id(&listed[0])));
    assert_eq!((each(&decided["decided"], "").len(), &decided["later"]), (3, &json!(1)));
    let mut hashes = Vec::from_iter(each(&decided["decided"], "").iter().map(|candidate| {
        let shown = org.json(&format!("show {candidate}"));
        assert_eq!(
            each(&shown["approvals"], "/patch_sha256"),
            [shown["patch_sha256"].as_str().unwrap()]
        );
        shown["patch_sha256"].clone()
    }));
    hashes.dedup();
    assert_eq!(hashes.len(), 3);
    reaches(
        &org,
        name,
        "a open, b open, broken failed, c open, late in_review, older in_review, untested unverifiable",
    );
    assert_eq!(each(&members(&org, name).into(), "/wave")[..4], ["1", "2", "null", "2"]);
    says!(org.pulls("a")[0]["body"], "campaign `cve-2099-0001`", "Approved by `lead");

    merge(&org, "a", 1);
    org.run(&format!("campaign refresh {name}")).expect(0);
    reaches(
        &org,
        name,
        "a merged, b open, broken failed, c open, late in_review, older in_review, untested unverifiable",
    );
    let progress = org.json(&format!("campaign show {name}"));
    assert_eq!(
        progress["funnel"],
        json!({"selected": 7, "prepared": 7, "verified": 5, "approved": 3, "opened": 3, "merged": 1})
    );
    assert_eq!(
        (each(&progress["burndown"], "/remaining").pop().unwrap(), &progress["is_overdue"]),
        ("6".to_owned(), &json!(true))
    );
    let csv = org.run(&format!("campaign show {name} --format csv")).expect(0).stdout;
    says!(
        csv,
        "Repository,State,Owner,Wave,Pull request",
        "\"merged\",\"@payments\"".replace('@', "'@"),
        "\"'=cmd()\"",
        "/a/pulls/1",
        "passed on 2020-01-31"
    );

    let given = json!({"site": org.api.as_ref().unwrap().url, "token": org.world.env["NIGHTMEND_TOKEN"], "viewer": org.world.token("reader --role viewer")});
    crate::browser::drive("campaign", given, async |wanted| reaches(&org, name, wanted)).await;
    assert_eq!(
        on_forge(&org, &ALL),
        ["closed open", "closed", "", "closed", "closed", "", "closed"]
    );
    merge(&org, "a", 2);
    org.run(&format!("campaign refresh {name}")).expect(0);
    reaches(
        &org,
        name,
        "a reverted, b cancelled, broken failed, c cancelled, late cancelled, older rejected, untested cancelled",
    );
    assert_eq!(
        org.gitea.call("GET /repos/ORG/a/raw/requirements.txt", json!(null)),
        "plain==1.0.0\n"
    );
    says!(org.run(&format!("campaign resume {name}")).expect(2).error(), "has ended");
    says!(
        org.run("audit --limit 200").expect(0).stdout,
        "campaign.create",
        "campaign.approve",
        "campaign.revert"
    );
}
