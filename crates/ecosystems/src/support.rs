//! The one trait behind which an ecosystem stands.

use std::collections::BTreeMap;

use async_trait::async_trait;
use nightmend_core::{Edits, FileChange, Files, Move, paths};
use nightmend_packages::judge::Guarded;
use nightmend_packages::{Found, Project, paths_below, pattern};
use nightmend_testenv::{Result, Runtime, TestEnv};

/// By the file or folder that is replaced as a whole, what the project's own tools write there.
pub type Generated = BTreeMap<String, Edits>;

/// A revision, with its lockfiles by path.
#[derive(Clone, Copy)]
pub struct Snapshot<'a> {
    pub files: &'a dyn Files,
    pub lockfiles: &'a BTreeMap<String, Found>,
}

/// How a repository's [generated paths](Support::generated_paths) follow its packages.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum CopyKind {
    /// Always in step with the lockfile.
    Vendored,
    /// The same, and an install compares them with the real packages.
    CheckedOnInstall,
    /// Built from the project's code and its packages, perhaps only for releases.
    Bundled,
}

/// It reads packages (`Reader`), plans tests (`Conventions`), finds its tools (`Tooling`) and runs
/// them ([`Runtime`]). The methods here judge what a patch does to its files.
#[async_trait]
pub trait Support: Runtime {
    fn guarded(&self) -> &'static Guarded {
        &Guarded::NONE
    }

    /// Where the tests start that a source file holds.
    fn inline_tests(&self, _path: &str, _text: &str) -> Option<usize> {
        None
    }

    /// Whether a lockfile is compiled from this file.
    fn is_lockfile_source(&self, _revision: Snapshot<'_>, _path: &str) -> bool {
        false
    }

    /// Whether the package manager writes this file along with a lockfile.
    fn follows_lockfile(&self, _revision: Snapshot<'_>, _path: &str) -> bool {
        false
    }

    /// Why no upgrade explains the change to such a file, if none does.
    fn follower_objection(
        &self,
        _base: Snapshot<'_>,
        _candidate: Snapshot<'_>,
        _file: &FileChange,
    ) -> Option<String> {
        None
    }

    /// The packages whose versions a script or an image changes, if it changes nothing else.
    fn repinned(
        &self,
        _base: &dyn Files,
        _candidate: &dyn Files,
        _path: &str,
    ) -> Option<Vec<String>> {
        None
    }

    /// How often the files beside a lockfile overrule what is asked of a package.
    fn overrides(&self, _files: &dyn Files, _lockfile: &str, _package: &str) -> usize {
        0
    }

    /// Whether its resolver chooses by the runtime that it runs on, and so needs the tests' own.
    fn resolves_by_runtime(&self) -> bool {
        false
    }

    /// What to do about a package that no registry lists.
    fn advice_for_unlisted(&self, _package: &str) -> Option<&'static str> {
        None
    }

    /// Whether a package that the lockfile has stopped naming may still be built in.
    fn builds_dropped_packages(&self) -> bool {
        false
    }

    /// If so, says which of these comes back.
    async fn returning_package(
        &self,
        _env: &TestEnv<'_>,
        _dropped: &[Move],
    ) -> Result<Option<String>> {
        Ok(None)
    }

    fn copies(&self) -> CopyKind {
        CopyKind::Vendored
    }

    /// The files and folders that are generated from a project's packages.
    fn generated_paths(&self, _files: &dyn Files, _project: &Project) -> Vec<String> {
        Vec::new()
    }

    /// Vendors or bundles this revision's packages afresh. Bundling runs the repository's code.
    async fn generate(&self, _env: &TestEnv<'_>) -> Result<Generated> {
        Ok(Generated::new())
    }

    /// The bundles that have, or may well have, these packages' code in them.
    fn bundles_with(&self, _files: &dyn Files, _project: &Project, _moves: &[Move]) -> Vec<String> {
        Vec::new()
    }

    /// Whether a committed file is a copy of this release.
    fn is_copy(&self, _files: &dyn Files, _path: &str, _package: &str, _version: &str) -> bool {
        false
    }

    /// A file beside the lockfiles that installs exactly this release.
    fn pinned_in(
        &self,
        _files: &dyn Files,
        _project: &Project,
        _package: &str,
        _version: &str,
    ) -> Option<String> {
        None
    }
}

impl dyn Support {
    /// A file that still pins or holds a version that the package leaves, and that nothing here makes anew.
    pub fn stale_copy(&self, files: &dyn Files, project: &Project, moved: &Move) -> Option<String> {
        let (name, nested) = (&moved.package, Vec::from_iter(project.nested_folders(files)));
        let is_own = |path: &&str| {
            !pattern!(r"(^|/)(tests?|__tests__|spec|fixtures|testdata)/").is_match(path)
                && nested.iter().all(|other| paths::below(other, path).is_none())
        };
        moved.from.iter().find_map(|version| {
            let holds = |path: &&str| self.is_copy(files, path, name, version);
            let copy = paths_below(files, &project.folder).filter(holds).find(is_own);
            let copy = copy.map(|path| format!("{path} is a committed copy of {name} {version}"));
            let pin = || self.pinned_in(files, project, name, version);
            copy.or_else(|| Some(format!("{} also pins {name} {version}", pin()?)))
        })
    }
}

pub(crate) fn one_by_one(files: Edits) -> Generated {
    files.into_iter().map(|(path, content)| (path.clone(), [(path, content)].into())).collect()
}
