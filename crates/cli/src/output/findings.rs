//! The ranked table of packages, and the lists beside it.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet, HashMap};

use anstyle::Style;
use nightmend_core::text::first_few;
use nightmend_core::{
    CandidateState, Finding, Fixer, LockedPackage, Problem, Remediation, RemediationStatus,
    Severity, Signal, Verdict,
};

use super::report::Report;
use super::table::{Cell, lines, plain, shortened, table, titled};
use super::{BAD, BOLD, DIM, DOUBTFUL, verdict_style};

pub(super) const MAX_ROWS: usize = 25;
pub(super) const MAX_ASIDES: usize = 8;

pub fn ranked(report: &Report, all: bool, fixing: bool) -> String {
    let mut packages = with_findings(report);
    packages.retain(|(_, own)| is_flawed_package(own));
    let several_files = BTreeSet::from_iter(packages.iter().map(|(_, own)| &own[0].path)).len() > 1;
    let rows = packages.iter().map(|(remediation, own)| {
        let copies = own.iter().filter_map(|finding| Some(&finding.package.as_ref()?.version));
        let (versions, fixes) = match &remediation.upgrade {
            Some(upgrade) => (first_few(&upgrade.versions, 3), first_few(&upgrade.fixes, 3)),
            None => (first_few(BTreeSet::from_iter(copies), 3), "no fix yet".to_owned()),
        };
        let mut ids: Vec<(Reverse<Severity>, &str)> = own
            .iter()
            .map(|finding| (Reverse(finding.severity), finding.best_known_id()))
            .collect();
        ids.sort();
        let mut ids: Vec<&str> = ids.into_iter().map(|(_, id)| id).collect();
        let only_dev =
            if own.iter().all(|finding| finding.dev == Some(true)) { " (dev)" } else { "" };
        ids.dedup();
        let mut row = vec![
            score(remediation),
            Cell::styled(
                format!("{} {versions}{only_dev}", own[0].package_name().unwrap_or_default()),
                BOLD,
            ),
            Cell::plain(fixes),
            Cell::plain(if ids.len() > 1 {
                format!("{} +{}", ids[0], ids.len() - 1)
            } else {
                ids.concat()
            }),
        ];
        row.extend(several_files.then(|| Cell::plain(&own[0].path)));
        row.extend(fixing.then(|| result(report, remediation)));
        row
    });
    let mut headers = vec!["SCORE", "PACKAGE", "FIXED IN", "ADVISORIES"];
    headers.extend(several_files.then_some("FILE").into_iter().chain(fixing.then_some("RESULT")));
    shortened(&headers, rows.collect(), if all { usize::MAX } else { MAX_ROWS })
}

/// Whether work with these findings belongs in the table of packages.
pub(super) fn is_flawed_package(own: &[&Finding]) -> bool {
    own.first().is_some_and(|first| {
        first.package.is_some() && first.imported.is_none() && !first.malicious
    })
}

/// Each remediation, with those of its findings that the report has.
pub(super) fn with_findings(report: &Report) -> Vec<(&Remediation, Vec<&Finding>)> {
    let all: HashMap<_, _> = report.findings.iter().map(|one| (&one.fingerprint, one)).collect();
    let own =
        |one: &Remediation| one.findings.iter().filter_map(|id| all.get(id).copied()).collect();
    report.remediations.iter().map(|one| (one, own(one))).collect()
}

pub(super) fn score(remediation: &Remediation) -> Cell {
    let points = remediation.breakdown.iter().map(|part| match part.signal {
        Signal::CvssScore => format!("CVSS {}", part.points),
        _ => format!("{} {}", part.evidence, part.points),
    });
    let sum = format!("{} = {}", remediation.score, points.collect::<Vec<_>>().join(" + "));
    Cell::styled(sum.trim_end_matches(" = "), severity_style(remediation.severity))
}

