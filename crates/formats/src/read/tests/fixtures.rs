//! The smallest report of each format, with one record.

use serde_json::{Value, json};

pub const OPENVAS_HEADER: &str = "IP,Port,CVSS,Severity,NVT Name,NVT OID,Other References";
pub const OPENVAS_ROW: &str = "192.0.2.7,22,5.3,Medium,Weak ciphers,1.3.6.1,none";

pub fn sarif(tool: &str, result: Value) -> Value {
    json!({"version": "2.1.0", "runs": [{"tool": {"driver": {"name": tool}}, "results": [result]}]})
}

pub fn nuclei(template: &str) -> Value {
    json!({
        "template-id": template,
        "info": {"name": "Open panel", "severity": "high"},
        "matched-at": "https://shop.example/admin",
    })
}

/// Each with its format and the JSON pointer of the list that holds the record.
pub fn listed_reports() -> Vec<(&'static str, &'static str, Value)> {
    let place = json!([{"physicalLocation": {"artifactLocation": {"uri": "a.py"}}}]);
    let package = json!({"name": "left", "version": "1.0.0", "ecosystem": "npm"});
    let vector = "CVSS:3.1/AV:N/AC:L/PR:N/UI:N/S:U/C:H/I:H/A:H";
    let osv = json!({"id": "OSV-1", "severity": [{"score": vector}]});
    let trivy = json!({"VulnerabilityID": "CVE-2020-1", "PkgName": "left", "FixedVersion": "1, 2"});
    let cargo = json!({"advisory": {"id": "RUSTSEC-1", "cvss": vector}, "package": package});
    let alert =
        json!({"pluginid": "1", "riskcode": "3", "instances": [{"uri": "http://a.example"}]});
    let affects = json!([{"ref": "pkg:npm/%40scope/left@1.0.0"}]);
    vec![
        ("sarif", "/runs/0/results", sarif("lint", json!({"ruleId": "R1", "locations": place}))),
        ("semgrep", "/results", json!({"results": [{"check_id": "eval", "path": "a.py"}]})),
        ("bandit", "/results", json!({"results": [{"test_id": "B307", "filename": "a.py"}]})),
        ("gitleaks", "", json!([{"RuleID": "token", "File": "a.py", "StartLine": 3}])),
        ("trufflehog", "", json!([{"DetectorName": "Slack"}])),
        (
            "osv-scanner",
            "/results/0/packages/0/vulnerabilities",
            json!({"results": [{"packages": [{"package": package, "vulnerabilities": [osv]}]}]}),
        ),
        (
            "trivy",
            "/Results/0/Vulnerabilities",
            json!({"Results": [{"Target": "app", "Vulnerabilities": [trivy]}]}),
        ),
        (
            "grype",
            "/matches",
            json!({"matches": [{"vulnerability": {"id": "CVE-2020-1"}, "artifact": package}]}),
        ),
        ("nuclei", "", json!([nuclei("panel")])),
        ("zap", "/site/0/alerts", json!({"site": [{"alerts": [alert]}]})),
        (
            "pip-audit",
            "/dependencies/0/vulns",
            json!({"dependencies": [{"name": "left", "vulns": [{"id": "PYSEC-1"}]}]}),
        ),
        ("cargo-audit", "/vulnerabilities/list", json!({"vulnerabilities": {"list": [cargo]}})),
        (
            "dependabot",
            "",
            json!([{"security_advisory": {"cve_id": "CVE-2020-1"}, "dependency": {"package": package}}]),
        ),
        ("code-scanning", "", json!([{"rule": {"id": "py/eval"}, "most_recent_instance": {}}])),
        (
            "cyclonedx",
            "/vulnerabilities",
            json!({"bomFormat": "CycloneDX", "vulnerabilities": [{"id": "V1", "affects": affects}]}),
        ),
    ]
}

pub fn npm_audit() -> Value {
    let via = json!([{"source": 7, "severity": "high", "range": "<1.2.0"}]);
    json!({"auditReportVersion": 2, "vulnerabilities": {"left": {"via": via}}})
}

pub fn openvas_xml(more_results: &str) -> String {
    format!(
        "<report><results>{more_results}<result><host>192.0.2.7</host><port>22/tcp</port>\
         <nvt oid='1.3.6.1'><name>Weak &amp; old</name></nvt><severity>5.3</severity>\
         </result></results></report>"
    )
}

/// As grype wrote it before CycloneDX 1.4.
pub const CYCLONEDX_EXTENSION: &str = "<bom xmlns:v='urn:vulnerability'><components><component>\
    <name>tar</name><version>1.30</version><v:vulnerabilities><v:vulnerability ref='urn:uuid:1'>\
    <v:id>CVE-2020-1</v:id></v:vulnerability></v:vulnerabilities></component></components></bom>";

pub fn all_reports() -> Vec<String> {
    let json = listed_reports().into_iter().map(|(.., report)| report).chain([npm_audit()]);
    let others = [
        format!("{}\n{}\n", nuclei("first"), nuclei("second")),
        format!("{OPENVAS_HEADER}\n{OPENVAS_ROW}\n"),
        openvas_xml(""),
        CYCLONEDX_EXTENSION.to_owned(),
    ];
    json.map(|report| report.to_string()).chain(others).collect()
}
