//! Third-party packages.

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

/// What every stage may need to know of an ecosystem. It is the `names.rs` in that ecosystem's folder.
pub struct Names {
    /// The type in a package URL.
    pub purl_type: &'static str,
    /// What other scanners' reports call it or its lockfiles, in lower case.
    pub aliases: &'static [&'static str],
    /// The one spelling under which a package is matched and reported.
    pub normalise: fn(name: &str) -> String,
    /// What joins a package's group to its own name, if not a slash.
    pub group_separator: Option<char>,
    /// A version as another scanner wrote it, less its prefix.
    pub bare_version: fn(version: &str) -> &str,
    /// The prefix of a package's version in a package URL.
    pub purl_prefix: fn(name: &str) -> &'static str,
    /// Whether one lockfile serves the manifests in the folders below it.
    pub has_workspaces: bool,
    /// The folders that packages are installed into.
    pub install_folders: &'static [&'static str],
    /// Other folders that hold copies of packages.
    pub vendor_folders: &'static [&'static str],
    /// The endings of files that are full of checksums, where the name does not say "lock".
    pub checksum_files: &'static [&'static str],
    /// Folders under `/usr` that may hold its tools' tokens, and that no sandbox sees.
    pub hidden_folders: &'static [&'static str],
    /// Its programs that Windows has only as scripts for a shell.
    pub shell_scripts: &'static [&'static str],
    /// `None` if its projects are only read, and never tested.
    pub toolchain: Option<ToolchainNames>,
}

/// The settings `toolchains.KEY`, `toolchains.KEYs` and `docker.KEY_image`.
pub struct ToolchainNames {
    pub key: &'static str,
    pub language: &'static str,
    /// The default program.
    pub program: &'static str,
    /// Where further versions are looked for by default. With none, it has no such setting.
    pub more_programs: &'static [&'static str],
    /// For the manual.
    pub note: &'static str,
}

impl Names {
    pub const DEFAULT: Self = Self {
        purl_type: "",
        aliases: &[],
        normalise: str::to_owned,
        group_separator: None,
        bare_version: |version| version,
        purl_prefix: |_| "",
        has_workspaces: false,
        install_folders: &[],
        vendor_folders: &[],
        checksum_files: &[],
        hidden_folders: &[],
        shell_scripts: &[],
        toolchain: None,
    };
}

/// The registry of ecosystems: each one's folder in `crates/ecosystems/src`, and its name in OSV.
#[macro_export]
macro_rules! with_ecosystems {
    ($then:ident) => {
        $then! {
            python: PyPi = "PyPI",
            npm: Npm = "npm",
            cargo: Cargo = "crates.io",
            go: Go = "Go",
            maven: Maven = "Maven",
            nuget: NuGet = "NuGet",
            composer: Packagist = "Packagist",
            rubygems: RubyGems = "RubyGems",
        }
    };
}

macro_rules! declare {
    ($($folder:ident: $variant:ident = $word:tt,)+) => {
        word_enum! {
            /// Spelled as OSV spells them.
            Ecosystem { $($variant = $word),+ }
        }

        impl Ecosystem {
            pub const fn names(self) -> &'static Names {
                match self {
                    $(Self::$variant => &include!(concat!("../../ecosystems/src/", stringify!($folder), "/names.rs")),)+
                }
            }
        }
    };
}
with_ecosystems!(declare);

impl Ecosystem {
    pub fn normalise(self, name: &str) -> String {
        (self.names().normalise)(name)
    }

    pub fn is_install_folder(name: &str) -> bool {
        Self::ALL.iter().any(|one| one.names().install_folders.contains(&name))
    }

    /// Whether a folder of this name holds installed or copied packages.
    pub fn holds_packages(name: &str) -> bool {
        Self::is_install_folder(name)
            || Self::ALL.iter().any(|one| one.names().vendor_folders.contains(&name))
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
