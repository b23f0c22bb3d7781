//! Files that repeat a lockfile's pins for pip, as `uv export` and `poetry export` write them.

use std::collections::BTreeSet;

use nightmend_core::{Edits, Files, paths};
use nightmend_packages::{Lockfile, paths_below};
use nightmend_testenv::{EnvError, Result, TestEnv};

use super::moves::{Kept, Moves};
use super::requirements::exported::lock_of;
use super::version;

/// A lockfile's folder, and the lockfile followed by its exports.
pub(super) fn project_of(files: &dyn Files, lock: &str) -> (String, Vec<String>) {
    let folder = paths::parent(lock);
    let exports =
        paths_below(files, folder).filter(|path| lock_of(files, path).as_deref() == Some(lock));
    (folder.to_owned(), [lock].into_iter().chain(exports).map(str::to_owned).collect())
}

/// Brings an export in step with the lockfile in `edits`, by changing its lines.
pub(super) async fn follow(env: &TestEnv<'_>, path: &str, edits: &mut Edits) -> Result<()> {
    let name = env.project.name();
    let edited = edits.get(name).and_then(|bytes| nightmend_core::text::Text::decode(bytes).ok());
    let Some(edited) = edited else { return Ok(()) };
    let before = env.project.read(&*env.files, name).map_err(EnvError::Blocked)?;
    let after = env.project.parse(&*env.files, name, &edited.unix()).map_err(EnvError::Blocked)?;
    let pins = |lock: &Lockfile| -> BTreeSet<_> {
        lock.entries
            .iter()
            .filter_map(|one| Some((one.name.clone(), version(&one.version)?)))
            .collect()
    };
    let (old, new) = (pins(&before), pins(&after));
    let moves: Moves = new.difference(&old).cloned().collect();
    let kept = Kept(old.intersection(&new).cloned().collect());
    super::pip::follow_lock(env, path, [&before, &after], &moves, &kept, edits).await
}

#[cfg(test)]
mod tests {
    use nightmend_core::MemoryFiles;

    #[test]
    fn a_file_is_an_export_while_it_agrees_with_the_lockfile() {
        let files = MemoryFiles::new([
            ("poetry.lock", "[[package]]\nname = 'a'\nversion = '1.0'\n"),
            ("requirements.txt", "a==1.0 ; python_version >= '3.9'\n"),
            ("requirements-dev.txt", "-r requirements.txt\nb==1\n"),
            ("requirements-old.txt", "a==0.9\n"),
            ("docs/requirements.txt", "a==1.0\n"),
        ]);
        let lockfiles = |path| crate::READERS.project_of(&files, path).lockfiles;
        for path in ["poetry.lock", "requirements.txt"] {
            assert_eq!(lockfiles(path), ["poetry.lock", "requirements.txt"]);
        }
        for path in ["requirements-dev.txt", "requirements-old.txt", "docs/requirements.txt"] {
            assert_eq!(lockfiles(path), [path]);
        }
    }
}
