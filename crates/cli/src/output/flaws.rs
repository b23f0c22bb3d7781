//! What is wrong in a repository's own files, what is set aside, and what waits for a person.

use std::collections::BTreeMap;

use nightmend_core::text::one_line;
use nightmend_core::{Finding, ImportedReport, ScanStatus};

use super::findings::{
    MAX_ASIDES, MAX_ROWS, is_flawed_package, result, score, severity_style, with_findings,
};
use super::report::Report;
use super::table::{Cell, plain, shortened, titled};
use super::{BAD, BOLD, DIM, paint};
use crate::invocation::quoted;

/// Secrets, flawed code and malware, a row for each finding, in the order of their remediations.
pub fn in_source(report: &Report, all: bool, fixing: bool) -> String {
    let others = with_findings(report).into_iter().filter(|(_, own)| !is_flawed_package(own));
    let rows = others.flat_map(|(remediation, mut own)| {
        own.sort_by_key(|finding| finding.line);
        // One piece of work can have hundreds of other scanners' findings, and gets one row.
        let is_summed = own.len() > 1 && remediation.own_findings().is_empty();
        own.retain(|finding| remediation.own_findings().is_empty() || finding.imported.is_none());
        own.truncate(if is_summed { 1 } else { usize::MAX });
        own.into_iter().map(move |finding| {
            let (others, what) = if is_summed {
                (format!(" +{}", remediation.findings.len() - 1), &remediation.title)
            } else {
                (String::new(), &finding.title)
            };
            let row = [
                score(remediation),
                Cell::styled(place(finding), BOLD),
                Cell::plain(rule(finding) + &others),
                Cell::plain(one_line(what, 80)),
            ];
            row.into_iter().chain(fixing.then(|| result(report, remediation))).collect()
        })
    });
    shortened(
        &["SCORE", "WHERE", "RULE", "WHAT", "RESULT"][..4 + usize::from(fixing)],
        rows.collect(),
        if all { usize::MAX } else { MAX_ROWS },
    )
}

/// A report's findings, worst first, and then its odd records.
pub fn imported(report: &ImportedReport, all: bool) -> String {
    let mut findings: Vec<&Finding> =
        report.findings.iter().filter(|finding| finding.noise.is_none()).collect();
    findings.sort_by_key(|finding| std::cmp::Reverse(finding.severity));
    let row = |finding: &&Finding| {
        let severity = Cell::styled(finding.severity, severity_style(finding.severity));
        vec![
            severity,
            Cell::styled(place(finding), BOLD),
            Cell::plain(rule(finding)),
            Cell::plain(one_line(&finding.title, 80)),
        ]
    };
    let most = |usual| if all { usize::MAX } else { usual };
    let sections = [
        shortened(
            &["SEVERITY", "WHERE", "RULE", "WHAT"],
            findings.iter().map(row).collect(),
            most(MAX_ROWS),
        ),
        set_aside(&report.findings, all),
        titled(
            "Odd records:",
            shortened(
                &[],
                report.odd.iter().map(|line| vec![Cell::plain(line)]).collect(),
                most(MAX_ASIDES),
            ),
        ),
    ];
    sections
        .into_iter()
        .filter(|section| !section.is_empty())
        .map(|section| section + "\n")
        .collect()
}

pub fn set_aside(findings: &[Finding], all: bool) -> String {
    let aside = findings.iter().filter_map(|finding| Some((finding, finding.noise.as_deref()?)));
    if all {
        let rows = aside.map(|(finding, reason)| {
            let package = finding
                .package
                .as_ref()
                .map(|package| format!("{} {} ", package.name, package.version));
            [place(finding), package.unwrap_or_default() + &rule(finding), reason.to_owned()]
        });
        return titled("Set aside:", plain(&[], rows));
    }
    let mut reasons: BTreeMap<&str, usize> = BTreeMap::new();
    aside.for_each(|(_, reason)| *reasons.entry(reason).or_default() += 1);
    let rows = reasons.iter().map(|(reason, number)| {
        vec![Cell::plain(number), Cell::styled(one_line(reason, 100), DIM)]
    });
    titled("Set aside (--all lists them):", shortened(&[], rows.collect(), MAX_ASIDES))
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
    titled(title, shortened(&[], rows.collect(), MAX_ROWS) + &next)
}

fn place(finding: &Finding) -> String {
    let commit = finding.commit.iter().map(|commit| format!("{commit:.10}:"));
    commit
        .chain([one_line(&finding.place(), if finding.imported.is_some() { 70 } else { 700 })])
        .collect()
}

fn rule(finding: &Finding) -> String {
    let scanner = finding.scanner.iter().map(|scanner| format!("{scanner} "));
    scanner.chain([one_line(finding.best_known_id(), 60)]).collect()
}
