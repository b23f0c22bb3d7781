//! `scope`: the patch is a fix of a sane size, and does not cheat.

mod content;
mod following;
mod lockfiles;
mod protected;

use std::collections::BTreeSet;

use nightmend_config::Limits;
use nightmend_core::text::{count, first_few};
use nightmend_core::{EntryKind, FileChange, FileError, Files, Finding, Gate, GateName, paths};
use nightmend_ecosystems::{Snapshot, Support, all};
use nightmend_packages::judge::{BuildScript, KeyedManifest};

use crate::Revision;
use following::{Regenerated, repins};

pub use protected::is_own_source;
pub use protected::{is_closed_to_models, is_sensitive, is_test_path, protection};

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
    // Merely being included by a new lockfile must not turn a test into a lockfile.
    // Nor is a manifest one, though its pins are read.
    let is_lockfile = |path: &String| {
        let is_read = base.lockfiles.contains_key(path)
            || candidate.lockfiles.get(path).is_some_and(|found| found.format.recognises(path));
        is_read && keyed_manifest(path).is_none() && build_script(path).is_none()
    };
    let regenerated = Regenerated::of(base, candidate);
    let follows = |path: &String| {
        follower(base, path).is_some()
            || regenerated.holds(path)
            || repins(base, candidate, path).is_some()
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
        let objection = form(change, file).or_else(|| match &file.path {
            path if regenerated.holds(path) => None,
            path if is_lockfile(path) => {
                file.after.is_none().then(|| "deletes the lockfile".to_owned())
            }
            _ => judge(change, file).map(|packages| declared.extend(packages)).err(),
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

/// The packages whose declarations a file changes, or the objection to it.
fn judge(change: &Change<'_>, file: &FileChange) -> Result<Vec<String>, String> {
    let (Change { base, candidate, .. }, path) = (change, &file.path);
    let objection = if let Some(ecosystem) = follower(base, path) {
        ecosystem.follower_objection(snapshot(base), snapshot(candidate), file)
    } else if let Some(manifest) = keyed_manifest(path) {
        let [before, after] = change.texts(path);
        return manifest.changed_packages(&before, &after);
    } else if let Some(packages) = repins(base, candidate, path) {
        return Ok(packages);
    } else {
        let is_source = is_lockfile_source(base, path);
        protected::objection(file, is_source).or_else(|| {
            let [before, after] = change.texts(path);
            let in_script = build_script(path).and_then(|script| script.objection(&before, &after));
            in_script.or_else(|| content::objection(path, &before, &after).map(str::to_owned))
        })
    };
    objection.map_or(Ok(Vec::new()), Err)
}

fn snapshot(revision: &Revision) -> Snapshot<'_> {
    Snapshot { files: &*revision.tree, lockfiles: &revision.lockfiles }
}

fn keyed_manifest(path: &str) -> Option<&'static KeyedManifest> {
    all()
        .flat_map(|one| one.guarded().keyed_manifests)
        .find(|one| one.name == paths::file_name(path))
}

fn build_script(path: &str) -> Option<&'static BuildScript> {
    all().flat_map(|one| one.guarded().build_scripts).find(|one| one.recognises(path))
}

/// The ecosystem whose package manager writes this file along with a lockfile.
fn follower(revision: &Revision, path: &str) -> Option<&'static dyn Support> {
    all().find(|one| one.follows_lockfile(snapshot(revision), path))
}

/// Whether the file says only which packages to install.
fn is_dependency_file(revision: &Revision, path: &str) -> bool {
    revision.lockfiles.contains_key(path)
        || keyed_manifest(path).is_some()
        || build_script(path).is_some_and(|script| script.only_declares)
        || is_lockfile_source(revision, path)
        || follower(revision, path).is_some()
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

fn is_lockfile_source(revision: &Revision, path: &str) -> bool {
    all().any(|one| one.is_lockfile_source(snapshot(revision), path))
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
            "is binary, or too large to read"
        }
        _ => return None,
    };
    Some(objection.to_owned())
}
