//! No secret that a report quotes reaches a record or a message.

use serde_json::{Value, json};

use super::fixtures::sarif;
use super::{imported, only_record, refusal};

fn fake_secret() -> String {
    ["q7", "Zx", "4k"].concat().repeat(4)
}

#[track_caller]
fn assert_not_kept(report: &Value) {
    let read = imported(report);
    assert_eq!(read.records.len(), 1, "{report}");
    let shown = format!("{read:?}").to_lowercase();
    assert!(!shown.contains(&fake_secret().to_lowercase()), "{shown}");
}

#[test]
fn a_reported_secret_is_not_kept() {
    let secret = fake_secret();
    let (line, message) = (format!("key = '{secret}'"), json!({"text": format!("Found {secret}")}));
    let password = format!("Possible hardcoded password: '{secret}'");
    let leak = json!({"RuleID": "token", "Match": line, "Code": {"Lines": [{"Content": line}]}});
    let extra = json!({"message": line, "metadata": {"cwe": "CWE-798: Hard-coded"}});
    let suppressions = json!([{"justification": format!("{secret} is revoked")}]);
    for report in [
        json!([{"RuleID": "token", "File": "a", "Secret": secret, "Match": line, "Message": line}]),
        json!([{"rule": "token", "file": "a", "offender": secret, "line": line}]),
        json!({"DetectorName": "URI", "Raw": secret, "Redacted": secret, "ExtraData": [secret]}),
        json!({"reason": "High Entropy", "stringsFound": [secret], "diff": line}),
        json!({"Results": [{"Target": "a", "Secrets": [leak]}]}),
        json!({"results": [{"test_id": "B105", "issue_text": password, "code": line}]}),
        json!({"results": [{"check_id": "own", "extra": extra}]}),
        json!({"results": [{"check_id": "generic.secrets.key", "extra": {"message": line}}]}),
        sarif("Gitleaks", json!({"message": message})),
        sarif("Gitleaks", json!({"ruleId": "token", "suppressions": suppressions})),
        sarif("Bandit", json!({"ruleId": "B105", "message": {"text": password}})),
        sarif("Checkov", json!({"ruleId": "CKV_SECRET_6", "message": message})),
    ] {
        assert_not_kept(&report);
        assert_eq!(only_record(&report).kind, crate::read::RecordKind::Secret, "{report}");
    }
}

#[test]
fn source_that_another_finding_quotes_is_not_kept() {
    let line = format!("connect(password='{}')", fake_secret());
    let message = format!("No timeout in {line}");
    let place = json!([{"physicalLocation": {"region": {"snippet": {"text": line}}}}]);
    for extra in [
        json!({"message": message, "lines": line}),
        json!({"message": message, "metavars": {"$CALL": {"abstract_content": line}}}),
    ] {
        assert_not_kept(&json!({"results": [{"check_id": "timeout", "extra": extra}]}));
    }
    let result = json!({"ruleId": "timeout", "message": {"text": message}, "locations": place});
    assert_not_kept(&sarif("lint", result));
}

#[test]
fn what_a_web_scanner_sent_or_got_is_not_kept() {
    let secret = fake_secret();
    let url = format!("https://ada:{secret}@shop.example/a;sid={secret}?key={secret}#{secret}");
    let instance = json!({"uri": url, "param": format!("sid={secret}"), "evidence": secret});
    let place = json!([{"physicalLocation": {"artifactLocation": {"uri": url}}}]);
    for report in [
        json!({"template-id": "env", "matched-at": url, "extracted-results": [secret]}),
        json!({"site": [{"alerts": [{"pluginid": "1", "instances": [instance]}]}]}),
        sarif("ZAP", json!({"ruleId": "1", "message": {"text": secret}, "locations": place})),
    ] {
        assert_not_kept(&report);
        assert_eq!(only_record(report).url.unwrap(), "https://shop.example/a?key=");
    }
}

#[test]
fn a_refusal_quotes_nothing() {
    let secret = fake_secret();
    for report in [
        format!(r#"[{{"Secret": {secret}}}]"#),
        format!(r#"{{"error": "{secret} has expired"}}"#),
        format!("<bom><{secret}></bom>"),
    ] {
        assert!(!refusal(report).contains(&secret));
    }
}
