//! A report for people, in which no text from a repository or an advisory is markup.

use std::collections::{BTreeMap, HashMap};

use nightmend_core::Finding;
use nightmend_core::text::{count, one_line};

use super::Subject;

pub fn markdown(subjects: &[Subject]) -> String {
    subjects.iter().map(section).collect::<Vec<_>>().join("\n")
}

fn section(subject: &Subject) -> String {
    let mut score = HashMap::new();
    for remediation in subject.remediations {
        score.extend(
            remediation.findings.iter().map(|fingerprint| (fingerprint, remediation.score)),
        );
    }
    let (mut counted, aside): (Vec<&Finding>, Vec<&Finding>) =
        subject.findings.iter().partition(|finding| finding.noise.is_none());
    counted.sort_by_key(|finding| std::cmp::Reverse(score.get(&finding.fingerprint)));
    let rows = counted.iter().map(|finding| {
        let package = finding
            .package
            .as_ref()
            .map(|package| format!("{} ", code(&format!("{} {}", package.name, package.version))));
        vec![
            score.get(&finding.fingerprint).map_or(String::new(), u32::to_string),
            finding.severity.to_string(),
            code(finding.best_known_id()),
            code(&finding.place()),
            format!("{}{}", package.unwrap_or_default(), text(&finding.title)),
            text(&super::remedy(finding)),
        ]
    });
    let mut reasons: BTreeMap<&str, usize> = BTreeMap::new();
    aside.iter().for_each(|finding| {
        *reasons.entry(finding.noise.as_deref().unwrap_or_default()).or_default() += 1
    });
    let problems =
        subject.problems.iter().map(|problem| vec![code(&problem.path), text(&problem.message)]);
    [
        format!(
            "# {}\n\nStatus: **{}**. {}, and {} set aside; {}.\n",
            code(subject.target),
            subject.status,
            count(counted.len(), "finding"),
            aside.len(),
            count(subject.packages.len(), "package")
        ),
        table("Findings", &["Score", "Severity", "Rule", "Where", "What", "Remedy"], rows),
        table(
            "Set aside",
            &["Findings", "Reason"],
            reasons.iter().map(|(reason, number)| vec![number.to_string(), text(reason)]),
        ),
        table("Not checked", &["Path", "Why"], problems),
    ]
    .concat()
}

pub(super) fn table(
    title: &str,
    headers: &[&str],
    rows: impl Iterator<Item = Vec<String>>,
) -> String {
    let rows: String = rows.map(|cells| format!("| {} |\n", cells.join(" | "))).collect();
    if rows.is_empty() {
        return rows;
    }
    format!(
        "\n## {title}\n\n| {} |\n|{}\n{rows}",
        headers.join(" | "),
        "---|".repeat(headers.len())
    )
}

fn code(raw: &str) -> String {
    match one_line(raw, 300).replace('`', "'").replace('\\', "/").replace('|', "\\|") {
        span if span.is_empty() => span,
        span => format!("`{span}`"),
    }
}

pub(super) fn text(raw: &str) -> String {
    let escaped =
        |c: char| if "\\`*_[]<>|&~#!@$".contains(c) { format!("\\{c}") } else { c.to_string() };
    one_line(raw, 2_000)
        .chars()
        .map(escaped)
        .collect::<String>()
        .replace("://", "\\://")
        .replace("www.", "www\\.")
}
