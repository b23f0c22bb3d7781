//! Which lockfiles speak for a manifest, and what they have.

use std::cell::OnceCell;
use std::collections::{BTreeMap, BTreeSet};

use nightmend_core::files::Files;
use nightmend_core::finding::ProblemKind;
use nightmend_core::package::Ecosystem;
use nightmend_core::paths;

use super::{Dependency, Format};
use crate::lockfile::Lockfile;
use crate::maven::{GRADLE, VERIFICATION, gradle};
use crate::project::Found;
use crate::python::requirements::discovery;
use crate::version::Version;
use crate::{Manager, npm};

pub(super) struct Lock<'a> {
    pub path: &'a str,
    ecosystem: Ecosystem,
    /// That of its project.
    folder: String,
    lockfile: &'a Lockfile,
    versions: BTreeMap<&'a str, Vec<&'a str>>,
    overridden: BTreeSet<String>,
    text: OnceCell<String>,
    workspaces: OnceCell<Vec<String>>,
}

pub(super) struct Locks<'a> {
    files: &'a dyn Files,
    all: Vec<Lock<'a>>,
}

impl<'a> Locks<'a> {
    /// `overrides` are by the folder of the manifest that has them.
    pub fn of<'m>(
        files: &'a dyn Files,
        found: &'a BTreeMap<String, Found>,
        overrides: impl Iterator<Item = (&'m str, &'m [String])>,
    ) -> Self {
        let overrides = Vec::from_iter(overrides.filter(|(_, names)| !names.is_empty()));
        let lock = |(path, Found { manager, lockfile }): (&'a String, &'a Found)| {
            let folder = match manager.ecosystem() {
                Ecosystem::Maven if VERIFICATION.recognises(path) => {
                    paths::parent(paths::parent(path)).to_owned()
                }
                // A `pom.xml` says nothing of the Gradle build beside it.
                Ecosystem::Maven if !GRADLE.recognises(path) => return None,
                Ecosystem::Maven => gradle::locked_folder(path)?.to_owned(),
                _ => manager.project_of(files, path).0,
            };
            let mut versions = BTreeMap::<&str, Vec<&str>>::new();
            for entry in &lockfile.entries {
                versions.entry(&entry.name).or_default().push(&entry.version);
            }
            let beside = overrides.iter().filter(|(place, _)| *place == folder);
            let mut overridden: BTreeSet<_> =
                beside.flat_map(|(_, names)| names.to_vec()).collect();
            overridden.extend(super::npm::workspace_overrides(files, &folder));
            let (ecosystem, text, workspaces) =
                (manager.ecosystem(), OnceCell::new(), OnceCell::new());
            Some(Lock { path, ecosystem, folder, lockfile, versions, overridden, text, workspaces })
        };
        Self { files, all: found.iter().filter_map(lock).collect() }
    }

    /// Those of its own project, or else those further up that take it in. `name` is its package's.
    pub fn serving(&self, format: &Format, path: &str, name: Option<&str>) -> Vec<&Lock<'a>> {
        let folder = match format.ecosystem {
            Ecosystem::PyPi if path.ends_with(".in") => discovery::home(path),
            Ecosystem::Maven if format.is_catalog => paths::parent(paths::parent(path)),
            _ => paths::parent(path),
        };
        let alike = self.all.iter().filter(|lock| lock.ecosystem == format.ecosystem);
        let is_its_own = |lock: &&Lock| {
            lock.folder == folder
                || paths::parent(lock.path) == folder
                || (lock.ecosystem == Ecosystem::PyPi && discovery::home(lock.path) == folder)
                || (format.is_catalog && paths::below(folder, lock.path).is_some())
        };
        match Vec::from_iter(alike.clone().filter(is_its_own)) {
            own if own.is_empty() => {
                alike.filter(|lock| self.takes_in(lock, folder, name)).collect()
            }
            own => own,
        }
    }

    /// An example or a tool that merely lies below a lockfile is installed without it.
    fn takes_in(&self, lock: &Lock<'_>, folder: &str, name: Option<&str>) -> bool {
        let Some(member) = paths::below(&lock.folder, folder) else { return false };
        let text = || lock.text.get_or_init(|| self.files.text_or_empty(lock.path));
        let names_folder = || {
            text().match_indices(member).any(|(at, _)| {
                let (before, after) = (&text()[..at], &text()[at + member.len()..]);
                before.trim_end_matches("./").ends_with(['"', '\'', ' ', ':', '\n'])
                    && after.trim_start_matches('/').starts_with(['"', '\'', ':', '[', '\n'])
            })
        };
        match lock.ecosystem {
            Ecosystem::Maven => VERIFICATION.recognises(lock.path),
            Ecosystem::NuGet | Ecosystem::Go => false,
            Ecosystem::Cargo => {
                name.is_some_and(|name| text().contains(&format!("name = \"{name}\"")))
            }
            Ecosystem::Npm => {
                let listed = lock.workspaces.get_or_init(|| npm::workspaces(self.files, lock.path));
                listed.iter().any(|one| one == member) || names_folder()
            }
            Ecosystem::PyPi | Ecosystem::Packagist | Ecosystem::RubyGems => names_folder(),
        }
    }
}

impl Lock<'_> {
    pub fn is_damaged(&self) -> bool {
        self.lockfile.problems.iter().any(|problem| problem.kind == ProblemKind::Unread)
    }

    /// Whether it has the dependency, or has itself said that it does not pin it.
    pub fn answers(&self, format: &Format, wanted: &Dependency) -> bool {
        let Dependency { name, range, pin, .. } = wanted;
        let fits = |version: &&str| {
            let version = Version::parse(self.ecosystem, version);
            self.overridden.contains(name) || version.is_none_or(|one| (format.admits)(range, &one))
        };
        match self.versions.get(name.as_str()) {
            Some(versions) => versions.iter().any(fits),
            None => {
                self.lockfile.provided.contains(name)
                    || self.lockfile.foreign.contains(name)
                    || (pin.is_none() && self.lockfile.unpinned.contains(name))
            }
        }
    }
}
