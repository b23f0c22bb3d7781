//! One folder per package ecosystem: read, compare versions, upgrade, install, test.

mod blocklist;
mod cargo;
mod choice;
mod companions;
mod composer;
mod copies;
mod cut_off;
mod env;
mod failure;
mod go;
mod inquiry;
mod languages;
mod lift;
mod limits;
pub mod lockfile;
mod maven;
mod npm;
mod nuget;
pub mod plan;
mod project;
mod python;
mod read_only;
mod reading;
mod registry;
pub mod results;
mod rubygems;
mod services;
mod testing;
mod toml_text;
mod toolbox;
mod unlocked;
pub mod version;
mod xml;
mod xml_reports;

#[cfg(test)]
mod tests;

use async_trait::async_trait;
use nightmend_config::settings::{DockerSettings, Toolchains};
use nightmend_core::files::{Edits, Files};
use nightmend_core::package::Ecosystem;
use nightmend_core::paths;
use nightmend_core::stage::Fault;
use nightmend_core::time::Millis;
use nightmend_sandbox::Command;

pub use blocklist::Blocklist;
pub use copies::Generated;
pub use cut_off::{CutOff, Pin};
pub use env::{DatedInstall, TestEnv};
pub use go::STANDARD_LIBRARY;
pub use limits::{Obstacle, ProjectLimits};
pub use npm::{overridden_name, yaml_leaves};
pub use project::{
    Found, Project, all_projects, ecosystem_of_source, lockfiles, projects_for_paths,
};
pub use python::{python_program, repinned};
pub use registry::{Catalogue, Registry, Release};
pub use services::Stock;
pub use testing::Start;
pub use toolbox::{Toolbox, Toolchain};
pub use unlocked::{Unlocked, unlocked};
pub use xml::xml_leaves;

use inquiry::Place;
use lockfile::Lockfile;
use reading::Shared;
use results::TestRun;
use version::Version;

/// In order of preference, where one folder has several.
const MANAGERS: &[&dyn Manager] = &[
    &python::Uv,
    &python::Poetry,
    &python::Requirements,
    &python::PIPENV,
    &python::PDM,
    &python::PYLOCK,
    &npm::Pnpm,
    &npm::Yarn,
    &npm::Bun,
    &npm::Npm,
    &cargo::Cargo,
    &go::Go,
    &maven::MAVEN,
    &maven::GRADLE,
    &maven::VERIFICATION,
    &nuget::NUGET,
    &nuget::PACKAGES_CONFIG,
    &composer::COMPOSER,
    &rubygems::BUNDLER,
];

fn runtime(ecosystem: Ecosystem) -> &'static dyn Runtime {
    match ecosystem {
        Ecosystem::PyPi => &python::Python,
        Ecosystem::Npm => &npm::Npm,
        Ecosystem::Cargo => &cargo::Cargo,
        Ecosystem::Go => &go::Go,
        Ecosystem::Maven => &languages::JAVA,
        Ecosystem::NuGet => &languages::DOTNET,
        Ecosystem::Packagist => &languages::PHP,
        Ecosystem::RubyGems => &languages::RUBY,
    }
}

#[derive(Debug, Clone, thiserror::Error)]
pub enum EnvError {
    /// A fact about the repository, the patch or the toolchain. Trying again would not help.
    #[error("{0}")]
    Blocked(String),
    #[error(transparent)]
    Fault(#[from] Fault),
}

/// One package that must leave some versions for others.
#[derive(Debug, Clone)]
pub struct Upgrade {
    pub name: String,
    /// The locked copies that must go, ascending.
    pub from: Vec<Version>,
    /// Every version that must not be locked afterwards, in case a lifted parent brings one.
    pub affected: Vec<Version>,
    /// The published versions that would do, ascending.
    pub acceptable: Vec<Version>,
    /// The locked copies that are affected too, but cannot move.
    pub kept: Vec<Version>,
    /// A parent that holds it back is overruled, not lifted.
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

pub fn ecosystem_of_lockfile(path: &str) -> Option<Ecosystem> {
    MANAGERS.iter().find(|manager| manager.recognises(path)).map(|manager| manager.ecosystem())
}

/// A lockfile format and the tool that owns it.
#[async_trait]
pub trait Manager: Send + Sync {
    fn ecosystem(&self) -> Ecosystem;

    fn recognises(&self, path: &str) -> bool;

    /// The error reads on from the file's name: "has merge markers…".
    fn read(&self, files: &dyn Files, path: &str, text: &str) -> Result<Lockfile, String>;

    /// As `read`, for one lockfile among many that may share work.
    fn read_among(
        &self,
        files: &dyn Files,
        path: &str,
        text: &str,
        _shared: &Shared,
    ) -> Result<Lockfile, String> {
        self.read(files, path, text)
    }

