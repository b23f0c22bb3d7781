//! Packages that are themselves malware.

use std::collections::HashSet;

use nightmend_core::digest::key;
use nightmend_core::hold::Hold;
use nightmend_core::{Finding, PackageVersion, Scan, Severity};

/// "Embedded Malicious Code". GitHub gives it to hijacked releases too, which do have a fix.
const CWE: &str = "CWE-506";

/// Stands for the version of a package that is required, and not pinned.
pub(crate) const ANY_VERSION: &str = "*";

/// Whether an advisory of these names and weaknesses is about malware.
pub(crate) fn is_declared<'a>(
    mut names: impl Iterator<Item = &'a String>,
    mut cwes: impl Iterator<Item = &'a str>,
) -> bool {
    names.any(|name| name.starts_with("MAL-")) || cwes.any(|cwe| cwe == CWE)
}

/// Other scanners rate malware as they like, or not at all.
pub(crate) fn mark(finding: &mut Finding) {
    let component = finding.imported.as_ref().and_then(|origin| origin.component.as_ref());
    finding.malicious |= (finding.package.is_some() || component.is_some())
        && is_declared(finding.names(), finding.cwes.iter().map(String::as_str));
    if finding.malicious {
        finding.severity = Severity::Critical;
    }
}

/// One hold for each locked version that is malicious, whoever reported it and wherever it is locked.
pub(crate) fn holds(scan: &Scan) -> Vec<Hold> {
    let is_locked =
        |package: &PackageVersion| scan.packages.iter().any(|locked| locked.package == *package);
    let mut seen = HashSet::new();
    let counted = scan.findings.iter().filter(|one| one.malicious && one.noise.is_none());
    counted
        .filter_map(|finding| {
            let package = finding.package.as_ref()?;
            let is_required = package.version == ANY_VERSION && finding.scanner.is_none();
            (is_required || is_locked(package)).then_some(())?;
            let PackageVersion { ecosystem, name, version } = package;
            seen.insert(package).then(|| Hold {
                key: key(["malicious", ecosystem.as_str(), name, version]),
                reason: format!("malicious package {name} {version} ({})", finding.rule),
                quarantines: true,
            })
        })
        .collect()
}
