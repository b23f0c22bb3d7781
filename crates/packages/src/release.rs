//! Published releases, and the moves between them that a fix asks for.

use nightmend_core::time::Millis;
use serde::{Deserialize, Serialize};

use crate::version::Version;

#[derive(Debug, Clone)]
pub struct Release {
    pub version: Version,
    pub yanked: bool,
    /// `None` where the registry does not say.
    pub published: Option<Millis>,
    /// The versions of its runtime that it says it works with.
    pub runtime: Option<String>,
    /// Package names with the ranges that this release asks of them.
    pub requires: Vec<(String, String)>,
    /// The registry's own record, for the ecosystem that fetched it.
    pub record: serde_json::Value,
}

impl Release {
    pub fn is_stable(&self) -> bool {
        !self.yanked && !self.version.is_prerelease()
    }

    /// One with no date passes.
    pub fn came_before(&self, limit: Option<Millis>) -> bool {
        self.published.zip(limit).is_none_or(|(published, limit)| published <= limit)
    }
}

/// One package that must leave some versions for others.
#[derive(Debug, Clone)]
pub struct Upgrade {
    pub name: String,
    /// The locked copies that must go, ascending.
    pub from: Vec<Version>,
    /// Every version that must not be locked afterwards, in case a raised parent brings one.
    pub affected: Vec<Version>,
    /// The published versions that would do, ascending.
    pub acceptable: Vec<Version>,
    /// The locked copies that are affected too, but cannot move.
    pub kept: Vec<Version>,
    /// A parent that holds it back is overruled, not raised.
    pub forced: bool,
}

impl Upgrade {
    /// The versions that a copy may move to. None is a downgrade.
    pub fn choices(&self, copy: &Version) -> &[Version] {
        &self.acceptable[self.acceptable.partition_point(|version| version <= copy)..]
    }

    /// Whether some copy must leave its line of compatible versions.
    pub fn is_major(&self) -> bool {
        self.from.iter().any(|copy| {
            self.choices(copy).first().is_none_or(|next| !next.is_compatible_with(copy))
        })
    }
}

/// Some package managers can be given the moment, and the others the versions. The default holds nothing back.
#[derive(Debug, Clone, Default)]
pub struct CutOff {
    pub before: Option<Millis>,
    pub pins: Vec<Pin>,
}

/// A package that came at too new a version, and the newest that will do.
#[derive(Debug, Clone)]
pub struct Pin {
    pub name: String,
    pub from: Version,
    pub to: Version,
}

/// Why an upgrade cannot be made.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Obstacle {
    pub reason: String,
    /// Time alone will remove it.
    pub is_temporary: bool,
}

impl From<String> for Obstacle {
    fn from(reason: String) -> Self {
        Self { reason, is_temporary: false }
    }
}
