//! What takes several files to know: the locked packages, the suppressions, and what is absent.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Mutex, PoisonError};

use nightmend_config::repo_config::{FILE_NAME, RepoConfig};
use nightmend_config::suppression::Suppression;
use nightmend_core::digest::key;
use nightmend_core::files::{FileError, Files, Listing, Stamp};
use nightmend_core::finding::{Problem, Scan, Unpinned};
use nightmend_core::package::{Ecosystem, LockedPackage, PackageVersion};
use nightmend_core::paths;
use nightmend_packages::{Found, Readers, Unlocked};
use serde::{Deserialize, Serialize};

use crate::{dependencies, unscanned};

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
        let Scan { packages, unpinned, problems, .. } = dependencies::inventory(&found);
        self.unpinned = unpinned;
        self.problems.extend(problems);
        self.add_locked(packages);
        for path in self.packages.keys() {
            let project = readers.project_of(files, path);
            self.slots.insert(
                path.clone(),
                Slot { name: project.name().to_owned(), can_upgrade: project.can_upgrade() },
            );
        }
        for (path, Found { reader, lockfile, .. }) in &found {
            let names = lockfile.unpinned.iter().filter(|name| !lockfile.foreign.contains(*name));
            self.add_floating(reader.ecosystem(), path, names);
        }
        readers
            .unlocked(files, &found)
            .into_iter()
            .for_each(|(path, one)| self.add_unlocked(path, one));
    }

    fn add_unlocked(&mut self, path: String, unlocked: Unlocked) {
        let Unlocked { ecosystem, pins, unpinned, foreign, problem } = unlocked;
        self.problems.extend(problem);
        let Some(ecosystem) = ecosystem else { return };
        self.add_locked(dependencies::distinct(ecosystem, &path, &pins));
        self.add_floating(ecosystem, &path, unpinned.iter().filter(|name| !foreign.contains(name)));
        self.unpinned
            .extend(unpinned.into_iter().map(|name| Unpinned { path: path.clone(), name }));
        self.slots.insert(path.clone(), Slot { name: path.clone(), can_upgrade: false });
        self.unlocked.push((ecosystem, path));
    }

    fn add_locked(&mut self, packages: Vec<LockedPackage>) {
        for LockedPackage { package, path, line, direct, dev } in packages {
            self.packages.entry(path).or_default().push((package, line, direct, dev));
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
