//! Making findings of an outside scanner's records, and one finding of each flaw.

use std::collections::{BTreeMap, HashMap};

use nightmend_core::digest::sha256;
use nightmend_core::text::one_line;
use nightmend_core::weakness::alike;
use nightmend_core::{Files, Finding, FindingKind, Hides, Problem, Scan, Severity};
use nightmend_formats::read::{Record, Report};

use super::Outcome;
use super::catalogue::{COPY, Tool};
use crate::inspection::Ordinals;
use crate::places::{self, Place};
use crate::{malicious, mask};

pub(super) fn of(tool: &Tool, mut report: Report, root: &str, files: &dyn Files) -> Outcome {
    let inside = |path: &str| {
        let path = path
            .strip_prefix(root)
            .map_or(path, |path| path.trim_start_matches('/'))
            .trim_start_matches("./");
        let shorter = nightmend_core::paths::below(COPY, path)
            .filter(|shorter| files.has(shorter) || !files.has(path));
        one_line_path(shorter.unwrap_or(path))
    };
    report.records.iter_mut().for_each(|record| record.path = inside(&record.path));
    report.records.sort_by(|a, b| (&a.path, a.line, &a.rule).cmp(&(&b.path, b.line, &b.rule)));
    let mut findings = Vec::new();
    for records in report.records.chunk_by(|a, b| a.path == b.path) {
        let path = &records[0].path;
        let (content, mut ordinals) = (files.bytes(path).unwrap_or_default(), Ordinals::default());
        let (lines, place) = (
            content.split(|byte| *byte == b'\n').collect::<Vec<_>>(),
            places::of_file(path, &content),
        );
        for record in records {
            let line =
                lines.get(record.line as usize - 1).map_or(&[][..], |line| line.trim_ascii());
            let identity = match &record.package {
                Some(package) => package.name.clone(),
                None if tool.kind == FindingKind::Malware => sha256(&content),
                // Too little of a line to confirm a guess at a password in it.
                None => sha256(line)[..4].to_owned(),
            };
            let place = match tool.kind {
                FindingKind::Malware => None,
                FindingKind::Dependency => places::of_lockfile(path),
                _ => place,
            };
            findings.push(finding(
                tool,
                record,
                &ordinals.mark(format!("{} {identity}", record.rule)),
                place,
            ));
        }
    }
    let unread = |(path, why): &(String, String)| {
        Problem::unread(
            &inside(path),
            format!("was not read by {}: {}", tool.name, one_line(&mask(why), 200)),
        )
    };
    let rules = report.rules.map(|rules| rules.iter().map(|id| one_line(id, 200)).collect());
    let problems = report.unread.iter().map(unread).collect();
    Outcome { findings, problems, rules, ..Outcome::default() }
}

fn one_line_path(path: &str) -> String {
    path.chars().filter(|c| !c.is_control()).take(1_000).collect()
}

fn finding(tool: &Tool, record: &Record, identity: &str, place: Option<Place>) -> Finding {
    let kind = if matches!(tool.kind, FindingKind::Secret | FindingKind::Malware) {
        tool.kind
    } else {
        FindingKind::External
    };
    let worst = if tool.is_security { Severity::Critical } else { Severity::High };
    let identity = format!("{} {identity}", tool.name);
    let mut finding = Finding {
        aliases: record.aliases.iter().map(|alias| one_line(alias, 100)).collect(),
        severity: record.severity.min(worst),
        title: one_line(&mask(&record.title), 200),
        line: record.line,
        package: record.package.clone(),
        cwes: record.cwes.clone(),
        scanner: Some(tool.name.to_owned()),
        ..Finding::new(kind, &one_line(&record.rule, 200), &record.path, &identity)
    };
    malicious::mark(&mut finding);
    finding.noise = place.filter(|_| !finding.malicious).map(Place::reason);
    finding
}

/// Adds the outcomes to a scan. A flaw that is already there only gains the scanner's name.
pub(crate) fn merge(scan: &mut Scan, outcomes: &BTreeMap<String, Outcome>) {
    let spot = |finding: &Finding| {
        (
            finding.path.clone(),
            finding.package_name().map_or(finding.line.to_string(), str::to_lowercase),
        )
    };
    let mut by_spot: HashMap<_, Vec<usize>> = HashMap::new();
    for (index, finding) in scan.findings.iter().enumerate().filter(|_| !outcomes.is_empty()) {
        by_spot.entry(spot(finding)).or_default().push(index);
    }
    for (name, outcome) in outcomes {
        let own = |problem: &Problem| problem.clone().hiding(Hides::Scanner(name.clone()));
        scan.problems.extend(outcome.problems.iter().map(own));
        scan.outside_rules.extend(outcome.rules.clone().map(|rules| (name.clone(), rules)));
        scan.outside.extend(outcome.input.is_some().then(|| name.clone()));
        for finding in &outcome.findings {
            let near = by_spot.entry(spot(finding)).or_default();
            match near.iter().find(|known| is_same_flaw(&scan.findings[**known], finding)) {
                Some(known) => {
                    let known = &mut scan.findings[*known];
                    if !known.also_seen_by.contains(name) && known.scanner.as_ref() != Some(name) {
                        known.also_seen_by.push(name.clone());
                    }
                }
                None => {
                    near.push(scan.findings.len());
                    scan.findings.push(finding.clone());
                }
            }
        }
    }
}

/// Of two findings on one line, or in one package.
pub(crate) fn is_same_flaw(known: &Finding, other: &Finding) -> bool {
    if let (Some(one), Some(another)) = (&known.package, &other.package) {
        return one.version == another.version
            && known.names().any(|name| other.names().any(|alias| alias == name));
    }
    known.scanner != other.scanner
        && known.cwes.iter().any(|a| alike(a).any(|b| other.cwes.iter().any(|cwe| cwe == b)))
}
