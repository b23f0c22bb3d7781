//! The only code that writes to a user's folder.

use std::collections::BTreeSet;
use std::fs::{File, TryLockError};
use std::io::Write;
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};

use nightmend_core::{Replacement, paths};
use tempfile::TempPath;

use crate::folder::metadata_without_links;
use crate::{GitError, Result, io_fault};

const STAGED: &str = ".nightmend~";
const RANDOM_LETTERS: usize = 6;

pub fn blob_id(content: &[u8]) -> Result<String> {
    Ok(git2::Oid::hash_object(git2::ObjectType::Blob, content)?.to_string())
}

/// A regular file's bytes, or `None` if it is absent. A link counts as a change.
pub fn read_in_place(root: &Path, path: &str) -> Result<Option<Vec<u8>>> {
    let full = root.join(path);
    match metadata_without_links(root, path) {
        Err(error) if error.kind() == std::io::ErrorKind::NotFound && paths::is_plain(path) => {
            Ok(None)
        }
        Ok(metadata) if metadata.is_file() && paths::is_plain(path) => {
            std::fs::read(&full).map(Some).map_err(io_fault("read", &full))
        }
        _ => Err(GitError::Changed(path.to_owned())),
    }
}

/// Keeps other processes from writing to a folder, whatever their homes. It ends with its process, and leaves no file.
pub struct FolderLock {
    root: PathBuf,
    _folders: Vec<File>,
}

impl FolderLock {
    /// Takes `root` and the folders on the way to these paths, any of which may be another
    /// target's root. `None` if one is taken.
    pub fn try_take<'a>(
        root: &Path,
        paths: impl IntoIterator<Item = &'a str>,
    ) -> Result<Option<Self>> {
        let inside = paths.into_iter().filter(|path| paths::is_plain(path));
        let inside = inside.flat_map(|path| Path::new(path).ancestors().skip(1));
        let is_real = |folder: &&Path| {
            metadata_without_links(root, &folder.to_string_lossy()).is_ok_and(|one| one.is_dir())
        };
        let mut taken = Vec::new();
        for folder in BTreeSet::from_iter(inside.filter(is_real).chain([Path::new("")])) {
            let folder = root.join(folder);
            let file = File::open(&folder).map_err(io_fault("open", &folder))?;
            match file.try_lock() {
                Ok(()) => taken.push(file),
                Err(TryLockError::WouldBlock) => return Ok(None),
                Err(TryLockError::Error(error)) => return Err(io_fault("lock", &folder)(error)),
            }
            remove_staged(&folder);
        }
        remove_staged(&root.join(".git"));
        Ok(Some(Self { root: root.to_owned(), _folders: taken }))
    }
}

/// What a process that was killed had staged.
fn remove_staged(folder: &Path) {
    for entry in folder.read_dir().into_iter().flatten().flatten() {
        let name = entry.file_name();
        let random = name.to_str().and_then(|name| name.strip_prefix(STAGED));
        if random.is_some_and(|random| {
            random.len() == RANDOM_LETTERS && random.bytes().all(|c| c.is_ascii_alphanumeric())
        }) && entry.file_type().is_ok_and(|kind| kind.is_file())
        {
            let _ = std::fs::remove_file(entry.path());
        }
    }
}

/// Makes every replacement or none. A file that already has its new content is left alone,
/// so a call that was killed halfway can be repeated. Files wait for their turn in `scratch`,
/// which no other call may be using.
pub fn replace_files(
    lock: &FolderLock,
    replacements: &[Replacement],
    scratch: &Path,
) -> Result<()> {
    let root = &lock.root;
    let out_of_sight = [scratch, &root.join(".git")];
    remove_staged(scratch);
    let mut pending = Vec::new();
    for replacement in replacements {
        match read_in_place(root, &replacement.path)? {
            current if current == replacement.to => {}
            current if current == replacement.from => pending.push(replacement),
            _ => return Err(GitError::Changed(replacement.path.clone())),
        }
    }
    // Both directions are written out first. What remains is renames, which need no space.
    let mut staged = Vec::new();
    for replacement in &pending {
        let full = root.join(&replacement.path);
        let stage = |content: &Option<Vec<u8>>| {
            content.as_ref().map(|c| stage(&full, c, out_of_sight)).transpose()
        };
        staged.push((stage(&replacement.to)?, stage(&replacement.from)?, full));
    }
    let mut done: Vec<(Option<TempPath>, PathBuf)> = Vec::new();
    for (forward, back, full) in staged {
        if let Err(error) = put(forward, &full) {
            for (back, full) in done {
                put(back, &full).map_err(io_fault("restore", &full))?;
            }
            return Err(io_fault("write", &full)(error));
        }
        done.push((back, full));
    }
    drop(done);
    // As git does, drop the folders that a deletion leaves empty.
    for deleted in pending.iter().filter(|replacement| replacement.to.is_none()) {
        let folders = Path::new(&deleted.path).ancestors().skip(1).filter(|folder| *folder != "");
        folders.into_iter().all(|folder| std::fs::remove_dir(root.join(folder)).is_ok());
    }
    Ok(())
}

