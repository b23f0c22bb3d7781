//! Small reports in other scanners' formats.

use serde_json::{Value, json};

pub fn trivy(target: &str, package: &str, version: &str, cve: &str) -> Value {
    let flaw = json!({"VulnerabilityID": cve, "PkgName": package, "InstalledVersion": version, "FixedVersion": "1.0.2", "Severity": "HIGH", "Title": "A flaw"});
    json!({"SchemaVersion": 2, "ArtifactName": ".", "Results": [{"Target": target, "Class": "lang-pkgs", "Type": "pip", "Vulnerabilities": [flaw]}]})
}

pub fn grype(package: &str, cve: &str) -> Value {
    let artifact = json!({"name": package, "version": "1.0.0", "type": "python", "purl": format!("pkg:pypi/{package}@1.0.0"), "locations": [{"path": "/build/agent/requirements.txt"}]});
    let flaw = json!({"id": "GHSA-aaaa-bbbb-cccc", "severity": "Critical", "fix": {"versions": ["1.0.2"], "state": "fixed"}});
    json!({"matches": [{"vulnerability": flaw, "relatedVulnerabilities": [{"id": cve}], "artifact": artifact}], "descriptor": {"name": "grype"}})
}

pub fn dependabot(package: &str, cve: &str) -> Value {
    let package = json!({"ecosystem": "pip", "name": package});
    json!({
        "number": 1, "state": "open", "dependency": {"package": package, "manifest_path": "requirements.txt"},
        "security_advisory": {"ghsa_id": format!("GHSA-dddd-eeee-{}", &cve[9..]), "cve_id": cve, "summary": "A flaw", "severity": "high"},
        "security_vulnerability": {"package": package, "severity": "high", "vulnerable_version_range": "< 1.0.2", "first_patched_version": {"identifier": "1.0.2"}},
    })
}

/// A parameter that is open to injection. `day` makes it another scan's report.
pub fn nuclei(url: &str, cwe: &str, day: u32) -> Value {
    json!({
        "template-id": "injection", "type": "http", "host": url, "matched-at": format!("{url}?host=x"), "fuzzing_parameter": "host", "timestamp": format!("2030-01-{day:02}T00:00:00Z"),
        "info": {"name": "Injection", "severity": "high", "classification": {"cwe-id": [cwe]}},
    })
}

/// Each result is a rule, a message, a path and a line.
pub fn sarif(results: &[(&str, &str, &str, u32)]) -> Value {
    let results = results.iter().map(|(rule, message, path, line)| {
        let place = json!({"artifactLocation": {"uri": path}, "region": {"startLine": line}});
        json!({"ruleId": rule, "level": "error", "message": {"text": message}, "locations": [{"physicalLocation": place}]})
    });
    json!({"version": "2.1.0", "runs": [{"tool": {"driver": {"name": "linter"}}, "results": Value::from_iter(results)}]})
}
