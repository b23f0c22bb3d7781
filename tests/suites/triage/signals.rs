//! Each of the fourteen signals, with a score that can be added up by hand.

use nightmend_testkit::World;
use serde_json::{Value, json};

use super::{load, only, parts};
use crate::expect::each;

/// Its severity is low, which is 10 points.
fn flaw(more: &str) -> String {
    format!(
        r#"v:Vulnerability {{"id": "v", "name": "Flaw", "severity": "low", "target_ip": "10.0.0.1"{more}}}"#
    )
}

fn attack(kind: &str) -> String {
    format!(
        r#"f:ChainFinding {{"finding_id": "f", "finding_type": "{kind}", "severity": "low", "target_ip": "10.0.0.1"}}"#
    )
}

fn ranked(lines: &str) -> Value {
    only(&load(&World::new(), lines)["remediations"])
}

macro_rules! signals {
    ($($name:ident: $lines:expr => $score:literal = $parts:expr;)+) => {$(
        #[test]
        fn $name() {
            let remediation = ranked(&$lines);
            assert_eq!(parts(&remediation).join(", "), $parts);
            assert_eq!((&remediation["score"], &remediation["priority"]), (&json!($score), &json!(5850 - $score)));
        }
    )+};
}

signals! {
    chain_exploit_success: attack("exploit_success") => 1210 = "chain_exploit_success 1200, severity_weight 10";
    confirmed_exploit: flaw(r#", "cves": ["CVE-2098-0001"]"#) + r#"
        c:CVE {"id": "CVE-2098-0001", "cvss": 0.9}
        e:ExploitGvm {"id": "e", "target_ip": "10.0.0.1"}
        e EXPLOITED_CVE c"# => 1019 = "confirmed_exploit 1000, cvss_score 9, severity_weight 10";
    chain_access_gained: attack("access_gained") => 910 = "chain_access_gained 900, severity_weight 10";
    privilege_escalation_is_access: attack("privilege_escalation") => 910 = "chain_access_gained 900, severity_weight 10";
    cisa_kev: flaw(r#", "cisa_kev": true"#) => 810 = "cisa_kev 800, severity_weight 10";
    chain_credential: attack("credential_found") => 710 = "chain_credential 700, severity_weight 10";
    secret_exposed: secret("AWS key") => 540 = "secret_exposed 500, severity_weight 40";
    a_private_address_is_no_secret: secret("Private IP address") => 10 = "severity_weight 10";
    chain_reachability: flaw(r#", "target_hostname": "shop.example""#) + r#"
        d:Domain {}
        s:Subdomain {"name": "shop.example"}
        i:IP {"address": "203.0.113.9"}
        p:Port {"number": 443}
        d HAS_SUBDOMAIN s RESOLVES_TO i HAS_PORT p"# => 210 = "chain_reachability 200, severity_weight 10";
    dast_confirmed: flaw(r#", "source": "nuclei""#) => 160 = "dast_confirmed 150, severity_weight 10";
    injectable_param: flaw("") + r#"
        p:Parameter {"name": "q", "is_injectable": true}
        v AFFECTS_PARAMETER p"# => 110 = "injectable_param 100, severity_weight 10";
    cvss_score: flaw(r#", "cvss_score": 7.5"#) => 85 = "cvss_score 75, severity_weight 10";
    cert_expired: r#"c:Certificate {"subject_cn": "a", "not_after": "Mar  4 00:00:00 2020 GMT"}"# => 120 = "cert_expired 80, severity_weight 40";
    cert_weak: r#"c:Certificate {"subject_cn": "a", "not_after": "2999-01-01T00:00:00Z", "key_type": "RSA", "key_bits": 1024}"# => 60 = "cert_weak 40, severity_weight 20";
    gvm_qod: flaw(r#", "qod": 70"#) => 40 = "gvm_qod 30, severity_weight 10";
    a_doubtful_detection_adds_nothing: flaw(r#", "qod": 69"#) => 10 = "severity_weight 10";
    severity_weight: flaw("").replace("low", "CRITICAL") => 50 = "severity_weight 50";
}

fn secret(kind: &str) -> String {
    format!(
        r#"d:Domain {{}}
        h:GithubHunt {{}}
        r:GithubRepository {{"name": "acme/app"}}
        p:GithubPath {{"path": "a.py"}}
        s:GithubSecret {{"secret_type": "{kind}"}}
        d HAS_GITHUB_HUNT h HAS_REPOSITORY r HAS_PATH p CONTAINS_SECRET s"#
    )
}

#[test]
fn a_signal_counts_once_and_its_weight_is_a_setting() {
    let both = r#"
        a:Vulnerability {"name": "A", "severity": "high", "cvss_score": 8, "cisa_kev": true, "target_ip": "10.0.0.1", "cves": ["CVE-2098-0001"]}
        b:Vulnerability {"name": "B", "severity": "low", "cvss_score": 3, "cisa_kev": true, "target_ip": "10.0.0.1", "cve_ids": ["cve-2098-0001"]}"#;
    assert_eq!(parts(&ranked(both)), ["cisa_kev 800", "cvss_score 80", "severity_weight 40"]);
    let mut world = World::new();
    world.write("../home/config.toml", "[weights]\ncisa_kev = 0\n");
    world.set("NIGHTMEND_WEIGHTS_CVSS_SCORE", 1000);
    let remediation = only(&load(&world, both)["remediations"]);
    assert_eq!(parts(&remediation), ["cvss_score 800", "severity_weight 40"]);
    assert_eq!(remediation["priority"], 5850 - 800 + 900 - 840);
}

#[test]
fn ties_go_by_epss_then_by_use_then_by_shipping() {
    let world = World::new();
    let names = ["a-tool", "b-unused", "c-imported", "d-likely"];
    for (number, name) in (20..).zip(names) {
        world.add_advisory(number, name, json!([{"introduced": "0"}, {"fixed": "2.0.0"}]));
    }
    world.write("../advisories/epss.csv", "cve,epss,percentile\nCVE-2099-0023,0.5,0.9\n");
    let packages = names.map(|name| {
        (format!("node_modules/{name}"), json!({"version": "1.0.0", "dev": name != "b-unused"}))
    });
    world.write(
        "package-lock.json",
        json!({"lockfileVersion": 3, "packages": serde_json::Map::from_iter(packages)}).to_string(),
    );
    world.write("index.js", "const c = require('c-imported/deep');\n");
    assert_eq!(
        each(&world.report("scan .", 0)["remediations"], "/upgrade/package"),
        ["d-likely", "c-imported", "b-unused", "a-tool"]
    );
}
