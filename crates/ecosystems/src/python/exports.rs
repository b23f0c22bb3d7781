//! Files that repeat a lockfile's pins for pip, as `uv export` and `poetry export` write them.

use std::collections::BTreeSet;

use nightmend_core::files::{Edits, Files};
use nightmend_core::paths;

use super::requirements::{self, Requirements};
use super::resolve::{Kept, Moves};
use super::{PYLOCK, version};
use crate::lockfile::{Entry, Lockfile};
use crate::reading::paths_below;
use crate::{EnvError, MANAGERS, Manager, TestEnv, pattern, project};

const LOCKS: [&str; 4] = ["uv.lock", "poetry.lock", "pdm.lock", "Pipfile.lock"];

/// The arguments of the `uv export` that a file's header records.
pub(super) fn uv_arguments(text: &str) -> Option<Vec<String>> {
    shlex::split(&pattern!(r"\A(?:#.*\n){0,3}#\s+uv export\b(.*)").captures(text)?[1])
}

fn read(files: &dyn Files, path: &str) -> Option<Lockfile> {
    project::read(*MANAGERS.iter().find(|manager| manager.recognises(path))?, files, path).ok()
}

/// The lockfile whose pins this file repeats. One that has drifted from it stands alone.
pub(crate) fn lock_of(files: &dyn Files, path: &str) -> Option<String> {
    if !Requirements.recognises(path) && !PYLOCK.recognises(path) {
        return None;
    }
    let own_folder = requirements::project_folder(path);
    let above = std::iter::successors(Some(own_folder), |folder| {
        (!folder.is_empty()).then(|| paths::parent(folder))
    });
    let locks = above.flat_map(|folder| LOCKS.map(|name| paths::join(folder, name)));
    let mut locks = locks.filter(|lock| files.has(lock)).peekable();
    locks.peek()?;
    let says_so = uv_arguments(&files.text_or_empty(path)).is_some();
    let export = read(files, path).filter(|export| {
        !export.entries.is_empty()
            && export.includes.is_empty()
            && (says_so || (export.unpinned.is_empty() && Requirements.recognises(path)))
    })?;
    locks.filter(|lock| says_so || paths::parent(lock) == own_folder).find(|lock| {
        let locked = read(files, lock).unwrap_or_default();
        let pins = BTreeSet::from_iter(locked.entries.iter().map(pin));
        export.entries.iter().all(|entry| pins.contains(&pin(entry)))
    })
}

fn pin(entry: &Entry) -> (&str, Option<crate::version::Version>) {
    (&entry.name, version(&entry.version))
}

/// A lockfile's folder, and the lockfile followed by its exports.
pub(super) fn project_of(files: &dyn Files, lock: &str) -> (String, Vec<String>) {
    let folder = paths::parent(lock);
    let exports =
        paths_below(files, folder).filter(|path| lock_of(files, path).as_deref() == Some(lock));
    (folder.to_owned(), [lock].into_iter().chain(exports).map(str::to_owned).collect())
}

/// Brings an export in step with the lockfile in `edits`, by changing its lines.
pub(super) async fn follow(
    env: &TestEnv<'_>,
    path: &str,
    edits: &mut Edits,
) -> Result<(), EnvError> {
    let (manager, name) = (env.project.manager, env.project.name());
    let edited = edits.get(name).and_then(|bytes| nightmend_core::text::Text::decode(bytes).ok());
    let Some(edited) = edited else { return Ok(()) };
    let before = project::read(manager, &*env.files, name).map_err(EnvError::Blocked)?;
    let after = manager.read(&*env.files, name, &edited.unix()).map_err(EnvError::Blocked)?;
    let pins = |lock: &Lockfile| -> BTreeSet<_> {
        lock.entries
            .iter()
            .filter_map(|one| Some((one.name.clone(), version(&one.version)?)))
            .collect()
    };
    let (old, new) = (pins(&before), pins(&after));
    let moves: Moves = new.difference(&old).cloned().collect();
    let kept = Kept(old.intersection(&new).cloned().collect());
    requirements::follow_lock(env, path, [&before, &after], &moves, &kept, edits).await
}

#[cfg(test)]
mod tests {
    use nightmend_core::files::MemoryFiles;

    use crate::Project;

    #[test]
    fn a_file_is_an_export_while_it_agrees_with_the_lockfile() {
        let files = MemoryFiles::new([
            ("poetry.lock", "[[package]]\nname = 'a'\nversion = '1.0'\n"),
            ("requirements.txt", "a==1.0 ; python_version >= '3.9'\n"),
            ("requirements-dev.txt", "-r requirements.txt\nb==1\n"),
            ("requirements-old.txt", "a==0.9\n"),
            ("docs/requirements.txt", "a==1.0\n"),
        ]);
        let lockfiles = |path| Project::of_lockfile(&files, path).lockfiles;
        for path in ["poetry.lock", "requirements.txt"] {
            assert_eq!(lockfiles(path), ["poetry.lock", "requirements.txt"]);
        }
        for path in ["requirements-dev.txt", "requirements-old.txt", "docs/requirements.txt"] {
            assert_eq!(lockfiles(path), [path]);
        }
    }
}
