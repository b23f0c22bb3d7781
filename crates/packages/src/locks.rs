//! Which lockfiles speak for a manifest, and what they have.

use std::collections::{BTreeMap, BTreeSet};

use nightmend_core::{Ecosystem, Files, ProblemKind, paths};

use crate::lockfile::Lockfile;
use crate::manifest::{Dependency, ManifestFormat, OuterLock};
use crate::reader::{Found, Reader};

pub(super) struct Lock<'a> {
    pub path: &'a str,
    reader: &'static dyn Reader,
    /// That of its project.
    folder: String,
    lockfile: &'a Lockfile,
    versions: BTreeMap<&'a str, Vec<&'a str>>,
    overridden: BTreeSet<String>,
    outer: OuterLock<'a>,
}

pub(super) struct Locks<'a>(Vec<Lock<'a>>);

impl<'a> Locks<'a> {
    /// `overrides` are by the folder of the manifest that has them.
    pub fn of<'m>(
        files: &'a dyn Files,
        found: &'a BTreeMap<String, Found>,
        overrides: impl Iterator<Item = (&'m str, &'m [String])>,
    ) -> Self {
        let overrides = Vec::from_iter(overrides.filter(|(_, names)| !names.is_empty()));
        let lock = |(path, found): (&'a String, &'a Found)| {
            let Found { reader, format, ref lockfile } = *found;
            let folder = reader.locked_folder(files, format, path)?;
            let mut versions = BTreeMap::<&str, Vec<&str>>::new();
            for entry in &lockfile.entries {
                versions.entry(&entry.name).or_default().push(&entry.version);
            }
            let beside = overrides.iter().filter(|(place, _)| *place == folder);
            let mut overridden: BTreeSet<_> =
                beside.flat_map(|(_, names)| names.to_vec()).collect();
            overridden.extend(reader.overrides_beside(files, &folder));
            let outer = OuterLock::new(files, path);
            Some(Lock { path, reader, folder, lockfile, versions, overridden, outer })
        };
        Self(found.iter().filter_map(lock).collect())
    }

    /// Those of its own project, or else those further up that take it in. `name` is its package's.
    pub fn serving(
        &self,
        ecosystem: Ecosystem,
        format: &ManifestFormat,
        path: &str,
        name: Option<&str>,
    ) -> Vec<&Lock<'a>> {
        let folder = (format.folder)(path);
        let alike = self.0.iter().filter(|lock| lock.reader.ecosystem() == ecosystem);
        let is_its_own = |lock: &&Lock| {
            [&lock.folder, paths::parent(lock.path), lock.reader.served_folder(lock.path)]
                .contains(&folder)
                || (format.is_catalog && paths::below(folder, lock.path).is_some())
        };
        // An example or a tool that merely lies below a lockfile is installed without it.
        let takes_it_in = |lock: &&Lock| {
            paths::below(&lock.folder, folder)
                .is_some_and(|member| lock.reader.has_member(&lock.outer, member, name))
        };
        match Vec::from_iter(alike.clone().filter(is_its_own)) {
            own if own.is_empty() => alike.filter(takes_it_in).collect(),
            own => own,
        }
    }
}

impl Lock<'_> {
    pub fn is_damaged(&self) -> bool {
        self.lockfile.problems.iter().any(|problem| problem.kind == ProblemKind::Unread)
    }

    /// Whether it has the dependency, or has itself said that it does not pin it.
    pub fn answers(&self, format: &ManifestFormat, wanted: &Dependency) -> bool {
        let Dependency { name, range, pin, .. } = wanted;
        let fits = |version: &&str| {
            let version = self.reader.version(version);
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
