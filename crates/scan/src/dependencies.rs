//! Matches a repository's locked packages against the advisories.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use nightmend_core::text::first_few;
use nightmend_core::{
    Finding, FindingKind, Hides, LockedPackage, PackageVersion, Problem, Scan, Unpinned,
};
use nightmend_packages::{Reader, Version};

use crate::advisories::{Advisory, Loaded};
use crate::malicious::ANY_VERSION;
use crate::places;

/// A package that is malware in every version needs no pin to be found.
pub(crate) fn match_unpinned(
    scan: &mut Scan,
    reader: &dyn Reader,
    one: &Unpinned,
    loaded: &Loaded,
) {
    let Unpinned { path, name } = one.clone();
    let is_its_own = |known: &Finding| known.path == path && known.package_name() == Some(&name);
    let advisories = loaded.index.iter().flat_map(|index| index.advisories(&name)).flatten();
    let mut advisories = advisories.filter(|one| one.malicious && one.exposure(reader).is_total());
    if let Some(advisory) = advisories.next()
        && !scan.findings.iter().any(|known| known.malicious && is_its_own(known))
    {
        let package = PackageVersion {
            ecosystem: reader.ecosystem(),
            name: name.clone(),
            version: ANY_VERSION.to_owned(),
        };
        let wanted = LockedPackage { package, path, line: 1, direct: Some(true), dev: None };
        scan.findings.push(finding(&advisory, &wanted, 0, None));
    }
}

pub(crate) fn match_advisories(scan: &mut Scan, reader: &dyn Reader, loaded: &Loaded) {
    let ecosystem = reader.ecosystem();
    let mut copies: BTreeMap<(&str, &str), Vec<(Version, &LockedPackage)>> = BTreeMap::new();
    for locked in scan.packages.iter().filter(|locked| locked.package.ecosystem == ecosystem) {
        let LockedPackage { package, path, line, .. } = locked;
        match reader.version(&package.version) {
            Some(version) => {
                copies.entry((path, &package.name)).or_default().push((version, locked))
            }
            None => {
                let message = format!(
                    "line {line} has {} at `{}`, which is not a version; fix it and run again",
                    package.name, package.version
                );
                let hides = Hides::Package(package.name.clone());
                scan.problems.push(Problem::unread(path, message).hiding(hides));
            }
        }
    }
    for path in copies.keys().map(|(path, _)| *path).collect::<BTreeSet<_>>() {
        let unread = |gap| Problem::unread(path, gap).hiding(Hides::Dependencies);
        scan.problems.extend(loaded.gaps.iter().map(unread));
    }
    scan.problems.extend(loaded.notes.iter().map(|note| Problem::unchecked("", note)));
    let Some(index) = &loaded.index else { return };
    let mut known = HashMap::new();
    for ((path, name), mut copies) in copies {
        copies.sort_by(|a, b| a.0.cmp(&b.0));
        if let Some(records) = index.summary.malformed.get(name) {
            let message = format!(
                "may have more findings in {name} {}, since an advisory about it cannot be read: {}; fix it or fetch it again",
                first_few(copies.iter().map(|(_, locked)| &locked.package.version), 5),
                first_few(records, 2)
            );
            scan.problems.push(Problem::unread(path, message).hiding(Hides::Package(name.into())));
        }
        let advisories = match known.entry(name).or_insert_with(|| index.advisories(name)) {
            Ok(advisories) => advisories,
            Err(error) => {
                scan.problems.push(Problem::unread(path, error));
                continue;
            }
        };
        for advisory in advisories.iter() {
            let exposure = advisory.exposure(reader);
            let affected = copies.iter().filter(|(version, _)| exposure.affects(version));
            for (place, (version, locked)) in affected.enumerate() {
                scan.findings.push(finding(advisory, locked, place, exposure.fix_for(version)));
            }
        }
    }
}

/// `place` counts the affected copies of one package in one file, since no version may be used.
fn finding(
    advisory: &Advisory,
    locked: &LockedPackage,
    place: usize,
    fix: Option<&Version>,
) -> Finding {
    let LockedPackage { package, path, line, direct, dev } = locked;
    let identity = format!("{} {} {place}", package.ecosystem, package.name);
    Finding {
        aliases: advisory.aliases.clone(),
        severity: advisory.severity,
        title: advisory.summary.clone(),
        line: *line,
        package: Some(package.clone()),
        direct: *direct,
        dev: *dev,
        fixed_in: fix.map(Version::to_string),
        cvss: advisory.cvss,
        cwes: advisory.cwes.clone(),
        kev: advisory.kev,
        epss: advisory.epss,
        malicious: advisory.malicious,
        noise: advisory
            .notice
            .clone()
            .or_else(|| places::of_lockfile(path).map(|place| place.reason()))
            .filter(|_| !advisory.malicious),
        ..Finding::new(FindingKind::Dependency, &advisory.id, path, &identity)
    }
}
