//! One fix has one pull request, whoever comes first.

use nightmend_testkit::organisation::{LOADERS, Organisation, service};

use super::{approve_all, merge, on_forge, reaches};
use crate::expect::each;

const ALL: [&str; 3] = ["after", "before", "meanwhile"];

#[tokio::test]
async fn the_night_and_two_campaigns_open_one_pull_request_between_them() {
    let mut org = Organisation::default();
    org.world.env.remove("NIGHTMEND_FIX_MAX_REMEDIATIONS");
    org.start_fleet().await;
    ALL.iter().for_each(|name| org.push(name, &service(0, "1.0.0", LOADERS[0])));
    org.triage(&ALL);
    org.run("policy set publish=true").expect(0);
    let nightly = org.json("list")["candidates"].take();
    let approve_nightly = |name: &str| {
        let place = each(&nightly, "/target").iter().position(|url| *url == org.url(name)).unwrap();
        org.run(&format!("approve {}", each(&nightly, "/id")[place])).expect(0);
        org.settle();
    };

    approve_nightly("before");
    org.run("campaign create first --advisory TEST-1 --canary 5").expect(0);
    org.run("campaign create second --package plain --canary 5").expect(0);
    for campaign in ["first", "second"] {
        reaches(&org, campaign, "after in_review, before covered, meanwhile in_review");
    }
    approve_nightly("meanwhile");
    approve_all(&org, "first");
    reaches(&org, "first", "after open, before covered, meanwhile covered");
    approve_all(&org, "second");
    reaches(&org, "second", "after covered, before covered, meanwhile covered");
    approve_nightly("after");
    assert_eq!(on_forge(&org, &ALL), ["open"; 3]);
    says!(org.jobs("done"), "which has the same fix");

    merge(&org, "before", 1);
    org.run("campaign refresh first").expect(0);
    reaches(&org, "first", "after open, before resolved, meanwhile covered");
}

#[test]
fn the_night_leaves_a_fix_to_its_campaign_until_that_ends() {
    let mut org = Organisation::default();
    let both = [service(1, "1.0.0", LOADERS[0]), service(2, "1.0.0", LOADERS[0])].concat();
    org.push("a", &both);
    org.triage(&["a"]);
    org.run("campaign create --package plain").expect(0);
    let groups = super::groups(&org, "plain");
    says!(groups[0]["diff"], "b/backend/requirements.txt", "b/services/api/requirements.txt");
    assert_eq!(each(&groups.into(), "/kind"), ["verified"]);

    org.world.env.remove("NIGHTMEND_FIX_MAX_REMEDIATIONS");
    let waiting = || {
        org.triage(&["a"]);
        each(&org.json("list")["candidates"], "/id").len()
    };
    assert_eq!(waiting(), 1);
    org.run("campaign cancel plain").expect(0);
    assert_eq!(waiting(), 2);
}

#[test]
fn dismissed_work_leaves_its_campaign_before_the_next_scan() {
    let org = Organisation::default();
    org.push("a", &service(0, "1.0.0", LOADERS[0]));
    org.triage(&["a"]);
    org.run("campaign create --package plain").expect(0);
    approve_all(&org, "plain");
    let work =
        each(&org.json("remediations --type dependency_update")["remediations"], "/id").remove(0);
    org.run(&format!("remediation dismiss {work}")).expect(0);
    assert_eq!(super::states(&org, "plain"), "a dropped");
    org.run(&format!("remediation reopen {work}")).expect(0);
    org.run("campaign refresh plain").expect(0);
    assert_eq!(super::states(&org, "plain"), "a in_review");
}
