//! The remediation for one vulnerable package in one lockfile.

use std::collections::BTreeSet;

use nightmend_core::finding::Finding;
use nightmend_core::remediation::{FixComplexity, Remediation, RemediationType, UpgradeRemedy};
use nightmend_core::text::count;

use crate::VersionOrder;
use crate::describe::listed;

pub(crate) fn describe(remediation: &mut Remediation, findings: &[&Finding], order: VersionOrder) {
    let Finding { path, package: Some(package), .. } = findings[0] else { return };
    // For each locked copy, the highest fix that its advisories name.
    let mut copies: Vec<(&str, &str)> = findings
        .iter()
        .filter_map(|one| Some((one.package.as_ref()?.version.as_str(), one.fixed_in.as_deref()?)))
        .collect();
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
    remediation.title = format!("Upgrade {} from {from} to {to} in {path}", package.name);
    remediation.description = format!(
        "{} {from} is affected by {} with a fix.",
        package.name,
        count(advisories.len(), "advisory")
    );
    remediation.remediation_type = RemediationType::DependencyUpdate;
    remediation.evidence = listed(advisories.into_iter());
    remediation.solution = format!("Upgrade {} to {to} or later.", package.name);
    remediation.fix_complexity = if breaking { FixComplexity::Medium } else { FixComplexity::Low };
    remediation.upgrade = Some(UpgradeRemedy {
        ecosystem: package.ecosystem,
        package: package.name.clone(),
        path: path.clone(),
        versions,
        fixes,
    });
}
