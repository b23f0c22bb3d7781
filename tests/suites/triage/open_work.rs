//! What must be open work, and stay so: malware, flaws with no fix, refused fixes and deleted secrets.

use nightmend_testkit::World;
use nightmend_testkit::samples::token;
use serde_json::{Value, json};

use super::{listed, only};
use crate::expect::{each, id, moves};

fn record(id: &str, package: &str, version: &str) -> Value {
    let affected =
        json!([{"package": {"ecosystem": "PyPI", "name": package}, "versions": [version]}]);
    json!({"id": id, "summary": format!("About {package}"), "affected": affected})
}

#[test]
fn a_malicious_package_comes_first_and_is_open_until_secrets_are_rotated() {
    // The child's flaw is known to be exploited.
    let world = World::python("child==1.0.0\nbystander==1.0.0\n");
    world.add_record(&record("MAL-2099-1", "bystander", "1.0.0"));
    says!(world.nightmend("scan .").expect(3).stdout, "Remove the malicious package", "rotate");
    let work = world.report("run .", 3)["remediations"][0].take();
    says!(work["title"], "Remove the malicious package bystander 1.0.0");
    says!(work["solution"], "Remove", "rotate every secret");
    assert_eq!([&work["severity"], &work["fixer"]], ["critical", "person"]);
    assert_eq!(listed(&world, "")[0]["id"], work["id"]);
    says!(world.nightmend("report .").expect(0).stdout, "Remove the malicious package");
    let close = format!("remediation close {}", id(&work));
    world.nightmend(&close).expect(2);

    world.write("requirements.txt", "sibling==1.0.0\n");
    says!(world.nightmend("run .").expect(0).stdout, "rotate every secret", "remediation close");
    assert_eq!(only(&listed(&world, ""))["id"], work["id"]);
    world.nightmend(&close).expect(0);
    assert_eq!(listed(&world, ""), json!([]));
    world.write("requirements.txt", "bystander==1.0.0\n");
    world.report("run .", 3);
    assert_eq!(only(&listed(&world, ""))["id"], work["id"]);
}

#[test]
fn a_flaw_with_no_fix_is_work_that_becomes_an_upgrade() {
    let world = World::python("bystander==1.0.0\n");
    let mut flaw = record("TEST-9", "bystander", "1.0.0");
    flaw["aliases"] = json!(["CVE-2099-0004"]);
    flaw["severity"] =
        json!([{"type": "CVSS_V3", "score": "CVSS:3.1/AV:N/AC:L/PR:N/UI:N/S:C/C:H/I:H/A:H"}]);
    world.add_record(&flaw);
    world.write("CODEOWNERS", "* @acme/platform\n");
    says!(world.nightmend("run .").expect(0).stdout, "950 = KEV 800", "no fix yet", "for a person");
    let work = only(&listed(&world, ""));
    assert_eq!(work["owners"], json!(["@acme/platform"]));
    assert!(work["due_at"].as_i64() > work["opened_at"].as_i64());
    says!(world.nightmend("report .").expect(0).stdout, "Open: 1");

    flaw["affected"][0]["ranges"] =
        json!([{"type": "ECOSYSTEM", "events": [{"introduced": "0"}, {"fixed": "1.1.0"}]}]);
    world.add_record(&flaw);
    assert_eq!(moves(&world.candidate()), ["bystander 1.1.0"]);
    let upgrade = only(&listed(&world, ""));
    assert_eq!((&upgrade["id"], &upgrade["due_at"]), (&work["id"], &work["due_at"]));
}

#[test]
fn affected_finds_a_package_however_it_is_written_and_owns_up_to_an_unknown_id() {
    let mut world = World::python("plain==1.0.0\n");
    world.set("NIGHTMEND_FIX_MAX_REMEDIATIONS", 0);
    world.report("run .", 0);
    world.add_record(&record("GHSA-news-ince-scan", "plain", "1.0.0"));
    let found = |name: &str| {
        let answer = world.nightmend(&format!("affected {name} --format json")).expect(0).json();
        each(&answer["affected"], "/version")
    };
    for name in [
        "plain@1.0.0",
        "Plain==1.0",
        "pkg:pypi/plain",
        "pkg:pypi/plain@1.0.0",
        "ghsa-news-ince-scan",
    ] {
        assert_eq!(found(name), ["1.0.0"], "{name}");
    }
    for name in ["plain@1.0.4", "pkg:npm/plain", "CVE-2099-0002"] {
        assert_eq!(found(name), [""; 0], "{name}");
    }
    says!(world.nightmend("affected CVE-2099-7777").expect(2).error(), "nothing can be said");
    says!(world.nightmend("affected plain<2").expect(2).error(), "give the name alone");
    world.write("worker/requirements.txt", "<<<<<<< ours\n");
    world.report("run .", 3);
    says!(world.nightmend("affected sibling").expect(0).stdout, "no complete scan of 1 repository");
}

