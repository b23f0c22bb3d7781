//! Findings in, ranked remediations out.

mod score;

use std::collections::{BTreeMap, BTreeSet};

use nightmend_core::digest::short_key;
use nightmend_core::finding::{Finding, Severity};
use nightmend_core::package::PackageVersion;
use nightmend_core::remediation::{
    Asset, FixComplexity, Progress, Remediation, RemediationType, Signal, UpgradeRemedy, rank,
};
use nightmend_core::target::Repository;
use nightmend_core::text::count;

/// Orders two versions of one package. Triage knows no ecosystem's rules itself.
pub type VersionOrder = fn(&PackageVersion, &str, &str) -> std::cmp::Ordering;

/// A finding, its package, and the version that fixes it.
type Fixable<'a> = (&'a Finding, &'a PackageVersion, &'a str);

/// One remediation for each package and lockfile. Findings that are set aside, or have no fix,
/// are not work.
pub fn remediations(
    repository: &Repository,
    findings: &[Finding],
    order: VersionOrder,
) -> Vec<Remediation> {
    let mut groups: BTreeMap<(&str, &str), Vec<Fixable>> = BTreeMap::new();
    for finding in findings.iter().filter(|finding| finding.noise.is_none()) {
        if let (Some(package), Some(fix)) = (&finding.package, &finding.fixed_in) {
            groups.entry((&finding.path, &package.name)).or_default().push((finding, package, fix));
        }
    }
    let mut remediations: Vec<Remediation> =
        groups.values().map(|group| upgrade(repository, group, order)).collect();
    rank(&mut remediations);
    remediations
}

fn upgrade(repository: &Repository, group: &[Fixable], order: VersionOrder) -> Remediation {
    let findings: Vec<&Finding> = group.iter().map(|(finding, ..)| *finding).collect();
    let (path, package) = (&findings[0].path, group[0].1);
    // For each locked copy, the highest fix that its advisories name.
    let mut copies: Vec<(&str, &str)> =
        group.iter().map(|(_, package, fix)| (package.version.as_str(), *fix)).collect();
    copies.sort_by(|a, b| order(package, a.0, b.0).then(order(package, b.1, a.1)));
    copies.dedup_by_key(|(version, _)| *version);
    let major = |version: &str| version.split('.').next().map(str::to_owned);
    let breaking = copies.iter().any(|(version, fix)| major(version) != major(fix));
    let (versions, mut fixes): (Vec<String>, Vec<String>) =
        copies.iter().map(|(v, f)| (v.to_string(), f.to_string())).unzip();
    fixes.dedup();
    let (from, to) = (versions.join(", "), fixes.join(", "));
    let names = findings.iter().flat_map(|finding| finding.aliases.iter().chain([&finding.rule]));
    let advisories: BTreeSet<String> =
        findings.iter().map(|f| format!("{}: {}", f.rule, f.title)).collect();
    let breakdown = score::breakdown(&findings);
    let score = breakdown.iter().map(|part| part.points).sum();
    let cisa_kev = findings.iter().any(|finding| finding.kev);
    Remediation {
        id: short_key([repository.id.as_str(), path, package.ecosystem.as_str(), &package.name])
            .into(),
        title: format!("Upgrade {} from {from} to {to} in {path}", package.name),
        description: format!(
            "{} {from} is affected by {} with a fix.",
            package.name,
            count(advisories.len(), "advisory")
        ),
        severity: findings.iter().map(|finding| finding.severity).max().unwrap_or(Severity::Info),
        score,
        priority: Signal::total_weight() - score,
        breakdown,
        findings: findings.iter().map(|finding| finding.fingerprint.clone()).collect(),
        category: "dependency".to_owned(),
        remediation_type: RemediationType::DependencyUpdate,
        affected_assets: vec![Asset {
            kind: "repository".to_owned(),
            name: repository.target.location.clone(),
            url: None,
            ip: None,
            port: None,
        }],
        cvss_score: findings.iter().filter_map(|finding| finding.cvss).reduce(f64::max),
        epss: findings.iter().filter_map(|finding| finding.epss).reduce(f64::max),
        cve_ids: distinct(names.filter(|name| name.starts_with("CVE-"))),
        cwe_ids: distinct(findings.iter().flat_map(|finding| &finding.cwes)),
        capec_ids: Vec::new(),
        evidence: Vec::from_iter(advisories).join("\n"),
        attack_chain_path: String::new(),
        solution: format!("Upgrade {} to {to} or later.", package.name),
        exploit_available: cisa_kev,
        cisa_kev,
        fix_complexity: if breaking { FixComplexity::Medium } else { FixComplexity::Low },
        estimated_files: 1,
        upgrade: Some(UpgradeRemedy {
            ecosystem: package.ecosystem,
            package: package.name.clone(),
            path: path.clone(),
            versions,
            fixes,
        }),
        progress: Progress::default(),
    }
}

fn distinct<'a>(names: impl Iterator<Item = &'a String>) -> Vec<String> {
    names.cloned().collect::<BTreeSet<_>>().into_iter().collect()
}
