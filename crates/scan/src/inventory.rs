//! What takes several files to know: the locked packages, the suppressions, and what is absent.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Mutex, PoisonError};

use nightmend_config::{FILE_NAME, RepoConfig, Suppression};
use nightmend_core::digest::key;
use nightmend_core::text::first_few;
use nightmend_core::{
    Ecosystem, FileError, Files, Listing, LockedPackage, PackageVersion, Problem, Scan, Stamp,
    Unpinned, paths,
};
use nightmend_packages::{Entry, Found, Readers, Unlocked};
use serde::{Deserialize, Serialize};

use crate::unscanned;

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Slot {
    pub name: String,
    pub can_upgrade: bool,
}

/// A package, its line, and whether it is direct and for development only.
type Locked = (PackageVersion, u32, Option<bool>, Option<bool>);

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Inventory {
    /// It holds for as long as the files' names, and the files that were read, stay the same.
    names: String,
    read: BTreeMap<String, Option<Stamp>>,
    packages: BTreeMap<String, Vec<Locked>>,
    unpinned: Vec<Unpinned>,
    /// Those of them that an install would take from a registry.
    pub floating: Vec<(Ecosystem, Unpinned)>,
    unlocked: Vec<(Ecosystem, String)>,
    problems: Vec<Problem>,
    /// By lockfile.
    pub slots: BTreeMap<String, Slot>,
    /// By the file that has them.
    pub suppressions: BTreeMap<String, Vec<Suppression>>,
}

impl Inventory {
    pub fn take(readers: Readers, files: &dyn Files, with_packages: bool, earlier: &Self) -> Self {
        let names =
            key(files.listing().iter().map(|(path, kind)| format!("{}{path}", *kind as u8)));
        if names == earlier.names
            && earlier.read.iter().all(|(path, old)| old.is_some() && *old == files.stamp(path))
        {
            return earlier.clone();
        }
        let watched = Watched { files, read: Mutex::default() };
        let mut inventory =
            Self { names, problems: unscanned::problems(&watched), ..Self::default() };
        if with_packages {
            inventory.add_packages(readers, &watched);
        }
        for path in files.listing().keys().filter(|path| paths::file_name(path) == FILE_NAME) {
            match RepoConfig::read(&watched, paths::parent(path)) {
                Ok(config) => _ = inventory.suppressions.insert(path.clone(), config.suppress),
                Err(error) => inventory.problems.push(Problem::unchecked(
                    path,
                    format!("{}; none of its suppressions count", error.cause),
                )),
            }
        }
        // These quote their files, and a URL or a note there can hold a secret.
        let problems = inventory.problems.iter_mut().map(|problem| &mut problem.message);
        let names = inventory.unpinned.iter_mut().map(|unpinned| &mut unpinned.name);
        let reasons = inventory
            .suppressions
            .values_mut()
            .flatten()
            .map(|suppression| &mut suppression.reason);
        let versions = inventory
            .packages
            .values_mut()
            .flatten()
            .map(|(package, ..)| &mut package.version)
            .filter(|version| version.contains(':'));
        problems
            .chain(names)
            .chain(reasons)
            .chain(versions)
            .for_each(|text| *text = crate::mask(text));
        let read = watched.read.into_inner().unwrap_or_else(PoisonError::into_inner);
        inventory.read = read.into_iter().map(|path| (path.clone(), files.stamp(&path))).collect();
        inventory
    }

    fn add_packages(&mut self, readers: Readers, files: &dyn Files) {
        let found = readers.lockfiles(files);
        for (path, one) in &found {
            self.add_lockfile(path, one);
        }
        for path in self.packages.keys() {
            let project = readers.project_of(files, path);
            self.slots.insert(
                path.clone(),
                Slot { name: project.name().to_owned(), can_upgrade: project.can_upgrade() },
            );
        }
        readers
            .unlocked(files, &found)
            .into_iter()
            .for_each(|(path, one)| self.add_unlocked(path, one));
    }

