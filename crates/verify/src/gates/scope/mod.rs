//! `scope`: the patch is a fix of a sane size, and does not cheat.

mod build_files;
mod content;
mod following;
mod go;
mod lockfiles;
mod manifests;
mod protected;

use std::collections::BTreeSet;

use nightmend_config::settings::Limits;
use nightmend_core::candidate::FileChange;
use nightmend_core::files::{EntryKind, FileError, Files};
use nightmend_core::finding::Finding;
use nightmend_core::gate::{Gate, GateName};
use nightmend_core::paths;
use nightmend_core::text::{count, first_few};

pub use protected::is_own_source;
pub use protected::{is_sensitive, is_test_path, protection};

use following::{Regenerated, repins};

use crate::Revision;

pub(crate) struct Change<'a> {
    pub base: &'a Revision,
    pub candidate: &'a Revision,
    pub files: &'a [FileChange],
    pub claimed: &'a [&'a Finding],
    /// The operator's registries, as `host:port`.
    pub registries: BTreeSet<String>,
}

impl Change<'_> {
    /// A file's text before and after.
    pub fn texts(&self, path: &str) -> [String; 2] {
        [self.base, self.candidate].map(|revision| revision.tree.text_or_empty(path))
    }
}

pub(crate) fn check(change: &Change<'_>, limits: &Limits) -> Gate {
    let gate = GateName::Scope;
    let Change { base, candidate, files, .. } = change;
    if files.is_empty() {
        return gate.failed("the patch changes nothing");
    }
    // Merely being included by a new requirements file must not turn a test into a lockfile.
    // Nor is a manifest one, though its pins are read.
    let is_lockfile = |path: &String| {
        let is_read = base.lockfiles.contains_key(path)
            || candidate.lockfiles.get(path).is_some_and(|found| found.manager.recognises(path));
        is_read
            && !manifests::is_manifest(paths::file_name(path))
            && !build_files::is_build_file(path)
    };
    let follows_go = |path: &str| go::module_of(base, path).is_some();
    let regenerated = Regenerated::of(base, candidate);
    let follows = |path: &String| {
        follows_go(path) || regenerated.holds(path) || repins(base, candidate, path).is_some()
    };
    let others: Vec<&FileChange> =
        files.iter().filter(|file| !is_lockfile(&file.path) && !follows(&file.path)).collect();
    let lines: usize = others.iter().map(|file| file.added_lines + file.deleted_lines).sum();
    if others.len() > limits.patch_files || lines > limits.patch_lines {
        let (size, Limits { patch_files, patch_lines, .. }) = (count(others.len(), "file"), limits);
        return gate.failed(format!("{size} and {lines} lines are past `limits.patch_files` ({patch_files}) or `limits.patch_lines` ({patch_lines})"));
    }
    let mut objections: Vec<String> = Vec::new();
    let mut declared = BTreeSet::new();
    for file in *files {
        let objection = form(change, file).or_else(|| match paths::file_name(&file.path) {
            _ if regenerated.holds(&file.path) => None,
            _ if is_lockfile(&file.path) => {
                file.after.is_none().then(|| "deletes the lockfile".to_owned())
            }
            _ if follows_go(&file.path) => go::objection(change, file),
            name if manifests::is_manifest(name) => {
                manifests::objection(change, file, &mut declared)
            }
            _ => match repins(base, candidate, &file.path) {
                Some(packages) => {
                    declared.extend(packages);
                    None
                }
                None => {
                    protected::objection(change, file).or_else(|| content::objection(change, file))
                }
            },
        });
        objections.extend(objection.map(|objection| format!("{}: {objection}", file.path)));
    }
    objections.extend(lockfiles::objections(change, &declared, &regenerated));
    if !objections.is_empty() {
        return gate.failed(first_few(objections, 3));
    }
    gate.passed(format!(
        "{} changed; no existing test, configuration or unexplained package",
        count(files.len(), "file")
    ))
}

/// Whether the file says only which packages to install.
fn is_dependency_file(revision: &Revision, path: &str) -> bool {
    revision.lockfiles.contains_key(path)
        || manifests::is_manifest(paths::file_name(path))
        || build_files::only_declares(path)
        || is_compiler_input(revision, path)
        || go::module_of(revision, path).is_some()
}

/// Those of a patch's files that do more than follow its packages.
pub(super) fn beyond_packages<'f>(
    base: &Revision,
    candidate: &Revision,
    files: &'f [FileChange],
) -> Vec<&'f FileChange> {
    let regenerated = Regenerated::of(base, candidate);
    let follows = |path: &str| {
        is_dependency_file(candidate, path)
            || regenerated.holds(path)
            || repins(base, candidate, path).is_some()
    };
    files.iter().filter(|file| !follows(&file.path)).collect()
}

/// A `requirements.in` beside the file that is compiled from it.
fn is_compiler_input(revision: &Revision, path: &str) -> bool {
    path.strip_suffix(".in")
        .is_some_and(|stem| revision.lockfiles.contains_key(&format!("{stem}.txt")))
}

/// Modes, links and binaries.
fn form(change: &Change<'_>, file: &FileChange) -> Option<String> {
    let trees = [&change.base.tree, &change.candidate.tree];
    let objection = match trees.map(|tree| tree.listing().get(&file.path).copied()) {
        [None, None] => "has a name that cannot be checked",
        [Some(EntryKind::Link), _] | [_, Some(EntryKind::Link)] => "is a link",
        [Some(EntryKind::Submodule), _] | [_, Some(EntryKind::Submodule)] => "is a submodule",
        [None, Some(EntryKind::Executable)] => "is a new executable",
        [Some(before), Some(after)] if before != after => "changes its mode",
        _ if trees
            .iter()
            .any(|tree| !matches!(tree.text(&file.path), Ok(_) | Err(FileError::Missing))) =>
        {
            "is binary, or too large to read, or in neither UTF-8 nor marked UTF-16"
        }
        _ => return None,
    };
    Some(objection.to_owned())
}
