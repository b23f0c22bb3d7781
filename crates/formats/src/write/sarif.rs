//! SARIF 2.1.0: one run for each repository.

use std::collections::BTreeMap;

use nightmend_core::{Finding, Problem, ScanStatus, Severity};
use serde_json::{Value, json};

use super::{Subject, TOOL, VERSION, encoded, remedy};

pub fn sarif(subjects: &[Subject]) -> Value {
    json!({
        "$schema": "https://docs.oasis-open.org/sarif/sarif/v2.1.0/errata01/os/schemas/sarif-schema-2.1.0.json",
        "version": "2.1.0",
        "runs": subjects.iter().map(run).collect::<Vec<_>>(),
    })
}

fn run(subject: &Subject) -> Value {
    let mut rules: BTreeMap<&str, &Finding> = BTreeMap::new();
    for finding in subject.findings {
        let worst = rules.entry(&finding.rule).or_insert(finding);
        if finding.severity > worst.severity {
            *worst = finding;
        }
    }
    let mut run = json!({
        "tool": {"driver": {"name": TOOL, "version": VERSION, "rules": rules.into_values().map(rule).collect::<Vec<_>>()}},
        "invocations": [{
            "executionSuccessful": subject.status == ScanStatus::Complete,
            "toolExecutionNotifications": subject.problems.iter().map(notification).collect::<Vec<_>>(),
        }],
        "properties": {"target": subject.target, "status": subject.status},
    });
    // An empty list would say that it looked and found nothing.
    if subject.status != ScanStatus::Failed {
        run["results"] = subject.findings.iter().map(result).collect();
    }
    run
}

fn rule(finding: &Finding) -> Value {
    let score = finding.cvss.unwrap_or(match finding.severity {
        Severity::Critical => 9.5,
        Severity::High => 8.0,
        Severity::Medium => 5.5,
        Severity::Low => 2.0,
        Severity::Info => 0.0,
    });
    let cwes = finding.cwes.iter().map(|cwe| format!("external/cwe/{}", cwe.to_lowercase()));
    let mut tags: Vec<String> =
        ["security".to_owned(), finding.kind.to_string()].into_iter().chain(cwes).collect();
    tags.sort();
    tags.dedup();
    json!({
        "id": finding.rule,
        "shortDescription": {"text": plain(finding.title.split(" (").next().unwrap_or_default())},
        "properties": {"security-severity": format!("{score:.1}"), "tags": tags},
    })
}

fn result(finding: &Finding) -> Value {
    let package =
        finding.package.as_ref().map(|package| format!("{} {}: ", package.name, package.version));
    let message = format!(
        "{}{}. {}",
        package.unwrap_or_default(),
        finding.title.trim_end_matches('.'),
        remedy(finding)
    );
    let mut result = json!({
        "ruleId": finding.rule,
        "level": match finding.severity {
            Severity::Critical | Severity::High => "error",
            Severity::Medium => "warning",
            Severity::Low | Severity::Info => "note",
        },
        "message": {"text": plain(message.trim_end())},
        "locations": [location(&finding.path)],
        "partialFingerprints": {"nightmend/v1": finding.fingerprint},
        "properties": {"kind": finding.kind, "severity": finding.severity, "aliases": finding.aliases, "commit": finding.commit},
    });
    result["locations"][0]["physicalLocation"]["region"] =
        json!({"startLine": finding.line.max(1)});
    if let Some(reason) = &finding.noise {
        result["suppressions"] = json!([{"kind": "external", "justification": reason}]);
    }
    result
}

fn notification(problem: &Problem) -> Value {
    json!({
        "level": if problem.leaves_incomplete() { "error" } else { "note" },
        "message": {"text": plain(format!("{} {}", problem.path, problem.message).trim())},
        "locations": Vec::from_iter((!problem.path.is_empty()).then(|| location(&problem.path))),
    })
}

fn location(path: &str) -> Value {
    json!({"physicalLocation": {"artifactLocation": {"uri": encoded(path), "uriBaseId": "%SRCROOT%"}}})
}

/// Even SARIF's plain messages have links and placeholders.
fn plain(text: &str) -> String {
    text.replace('[', "\\[").replace(']', "\\]").replace('{', "{{").replace('}', "}}")
}
