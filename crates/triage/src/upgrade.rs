//! The remediation for one vulnerable package in one lockfile.

use std::collections::BTreeSet;

use nightmend_core::finding::Finding;
use nightmend_core::package::PackageVersion;
use nightmend_core::remediation::{FixComplexity, Remediation, RemediationType, UpgradeRemedy};
use nightmend_core::target::Repository;
use nightmend_core::text::count;

use crate::{VersionOrder, scored};

/// A finding, its package, and the version that fixes it.
pub(crate) type Fixable<'a> = (&'a Finding, &'a PackageVersion, &'a str);

pub(crate) fn remediation(
    repository: &Repository,
    group: &[Fixable],
    order: VersionOrder,
) -> Remediation {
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
    let advisories: BTreeSet<String> =
        findings.iter().map(|f| format!("{}: {}", f.rule, f.title)).collect();
    Remediation {
        title: format!("Upgrade {} from {from} to {to} in {path}", package.name),
        description: format!(
            "{} {from} is affected by {} with a fix.",
            package.name,
            count(advisories.len(), "advisory")
        ),
        remediation_type: RemediationType::DependencyUpdate,
        evidence: Vec::from_iter(advisories).join("\n"),
        solution: format!("Upgrade {} to {to} or later.", package.name),
        fix_complexity: if breaking { FixComplexity::Medium } else { FixComplexity::Low },
        upgrade: Some(UpgradeRemedy {
            ecosystem: package.ecosystem,
            package: package.name.clone(),
            path: path.clone(),
            versions,
            fixes,
        }),
        ..scored(repository, &findings, &[package.ecosystem.as_str(), &package.name])
    }
}
