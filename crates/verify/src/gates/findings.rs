//! `resolved` and `no_new_findings`.

use nightmend_core::text::{count, first_few};
use nightmend_core::{
    Files, Finding, FindingKind, Gate, GateName, Hides, Problem, ProblemKind, Scan, paths,
};
use nightmend_scan::places::{self, Place};

use super::scope::Change;
use crate::Revision;
use crate::cleared::{describe, objection};

/// `evasions` are the ways in which claimed findings went without being fixed.
pub(crate) fn resolved(
    change: &Change<'_>,
    evasions: Vec<String>,
    is_for_tests_to_prove: bool,
) -> Gate {
    let (gate, Change { base, candidate, claimed, files, .. }) = (GateName::Resolved, change);
    let changed: &[&str] = &files.iter().map(|file| file.path.as_str()).collect::<Vec<_>>();
    let objections: Vec<String> = claimed
        .iter()
        .filter_map(|finding| objection(finding, &base.scan, &candidate.scan))
        .chain(evasions)
        .collect();
    if !objections.is_empty() {
        return gate.failed(first_few(objections, 3));
    }
    if !claimed.is_empty() {
        return gate.passed(format!("{} gone", count(claimed.len(), "finding")));
    }
    if is_for_tests_to_prove {
        return gate.skipped("no finding is claimed, so only a named test can prove the fix");
    }
    if let Some(problem) = unread(base, changed).next() {
        return gate.unverifiable(describe(problem));
    }
    let touched =
        base.scan.findings.iter().filter(|finding| changed.contains(&finding.path.as_str()));
    // One that the patch has only moved or hidden says more than one that it has left alone.
    let stays = |finding: &Finding| {
        candidate.scan.findings.iter().any(|other| match finding.package {
            Some(_) => other.same_flaw_and_file(finding),
            None => other.fingerprint == finding.fingerprint,
        })
    };
    let hint = touched
        .filter_map(|finding| Some((finding, objection(finding, &base.scan, &candidate.scan)?)))
        .min_by_key(|(finding, _)| stays(finding))
        .map(|(_, why)| why);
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
    // A problem with no path is an outside scanner that gave no result.
    let doubt = unread(candidate, &[changed, &[""]].concat())
        .find(|problem| !matches!(problem.hides, Hides::Package(_)))
        .map(describe);
    match doubt.or_else(|| newly_unchecked(&base.scan, &candidate.scan)) {
        Some(why) => gate.unverifiable(why),
        None => gate.passed("no finding that the base did not have"),
    }
}

/// A dependency that the patch adds in no known version may bring in anything.
fn newly_unchecked(old: &Scan, new: &Scan) -> Option<String> {
    if let Some(one) = new.unpinned.iter().find(|one| !old.unpinned.contains(one)) {
        return Some(format!(
            "{} now asks for {} in a version that nothing locks",
            one.path, one.name
        ));
    }
    let is_gap = |problem: &&Problem| problem.hides == Hides::Dependencies;
    let had_one = |path: &str| old.problems.iter().filter(is_gap).any(|known| known.path == path);
    new.problems.iter().filter(is_gap).find(|problem| !had_one(&problem.path)).map(describe)
}

pub fn introduced<'a>(
    base: &'a Revision,
    candidate: &'a Revision,
) -> impl Iterator<Item = &'a Finding> {
    let alike = |scan: &Scan, finding: &Finding| {
        scan.findings.iter().filter(|other| other.same_flaw_and_file(finding)).count()
    };
    let is_new = move |finding: &&Finding| match finding.kind {
        _ if base.scan.findings.iter().any(|known| known.fingerprint == finding.fingerprint) => {
            false
        }
        _ if finding.package.is_some() => alike(&base.scan, finding) == 0,
        FindingKind::Malware => true,
        // A test of a flaw has to look like one.
        _ if finding.noise.is_some() && is_only_a_test(&finding.path, base, candidate) => false,
        FindingKind::Secret => true,
        // Editing a line that was already flawed brings in nothing.
        _ => alike(&candidate.scan, finding) > alike(&base.scan, finding),
    };
    candidate.scan.findings.iter().filter(is_new)
}

/// Whether it is named like a test, and no other file that the patch changes speaks of it.
fn is_only_a_test(path: &str, base: &Revision, candidate: &Revision) -> bool {
    let is_test = |path: &str| places::of_path(path) == Some(Place::Tests);
    let stem = paths::file_name(path).split('.').next().unwrap_or_default();
    let mut changed = candidate
        .tree
        .listing()
        .keys()
        .filter(|other| candidate.tree.stamp(other) != base.tree.stamp(other));
    is_test(path)
        && !changed
            .any(|other| !is_test(other) && candidate.tree.text_or_empty(other).contains(stem))
}

fn unread<'a>(revision: &'a Revision, paths: &'a [&str]) -> impl Iterator<Item = &'a Problem> {
    revision.scan.problems.iter().filter(|problem| {
        problem.kind == ProblemKind::Unread && paths.contains(&problem.path.as_str())
    })
}
