//! One flaw is one finding, however many scanners report it.

use std::collections::HashMap;

use nightmend_core::{Finding, LockedPackage, Problem, Scan, paths};

use crate::advisories::Loaded;
use crate::outside::is_same_flaw;

/// Adds placed findings to a scan. A flaw that is already there only gains the scanner's name.
/// `is_known` says whether nightmend's own advisories cover a finding's flaw in its package.
pub(crate) fn merge(scan: &mut Scan, imported: Vec<Finding>, is_known: &dyn Fn(&Finding) -> bool) {
    let mut locked = HashMap::<_, Vec<&LockedPackage>>::new();
    for copy in &scan.packages {
        locked
            .entry((copy.package.ecosystem, copy.package.name.to_lowercase()))
            .or_default()
            .push(copy);
    }
    let mut by_key = HashMap::<String, Vec<usize>>::new();
    for (index, finding) in scan.findings.iter().enumerate() {
        keys(finding).for_each(|key| by_key.entry(key).or_default().push(index));
    }
    for mut finding in imported {
        let copies = finding
            .package
            .as_ref()
            .and_then(|package| locked.get(&(package.ecosystem, package.name.to_lowercase())));
        if tie_to_lockfile(&mut finding, copies.map_or(&[], Vec::as_slice), is_known) {
            finding
                .noise
                .get_or_insert("the repository no longer locks an affected version".into());
        }
        let twins: Vec<usize> = keys(&finding)
            .flat_map(|key| by_key.get(&key).cloned().unwrap_or_default())
            .filter(|known| is_twin(&scan.findings[*known], &finding))
            .collect();
        for known in &twins {
            absorb(&mut scan.findings[*known], &finding);
        }
        if twins.is_empty() {
            keys(&finding).for_each(|key| by_key.entry(key).or_default().push(scan.findings.len()));
            scan.findings.push(finding);
        }
    }
}

/// Moves it to the lockfile that has its package. True if the repository shows that it is out of date.
fn tie_to_lockfile(
    finding: &mut Finding,
    copies: &[&LockedPackage],
    is_known: &dyn Fn(&Finding) -> bool,
) -> bool {
    let is_known = !copies.is_empty() && is_known(finding);
    let Finding { package: Some(package), imported: Some(origin), path, .. } = finding else {
        return false;
    };
    let is_near = |copy: &&&LockedPackage| {
        !origin.in_repository || paths::parent(&copy.path) == paths::parent(path)
    };
    let near: Vec<&&LockedPackage> = copies.iter().filter(is_near).collect();
    let Some(copy) = near
        .iter()
        .find(|copy| package.version.is_empty() || copy.package.version == package.version)
    else {
        // A report of an image or another machine may be right, whatever the repository locks.
        return !near.is_empty() && (origin.in_repository || path.is_empty());
    };
    // With no path of its own, it speaks of every lockfile that has the package.
    if origin.in_repository || near.iter().all(|other| other.path == copy.path) {
        (origin.in_repository, *path) = (true, copy.path.clone());
        (finding.line, finding.direct, finding.dev) = (copy.line, copy.direct, copy.dev);
    }
    is_known
}

fn component(finding: &Finding) -> Option<&str> {
    finding
        .package_name()
        .or(finding.imported.as_ref().and_then(|origin| origin.component.as_deref()))
}

/// Two findings can be one only if they share a key.
fn keys(finding: &Finding) -> impl Iterator<Item = String> {
    let package = component(finding).filter(|_| finding.live().is_none());
    let by_advisory = package
        .into_iter()
        .flat_map(|name| finding.names().map(move |id| format!("{name} {id}").to_lowercase()));
    // What two tools see of a running system stays apart, since each brings its own proof.
    let by_place = || match finding.live() {
        Some(origin) => format!(
            "{} {} {:?}",
            finding.path,
            finding.rule,
            (&finding.scanner, &origin.parameter, &origin.component)
        ),
        None => format!("{}:{}", finding.path, finding.line),
    };
    by_advisory.chain(package.is_none().then(by_place))
}

fn is_twin(known: &Finding, other: &Finding) -> bool {
    if other.live().is_some() {
        return true;
    } else if component(other).is_none() {
        return (known.scanner == other.scanner && known.rule == other.rule)
            || is_same_flaw(known, other);
    }
    let version = |finding: &Finding| {
        finding
            .package
            .as_ref()
            .map(|package| package.version.clone())
            .or(finding.imported.as_ref().and_then(|origin| origin.version.clone()))
            .filter(|version| !version.is_empty())
    };
    let place = |finding: &Finding| {
        finding
            .imported
            .as_ref()
            .is_none_or(|origin| origin.in_repository)
            .then(|| finding.path.clone())
    };
    let ecosystem =
        |finding: &Finding| finding.package.as_ref().map(|package| package.ecosystem.to_string());
    let agree = |of: &dyn Fn(&Finding) -> Option<String>| {
        of(known).zip(of(other)).is_none_or(|(one, another)| one == another)
    };
    agree(&version) && agree(&place) && agree(&ecosystem)
}

fn absorb(known: &mut Finding, other: &Finding) {
    let is_news =
        |name: &&String| known.scanner.as_ref() != Some(name) && !known.also_seen_by.contains(name);
    known.also_seen_by.extend(other.scanner.as_ref().filter(is_news).cloned());
    if other.malicious && other.noise.is_none() {
        (known.malicious, known.severity, known.noise) = (true, other.severity, None);
    }
    // nightmend's own judgement of its own finding stands.
    if let Some((origin, more)) = known.imported.as_mut().zip(other.imported.as_ref()) {
        origin.reported_at = origin.reported_at.max(more.reported_at);
        origin.quality = origin.quality.max(more.quality);
        origin.proofs.extend(Vec::from_iter(
            more.proofs.iter().filter(|proof| !origin.proofs.contains(proof)),
        ));
        known.kev |= other.kev;
        let names: Vec<String> = other
            .names()
            .filter(|name| component(other).is_some() && known.names().all(|own| own != *name))
            .cloned()
            .collect();
        known.aliases.extend(names);
        known.severity = known.severity.max(other.severity);
        known.cvss = known.cvss.into_iter().chain(other.cvss).reduce(f64::max);
        known.fixed_in = known.fixed_in.take().or(other.fixed_in.clone());
        known.noise = known.noise.take().filter(|_| other.noise.is_some());
    }
}

/// What KEV and EPSS say of the imported findings.
pub(crate) fn add_threats(scan: &mut Scan, threats: &Loaded) {
    scan.problems.extend(threats.notes.iter().map(|note| Problem::unchecked("", note)));
    let Some(index) = &threats.index else { return };
    for finding in scan.findings.iter_mut().filter(|finding| finding.imported.is_some()) {
        let known: Vec<_> = finding.cves().filter_map(|cve| index.threat(cve)).collect();
        finding.kev |= known.iter().any(|threat| threat.kev);
        finding.epss = known.iter().filter_map(|threat| threat.epss).reduce(f64::max);
    }
}
