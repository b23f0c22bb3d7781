//! Other scanners' reports beside nightmend's own findings.

use nightmend_testkit::{World, eventually, postgres, samples::token};
use serde_json::json;

use super::samples::{dependabot, grype, sarif, trivy};
use super::{import, listed, only, parts};
use crate::expect::{counted, each, verdict_is};

const CVE: &str = "CVE-2099-0001";

#[test]
fn one_flaw_from_four_scanners_is_one_remediation() {
    let world = World::python("plain==1.0.0\n");
    let alone = only(&world.report("scan .", 0)["remediations"]);
    import(&world, "trivy.json", trivy("requirements.txt", "Plain", "1.0.0", CVE), "--repo .");
    import(&world, "grype.json", grype("plain", CVE), "--repo .");
    import(&world, "alerts.json", json!([dependabot("plain", CVE)]), "--repo .");
    let report = world.report("run .", 0);
    assert_eq!(only(&report["findings"])["also_seen_by"], json!(["dependabot", "grype", "trivy"]));
    let together = only(&listed(&world, ""));
    assert_eq!((&together["id"], &together["score"]), (&alone["id"], &alone["score"]));
    let candidate = only(&report["candidates"]);
    verdict_is(&candidate, "verified");

    // The reports still say so, and nightmend's own matcher knows better.
    world.nightmend(&format!("approve {}", crate::expect::id(&candidate))).expect(0);
    assert_eq!(counted(&world.report("run .", 0)), [""; 0]);
    assert_eq!(listed(&world, ""), json!([]));
}

#[test]
fn a_flaw_that_only_others_know_is_one_finding_with_what_kev_says() {
    let world = World::new();
    world.write("requirements.txt", "bystander==1.0.0\n");
    import(
        &world,
        "trivy.json",
        trivy("/ci/app/requirements.txt", "bystander", "1.0.0", "CVE-2099-0004"),
        "--repo .",
    );
    import(&world, "grype.json", grype("bystander", "CVE-2099-0004"), "--repo .");
    let report = world.report("run .", 0);
    assert_eq!(only(&report["findings"])["path"], "requirements.txt");
    let remediation = only(&report["remediations"]);
    assert_eq!(parts(&remediation), ["cisa_kev 800", "severity_weight 50"]);
    assert_eq!(remediation["fixer"], "person");
    assert_eq!(
        each(&world.nightmend("jobs --format json").expect(0).json()["jobs"], "/kind"),
        ["triage"]
    );
    for (name, expected) in [("cve-2099-0004", 1), ("Bystander", 1), ("CVE-2099-0001", 0), ("%", 0)]
    {
        let affected = world.nightmend(&format!("affected {name} --format json")).expect(0).json();
        assert_eq!(affected["affected"].as_array().unwrap().len(), expected, "{name}");
    }
}

#[test]
fn a_package_that_only_a_report_knows_is_found_by_its_name() {
    let world = World::new();
    import(&world, "image.json", trivy("usr/lib/requirements.txt", "elsewhere", "1.0.0", CVE), "");
    world.report("graph triage", 0);
    let affected = world.nightmend("affected Elsewhere --format json").expect(0).json();
    assert_eq!(only(&affected["affected"])["target"], "infrastructure");
}

#[test]
fn importing_twice_changes_nothing_and_a_newer_report_replaces_the_older() {
    let world = World::new();
    world.write("src/app.py", "print(1)\n");
    let report = sarif(&[
        ("a", "One", "file:///home/runner/work/app/app/src/app.py", 1),
        ("b", "Two", "D:\\a\\1\\s\\src\\app.py", 1),
    ]);
    let first = import(&world, "lint.sarif", &report, "--repo .");
    assert_eq!(
        (&first["format"], &first["records"], &first["changed"]),
        (&json!("sarif"), &json!(2), &json!(true))
    );
    assert_eq!(each(&first["findings"], "/path"), ["src/app.py"; 2]);
    world.report("run .", 0);
    let before = listed(&world, "");
    assert_eq!(import(&world, "lint.sarif", &report, "--repo .")["changed"], false);
    world.report("run .", 0);
    assert_eq!(listed(&world, ""), before);

    assert_eq!(
        import(&world, "lint.sarif", sarif(&[("a", "One", "src/app.py", 9)]), "--repo .")["replaced"],
        2
    );
    world.report("run .", 0);
    for (options, title) in [("", "One"), ("--status resolved", "Two")] {
        let now = only(&listed(&world, options));
        says!(now["title"], title);
        assert!(each(&before, "/id").iter().any(|id| now["id"] == *id));
    }
}

