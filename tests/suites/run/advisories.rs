//! Advisories that call a package malware, and those that cannot be read.

use nightmend_testkit::World;
use serde_json::{Value, json};

use crate::expect::each;

fn record(id: &str, package: &str, versions: Value) -> Value {
    json!({"id": id, "affected": [{"package": {"ecosystem": "PyPI", "name": package}, "versions": versions}]})
}

#[test]
fn a_malicious_package_quarantines_wherever_it_is_locked_and_is_never_installed() {
    let world = World::python("plain==1.0.0\nbystander==1.0.0\n");
    world.write("examples/requirements.txt", "bystander==1.0.0\n");
    world.write("nightmend.toml", "[[suppress]]\npackage = \"bystander\"\nreason = \"fine\"\n");
    assert_eq!(world.report("scan .", 0)["status"], "complete");

    world.add_record(&record("MAL-2099-1", "bystander", json!(["1.0.0"])));
    world.registry.take_log();
    for command in ["scan .", "scan . --only deps", "run ."] {
        let report = world.report(command, 3);
        assert_eq!(report["status"], "quarantined");
        assert_eq!(
            each(&report["holds"], "/reason"),
            ["malicious package bystander 1.0.0 (MAL-2099-1)"]
        );
        let findings = report["findings"].as_array().unwrap().iter();
        let malicious = findings.filter(|finding| finding["malicious"] == true);
        let judged = malicious.map(|one| json!([one["kind"], one["severity"], one["noise"]]));
        assert_eq!(Vec::from_iter(judged), vec![json!(["dependency", "critical", null]); 2]);
    }
    assert_eq!(world.registry.take_log(), []);
}

#[test]
fn a_locked_package_that_a_report_calls_malicious_quarantines() {
    let world = World::python("plain==1.0.0\nbystander==1.0.0\n");
    let package = json!({
        "package": {"name": "bystander", "version": "1.0.0", "ecosystem": "PyPI"},
        "vulnerabilities": [{"id": "GHSA-aaaa-bbbb-cccc", "aliases": ["MAL-2099-2"], "database_specific": {"severity": "LOW"}}],
    });
    let results = json!([{"source": {"path": "requirements.txt"}, "packages": [package]}]);
    world.write("../osv.json", json!({"results": results}).to_string());
    world.nightmend("import ../osv.json --repo .").expect(0);
    let report = world.report("run .", 3);
    says!(report["holds"], "malicious package bystander 1.0.0");
    assert_eq!(each(&report["candidates"], "/id").len(), 0);
}

#[test]
fn a_malformed_advisory_costs_only_those_who_have_its_package() {
    let world = World::python("plain==1.0.0\n");
    world.add_record(&record("PYSEC-2099-1", "bystander", json!("1.0.0")));
    assert_eq!(world.report("scan .", 0)["status"], "complete");
    world.write("requirements.txt", "plain==1.0.0\nbystander==1.0.0\n");
    let report = world.report("scan .", 3);
    says!(report["problems"], "more findings in bystander", "PYSEC-2099-1");
    says!(report["findings"], "plain");
}
