//! What manifests and build scripts declare, and which of it no lockfile pins.

mod cargo;
mod composer;
mod gradle;
mod locks;
mod npm;
mod nuget;
mod python;
mod ruby;
mod unsupported;

use std::collections::{BTreeMap, BTreeSet};

use nightmend_core::files::{EntryKind, Files};
use nightmend_core::finding::{Hides, Problem};
use nightmend_core::package::Ecosystem;
use nightmend_core::paths;
use nightmend_core::text::first_few;

use crate::lockfile::Entry;
use crate::project::{Found, own_paths};
use crate::version::Version;
use locks::{Lock, Locks};

const FORMATS: [&Format; 14] = [
    &npm::PACKAGE_JSON,
    &python::PYPROJECT,
    &python::SETUP_PY,
    &python::SETUP_CFG,
    &python::PIPFILE,
    &python::REQUIREMENTS_IN,
    &cargo::CARGO_TOML,
    &composer::COMPOSER_JSON,
    &ruby::GEMFILE,
    &ruby::GEMSPEC,
    &gradle::BUILD_SCRIPT,
    &gradle::CATALOG,
    &nuget::PROJECT,
    &nuget::CENTRAL_VERSIONS,
];

/// The manifests in these are those of installed packages, which a lockfile further up speaks for.
const INSTALLED: [&str; 5] = ["vendor", "_vendor", "bower_components", "Pods", ".yarn"];

struct Format {
    ecosystem: Ecosystem,
    recognises: fn(path: &str) -> bool,
    /// `None` if it is malformed.
    read: fn(text: &str) -> Option<Manifest>,
    /// Whether a locked version answers a range. One that cannot be read admits any.
    admits: fn(range: &str, version: &Version) -> bool,
    /// It lists versions for the projects below it, and has no lockfile of its own.
    is_catalog: bool,
    /// What writes its lockfile.
    command: &'static str,
}

#[derive(Default)]
struct Manifest {
    /// Of the package that it describes.
    name: Option<String>,
    /// Those from the repository itself are left out.
    dependencies: Vec<Dependency>,
    /// It has others, which only running it would name.
    has_more: bool,
    /// The packages whose versions it forces, whatever any manifest asks for.
    overrides: Vec<String>,
}

#[derive(Default)]
struct Dependency {
    /// Normalised.
    name: String,
    range: String,
    /// The one version that the range stands for.
    pin: Option<String>,
    line: u32,
    dev: Option<bool>,
    /// A lockfile may rightly lack it, as when it is for another platform.
    is_conditional: bool,
    /// It comes from git or a URL.
    is_foreign: bool,
}

/// A file with dependencies that no lockfile pins.
#[derive(Debug, Default)]
pub struct Unlocked {
    /// `None` for one that nightmend does not read.
    pub ecosystem: Option<Ecosystem>,
    /// Those that it pins itself.
    pub pins: Vec<Entry>,
    pub unpinned: Vec<String>,
    /// Those of them that come from no registry.
    pub foreign: Vec<String>,
    pub problem: Option<Problem>,
}

