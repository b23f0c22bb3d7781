//! Third-party packages.

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

word_enum! {
    /// Spelled as OSV spells them.
    Ecosystem {
        PyPi = "PyPI", Npm = "npm", Cargo = "crates.io", Go = "Go",
        Maven = "Maven", NuGet = "NuGet", Packagist = "Packagist", RubyGems = "RubyGems"
    }
}

impl Ecosystem {
    /// The one spelling under which a package is matched and reported.
    pub fn normalise(self, name: &str) -> String {
        match self {
            Self::PyPi => {
                let words = name.split(['-', '_', '.']).filter(|word| !word.is_empty());
                words.collect::<Vec<_>>().join("-").to_ascii_lowercase()
            }
            Self::NuGet | Self::Packagist => name.to_ascii_lowercase(),
            Self::Npm | Self::Cargo | Self::Go | Self::Maven | Self::RubyGems => name.to_owned(),
        }
    }
}

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, ToSchema)]
pub struct PackageVersion {
    pub ecosystem: Ecosystem,
    pub name: String,
    pub version: String,
}

/// One row of a repository's inventory.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct LockedPackage {
    #[serde(flatten)]
    pub package: PackageVersion,
    pub path: String,
    pub line: u32,
    /// Whether the project asks for it by name; `None` where the files do not say.
    pub direct: Option<bool>,
    /// Whether only development needs it; `None` where the files do not say.
    pub dev: Option<bool>,
}
