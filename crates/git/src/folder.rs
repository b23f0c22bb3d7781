//! A local target, read as it is on disk, less what git ignores.

use std::collections::HashMap;
use std::fs::Metadata;
use std::io::Read;
use std::os::unix::ffi::OsStringExt;
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex, PoisonError};

use ignore::WalkState;
use nightmend_config::{Limits, MB};
use nightmend_core::{EntryKind, FileError, Files, Listing, Problem, Stamp, paths};

use crate::tree::check_size;
use crate::{GitError, Result};

/// A file written this recently could be written again within the same tick of its clock.
const SETTLING_SECONDS: i64 = 3;

pub struct Folder {
    pub(crate) root: PathBuf,
    listing: Listing,
    /// The size and the inode of each file, and when it was last written and changed.
    facts: HashMap<String, [i64; 6]>,
    /// When the walk began, in seconds.
    walked_at: i64,
    file_mb: u64,
    bytes: u64,
    /// What the walk could not list.
    pub problems: Vec<Problem>,
}

impl Folder {
    pub fn read(root: &Path, limits: &Limits) -> Result<Self> {
        if !root.is_dir() {
            return Err(GitError::NoSuchTarget(root.display().to_string()));
        }
        let mut folder = Self {
            root: root.to_owned(),
            listing: Listing::new(),
            facts: HashMap::new(),
            walked_at: nightmend_core::time::now() / 1000,
            file_mb: limits.file_mb,
            bytes: 0,
            problems: Vec::new(),
        };
        let tracked = tracked_paths(root);
        folder.walk(tracked.is_some(), limits)?;
        // Git does not ignore a file that it tracks, whatever the ignore rules say.
        for (path, is_submodule) in tracked.unwrap_or_default() {
            if is_submodule {
                folder.listing.insert(path, EntryKind::Submodule);
            } else if !folder.listing.contains_key(&path)
                && let Ok(metadata) = metadata_without_links(root, &path)
            {
                folder.add(path, &metadata, limits)?;
            }
        }
        if folder.listing.is_empty() && folder.problems.is_empty() {
            return Err(GitError::Empty(root.display().to_string()));
        }
        Ok(folder)
    }

    fn walk(&mut self, in_checkout: bool, limits: &Limits) -> Result<()> {
        let nested = Arc::new(Mutex::new(Vec::new()));
        let found = Arc::clone(&nested);
        let walk = ignore::WalkBuilder::new(&self.root)
            .hidden(false)
            .ignore(false)
            .require_git(in_checkout)
            .parents(in_checkout)
            .git_global(in_checkout)
            .filter_entry(move |entry| {
                let is_folder = entry.file_type().is_some_and(|kind| kind.is_dir());
                if is_folder && entry.path().join(".git").exists() {
                    found
                        .lock()
                        .unwrap_or_else(PoisonError::into_inner)
                        .push(entry.path().to_owned());
                    return false;
                }
                entry.file_name() != ".git" && !(is_folder && is_installed(entry.path()))
            })
            .build_parallel();
        let (listed, count) = (Mutex::new(Vec::new()), AtomicUsize::new(0));
        walk.run(|| {
            Box::new(|entry| {
                if entry
                    .as_ref()
                    .is_ok_and(|entry| entry.file_type().is_some_and(|kind| kind.is_dir()))
                {
                    return WalkState::Continue;
                }
                let entry = entry.and_then(|entry| Ok((entry.metadata()?, entry.into_path())));
                listed.lock().unwrap_or_else(PoisonError::into_inner).push(entry);
                // One past the limit is enough to refuse it.
                if count.fetch_add(1, Ordering::Relaxed) > limits.repository_files {
                    WalkState::Quit
                } else {
                    WalkState::Continue
                }
            })
        });
        check_size(count.into_inner(), 0, limits)?;
        for entry in listed.into_inner().unwrap_or_else(PoisonError::into_inner) {
            match entry {
                Ok((metadata, path)) => {
                    if let Some(path) = self.relative(&path) {
                        self.add(path, &metadata, limits)?;
                    }
                }
                Err(error) => {
                    self.problems.push(Problem::unread("", format!("cannot list {error}")))
                }
            }
        }
        for checkout in nested.lock().unwrap_or_else(PoisonError::into_inner).iter() {
            if let Some(path) = self.relative(checkout) {
                self.listing.insert(path, EntryKind::Submodule);
            }
        }
        Ok(())
    }

    fn relative(&mut self, path: &Path) -> Option<String> {
        let relative = path.strip_prefix(&self.root).ok()?;
        if relative.to_str().is_none() {
            self.problems.push(crate::tree::not_utf8(&relative.to_string_lossy()));
        }
        relative.to_str().map(str::to_owned)
    }

