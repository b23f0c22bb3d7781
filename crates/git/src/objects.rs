//! Reading blobs from several threads at once.

use std::path::PathBuf;
use std::sync::{Mutex, MutexGuard, PoisonError};

use git2::{Oid, Repository};
use nightmend_config::MB;
use nightmend_core::FileError;

/// A handle serves one thread at a time, so more are opened as they are needed.
pub(crate) struct Objects {
    path: PathBuf,
    idle: Mutex<Vec<Repository>>,
}

impl Objects {
    pub fn new(repository: Repository) -> Self {
        Self { path: repository.path().to_owned(), idle: Mutex::new(vec![repository]) }
    }

    pub fn with<T>(&self, work: impl FnOnce(&Repository) -> T) -> Result<T, git2::Error> {
        let idle = self.idle().pop();
        let repository = idle.map_or_else(|| Repository::open_bare(&self.path), Ok)?;
        let outcome = work(&repository);
        self.idle().push(repository);
        Ok(outcome)
    }

    pub fn blob(&self, oid: Oid, most_mb: u64) -> Result<Vec<u8>, FileError> {
        let unreadable = |error: git2::Error| FileError::Unreadable(error.message().to_owned());
        let read = |repository: &Repository| {
            let objects = repository.odb().map_err(unreadable)?;
            if objects.read_header(oid).map_err(unreadable)?.0 as u64 > most_mb.saturating_mul(MB) {
                return Err(FileError::TooLarge(most_mb));
            }
            Ok(objects.read(oid).map_err(unreadable)?.data().to_vec())
        };
        self.with(read).map_err(unreadable)?
    }

    fn idle(&self) -> MutexGuard<'_, Vec<Repository>> {
        self.idle.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