    /// The folder whose tests speak for a lockfile, and the lockfiles that must move with it.
    fn project_of(&self, _files: &dyn Files, path: &str) -> (String, Vec<String>) {
        (paths::parent(path).to_owned(), vec![path.to_owned()])
    }

    fn can_upgrade(&self) -> bool {
        true
    }

    fn can_install(&self) -> bool {
        true
    }

    /// A hint that spares test runs: whether the upgrade is likely to break something.
    /// An error says that it cannot be made at all.
    async fn is_risky(&self, _site: &TestEnv<'_>, upgrade: &Upgrade) -> Result<bool, EnvError> {
        Ok(upgrade.is_major())
    }

    /// Whether it heeds [`Upgrade::forced`].
    fn can_override(&self, _site: &TestEnv<'_>) -> bool {
        false
    }

    /// Whether an install takes the newest of whatever the files do not pin.
    fn floats(&self) -> bool {
        false
    }

    /// Where it [floats](Self::floats), the names and versions that a fresh install would take today.
    async fn todays_versions(
        &self,
        _site: &TestEnv<'_>,
    ) -> Result<Vec<(String, String)>, EnvError> {
        Ok(Vec::new())
    }

    /// The smallest edits that make all of these upgrades. The caller checks that the cut-off was kept to.
    async fn upgrade(
        &self,
        env: &TestEnv<'_>,
        upgrades: &[Upgrade],
        cut_off: &CutOff,
    ) -> Result<Edits, EnvError>;

    /// Ways to install, strictest first. A candidate is held to the one that its base needed.
    fn recipes(&self, env: &TestEnv<'_>) -> Vec<&'static str>;

    async fn install(&self, env: &TestEnv<'_>, recipe: &str) -> Result<(), EnvError>;
}

/// A language's toolchain, registry and test runners.
#[async_trait]
trait Runtime: Send + Sync {
    /// The files that mark a project's folder.
    fn manifests(&self) -> &'static [&'static str];

    fn source_extensions(&self) -> &'static [&'static str];

    /// Whether a manifest asks for third-party packages.
    fn declares_dependencies(&self, manifest: &str) -> bool;

    /// Its own image, if the operator has named one.
    fn image<'a>(&self, settings: &'a DockerSettings) -> Option<&'a str>;

    /// Looks at the operator's machine or image, outside any repository.
    async fn toolchain(&self, settings: &Toolchains, place: Place) -> Result<Toolchain, EnvError>;

    /// Where the package manager of `asked` is set to download from, as settings for that of `used`.
    async fn registry(&self, asked: &Toolchain, used: &Toolchain) -> Result<Registry, EnvError>;

    /// Admits the hosts that the registry serves its files from.
    async fn admit_downloads(&self, _registry: &mut Registry) -> Result<(), EnvError> {
        Ok(())
    }

    /// Every version of a package, in any order; none if the registry does not know it.
    async fn releases(&self, registry: &Registry, name: &str) -> Result<Vec<Release>, EnvError>;

    /// For a registry whose list of releases has no dates, this asks for one.
    async fn date(
        &self,
        _registry: &Registry,
        _name: &str,
        release: &Release,
    ) -> Result<Option<Millis>, EnvError> {
        Ok(release.published)
    }

    /// The environment in which the project's commands run.
    async fn command(&self, env: &TestEnv<'_>) -> Result<Command, EnvError>;

    /// Names and versions, read from what is really on disk.
    fn installed(&self, env: &TestEnv<'_>) -> Vec<(String, String)>;

    /// Those of them that the last test run loaded; `None` if that is not known.
    fn loaded(&self, _site: &TestEnv<'_>) -> Option<Vec<(String, String)>> {
        None
    }

    /// The commands that may run the tests, to be tried until one runs some.
    fn test_commands(&self, env: &TestEnv<'_>) -> Vec<Vec<String>>;

    /// Runs one test command, learning each test's name and outcome.
    async fn run_tests(&self, env: &TestEnv<'_>, command: Command) -> Result<TestRun, EnvError>;

    /// The repository's own linter, installed if need be.
    async fn linter(&self, env: &TestEnv<'_>) -> Result<Option<Vec<String>>, EnvError>;
}

fn words(line: &str) -> Vec<String> {
    line.split_whitespace().map(str::to_owned).collect()
}

/// A regular expression that is compiled once. Each is fixed text that the tests exercise.
macro_rules! pattern {
    ($text:expr) => {{
        static PATTERN: std::sync::LazyLock<regex::Regex> =
            std::sync::LazyLock::new(|| regex::Regex::new($text).expect("a valid pattern"));
        &*PATTERN
    }};
}
use pattern;