#[test]
fn an_odd_record_is_named_and_a_cut_off_file_changes_nothing() {
    let world = World::new();
    world.write("app.py", "print(1)\n");
    let mut report = sarif(&[("a", "One", "app.py", 1)]);
    report["runs"][0]["results"].as_array_mut().unwrap().push(7.into());
    let imported = import(&world, "lint.sarif", &report, "--repo .");
    assert_eq!(
        (
            &imported["records"],
            each(&imported["findings"], "/rule"),
            each(&imported["odd"], "").len()
        ),
        (&json!(2), vec!["a".to_owned()], 1)
    );
    for (content, cause) in
        [(&report.to_string()[..150], "is cut off"), ("{\"hello\": 1}", "no format")]
    {
        world.write("../lint.sarif", content);
        says!(
            world.nightmend("import ../lint.sarif --repo .").expect(2).error(),
            "lint.sarif",
            cause
        );
    }
    assert_eq!(counted(&world.report("scan .", 0)), ["a app.py:1"]);
}

#[test]
fn a_secret_that_a_report_quotes_is_stored_nowhere() {
    let (world, secret) = (World::new(), token("quoted"));
    world.write("a.py", "print(1)\n");
    let leak = json!([{"RuleID": "gitlab-pat", "File": "a.py", "StartLine": 3, "Secret": secret, "Match": secret, "Description": "A token"}]);
    let printed = [
        import(&world, "leaks.json", leak, "--repo ."),
        import(
            &world,
            "lint.sarif",
            sarif(&[("a", &format!("It sends {secret}"), "a.py", 1)]),
            "--repo .",
        ),
    ];
    assert_eq!(counted(&world.report("run .", 0)).len(), 2);
    assert!(!json!(printed).to_string().contains(&secret));
    assert_eq!(world.shell(&format!("grep -rl {secret} ../home/nightmend.db* || true")), "");
}

#[tokio::test]
async fn an_upload_is_ranked_by_a_worker() {
    let mut world = World::new();
    world.write("requirements.txt", "bystander==1.0.0\n");
    world.shell("git init -q; git add .; git commit -qm one; git clone -q --bare . ../git/app.git");
    let url = format!("file://{}", world.path("git/app.git").display());
    world.set("NIGHTMEND_DATABASE_URL", postgres::fresh_database().await);
    world.set("NIGHTMEND_GIT_HOSTS", format!("file://{}", world.path("git").display()));
    let server = world.start("serve", "server");
    world.set("NIGHTMEND_TOKEN", world.token("ci --role admin"));
    world.set("NIGHTMEND_SERVER", &server.url);
    world.nightmend(&format!("repo add {url}")).expect(0);
    let report = trivy("requirements.txt", "bystander", "1.0.0", "CVE-2098-0001");
    assert!(import(&world, "trivy.json", &report, &format!("--repo {url}"))["job"].is_string());
    import(&world, "image.json", trivy("usr/lib/python3", "other", "1.0.0", "CVE-2098-0002"), "");
    eventually("both are ranked", || listed(&world, "").as_array().unwrap().len() == 2);
    says!(only(&listed(&world, &format!("--repo {url}")))["title"], "bystander");
    says!(only(&listed(&world, "--repo infrastructure --search 2098-0002"))["title"], "other");
    assert!(import(&world, "trivy.json", &report, &format!("--repo {url}"))["job"].is_null());
    says!(world.nightmend("affected CVE-2098-0001").expect(0).stdout, url.as_str());
    assert_eq!(
        each(
            &world.nightmend("repo list --format json").expect(0).json()["repositories"],
            "/location"
        ),
        [url]
    );
}