    fn add(&mut self, path: String, metadata: &Metadata, limits: &Limits) -> Result<()> {
        let kind = match metadata {
            _ if !paths::is_plain(&path) => return Ok(()),
            link if link.is_symlink() => EntryKind::Link,
            special if !special.is_file() => return Ok(()),
            file if file.permissions().mode() & 0o100 != 0 => EntryKind::Executable,
            _ => EntryKind::File,
        };
        let (size, inode) = (metadata.len() as i64, metadata.ino() as i64);
        let facts = [
            size,
            inode,
            metadata.mtime(),
            metadata.mtime_nsec(),
            metadata.ctime(),
            metadata.ctime_nsec(),
        ];
        self.facts.insert(path.clone(), facts);
        self.listing.insert(path, kind);
        self.bytes += metadata.len();
        check_size(self.listing.len(), self.bytes, limits)
    }
}

impl Files for Folder {
    fn listing(&self) -> &Listing {
        &self.listing
    }

    fn bytes(&self, path: &str) -> Result<Vec<u8>, FileError> {
        let unreadable = |error: std::io::Error| FileError::Unreadable(error.to_string());
        let full = self.root.join(path);
        match self.listing.get(path) {
            None | Some(EntryKind::Submodule) => Err(FileError::Missing),
            Some(EntryKind::Link) => {
                Ok(full.read_link().map_err(unreadable)?.into_os_string().into_vec())
            }
            Some(_) => {
                let (size, most) = (self.facts[path][0] as u64, self.file_mb.saturating_mul(MB));
                let mut content = Vec::new();
                if size <= most {
                    content.reserve(size as usize + 1);
                    let file = std::fs::File::open(full).map_err(unreadable)?;
                    file.take(most.saturating_add(1))
                        .read_to_end(&mut content)
                        .map_err(unreadable)?;
                }
                if size.max(content.len() as u64) > most {
                    Err(FileError::TooLarge(self.file_mb))
                } else {
                    Ok(content)
                }
            }
        }
    }

    fn open(&self, path: &str) -> Result<Box<dyn Read + '_>, FileError> {
        self.has(path).then_some(()).ok_or(FileError::Missing)?;
        let file = std::fs::File::open(self.root.join(path));
        Ok(Box::new(file.map_err(|error| FileError::Unreadable(error.to_string()))?))
    }

    fn stamp(&self, path: &str) -> Option<Stamp> {
        let facts @ [.., changed_at, _] = self.facts.get(path)?;
        (changed_at + SETTLING_SECONDS <= self.walked_at)
            .then(|| nightmend_core::digest::stamp(facts.map(i64::to_le_bytes).as_flattened()))
    }
}

/// Installed packages and build output, which a folder with no ignore rules would drag along.
fn is_installed(folder: &Path) -> bool {
    folder.ends_with("node_modules")
        || folder.ends_with("__pycache__")
        || ["pyvenv.cfg", "CACHEDIR.TAG"].iter().any(|marker| folder.join(marker).exists())
}

/// What git tracks below `root`, and which of it is a submodule; `None` outside a checkout.
fn tracked_paths(root: &Path) -> Option<Vec<(String, bool)>> {
    let repository = git2::Repository::discover(root).ok()?;
    let top = repository.workdir()?.canonicalize().ok()?;
    let prefix = root.strip_prefix(top).ok()?.to_str()?.to_owned();
    let index = repository.index().ok()?;
    let tracked: Vec<(String, bool)> = index
        .iter()
        .filter_map(|entry| {
            let path = paths::below(&prefix, std::str::from_utf8(&entry.path).ok()?)?;
            Some((path.to_owned(), entry.mode == u32::from(git2::FileMode::Commit)))
        })
        .collect();
    // A folder that its checkout ignores whole is a plain folder.
    let ignored = || repository.is_path_ignored(format!("{prefix}/")).unwrap_or(false);
    (prefix.is_empty() || !tracked.is_empty() || !ignored()).then_some(tracked)
}

/// The entry's own metadata, provided that no folder on the way to it is a link.
pub(crate) fn metadata_without_links(root: &Path, path: &str) -> std::io::Result<Metadata> {
    let mut folder = root.to_owned();
    for part in paths::parent(path).split('/').filter(|part| !part.is_empty()) {
        folder.push(part);
        if folder.symlink_metadata()?.is_symlink() {
            return Err(std::io::Error::other("a folder on the way is a link"));
        }
    }
    root.join(path).symlink_metadata()
}