pub(super) fn result(report: &Report, remediation: &Remediation) -> Cell {
    // Where its fixes are in two candidates, the better comes last.
    let offered = report.candidates.iter().rfind(|c| {
        c.remediations.contains(&remediation.id) && c.checked.verdict != Verdict::Failed
    });
    if let Some(ruling) = &remediation.progress.ruling {
        return Cell::styled(ruling.kind.as_str().replace('_', " "), DIM);
    }
    match (remediation.progress.status, offered) {
        _ if remediation.progress.refused => Cell::styled("rejected; still open", DOUBTFUL),
        (_, Some(candidate)) if candidate.state != CandidateState::Rejected => {
            let (verdict, total) = (candidate.checked.verdict, remediation.own_findings().len());
            let fixed = remediation
                .findings
                .iter()
                .filter(|finding| candidate.checked.findings.contains(finding))
                .count();
            Cell::styled(
                if fixed == total {
                    verdict.to_string()
                } else {
                    format!("{verdict}, {fixed} of {total}")
                },
                verdict_style(verdict),
            )
        }
        (RemediationStatus::NoFix, _) => Cell::styled("left out", BAD),
        _ if remediation.fixer == Fixer::Person => Cell::styled("for a person", DIM),
        _ => Cell::styled("not tried", DIM),
    }
}

/// The reasons for remediations that no candidate's summary explains.
pub fn not_fixed(report: &Report) -> String {
    let explained = |r: &&Remediation| {
        report
            .candidates
            .iter()
            .flat_map(|c| &c.left_out)
            .any(|left| left.to_string() == r.progress.agent_notes)
    };
    let stopped = report
        .remediations
        .iter()
        .filter(|r| r.progress.status == RemediationStatus::NoFix && !explained(r));
    let notes: BTreeSet<&String> = stopped
        .map(|remediation| &remediation.progress.agent_notes)
        .filter(|note| !note.is_empty())
        .collect();
    titled("Left out:", lines(notes))
}

/// What no patch can do: getting rid of a malicious package, and rotating what was exposed.
pub fn by_hand(report: &Report, program: &str) -> String {
    let steps = report.remediations.iter().filter(|one| one.is_open()).filter_map(|one| {
        let step = match (one.is_removed(), one.is_malicious_package()) {
            (true, _) => {
                format!("{}: {program} remediation close {:.10}", one.progress.agent_notes, one.id)
            }
            (false, true) => one.solution.clone(),
            (false, false) => return None,
        };
        Some([vec![Cell::styled(&one.title, BAD)], vec![Cell::plain(format!("  {step}"))]])
    });
    titled("To do by hand:", table(&[], steps.flatten()))
}

pub fn packages(packages: &[LockedPackage]) -> String {
    let rows = packages.iter().map(|LockedPackage { package, path, .. }| {
        [package.ecosystem.as_str(), &package.name, &package.version, path]
    });
    titled("Packages:", plain(&[], rows))
}

pub fn problems(problems: &[Problem]) -> String {
    let mut by_message: BTreeMap<_, Vec<&str>> = BTreeMap::new();
    for problem in problems {
        by_message
            .entry((!problem.leaves_incomplete(), &problem.message))
            .or_default()
            .push(&problem.path);
    }
    let rows = by_message.into_iter().map(|((is_note, message), paths)| {
        let others = if paths.len() > 1 {
            format!(" (also {})", first_few(&paths[1..], 3))
        } else {
            String::new()
        };
        vec![Cell::styled(
            format!("{} {message}{others}", paths[0]),
            if is_note { Style::new() } else { DOUBTFUL },
        )]
    });
    titled("Not checked:", table(&[], rows))
}

pub(super) fn severity_style(severity: Severity) -> Style {
    match severity {
        Severity::Critical => BAD.bold(),
        Severity::High => BAD,
        Severity::Medium => DOUBTFUL,
        Severity::Low | Severity::Info => Style::new(),
    }
}