#[test]
fn rejecting_a_bundle_leaves_its_flaws_open() {
    let world = World::python("plain==1.0.0\nbystander==1.0.0\n");
    world.add_advisory(9, "bystander", json!([{"introduced": "0"}, {"fixed": "1.1.0"}]));
    world.nightmend(&format!("reject {} --actor Kim", id(&world.candidate()))).expect(0);
    world.write("README", "an unrelated change");
    assert_eq!(world.report("run .", 0)["candidates"], json!([]));
    let open = listed(&world, "");
    assert_eq!(each(&open, "/status"), ["no_fix"; 2]);
    says!(open[0]["agent_notes"], "rejected by Kim");
    says!(world.nightmend("report .").expect(0).stdout, "Open: 2");
}

#[test]
fn dismissing_work_takes_it_out_of_its_waiting_bundle() {
    let world = World::python("plain==1.0.0\nbystander==1.0.0\n");
    world.add_advisory(9, "bystander", json!([{"introduced": "0"}, {"fixed": "1.1.0"}]));
    let bundle = world.candidate();
    let unwanted = only(&listed(&world, "--search bystander"));
    world.nightmend(&format!("remediation dismiss {}", id(&unwanted))).expect(0);
    world.nightmend(&format!("approve {}", id(&bundle))).expect(2);
    assert_eq!(moves(&world.candidate()), ["plain 1.0.4"]);
}

#[test]
fn a_deleted_secret_is_open_until_someone_says_that_it_was_rotated() {
    let world = World::new();
    let leak = |name| format!("curl -H 'PRIVATE-TOKEN: {}'\n", token(name));
    world.write("deploy.sh", leak("one") + &leak("two"));
    let secret = only(&world.report("run .", 0)["remediations"]);
    world.write("deploy.sh", leak("two"));
    says!(only(&world.report("run .", 0)["remediations"])["solution"], "1 earlier finding");
    world.write("deploy.sh", "true\n");
    says!(world.nightmend("run .").expect(0).stdout, "rotate it");
    let open = only(&listed(&world, ""));
    assert_eq!((&open["id"], &open["due_at"]), (&secret["id"], &secret["due_at"]));
    world.nightmend(&format!("remediation close {} --note rotated", id(&secret))).expect(0);
    assert_eq!(world.report("run .", 0)["remediations"], json!([]));
    assert_eq!(listed(&world, ""), json!([]));
}

#[test]
fn applying_a_secrets_fix_rotates_nothing() {
    let world = World::new();
    world.write("deploy.py", format!("API_TOKEN = \"{}\"\n", token("applied")));
    world.nightmend(&format!("approve {} --unverified", id(&world.candidate()))).expect(0);
    says!(only(&listed(&world, ""))["agent_notes"], "rotate it");
}

#[test]
fn work_that_cannot_be_fixed_keeps_no_other_waiting() {
    let mut world = World::python("plain==1.0.0\nbystander==1.0.0\n");
    // The more urgent of the two names a fix that was never published.
    let mut flaw = record("TEST-9", "bystander", "1.0.0");
    flaw["aliases"] = json!(["CVE-2099-0004"]);
    flaw["affected"][0]["ranges"] =
        json!([{"type": "ECOSYSTEM", "events": [{"introduced": "0"}, {"fixed": "7.0.0"}]}]);
    world.add_record(&flaw);
    world.set("NIGHTMEND_FIX_MAX_REMEDIATIONS", 1);
    assert_eq!(each(&world.report("run .", 0)["remediations"], "/status"), ["no_fix", "pending"]);
    world.write("README", "a push, after which all is tried again");
    let fix = world.candidate();
    assert_eq!(moves(&fix), ["plain 1.0.4"]);
    // The first has its turn again, and the fix that is on offer stays so.
    assert_eq!(moves(&world.candidate()), ["plain 1.0.4"]);
    world.registry.take_log();
    world.candidate();
    assert_eq!(world.registry.take_log(), []);
}

#[test]
fn a_target_that_has_since_been_declared_malicious_is_not_applied() {
    let world = World::python("plain==1.0.0\n");
    let stale = world.candidate();
    world.add_record(&record("MAL-2099-1", "plain", "1.0.4"));
    says!(
        world.nightmend(&format!("approve {}", id(&stale))).expect(2).error(),
        "plain 1.0.4 has been declared malicious (MAL-2099-1)"
    );
    assert_eq!(world.read("requirements.txt"), "plain==1.0.0\n");
    assert_eq!(moves(&world.candidate()), ["plain 1.1.0"]);
    world.add_record(&record("TEST-9", "plain", "1.1.0"));
    world.report("run .", 0);
    says!(world.nightmend("list").expect(0).stdout, "No candidate");
}
