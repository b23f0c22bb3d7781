//! A lockfile format.

use nightmend_core::{Files, paths};

use crate::lockfile::Lockfile;
use crate::reading::Input;

pub trait Format: Send + Sync {
    fn recognises(&self, path: &str) -> bool;

    /// For a file whose name does not tell.
    fn recognises_content(&self, _files: &dyn Files, _path: &str) -> bool {
        false
    }

    /// The error reads on from the file's name: "has merge markers…".
    fn read(&self, input: &Input<'_>) -> Result<Lockfile, String>;

    /// The folder whose tests speak for a lockfile, and the lockfiles that must move with it.
    fn project_of(&self, _files: &dyn Files, path: &str) -> (String, Vec<String>) {
        (paths::parent(path).to_owned(), vec![path.to_owned()])
    }

    /// Whether a lockfile of any name can be pulled in by one of this format.
    fn has_includes(&self) -> bool {
        false
    }

    /// For a format that is never upgraded, what a person can do instead: "use `tool update`".
    fn by_hand(&self) -> Option<&'static str> {
        None
    }

    /// Whether its lockfile makes a folder a project that can be installed.
    fn can_install(&self) -> bool {
        self.by_hand().is_none()
    }
}

/// A format that is read and checked, and never upgraded.
pub struct ReadOnly {
    pub recognises: fn(path: &str) -> bool,
    pub read: fn(&Input<'_>) -> Result<Lockfile, String>,
    pub by_hand: &'static str,
}

impl Format for ReadOnly {
    fn recognises(&self, path: &str) -> bool {
        (self.recognises)(path)
    }

    fn read(&self, input: &Input<'_>) -> Result<Lockfile, String> {
        (self.read)(input)
    }

    fn by_hand(&self) -> Option<&'static str> {
        Some(self.by_hand)
    }
}
