//! The versions that an upgrade moves to, and the copies that it leaves.

use std::collections::{BTreeMap, BTreeSet};

use nightmend_packages::range::lowest;
use nightmend_packages::{Upgrade, Version};
use nightmend_testenv::{Result, TestEnv};

use super::requirement::Requirement;

pub(super) type Moves = BTreeMap<String, Version>;

/// The locked copies that stay while another copy of the same package moves.
#[derive(Default)]
pub(super) struct Kept(pub BTreeSet<(String, Version)>);

impl Kept {
    pub fn of(upgrades: &[Upgrade]) -> Self {
        let each = |one: &Upgrade| {
            Vec::from_iter(one.kept.iter().map(|copy| (one.name.clone(), copy.clone())))
        };
        Self(upgrades.iter().flat_map(each).collect())
    }

    /// Whether a requirement is there for such a copy. A plain range speaks for every copy.
    pub fn holds(&self, requirement: &Requirement) -> bool {
        let Requirement { name, specifier, marker, .. } = requirement;
        (!marker.is_empty() || !specifier.contains(['<', '>']))
            && self
                .0
                .iter()
                .any(|(own, copy)| own == name && super::specifier::allows(specifier, copy))
    }

    /// The oldest Python for which a package is to move, if a copy of it stays for older ones.
    pub async fn split(
        &self,
        env: &TestEnv<'_>,
        name: &str,
        to: &Version,
    ) -> Result<Option<String>> {
        if self.0.iter().all(|(own, _)| own != name) {
            return Ok(None);
        }
        let oldest = pythons_of(env, name, to).await?.and_then(|range| lowest(&range));
        Ok(oldest.map(|parts| Vec::from_iter(parts.iter().map(u64::to_string)).join(".")))
    }
}

/// The range of Pythons that a release says it installs on.
pub(super) async fn pythons_of(
    env: &TestEnv<'_>,
    name: &str,
    version: &Version,
) -> Result<Option<String>> {
    let releases = env.catalogue.releases(name).await?;
    Ok(releases.iter().find(|one| one.version == *version).and_then(|one| one.runtime.clone()))
}