    fn add_lockfile(&mut self, path: &str, Found { reader, lockfile, .. }: &Found) {
        self.add_locked(reader.ecosystem(), path, &lockfile.entries);
        self.problems.extend(lockfile.problems.iter().cloned());
        let locked: BTreeSet<&str> = lockfile.entries.iter().map(|entry| &*entry.name).collect();
        let unpinned: BTreeSet<&String> = lockfile.unpinned.iter().collect();
        let (stated, unknown): (Vec<&String>, Vec<&String>) =
            unpinned.iter().partition(|name| locked.contains(name.as_str()));
        if !unknown.is_empty() {
            let message = format!(
                "pins no registry version of {}, so these were not checked",
                first_few(unknown, 5)
            );
            self.problems.push(Problem::unpinned(path, message));
        }
        if !stated.is_empty() {
            let message = format!(
                "does not always pin {} to a registry's version, so only the versions that it states were checked",
                first_few(stated, 5)
            );
            self.problems.push(Problem::unpinned(path, message));
        }
        let one = |name: &String| Unpinned { path: path.to_owned(), name: name.clone() };
        self.unpinned.extend(unpinned.into_iter().map(one));
        let floating = lockfile.unpinned.iter().filter(|name| !lockfile.foreign.contains(*name));
        self.add_floating(reader.ecosystem(), path, floating);
    }

    fn add_unlocked(&mut self, path: String, unlocked: Unlocked) {
        let Unlocked { ecosystem, pins, unpinned, foreign, problem } = unlocked;
        self.problems.extend(problem);
        let Some(ecosystem) = ecosystem else { return };
        self.add_locked(ecosystem, &path, &pins);
        self.add_floating(ecosystem, &path, unpinned.iter().filter(|name| !foreign.contains(name)));
        self.unpinned
            .extend(unpinned.into_iter().map(|name| Unpinned { path: path.clone(), name }));
        self.slots.insert(path.clone(), Slot { name: path.clone(), can_upgrade: false });
        self.unlocked.push((ecosystem, path));
    }

    /// Each version of a package once.
    fn add_locked(&mut self, ecosystem: Ecosystem, path: &str, entries: &[Entry]) {
        let mut distinct: BTreeMap<(&str, &str), Locked> = BTreeMap::new();
        for entry in entries {
            let Entry { name, version, line, .. } = entry;
            let package =
                PackageVersion { ecosystem, name: name.clone(), version: version.clone() };
            let (.., direct, dev) =
                distinct.entry((name, version)).or_insert((package, *line, None, entry.dev));
            *direct = entry.direct.max(*direct);
            *dev = dev.zip(entry.dev).map(|(one, other)| one && other);
        }
        for locked in distinct.into_values() {
            self.packages.entry(path.to_owned()).or_default().push(locked);
        }
    }

    fn add_floating<'a>(
        &mut self,
        ecosystem: Ecosystem,
        path: &str,
        names: impl Iterator<Item = &'a String>,
    ) {
        let one = |name: &String| Unpinned { path: path.to_owned(), name: crate::mask(name) };
        self.floating.extend(names.map(|name| (ecosystem, one(name))));
    }

    pub fn as_scan(&self) -> Scan {
        let packages = self.packages.iter().flat_map(|(path, packages)| {
            packages.iter().cloned().map(|(package, line, direct, dev)| LockedPackage {
                package,
                path: path.clone(),
                line,
                direct,
                dev,
            })
        });
        Scan {
            packages: packages.collect(),
            unpinned: self.unpinned.clone(),
            unlocked: self.unlocked.clone(),
            problems: self.problems.clone(),
            ..Scan::default()
        }
    }
}

/// Notes which files are read through it.
struct Watched<'a> {
    files: &'a dyn Files,
    read: Mutex<BTreeSet<String>>,
}

impl Files for Watched<'_> {
    fn listing(&self) -> &Listing {
        self.files.listing()
    }

    fn bytes(&self, path: &str) -> Result<Vec<u8>, FileError> {
        if self.listing().contains_key(path) {
            self.read.lock().unwrap_or_else(PoisonError::into_inner).insert(path.to_owned());
        }
        self.files.bytes(path)
    }
}
