//! The only code that writes to a user's folder.

use std::io::Write;
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};

use nightmend_core::files::Replacement;
use nightmend_core::paths;
use tempfile::NamedTempFile;

use crate::folder::metadata_without_links;
use crate::{GitError, Result, io_fault};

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

/// Makes every replacement or none. A file that already has its new content is left alone,
/// so a call that was killed halfway can be repeated.
pub fn replace_files(root: &Path, replacements: &[Replacement]) -> Result<()> {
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
        let stage =
            |content: &Option<Vec<u8>>| content.as_ref().map(|c| stage(&full, c)).transpose();
        staged.push((stage(&replacement.to)?, stage(&replacement.from)?, full));
    }
    let mut done: Vec<(Option<NamedTempFile>, PathBuf)> = Vec::new();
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

/// A finished copy beside `full`, with the permissions and owner of the file it replaces.
fn stage(full: &Path, content: &[u8]) -> Result<NamedTempFile> {
    let write = || -> std::io::Result<NamedTempFile> {
        let folder = full.ancestors().skip(1).find(|folder| folder.is_dir()).unwrap_or(full);
        let mut file = tempfile::Builder::new().prefix(".nightmend-").tempfile_in(folder)?;
        file.as_file_mut().write_all(content)?;
        let (like, mode) = match full.metadata() {
            Ok(existing) => (existing.clone(), existing.mode()),
            Err(_) => (folder.metadata()?, 0o644),
        };
        // Only root may give a file away; for anyone else the owner is already right.
        let _ = std::os::unix::fs::fchown(file.as_file(), Some(like.uid()), Some(like.gid()));
        file.as_file().set_permissions(PermissionsExt::from_mode(mode))?;
        file.as_file().sync_all()?;
        Ok(file)
    };
    write().map_err(io_fault("write", full))
}

fn put(content: Option<NamedTempFile>, full: &Path) -> std::io::Result<()> {
    let Some(file) = content else { return std::fs::remove_file(full) };
    std::fs::create_dir_all(full.parent().unwrap_or(full))?;
    file.persist(full).map(drop).map_err(|error| error.error)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn swap(path: &str, from: Option<&str>, to: Option<&str>) -> Replacement {
        Replacement { path: path.into(), from: from.map(Into::into), to: to.map(Into::into) }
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
