//! Pulling GitHub's alerts.

use nightmend_testkit::World;
use nightmend_testkit::github::GitHub;

use super::run;
use crate::expect::counted;
use crate::triage::samples::dependabot;

#[test]
fn alerts_are_pulled_page_by_page_and_outlast_the_feature() {
    let mut world = World::new();
    world.write("requirements.txt", "bystander==1.0.0\nsibling==1.0.0\n");
    let github = GitHub::start(&mut world);
    github.state().alerts = Some(vec![
        dependabot("bystander", "CVE-2098-0001"),
        dependabot("sibling", "CVE-2098-0002"),
    ]);
    assert_eq!(counted(&run(&world, &github.app_url)), [""; 0]);

    world.nightmend("policy set pull_alerts=true").expect(0);
    let pulled = run(&world, &github.app_url);
    assert_eq!(counted(&pulled).len(), 2);
    says!(pulled["problems"], "code-scanning alerts are unavailable");

    github.state().alerts = None;
    let disabled = run(&world, &github.app_url);
    assert_eq!(counted(&disabled), counted(&pulled));
    says!(disabled["problems"], "dependabot alerts are unavailable");

    world.nightmend("policy set pull_alerts=false").expect(0);
    says!(run(&world, &github.app_url)["problems"], "what dependabot found stays open");
    says!(world.nightmend("remediations").expect(0).stdout, "bystander");
    world.nightmend("policy set pull_alerts=true").expect(0);

    github.state().alerts = Some(Vec::new());
    assert_eq!(counted(&run(&world, &github.app_url)), [""; 0]);
    says!(
        world.nightmend("remediations --status resolved").expect(0).stdout,
        "bystander",
        "sibling"
    );
    assert_eq!(github.violations(), "");
}
