//! Which packages a new index says something new about.

use std::collections::HashMap;

use nightmend_core::PackageVersion;
use nightmend_packages::Reader;

use super::{Advisory, Index};

pub struct IndexChanges<'a> {
    reader: &'a dyn Reader,
    /// The old one, if there was any, and the new.
    indexes: [Option<&'a Index>; 2],
    /// Only of packages that have advisories, so that it does not grow with the fleet.
    answers: HashMap<PackageVersion, bool>,
}

impl<'a> IndexChanges<'a> {
    pub fn between(reader: &'a dyn Reader, old: Option<&'a Index>, new: &'a Index) -> Self {
        Self { reader, indexes: [old, Some(new)], answers: HashMap::new() }
    }

    /// Whether its findings would differ. EPSS moves daily, and does not count.
    pub fn concerns(&mut self, package: &PackageVersion) -> bool {
        if let Some(answer) = self.answers.get(package) {
            return *answer;
        }
        let is_doubted = |index: &Index| index.summary.malformed.contains_key(&package.name);
        if self.indexes[0].is_some_and(is_doubted) != self.indexes[1].is_some_and(is_doubted) {
            return true;
        }
        let advisories = |index: &Index| index.advisories(&package.name).ok();
        let [before, after] =
            self.indexes.map(|index| index.and_then(advisories).unwrap_or_default());
        if before.is_empty() && after.is_empty() {
            return false;
        }
        let answer = self.reader.version(&package.version).is_some_and(|version| {
            let verdict = |advisory: &Advisory| {
                let exposure = advisory.exposure(self.reader);
                let Advisory { id, severity, kev, malicious, .. } = advisory;
                exposure.affects(&version).then(|| {
                    (id.clone(), *severity, *kev, *malicious, exposure.fix_for(&version).cloned())
                })
            };
            before.iter().filter_map(verdict).ne(after.iter().filter_map(verdict))
        });
        self.answers.insert(package.clone(), answer);
        answer
    }
}
