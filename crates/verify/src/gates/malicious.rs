//! A revision that has a malicious package is never installed.

use std::collections::BTreeSet;

use nightmend_core::text::first_few;
use nightmend_core::{Ecosystem, Finding};

use crate::{Result, Revision, Tools};

/// The malicious packages of one revision that another lacks, by name, version and advisory.
fn only_in(one: &Revision, other: &Revision) -> Option<String> {
    let is_elsewhere = |finding: &Finding| {
        other.scan.findings.iter().any(|known| known.malicious && known.package == finding.package)
    };
    let found = one.scan.findings.iter().filter(|one| one.malicious && !is_elsewhere(one));
    let names = found.filter_map(|finding| {
        let package = finding.package.as_ref()?;
        Some(format!("{} {} ({})", package.name, package.version, finding.rule))
    });
    Some(first_few(names, 3)).filter(|names| !names.is_empty())
}

/// Why the candidate must not be installed, if it asks for a package that is or may be malicious.
pub(crate) async fn added(
    tools: Tools<'_>,
    base: &Revision,
    candidate: &Revision,
    ecosystems: &BTreeSet<Ecosystem>,
) -> Result<Option<String>> {
    if let Some(added) = only_in(candidate, base) {
        return Ok(Some(format!("it adds the malicious package {added}")));
    }
    for new in candidate.scan.unpinned.iter().filter(|one| !base.scan.unpinned.contains(one)) {
        for &ecosystem in ecosystems {
            let advisories = tools.scanner.advisories(ecosystem, &new.name).await?;
            if let Some(advisory) = advisories.iter().find(|advisory| advisory.malicious) {
                return Ok(Some(format!(
                    "it adds {} unpinned, which has a malicious release ({}); pin another release, or leave it out",
                    new.name, advisory.id
                )));
            }
        }
    }
    Ok(None)
}

/// Why nothing may be run, if either revision is quarantined.
pub(crate) fn quarantine(base: &Revision, candidate: &Revision) -> Option<String> {
    if let Some(reason) = candidate.scan.quarantine() {
        return Some(format!("nothing was run, since it is quarantined: {reason}"));
    }
    let reason = base.scan.quarantine()?;
    Some(match only_in(base, candidate) {
        Some(removed) => format!(
            "it removes the malicious {removed}; no test was run, since the base that they would be compared with must not be installed"
        ),
        None => format!("nothing was run, since its base is quarantined: {reason}"),
    })
}
