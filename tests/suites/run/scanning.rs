//! `nightmend scan`: findings, ranking, and the advisories behind them.

use nightmend_testkit::{Server, World};
use serde_json::json;

use crate::expect::each;

#[test]
fn scores_add_up_and_epss_breaks_ties() {
    let world = World::python(
        "plain==1.0.0\nbrittle==1.0.0\nchild==1.0.0\nleft==1.0.0\nbystander==1.0.0\n",
    );
    let report = world.report("scan . --packages --fail-on critical", 1);
    let remediations = &report["remediations"];
    assert_eq!(each(remediations, "/upgrade/package"), ["child", "brittle", "left", "plain"]);
    // KEV 800 + CVSS 53 + medium 20; CVSS 98 + critical 50; CVSS 75 + high 40.
    assert_eq!(each(remediations, "/score"), ["873", "148", "115", "115"]);
    assert_eq!(
        (&remediations[0]["priority"], each(&remediations[1]["findings"], "").len()),
        (&json!(5850 - 873), 2)
    );
    assert_eq!(
        report["packages"][0],
        json!({"ecosystem": "PyPI", "name": "brittle", "version": "1.0.0", "path": "requirements.txt", "line": 2, "direct": null, "dev": false})
    );
    says!(world.nightmend("scan .").expect(0).stdout, "873 = KEV 800 + CVSS 53 + medium 20");
}

#[test]
fn a_fingerprint_survives_edits_and_a_bump_that_fixes_nothing() {
    let world = World::python("plain==1.0.0\n");
    let before = world.report("scan . --fail-on critical", 0);
    world.write("requirements.txt", "\n# moved\nPLAIN==1.0.1\n");
    let after = world.report("scan .", 0);
    assert_eq!(
        (&after["findings"][0]["line"], &after["remediations"][0]["id"]),
        (&json!(3), &before["remediations"][0]["id"])
    );
    assert_eq!(each(&after["findings"], "/fingerprint"), each(&before["findings"], "/fingerprint"));
}

#[test]
fn every_installed_copy_is_a_finding_of_one_remediation() {
    let world = World::new();
    let packages = json!({"node_modules/plain": {"version": "1.0.1"}, "node_modules/a": {"version": "1.0.0"},
                          "node_modules/a/node_modules/alias": {"name": "plain", "version": "1.0.0"}, "node_modules/own": {"link": true}});
    world.write(
        "package-lock.json",
        json!({"lockfileVersion": 3, "packages": packages}).to_string(),
    );
    let report = world.report("scan .", 0);
    assert_eq!(each(&report["findings"], "/package/version"), ["1.0.0", "1.0.1"]);
    assert_eq!(each(&report["remediations"], "/upgrade/versions"), [r#"["1.0.0","1.0.1"]"#]);
}

#[test]
fn what_cannot_be_fixed_or_checked_is_said_to_be_so() {
    let world = World::python("sibling==1.0.0\nbystander==1.0.0\nfresh==1.0.0\nplain>=1\n");
    world.add_advisory(90, "sibling", json!([{"introduced": "0"}]));
    let affected = |name: &str, specific| json!([{"package": {"ecosystem": "PyPI", "name": name}, "versions": ["1.0.0"], "database_specific": specific}]);
    world.add_record(&json!({"id": "OLD-1", "summary": "Nobody\u{1b}[2J home", "affected": affected("bystander", json!({"informational": "unmaintained"}))}));
    world.add_record(&json!({"id": "GONE-1", "withdrawn": "2024-01-01T00:00:00Z", "affected": affected("fresh", json!({}))}));
    world.write("web/package.json", r#"{"dependencies": {"plain": "^1"}}"#);
    let report = world.report("run .", 3);
    assert_eq!(
        (each(&report["findings"], "/noise"), each(&report["remediations"], "/fixer")),
        (vec!["null".into(), "unmaintained".into()], vec!["person".into()])
    );
    let table = world.nightmend("scan .").expect(3).stdout;
    says!(
        table,
        "sibling 1.0.0  no fix yet",
        "Set aside (--all lists them):\n  1  unmaintained",
        "pins no registry version of plain",
        "web/package.json has no lockfile"
    );
    assert!(!table.contains('\u{1b}'));
}

#[test]
fn without_advisories_a_scan_is_incomplete_and_says_what_to_do() {
    let world = World::python("plain==1.0.0\n");
    world.write("../advisories/osv/cut.json", "{\"id\": \"CUT");
    let report = world.report("scan .", 3);
    says!(report, "cut.json", "TEST-1");
    world.shell("rm -r ../advisories/osv");
    world.add_record(
        &json!({"id": "N-1", "affected": [{"package": {"ecosystem": "npm", "name": "plain"}}]}),
    );
    for flags in ["", "--advisories nowhere"] {
        let report = world.report(&format!("scan . {flags}"), 3);
        assert_eq!(report["status"], "incomplete");
        says!(report["problems"], "no PyPI advisories", "PyPI/all.zip");
    }
}

#[test]
fn advisories_are_downloaded_refreshed_and_kept_through_an_outage() {
    let (mut world, feeds) = (World::python("plain==1.0.0\nsibling==1.0.0\n"), Server::plain());
    world.env.remove("NIGHTMEND_ADVISORIES");
    for feed in ["OSV", "KEV", "EPSS"] {
        world.set(&format!("NIGHTMEND_FEEDS_{feed}_URL"), format!("{}/{feed}", feeds.url));
    }
    says!(world.report("scan .", 3)["problems"], "OSV cannot be downloaded", "--advisories DIR");
    feeds.put("/OSV/PyPI/all.zip", world.advisory_archive());
    feeds.put("/KEV", json!({"vulnerabilities": [{"cveID": "CVE-2099-0001"}]}).to_string());
    feeds.put("/EPSS", world.read("../advisories/epss.csv"));
    feeds.take_log();
    let scan = |world: &World| {
        (
            world.report("scan .", 0),
            feeds.take_log().into_iter().map(|(_, status)| status).collect::<Vec<_>>(),
        )
    };
    let (report, statuses) = scan(&world);
    assert_eq!((each(&report["findings"], "/kev"), statuses), (vec!["true".into()], vec![200; 3]));
    assert_eq!(scan(&world).1, [0; 0]);
    world.set("NIGHTMEND_FEEDS_REFRESH_HOURS", 0);
    world.add_advisory(90, "sibling", json!([{"introduced": "0"}]));
    feeds.put("/OSV/PyPI/all.zip", world.advisory_archive());
    let (refreshed, statuses) = scan(&world);
    assert_eq!((each(&refreshed["findings"], "/rule").len(), statuses), (2, vec![200, 304, 304]));
    feeds.put("/OSV/PyPI/all.zip", "<html>Please log in</html>");
    let (stale, _) = scan(&world);
    assert_eq!(stale["findings"], refreshed["findings"]);
    says!(stale["problems"], "OSV cannot be refreshed", "using the copy");
}
