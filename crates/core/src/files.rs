//! A read-only view of a repository's files, wherever they are kept.

use std::collections::BTreeMap;
use std::io::{Cursor, Read};

use crate::text::{NotText, Text};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum EntryKind {
    File,
    Executable,
    /// Its content is the path that it points to. Never followed.
    Link,
    Submodule,
}

impl EntryKind {
    pub fn is_file(self) -> bool {
        matches!(self, Self::File | Self::Executable)
    }
}

pub type Stamp = [u8; 16];

pub type Listing = BTreeMap<String, EntryKind>;

#[derive(Debug, thiserror::Error)]
pub enum FileError {
    #[error("does not exist")]
    Missing,
    #[error("is a link, and links are never followed; commit the file itself")]
    Link,
    #[error("is larger than the limit of {0} MB; raise `limits.file_mb` to read it")]
    TooLarge(u64),
    #[error("is stored in Git LFS, which is not fetched; commit the file itself")]
    LfsPointer,
    #[error(transparent)]
    NotText(#[from] NotText),
    #[error("cannot be read: {0}")]
    Unreadable(String),
}

pub trait Files: Send + Sync {
    fn listing(&self) -> &Listing;

    /// A file's bytes, or the path that a link holds.
    fn bytes(&self, path: &str) -> Result<Vec<u8>, FileError>;

    /// A file's bytes, however many there are.
    fn open(&self, path: &str) -> Result<Box<dyn Read + '_>, FileError> {
        Ok(Box::new(Cursor::new(self.bytes(path)?)))
    }

    /// Changes whenever the file does, and is had without reading it. `None` if that cannot be promised.
    fn stamp(&self, _path: &str) -> Option<Stamp> {
        None
    }

    fn has(&self, path: &str) -> bool {
        self.listing().get(path).is_some_and(|kind| kind.is_file())
    }

    fn text(&self, path: &str) -> Result<Text, FileError> {
        if self.listing().get(path) == Some(&EntryKind::Link) {
            return Err(FileError::Link);
        }
        let bytes = self.bytes(path)?;
        if bytes.starts_with(b"version https://git-lfs.") {
            return Err(FileError::LfsPointer);
        }
        Ok(Text::decode(&bytes)?)
    }

    /// An optional file's text with plain line feeds; empty if it is absent or unreadable.
    fn text_or_empty(&self, path: &str) -> String {
        self.text(path).map(|text| text.unix()).unwrap_or_default()
    }
}

/// New contents by path.
pub type Edits = BTreeMap<String, Vec<u8>>;

/// Files held in memory.
#[derive(Default)]
pub struct MemoryFiles {
    listing: Listing,
    contents: Edits,
}

impl MemoryFiles {
    pub fn new<P: Into<String>, B: Into<Vec<u8>>>(files: impl IntoIterator<Item = (P, B)>) -> Self {
        let contents: Edits = files.into_iter().map(|(p, b)| (p.into(), b.into())).collect();
        Self { listing: contents.keys().map(|p| (p.clone(), EntryKind::File)).collect(), contents }
    }
}

impl Files for MemoryFiles {
    fn listing(&self) -> &Listing {
        &self.listing
    }

    fn bytes(&self, path: &str) -> Result<Vec<u8>, FileError> {
        self.contents.get(path).cloned().ok_or(FileError::Missing)
    }

    fn stamp(&self, path: &str) -> Option<Stamp> {
        self.contents.get(path).map(crate::digest::stamp)
    }
}

/// One file going from one content to another; `None` means absent.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Replacement {
    pub path: String,
    pub from: Option<Vec<u8>>,
    pub to: Option<Vec<u8>>,
}

impl Replacement {
    pub fn reversed(self) -> Self {
        Self { path: self.path, from: self.to, to: self.from }
    }
}