/// A finished copy that can be renamed to `full`, with the permissions and owner of the file it replaces.
fn stage(full: &Path, content: &[u8], out_of_sight: [&Path; 2]) -> Result<TempPath> {
    let write = || -> std::io::Result<TempPath> {
        let folder = full.ancestors().skip(1).find(|folder| folder.is_dir()).unwrap_or(full);
        let mut builder = tempfile::Builder::new();
        let (mut file, mut path) =
            builder.prefix(STAGED).rand_bytes(RANDOM_LETTERS).tempfile_in(folder)?.into_parts();
        // Made here, it has the folder's labels and access lists. It leaves while still empty, if
        // there is a place on this file system, so that a kill strands no source in the folder.
        let mut places =
            out_of_sight.iter().filter_map(|place| Some(place.join(path.file_name()?)));
        if let Some(moved) = places.find(|place| std::fs::rename(&path, place).is_ok()) {
            path = TempPath::try_from_path(moved)?;
        }
        file.write_all(content)?;
        let (like, mode) = match full.metadata() {
            Ok(existing) => (existing.clone(), existing.mode()),
            Err(_) => (folder.metadata()?, 0o644),
        };
        // Only root may give a file away; for anyone else the owner is already right.
        let _ = std::os::unix::fs::fchown(&file, Some(like.uid()), Some(like.gid()));
        file.set_permissions(PermissionsExt::from_mode(mode))?;
        file.sync_all()?;
        Ok(path)
    };
    write().map_err(io_fault("write", full))
}

fn put(content: Option<TempPath>, full: &Path) -> std::io::Result<()> {
    let Some(file) = content else { return std::fs::remove_file(full) };
    std::fs::create_dir_all(full.parent().unwrap_or(full))?;
    file.persist(full).map_err(|error| error.error)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn swap(path: &str, from: Option<&str>, to: Option<&str>) -> Replacement {
        Replacement { path: path.into(), from: from.map(Into::into), to: to.map(Into::into) }
    }

    fn replace_files(root: &Path, replacements: &[Replacement]) -> Result<()> {
        let lock = FolderLock::try_take(root, replacements.iter().map(|one| &*one.path))?.unwrap();
        super::replace_files(&lock, replacements, tempfile::tempdir().unwrap().path())
    }

    #[test]
    fn a_folder_has_one_writer_even_if_another_target_lies_within_it() {
        let root = tempfile::tempdir().unwrap();
        let inner = root.path().join("inner");
        std::fs::create_dir(&inner).unwrap();
        let held = FolderLock::try_take(root.path(), ["inner/a"]).unwrap().unwrap();
        assert!(FolderLock::try_take(root.path(), ["b"]).unwrap().is_none());
        assert!(FolderLock::try_take(&inner, ["a"]).unwrap().is_none());
        drop(held);
    }

    #[test]
    fn a_copy_waits_outside_the_folder_or_else_is_removed_by_the_next_writer() {
        let (root, scratch) = (tempfile::tempdir().unwrap(), tempfile::tempdir().unwrap());
        let (file, nowhere) = (root.path().join("a"), Path::new("/nowhere"));
        let entries = || root.path().read_dir().unwrap().count();
        std::mem::forget(stage(&file, b"source", [scratch.path(), nowhere]).unwrap());
        assert_eq!(entries(), 0);
        std::mem::forget(stage(&file, b"source", [nowhere; 2]).unwrap());
        assert_eq!(entries(), 1);
        FolderLock::try_take(root.path(), ["a"]).unwrap().unwrap();
        assert_eq!(entries(), 0);
    }

    #[test]
    fn one_changed_file_stops_them_all() {
        let root = tempfile::tempdir().unwrap();
        std::fs::write(root.path().join("a"), "old").unwrap();
        std::fs::write(root.path().join("b"), "edited").unwrap();
        let both = [swap("a", Some("old"), Some("new")), swap("b", Some("old"), Some("new"))];
        assert!(
            matches!(replace_files(root.path(), &both), Err(GitError::Changed(path)) if path == "b")
        );
        assert_eq!(std::fs::read(root.path().join("a")).unwrap(), b"old");
        assert_eq!(root.path().read_dir().unwrap().count(), 2);
    }

    #[test]
    fn a_half_done_call_can_be_repeated_and_undone() {
        let root = tempfile::tempdir().unwrap();
        std::fs::write(root.path().join("a"), "new").unwrap();
        let forward = [swap("a", Some("old"), Some("new")), swap("d/e/b", None, Some("added"))];
        replace_files(root.path(), &forward).unwrap();
        assert_eq!(std::fs::read(root.path().join("d/e/b")).unwrap(), b"added");
        let back = forward.map(Replacement::reversed);
        replace_files(root.path(), &back).unwrap();
        assert_eq!(std::fs::read(root.path().join("a")).unwrap(), b"old");
        assert!(!root.path().join("d").exists());
    }

    #[test]
    fn nothing_is_written_through_a_link() {
        let (root, outside) = (tempfile::tempdir().unwrap(), tempfile::tempdir().unwrap());
        std::os::unix::fs::symlink(outside.path(), root.path().join("d")).unwrap();
        assert!(replace_files(root.path(), &[swap("d/x", None, Some("x"))]).is_err());
        assert_eq!(outside.path().read_dir().unwrap().count(), 0);
    }
}