/// By path.
pub fn unlocked(files: &dyn Files, found: &BTreeMap<String, Found>) -> BTreeMap<String, Unlocked> {
    let is_installed = |path: &str| {
        paths::parent(path).split('/').any(|folder| INSTALLED.contains(&folder))
            || files.has(&paths::join(paths::parent(path), ".cargo-checksum.json"))
    };
    let is_own = |path: &str| {
        !found.contains_key(path) && files.listing()[path] != EntryKind::Link && !is_installed(path)
    };
    let (mut all, mut manifests) = (BTreeMap::new(), Vec::new());
    for path in own_paths(files) {
        if let Some(format) = FORMATS.iter().find(|format| (format.recognises)(path)) {
            manifests.extend(is_own(path).then(|| (path, *format, read(format, files, path))));
        } else if unsupported::recognises(path) && is_own(path) {
            all.extend(unsupported::read(files, path).map(|one| (path.clone(), one)));
        }
    }
    let named = manifests.iter().filter_map(|(_, format, manifest)| {
        Some((format.ecosystem, manifest.as_ref().ok()?.name.clone()?))
    });
    let overrides = manifests.iter().filter_map(|(path, _, manifest)| {
        Some((paths::parent(path), manifest.as_ref().ok()?.overrides.as_slice()))
    });
    let (own_packages, locks) = (BTreeSet::from_iter(named), Locks::of(files, found, overrides));
    for (path, format, manifest) in manifests {
        let unlocked = match manifest {
            Ok(mut manifest) => {
                let locks = locks.serving(format, path, manifest.name.as_deref());
                manifest.dependencies.retain(|Dependency { name, .. }| match locks.is_empty() {
                    true => manifest.name.as_ref() != Some(name),
                    false => !own_packages.contains(&(format.ecosystem, name.clone())),
                });
                compare(format, path, manifest, &locks)
            }
            Err(cause) => Unlocked {
                ecosystem: Some(format.ecosystem),
                problem: Some(Problem::unread(path, cause).hiding(Hides::Dependencies)),
                ..Unlocked::default()
            },
        };
        if unlocked.problem.is_some() || !unlocked.pins.is_empty() {
            all.insert(path.clone(), unlocked);
        }
    }
    all
}

fn read(format: &Format, files: &dyn Files, path: &str) -> Result<Manifest, String> {
    let text = files.text(path).map_err(|error| error.to_string())?.unix();
    match text.trim() {
        "" => Ok(Manifest::default()),
        _ => (format.read)(&text)
            .ok_or("is malformed, so its dependencies were not checked; mend it".to_owned()),
    }
}

fn compare(format: &Format, path: &str, manifest: Manifest, locks: &[&Lock<'_>]) -> Unlocked {
    let mut unlocked = Unlocked { ecosystem: Some(format.ecosystem), ..Unlocked::default() };
    let mut lacking = BTreeSet::new();
    for wanted in manifest.dependencies {
        if locks.iter().any(|lock| lock.answers(format, &wanted)) {
            continue;
        }
        let is_due = locks.is_empty() || !wanted.is_conditional;
        lacking.extend(is_due.then(|| wanted.name.clone()));
        let Dependency { name, pin, line, dev, is_foreign, .. } = wanted;
        match pin.filter(|pin| Version::parse(format.ecosystem, pin).is_some()) {
            Some(version) => {
                let direct = Some(true);
                unlocked.pins.push(Entry { name, version, line, direct, dev, ..Entry::default() });
            }
            None if is_due => {
                unlocked.foreign.extend(is_foreign.then(|| name.clone()));
                unlocked.unpinned.push(name);
            }
            None => {}
        }
    }
    let command = format.command;
    let message = match locks {
        [] if lacking.is_empty() && !manifest.has_more => None,
        [] if unlocked.pins.is_empty() => Some(format!(
            "has no lockfile, so its dependencies were not checked; commit one from `{command}`"
        )),
        [] => Some(format!(
            "has no lockfile, so only its exact pins were checked; commit one from `{command}`"
        )),
        // A lockfile that could not be read has said so itself.
        _ if lacking.is_empty() || locks.iter().any(|lock| lock.is_damaged()) => None,
        [lock, ..] => Some(format!(
            "asks for {} in a version that {} does not have, so only exact pins were checked; lock again",
            first_few(&lacking, 5),
            lock.path
        )),
    };
    Unlocked { problem: message.map(|message| Problem::unpinned(path, message)), ..unlocked }
}

/// For tools that take a stated version as the least that will do.
fn is_at_least(ecosystem: Ecosystem, least: &str, version: &Version) -> bool {
    !is_plain_version(least)
        || Version::parse(ecosystem, least).is_none_or(|least| *version >= least)
}

/// No range, wildcard or variable.
fn is_plain_version(text: &str) -> bool {
    crate::pattern!(r"^v?\d+(\.\d+)*([.-]?[A-WYZa-wyz][\w.-]*)?$").is_match(text)
}

#[cfg(test)]
mod tests;
