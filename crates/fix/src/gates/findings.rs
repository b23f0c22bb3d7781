//! `resolved` and `no_new_findings`.

use nightmend_core::finding::{Finding, Problem, ProblemKind};
use nightmend_core::gate::{Gate, GateName};
use nightmend_core::text::{count, first_few};

use crate::Revision;

/// Why a base's finding cannot be called gone, if it cannot.
pub(crate) fn objection(
    finding: &Finding,
    base: &Revision,
    candidate: &Revision,
) -> Option<String> {
    let (old, new) = (&base.scan, &candidate.scan);
    let name = finding.package_name().unwrap_or_default();
    let mut same_flaw = new.findings.iter().filter(|other| other.same_flaw(finding));
    if let Some(still) = same_flaw.clone().find(|other| other.path == finding.path) {
        return Some(format!("{} is still there", still.label()));
    }
    if let Some(moved) =
        same_flaw.find(|other| !old.findings.iter().any(|known| known.same_flaw_and_file(other)))
    {
        return Some(format!("{} has only moved to {}", finding.label(), moved.path));
    }
    if new.unpinned.iter().any(|unpinned| {
        unpinned.name == name && (unpinned.path == finding.path || !old.unpinned.contains(unpinned))
    }) {
        return Some(format!("{name} is no longer pinned, which fixes nothing"));
    }
    unread(candidate, &[&finding.path])
        .find(|problem| !old.problems.contains(problem))
        .map(describe)
}

pub(crate) fn resolved(
    base: &Revision,
    candidate: &Revision,
    claimed: &[&Finding],
    has_tests: bool,
    changed: &[&str],
) -> Gate {
    let gate = GateName::Resolved;
    let objections: Vec<String> =
        claimed.iter().filter_map(|finding| objection(finding, base, candidate)).collect();
    if !objections.is_empty() {
        return gate.failed(first_few(objections, 3));
    }
    if !claimed.is_empty() {
        return gate.passed(format!("{} gone", count(claimed.len(), "finding")));
    }
    if has_tests {
        return gate.skipped("no finding is claimed");
    }
    if let Some(problem) = unread(base, changed).next() {
        return gate.unverifiable(describe(problem));
    }
    let touched =
        base.scan.findings.iter().filter(|finding| changed.contains(&finding.path.as_str()));
    let hint = touched
        .filter_map(|finding| objection(finding, base, candidate))
        .min_by_key(|why| why.ends_with("still there"));
    gate.failed(format!(
        "no finding is gone: {}",
        hint.as_deref().unwrap_or("to prove another kind of fix, name a test with --test")
    ))
}

pub(crate) fn no_new_findings(base: &Revision, candidate: &Revision, changed: &[&str]) -> Gate {
    let gate = GateName::NoNewFindings;
    let new: Vec<String> = introduced(base, candidate).map(Finding::label).collect();
    if !new.is_empty() {
        return gate.failed(format!("it brings in {}", first_few(new, 3)));
    }
    let mut problems =
        candidate.scan.problems.iter().filter(|problem| problem.kind == ProblemKind::Unread);
    if let Some(problem) = problems.find(|problem| !base.scan.problems.contains(problem)) {
        return gate.failed(describe(problem));
    }
    match unread(candidate, changed).next() {
        Some(problem) => gate.unverifiable(describe(problem)),
        None => gate.passed("no vulnerable dependency that the base did not have"),
    }
}

pub(crate) fn introduced<'a>(
    base: &'a Revision,
    candidate: &'a Revision,
) -> impl Iterator<Item = &'a Finding> {
    candidate
        .scan
        .findings
        .iter()
        .filter(|finding| !base.scan.findings.iter().any(|known| known.same_flaw_and_file(finding)))
}

fn unread<'a>(revision: &'a Revision, paths: &'a [&str]) -> impl Iterator<Item = &'a Problem> {
    revision.scan.problems.iter().filter(|problem| {
        problem.kind == ProblemKind::Unread && paths.contains(&problem.path.as_str())
    })
}

fn describe(problem: &Problem) -> String {
    format!("{} {}", problem.path, problem.message)
}
