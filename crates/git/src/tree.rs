//! One revision's files, read straight from git's object store.

use std::collections::HashMap;
use std::ffi::OsStr;
use std::io::{Cursor, Read, Write};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::OpenOptionsExt;
use std::path::Path;

use git2::{FileMode, ObjectType, Oid, Repository};
use nightmend_config::{Limits, MB};
use nightmend_core::{EntryKind, FileError, Files, Listing, Problem, Stamp, TreeId, paths};

use crate::objects::Objects;
use crate::{GitError, Result, io_fault};

pub struct Tree {
    pub id: TreeId,
    /// Entries that cannot be named.
    pub problems: Vec<Problem>,
    objects: Objects,
    listing: Listing,
    blobs: HashMap<String, Oid>,
    limits: Limits,
}

impl Tree {
    pub(crate) fn open(repository: Repository, id: &TreeId, limits: &Limits) -> Result<Self> {
        let (mut listing, mut blobs, mut problems) = (Listing::new(), HashMap::new(), Vec::new());
        let mut pending = vec![(String::new(), find_tree(&repository, id)?.id())];
        // Folders count too: a few objects can describe billions of empty ones.
        let mut folders = 0;
        while let Some((folder, oid)) = pending.pop() {
            folders += 1;
            for entry in &repository.find_tree(oid)? {
                let name = String::from_utf8_lossy(entry.name_bytes());
                let path = paths::join(&folder, &name);
                if name.as_bytes() != entry.name_bytes() {
                    problems.push(not_utf8(&path));
                } else if name.contains('/') || !paths::is_plain(&name) {
                    problems.push(Problem::unread(&path, "has a name that git does not allow"));
                } else if entry.kind() == Some(ObjectType::Tree) {
                    pending.push((path, entry.id()));
                } else {
                    listing.insert(path.clone(), entry_kind(entry.filemode()));
                    blobs.insert(path, entry.id());
                }
            }
            check_size(listing.len().max(folders), 0, limits)?;
        }
        let (objects, limits) = (Objects::new(repository), limits.clone());
        Ok(Self { id: id.clone(), problems, objects, listing, blobs, limits })
    }

    /// Writes a throwaway copy, with no `.git`, into an empty folder.
    pub fn write_to(&self, destination: &Path) -> Result<()> {
        self.objects.with(|repository| self.write_from(repository, destination))?
    }

    fn write_from(&self, repository: &Repository, destination: &Path) -> Result<()> {
        // Links go last, so that nothing can be written through one.
        let (links, others): (Vec<_>, Vec<_>) =
            self.listing.iter().partition(|(_, kind)| **kind == EntryKind::Link);
        for path in self.listing.keys() {
            let folder = destination.join(paths::parent(path));
            std::fs::create_dir_all(&folder).map_err(io_fault("create", &folder))?;
        }
        let mut bytes = 0;
        for (path, kind) in others.into_iter().chain(links) {
            let full = destination.join(path);
            if *kind == EntryKind::Submodule {
                std::fs::create_dir_all(&full).map_err(io_fault("create", &full))?;
                continue;
            }
            let blob = repository.find_blob(self.blobs[path])?;
            bytes += blob.size() as u64;
            check_size(0, bytes, &self.limits)?;
            let written = if *kind == EntryKind::Link {
                std::os::unix::fs::symlink(OsStr::from_bytes(blob.content()), &full)
            } else {
                let mut options = std::fs::File::options();
                options.write(true).create_new(true).mode(file_mode(*kind) & 0o777);
                options.open(&full).and_then(|mut file| file.write_all(blob.content()))
            };
            written.map_err(io_fault("write", &full))?;
        }
        Ok(())
    }
}

impl Files for Tree {
    fn listing(&self) -> &Listing {
        &self.listing
    }

    fn bytes(&self, path: &str) -> Result<Vec<u8>, FileError> {
        self.objects.blob(*self.blobs.get(path).ok_or(FileError::Missing)?, self.limits.file_mb)
    }

    fn open(&self, path: &str) -> Result<Box<dyn Read + '_>, FileError> {
        let blob = *self.blobs.get(path).ok_or(FileError::Missing)?;
        Ok(Box::new(Cursor::new(self.objects.blob(blob, self.limits.repository_mb)?)))
    }

    fn stamp(&self, path: &str) -> Option<Stamp> {
        self.blobs.get(path)?.as_bytes().first_chunk().copied()
    }
}

pub(crate) fn not_utf8(path: &str) -> Problem {
    Problem::unread(path, "has a name that is not UTF-8, so it was skipped; rename it")
}

pub(crate) fn file_mode(kind: EntryKind) -> u32 {
    u32::from(match kind {
        EntryKind::File => FileMode::Blob,
        EntryKind::Executable => FileMode::BlobExecutable,
        EntryKind::Link => FileMode::Link,
        EntryKind::Submodule => FileMode::Commit,
    })
}

fn entry_kind(mode: i32) -> EntryKind {
    let kinds = [EntryKind::Executable, EntryKind::Link, EntryKind::Submodule];
    kinds.into_iter().find(|kind| file_mode(*kind) as i32 == mode).unwrap_or(EntryKind::File)
}

pub(crate) fn find_tree<'a>(repository: &'a Repository, id: &TreeId) -> Result<git2::Tree<'a>> {
    Ok(repository.find_tree(id.as_str().parse()?)?)
}

pub(crate) fn check_size(files: usize, bytes: u64, limits: &Limits) -> Result<()> {
    let (limit, setting) = if files > limits.repository_files {
        (format!("{} files", limits.repository_files), "repository_files")
    } else if bytes > limits.repository_mb * MB {
        (format!("{} MB", limits.repository_mb), "repository_mb")
    } else {
        return Ok(());
    };
    Err(GitError::TooLarge { limit, setting })
}
