//! Ways of writing that the public reports under test do not show.

use nightmend_core::Severity;
use serde_json::json;

use super::fixtures::{CYCLONEDX_EXTENSION, sarif};
use super::only_record;

#[test]
fn a_cyclonedx_flaw_inside_a_component_belongs_to_it() {
    assert_eq!(only_record(CYCLONEDX_EXTENSION).component, Some(("tar".into(), "1.30".into())));
}

#[test]
fn a_sarif_result_without_a_rule_goes_by_its_message_or_its_tool() {
    let mut report = sarif("Lint", json!({"message": {"text": "Slack Webhook found"}}));
    assert_eq!(only_record(&report).rule, "lint");
    report["runs"][0]["tool"]["driver"]["rules"] =
        json!([{"id": "Slack"}, {"id": "Slack Webhook"}]);
    assert_eq!(only_record(&report).rule, "Slack Webhook");
}

#[test]
fn a_score_in_sarif_outranks_the_level() {
    let result = json!({
        "ruleId": "VENDOR-1 (CVE-2020-1234)",
        "level": "error",
        "properties": {"cvssv2_score": 7.5, "cvssv3_baseScore": 6.1},
    });
    let record = only_record(sarif("audit", result));
    assert_eq!((record.severity, record.cvss), (Severity::Medium, Some(6.1)));
    assert_eq!(record.aliases, ["CVE-2020-1234"]);
}

#[test]
fn file_uris_become_paths() {
    for (uri, path) in [
        ("src/my%20app.c", "src/my app.c"),
        ("file://src/a.c", "src/a.c"),
        ("file:/src/a.c", "/src/a.c"),
        ("file:///src/a.c", "/src/a.c"),
        ("file:////src/a.c", "/src/a.c"),
        ("file:///C:/src/a.c", "C:/src/a.c"),
    ] {
        let place = json!([{"physicalLocation": {"artifactLocation": {"uri": uri}}}]);
        let report = sarif("lint", json!({"ruleId": "R1", "locations": place}));
        assert_eq!(only_record(report).path, path);
    }
}

#[test]
fn sarif_1_keeps_its_place() {
    let place = json!([{"resultFile": {"uri": "A.cs", "region": {"startLine": 9}}}]);
    let result = json!({"ruleId": "CA1", "level": "error", "message": "Weak", "locations": place});
    let record = only_record(json!({"runs": [{"tool": {"name": "csc"}, "results": [result]}]}));
    assert_eq!([record.tool, record.title, record.path], ["csc", "Weak", "A.cs"]);
    assert_eq!((record.line, record.severity), (9, Severity::High));
}

#[test]
fn semgreps_older_words_match_its_newer_ones() {
    let rated = |word| {
        only_record(json!({"results": [{"check_id": "a", "extra": {"severity": word}}]})).severity
    };
    assert_eq!(["ERROR", "WARNING", "INFO"].map(rated), ["HIGH", "MEDIUM", "LOW"].map(rated));
}

#[test]
fn a_dismissed_code_scanning_alert_keeps_its_reason() {
    let record = only_record(json!([{
        "state": "dismissed",
        "dismissed_reason": "used in tests",
        "rule": {
            "id": "py/sql-injection",
            "severity": "error",
            "security_severity_level": "critical",
            "tags": ["external/cwe/cwe-089"],
        },
        "most_recent_instance": {"location": {"path": "db.py", "start_line": 12}},
    }]));
    assert_eq!((record.severity, record.line), (Severity::Critical, 12));
    assert_eq!((record.path, record.cwes), ("db.py".into(), vec!["CWE-89".into()]));
    assert_eq!(record.closed.unwrap(), "dismissed: used in tests");
}

#[test]
fn a_spreadsheet_may_respell_columns_and_numbers() {
    let record = only_record("Scan of May\n\nip;PORT;cvss;nvt_name\n192.0.2.7;443.0;9,8;Old TLS\n");
    assert_eq!((record.port, record.cvss), (Some(443), Some(9.8)));
}
