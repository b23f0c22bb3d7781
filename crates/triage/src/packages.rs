//! The remediations for one package in one lockfile: upgrade it, do without a fix, or remove it.

use std::collections::BTreeSet;

use nightmend_core::text::{count, first_few};
use nightmend_core::{Finding, FixComplexity, Remediation, RemediationType, UpgradeRemedy};

use crate::VersionOrder;

pub(crate) const MAX_LISTED: usize = 50;

pub(crate) fn upgrade(remediation: &mut Remediation, findings: &[&Finding], order: VersionOrder) {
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
    let advisories = advisories(findings);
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

pub(crate) fn unfixed(remediation: &mut Remediation, findings: &[&Finding]) {
    let (name, copies, advisories) = (name(findings), copies(findings), advisories(findings));
    remediation.title = format!("Replace or contain {copies} in {}", findings[0].path);
    remediation.description = format!(
        "{copies} is affected by {} with no published fix.",
        count(advisories.len(), "advisory")
    );
    remediation.remediation_type = RemediationType::DependencyUpdate;
    remediation.evidence = listed(advisories.into_iter());
    remediation.solution = format!(
        "Replace {name}, keep untrusted input from it, or accept the risk for a time. This becomes an upgrade once a fix is published."
    );
    remediation.fix_complexity = FixComplexity::High;
}

pub(crate) fn malicious(remediation: &mut Remediation, findings: &[&Finding]) {
    let (name, copies) = (name(findings), copies(findings));
    remediation.title = format!("Remove the malicious package {copies} from {}", findings[0].path);
    remediation.description = format!("{copies} is known to be malware.");
    remediation.remediation_type = RemediationType::DependencyUpdate;
    remediation.evidence = listed(advisories(findings).into_iter());
    remediation.solution = format!(
        "Remove this version of {name}. Treat each machine that installed it as compromised, and rotate every secret that it could reach there, from another machine."
    );
    remediation.fix_complexity = FixComplexity::Critical;
}

fn name<'a>(findings: &[&'a Finding]) -> &'a str {
    findings[0].package_name().unwrap_or_default()
}

/// "ms 2.0.0, 2.1.2"
fn copies(findings: &[&Finding]) -> String {
    let versions = findings.iter().filter_map(|finding| Some(&finding.package.as_ref()?.version));
    format!("{} {}", name(findings), first_few(BTreeSet::from_iter(versions), 5))
}

fn advisories(findings: &[&Finding]) -> BTreeSet<String> {
    findings.iter().map(|finding| format!("{}: {}", finding.rule, finding.title)).collect()
}

pub(crate) fn listed(mut lines: impl Iterator<Item = String>) -> String {
    let mut shown: Vec<String> = lines.by_ref().take(MAX_LISTED).collect();
    shown.extend(
        Some(lines.count()).filter(|more| *more > 0).map(|more| format!("and {more} more")),
    );
    shown.join("\n")
}
