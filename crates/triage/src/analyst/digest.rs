//! The evidence, short enough for a model: the most urgent findings one by one, and the rest counted.

use std::collections::{BTreeMap, HashMap};

use nightmend_core::Finding;
use nightmend_core::text::{first_few, one_line};
use serde_json::{Value, json};

use super::AnalystInput;

const ONE_BY_ONE: usize = 150;
const MAX_GROUPS: usize = 100;

pub(super) fn of(AnalystInput { findings, remediations, collections }: AnalystInput) -> String {
    let by_fingerprint: HashMap<_, _> =
        findings.iter().map(|finding| (&finding.fingerprint, finding)).collect();
    let open = remediations.iter().filter(|one| one.is_open());
    let mut ranked = open.flat_map(|one| {
        one.findings
            .iter()
            .filter_map(|print| by_fingerprint.get(print))
            .map(move |finding| (one, *finding))
    });
    let listed = lines(
        ranked.by_ref().take(ONE_BY_ONE).map(|(one, finding)| line(finding, one.id.as_str())),
    );
    let mut rest = BTreeMap::<_, usize>::new();
    ranked.for_each(|(_, finding)| {
        *rest
            .entry((std::cmp::Reverse(finding.severity), finding.kind, &finding.rule))
            .or_default() += 1
    });
    let groups = rest.iter().take(MAX_GROUPS).map(|((severity, kind, rule), number)| json!({"severity": severity.0, "kind": kind, "rule": rule, "findings": number}));
    let uncounted = Some(rest.values().skip(MAX_GROUPS).sum::<usize>())
        .filter(|more| *more > 0)
        .map(|more| json!({"findings_of_other_rules": more}));
    let work = remediations.iter().take(ONE_BY_ONE).map(|one| json!({"id": one.id, "title": one_line(&one.title, 150), "score": one.score, "why": one.sum(), "status": one.progress.status}));
    let sizes = collections
        .iter()
        .filter(|(_, rows)| !rows.is_empty())
        .map(|(name, rows)| format!("{name} ({})", rows.len()));
    format!(
        "Findings, most urgent first:\n{listed}\nThe rest, by rule:\n{}\nThe remediations that exist ({} in all):\n{}\nThe graph's collections that have rows: {}",
        lines(groups.chain(uncounted)),
        remediations.len(),
        lines(work),
        first_few(sizes, 9)
    )
}

fn line(finding: &Finding, remediation: &str) -> Value {
    json!({
        "id": finding.fingerprint, "remediation": remediation, "severity": finding.severity, "rule": finding.best_known_id(),
        "what": one_line(&finding.title, 150), "where": one_line(&finding.place(), 150), "package": finding.package, "fixed_in": finding.fixed_in,
    })
}

/// As JSON, so that no text of a finding can pass for a heading.
fn lines(values: impl Iterator<Item = Value>) -> String {
    values.map(|value| format!("{value}\n")).collect()
}
