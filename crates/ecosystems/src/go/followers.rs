//! The files that follow from a `go.mod`: its `go.sum`, and the copies in `vendor`.

use std::collections::{BTreeSet, HashMap};

use nightmend_core::{FileChange, paths};

use super::{MODULE, SUMS};
use crate::support::Snapshot;

const VENDOR_LIST: &str = "modules.txt";

/// The `go.mod` that a file follows from, and its path inside `vendor` if it lies there.
pub(super) fn module_of<'p>(
    revision: Snapshot<'_>,
    path: &'p str,
) -> Option<(String, Option<&'p str>)> {
    let module = |folder| {
        Some(paths::join(folder, MODULE)).filter(|file| revision.lockfiles.contains_key(file))
    };
    let mut vendors = paths::ancestors(path).filter(|folder| {
        paths::file_name(folder) == "vendor"
            && revision.files.has(&paths::join(folder, VENDOR_LIST))
    });
    vendors
        .find_map(|vendor| Some((module(paths::parent(vendor))?, paths::below(vendor, path))))
        .or_else(|| {
            Some((module(paths::parent(path)).filter(|_| paths::file_name(path) == SUMS)?, None))
        })
}

/// What is vendored is compared with the real modules when the candidate is installed.
pub(super) fn objection(
    base: Snapshot<'_>,
    candidate: Snapshot<'_>,
    file: &FileChange,
) -> Option<String> {
    let (module, vendored) = module_of(base, &file.path)?;
    let Some(inside) = vendored else { return altered_checksum(base, candidate, file) };
    if inside == VENDOR_LIST && file.after.is_none() {
        return Some("deletes the list of what is vendored".to_owned());
    }
    let [before, after] = [base, candidate].map(|revision| {
        let entries =
            revision.lockfiles.get(&module).into_iter().flat_map(|found| &found.lockfile.entries);
        entries.map(|entry| (entry.name.as_str(), entry.version.as_str())).collect::<BTreeSet<_>>()
    });
    let moved: BTreeSet<&str> =
        before.symmetric_difference(&after).map(|(name, _)| *name).collect();
    // A replacement is vendored under the name that it replaces: `# old v1 => new v2`.
    let list_path = paths::join(paths::parent(&module), &format!("vendor/{VENDOR_LIST}"));
    let list = candidate.files.text_or_empty(&list_path);
    let replaced = list.lines().filter_map(|line| {
        let (old, new) = line.strip_prefix("# ")?.split_once(" => ")?;
        old.split(' ')
            .next()
            .filter(|_| new.split(' ').next().is_some_and(|name| moved.contains(name)))
    });
    let is_moved =
        moved.iter().copied().chain(replaced).any(|name| paths::below(name, inside).is_some());
    // A new version may also need more, or fewer, packages of a module that stays.
    let comes_or_goes = file.before.is_none() || file.after.is_none() || inside == VENDOR_LIST;
    let explained = is_moved || (comes_or_goes && !moved.is_empty());
    (!explained).then(|| "is vendored code that no upgrade explains".to_owned())
}

fn altered_checksum(
    base: Snapshot<'_>,
    candidate: Snapshot<'_>,
    file: &FileChange,
) -> Option<String> {
    if file.after.is_none() {
        return Some("deletes the checksums".to_owned());
    }
    let [before, after] =
        [base, candidate].map(|revision| revision.files.text_or_empty(&file.path));
    let words = |line: &str| line.split_whitespace().map(str::to_owned).collect::<Vec<_>>();
    let known: HashMap<Vec<String>, String> = before
        .lines()
        .map(words)
        .filter_map(|mut words| words.pop().map(|hash| (words, hash)))
        .collect();
    after.lines().map(words).find_map(|mut module| {
        let hash = module.pop()?;
        known
            .get(&module)
            .filter(|old| **old != hash)
            .map(|_| format!("changes the checksum of {}", module.join(" ")))
    })
}
