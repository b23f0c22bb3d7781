//! The declared dependencies that no lockfile pins.

use std::collections::{BTreeMap, BTreeSet};

use nightmend_core::text::first_few;
use nightmend_core::{Ecosystem, EntryKind, Files, Hides, Problem, paths};

use crate::lockfile::Entry;
use crate::locks::{Lock, Locks};
use crate::manifest::{Dependency, Manifest, ManifestFormat, Unlocked};
use crate::reader::{Found, Reader};
use crate::readers::Readers;
use crate::reading::own_paths;
use crate::unsupported;

/// The manifests in these are those of installed packages, which a lockfile further up speaks for.
const VENDORED: [&str; 4] = ["vendor", "_vendor", "bower_components", "Pods"];

impl Readers {
    /// By path.
    pub fn unlocked(
        self,
        files: &dyn Files,
        found: &BTreeMap<String, Found>,
    ) -> BTreeMap<String, Unlocked> {
        let is_vendored = |path: &str| {
            let mut folders = paths::parent(path).split('/');
            folders.any(|folder| VENDORED.contains(&folder) || Ecosystem::holds_packages(folder))
                || self.all().any(|reader| reader.is_vendored(files, path))
        };
        let is_own = |path: &str| {
            !found.contains_key(path)
                && files.listing()[path] != EntryKind::Link
                && !is_vendored(path)
        };
        let formats = self.all().flat_map(|reader| {
            reader.known_files().manifest_formats.iter().map(move |one| (reader, one))
        });
        let formats = Vec::from_iter(formats);
        let partial = self.all().flat_map(|reader| reader.known_files().partial_formats);
        let partial = Vec::from_iter(partial.chain([&unsupported::FORMAT]));
        let (mut all, mut manifests) = (BTreeMap::new(), Vec::new());
        for path in own_paths(files) {
            if let Some(&(reader, format)) = formats.iter().find(|(_, one)| (one.recognises)(path))
            {
                manifests.extend(
                    is_own(path).then(|| (path, reader, format, read(format, files, path))),
                );
            } else if let Some(format) = partial.iter().find(|one| (one.recognises)(path))
                && is_own(path)
            {
                all.extend((format.read)(files, path).map(|one| (path.clone(), one)));
            }
        }
        let named = manifests.iter().filter_map(|(_, reader, _, manifest)| {
            Some((reader.ecosystem(), manifest.as_ref().ok()?.name.clone()?))
        });
        let overrides = manifests.iter().filter_map(|(path, .., manifest)| {
            Some((paths::parent(path), manifest.as_ref().ok()?.overrides.as_slice()))
        });
        let (own_packages, locks) =
            (BTreeSet::from_iter(named), Locks::of(files, found, overrides));
        for (path, reader, format, manifest) in manifests {
            let ecosystem = reader.ecosystem();
            let unlocked = match manifest {
                Ok(mut manifest) => {
                    let locks = locks.serving(ecosystem, format, path, manifest.name.as_deref());
                    manifest.dependencies.retain(|Dependency { name, .. }| {
                        match locks.is_empty() {
                            true => manifest.name.as_ref() != Some(name),
                            false => !own_packages.contains(&(ecosystem, name.clone())),
                        }
                    });
                    compare(reader, format, path, manifest, &locks)
                }
                Err(cause) => Unlocked {
                    ecosystem: Some(ecosystem),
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
}

fn read(format: &ManifestFormat, files: &dyn Files, path: &str) -> Result<Manifest, String> {
    let text = files.text(path).map_err(|error| error.to_string())?.unix();
    match text.trim() {
        "" => Ok(Manifest::default()),
        _ => (format.read)(&text)
            .ok_or("is malformed, so its dependencies were not checked; mend it".to_owned()),
    }
}

fn compare(
    reader: &dyn Reader,
    format: &ManifestFormat,
    path: &str,
    manifest: Manifest,
    locks: &[&Lock<'_>],
) -> Unlocked {
    let mut unlocked = Unlocked { ecosystem: Some(reader.ecosystem()), ..Unlocked::default() };
    let mut lacking = BTreeSet::new();
    for wanted in manifest.dependencies {
        if locks.iter().any(|lock| lock.answers(format, &wanted)) {
            continue;
        }
        let is_due = locks.is_empty() || !wanted.is_conditional;
        lacking.extend(is_due.then(|| wanted.name.clone()));
        let Dependency { name, pin, line, dev, is_foreign, .. } = wanted;
        match pin.filter(|pin| reader.version(pin).is_some()) {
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
