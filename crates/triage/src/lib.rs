//! Findings in, ranked remediations out.

mod score;
mod upgrade;

use std::collections::{BTreeMap, BTreeSet};

use nightmend_core::digest::short_key;
use nightmend_core::finding::{Finding, FindingKind, Severity};
use nightmend_core::package::PackageVersion;
use nightmend_core::remediation::{
    Asset, FixComplexity, Progress, Remediation, RemediationType, Signal, rank,
};
use nightmend_core::target::Repository;
use nightmend_core::text::first_few;

/// Orders two versions of one package. Triage knows no ecosystem's rules itself.
pub type VersionOrder = fn(&PackageVersion, &str, &str) -> std::cmp::Ordering;

/// One remediation for each package and lockfile, and for each rule and source file.
/// Findings that are set aside, and advisories with no fix, are not work.
pub fn remediations(
    repository: &Repository,
    findings: &[Finding],
    order: VersionOrder,
) -> Vec<Remediation> {
    let mut upgrades: BTreeMap<(&str, &str), Vec<upgrade::Fixable>> = BTreeMap::new();
    let mut edits: BTreeMap<(&str, &str), Vec<&Finding>> = BTreeMap::new();
    for finding in findings.iter().filter(|finding| finding.noise.is_none()) {
        match (&finding.package, &finding.fixed_in) {
            (Some(package), Some(fix)) => upgrades
                .entry((&finding.path, &package.name))
                .or_default()
                .push((finding, package, fix)),
            (Some(_), None) => {}
            (None, _) => edits.entry((&finding.path, &finding.rule)).or_default().push(finding),
        }
    }
    let upgrades = upgrades.values().map(|group| upgrade::remediation(repository, group, order));
    let mut remediations: Vec<Remediation> =
        upgrades.chain(edits.values().map(|group| edit(repository, group))).collect();
    rank(&mut remediations);
    remediations
}

fn edit(repository: &Repository, findings: &[&Finding]) -> Remediation {
    let Finding { kind, rule, path, title, advice, .. } = findings[0];
    Remediation {
        title: format!("{title} in {path}"),
        description: format!(
            "{rule} at {}.",
            first_few(findings.iter().map(|finding| finding.place()), 5)
        ),
        remediation_type: if *kind == FindingKind::Secret {
            RemediationType::SecretRotation
        } else {
            RemediationType::CodeFix
        },
        evidence: findings
            .iter()
            .map(|finding| format!("{}: {}", finding.place(), finding.title))
            .collect::<Vec<_>>()
            .join("\n"),
        solution: advice.clone().unwrap_or_default(),
        ..scored(repository, findings, &[kind.as_str(), rule])
    }
}

/// All that follows from the findings alone. `subject` tells it from others in the same file.
fn scored(repository: &Repository, findings: &[&Finding], subject: &[&str]) -> Remediation {
    let breakdown = score::breakdown(findings);
    let score = breakdown.iter().map(|part| part.points).sum();
    let cisa_kev = findings.iter().any(|finding| finding.kev);
    Remediation {
        id: short_key([repository.id.as_str(), &findings[0].path].iter().chain(subject)).into(),
        title: String::new(),
        description: String::new(),
        severity: findings.iter().map(|finding| finding.severity).max().unwrap_or(Severity::Info),
        score,
        priority: Signal::total_weight() - score,
        breakdown,
        findings: findings.iter().map(|finding| finding.fingerprint.clone()).collect(),
        category: findings[0].kind.to_string(),
        remediation_type: RemediationType::CodeFix,
        affected_assets: vec![Asset {
            kind: "repository".to_owned(),
            name: repository.target.location.clone(),
            url: None,
            ip: None,
            port: None,
        }],
        cvss_score: findings.iter().filter_map(|finding| finding.cvss).reduce(f64::max),
        epss: findings.iter().filter_map(|finding| finding.epss).reduce(f64::max),
        cve_ids: distinct(
            findings
                .iter()
                .flat_map(|finding| finding.names())
                .filter(|name| name.starts_with("CVE-")),
        ),
        cwe_ids: distinct(findings.iter().flat_map(|finding| &finding.cwes)),
        capec_ids: Vec::new(),
        evidence: String::new(),
        attack_chain_path: String::new(),
        solution: String::new(),
        exploit_available: cisa_kev,
        cisa_kev,
        fix_complexity: FixComplexity::Medium,
        estimated_files: 1,
        upgrade: None,
        progress: Progress::default(),
    }
}

fn distinct<'a>(names: impl Iterator<Item = &'a String>) -> Vec<String> {
    names.cloned().collect::<BTreeSet<_>>().into_iter().collect()
}
