//! What is wrong in a repository's own files, what is set aside, and what waits for a person.

use std::collections::BTreeMap;

use nightmend_core::finding::{Finding, ScanStatus};
use nightmend_core::text::one_line;

use super::findings::{MOST_ASIDES, MOST_ROWS, by_fingerprint, result, score, shortened, titled};
use super::report::Report;
use super::table::Cell;
use super::{BAD, BOLD, DIM, paint, quoted};

/// Secrets, flawed code and malware, a row for each finding, in the order of their remediations.
pub fn in_source(report: &Report, all: bool, fixing: bool) -> String {
    let by_fingerprint = by_fingerprint(report);
    let edits = report.remediations.iter().filter(|remediation| remediation.upgrade.is_none());
    let rows = edits.flat_map(|remediation| {
        let mut own: Vec<&Finding> = remediation
            .findings
            .iter()
            .filter_map(|print| by_fingerprint.get(print).copied())
            .collect();
        own.sort_by_key(|finding| finding.line);
        own.into_iter().map(move |finding| {
            let row = [
                score(remediation),
                Cell::styled(place(finding), BOLD),
                Cell::plain(rule(finding)),
                Cell::plain(one_line(&finding.title, 80)),
            ];
            row.into_iter().chain(fixing.then(|| result(report, remediation))).collect()
        })
    });
    shortened(
        &["SCORE", "WHERE", "RULE", "WHAT", "RESULT"][..4 + usize::from(fixing)],
        rows.collect(),
        if all { usize::MAX } else { MOST_ROWS },
    )
}

pub fn set_aside(findings: &[Finding], all: bool) -> String {
    let aside = findings.iter().filter_map(|finding| Some((finding, finding.noise.as_deref()?)));
    if all {
        let rows = aside.map(|(finding, reason)| {
            let package = finding
                .package
                .as_ref()
                .map(|package| format!("{} {} ", package.name, package.version));
            vec![
                Cell::plain(place(finding)),
                Cell::plain(package.unwrap_or_default() + &rule(finding)),
                Cell::plain(reason),
            ]
        });
        return titled("Set aside:", shortened(&[], rows.collect(), usize::MAX));
    }
    let mut reasons: BTreeMap<&str, usize> = BTreeMap::new();
    aside.for_each(|(_, reason)| *reasons.entry(reason).or_default() += 1);
    let rows = reasons.iter().map(|(reason, number)| {
        vec![Cell::plain(number), Cell::styled(one_line(reason, 100), DIM)]
    });
    titled("Set aside (--all lists them):", shortened(&[], rows.collect(), MOST_ASIDES))
}

pub fn holds(report: &Report, fixing: bool, program: &str) -> String {
    let is_quarantined = report.status == ScanStatus::Quarantined;
    let title = if is_quarantined {
        "Quarantined, so none of its code is run:"
    } else {
        "Held, so no fix is made yet:"
    };
    let rows = report.holds.iter().map(|hold| vec![Cell::styled(&hold.reason, BAD)]);
    let target = paint(quoted(&report.target), anstyle::Style::new());
    let next = match &report.request {
        _ if report.holds.is_empty() || !fixing => String::new(),
        Some(request) => {
            format!("  To release exactly this content: {program} answer {request} release\n")
        }
        None => format!("  To be asked about it again: {program} run --retry {target}\n"),
    };
    titled(title, shortened(&[], rows.collect(), MOST_ROWS) + &next)
}

fn place(finding: &Finding) -> String {
    let commit = finding.commit.iter().map(|commit| format!("{commit:.10}:"));
    commit.chain([finding.place()]).collect()
}

fn rule(finding: &Finding) -> String {
    let scanner = finding.scanner.iter().map(|scanner| format!("{scanner} "));
    scanner.chain([one_line(finding.best_known_id(), 60)]).collect()
}
