//! Telling the files that only repeat a lockfile's pins.

use std::collections::BTreeSet;

use nightmend_core::{Files, paths};
use nightmend_packages::{Entry, Format, Lockfile, Shared, pattern, project};

use super::family::{is_requirements_file, project_folder};
use crate::python::pylock::PYLOCK;
use crate::python::{PyPi, version};

const LOCKS: [&str; 4] = ["uv.lock", "poetry.lock", "pdm.lock", "Pipfile.lock"];

/// The arguments of the `uv export` that a file's header records.
pub(crate) fn uv_arguments(text: &str) -> Option<Vec<String>> {
    shlex::split(&pattern!(r"\A(?:#.*\n){0,3}#\s+uv export\b(.*)").captures(text)?[1])
}

fn read(files: &dyn Files, path: &str) -> Option<Lockfile> {
    project::read(&PyPi, project::format_of(&PyPi, path)?, files, path, &Shared::default()).ok()
}

/// The lockfile whose pins this file repeats. One that has drifted from it stands alone.
pub(crate) fn lock_of(files: &dyn Files, path: &str) -> Option<String> {
    if !is_requirements_file(path) && !PYLOCK.recognises(path) {
        return None;
    }
    let own_folder = project_folder(path);
    let locks =
        paths::ancestors(own_folder).flat_map(|folder| LOCKS.map(|name| paths::join(folder, name)));
    let mut locks = locks.filter(|lock| files.has(lock)).peekable();
    locks.peek()?;
    let says_so = uv_arguments(&files.text_or_empty(path)).is_some();
    let export = read(files, path).filter(|export| {
        !export.entries.is_empty()
            && export.includes.is_empty()
            && (says_so || (export.unpinned.is_empty() && is_requirements_file(path)))
    })?;
    locks.filter(|lock| says_so || paths::parent(lock) == own_folder).find(|lock| {
        let locked = read(files, lock).unwrap_or_default();
        let pins = BTreeSet::from_iter(locked.entries.iter().map(pin));
        export.entries.iter().all(|entry| pins.contains(&pin(entry)))
    })
}

fn pin(entry: &Entry) -> (&str, Option<nightmend_packages::Version>) {
    (&entry.name, version(&entry.version))
}
