//! Which packages a new index says something new about.

use std::collections::BTreeMap;

use nightmend_core::package::{Ecosystem, PackageVersion};
use nightmend_ecosystems::version::Version;

use super::{Advisory, Index};

/// Those of `versions`, by name, whose findings would differ. EPSS moves daily, and is not news.
pub fn affected_anew(
    old: Option<&Index>,
    new: &Index,
    ecosystem: Ecosystem,
    versions: &BTreeMap<String, Vec<String>>,
) -> Vec<PackageVersion> {
    let verdicts = |advisories: &[Advisory], version: &Version| {
        let verdict = |advisory: &Advisory| {
            let exposure = advisory.exposure(ecosystem);
            exposure.affects(version).then(|| {
                (
                    advisory.id.clone(),
                    advisory.severity,
                    advisory.kev,
                    exposure.fix_for(version).cloned(),
                )
            })
        };
        advisories.iter().filter_map(verdict).collect::<Vec<_>>()
    };
    let mut changed = Vec::new();
    for (name, versions) in versions {
        let [before, after] = [old, Some(new)]
            .map(|index| index.and_then(|index| index.advisories(name).ok()).unwrap_or_default());
        let differs = |text: &&String| {
            before != after
                && Version::parse(ecosystem, text).is_some_and(|version| {
                    verdicts(&before, &version) != verdicts(&after, &version)
                })
        };
        changed.extend(versions.iter().filter(differs).map(|version| PackageVersion {
            ecosystem,
            name: name.clone(),
            version: version.clone(),
        }));
    }
    changed
}
