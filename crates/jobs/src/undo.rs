//! Both contents of each file that an apply writes, so that it can be finished or undone. They may
//! hold secrets, so they stay in this machine's home and never enter the database.

use std::fs::{DirBuilder, File};
use std::io::Write;
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};

use nightmend_core::{Candidate, CandidateId, Fault, Replacement};
use nightmend_git::blob_id;
use nightmend_store::Store;

use crate::{JobError, Result};

/// One candidate's, each named by its blob id.
pub(crate) struct Undo {
    pub folder: PathBuf,
}

impl Undo {
    pub fn of(home: &Path, candidate: &CandidateId) -> Self {
        Self { folder: home.join("rollback").join(candidate.as_str()) }
    }

    pub fn keep<'a>(&self, contents: impl IntoIterator<Item = &'a Vec<u8>>) -> Result<()> {
        let fault = |error| Fault::io(format!("write to {}", self.folder.display()), &error);
        DirBuilder::new().recursive(true).mode(0o700).create(&self.folder).map_err(fault)?;
        for content in contents {
            let mut file = tempfile::NamedTempFile::new_in(&self.folder).map_err(fault)?;
            file.write_all(content).and_then(|()| file.as_file().sync_all()).map_err(fault)?;
            file.persist(self.folder.join(blob_id(content)?))
                .map_err(|error| fault(error.error))?;
        }
        for folder in self.folder.ancestors().take(3) {
            File::open(folder).and_then(|folder| folder.sync_all()).map_err(fault)?;
        }
        Ok(())
    }

    pub fn replacements(&self, candidate: &Candidate) -> Result<Vec<Replacement>> {
        let read = |id: &String| {
            let content = std::fs::read(self.folder.join(id)).ok();
            content.filter(|content| blob_id(content).is_ok_and(|real| real == *id)).ok_or_else(|| {
                JobError::Invalid(format!(
                    "its files are not in {}; use the machine and the NIGHTMEND_HOME that applied it, or revert the patch by hand",
                    self.folder.display()
                ))
            })
        };
        let files = candidate.checked.files.iter().map(|file| {
            let [from, to] =
                [&file.before, &file.after].map(|id| id.as_ref().map(read).transpose());
            Ok(Replacement { path: file.path.clone(), from: from?, to: to? })
        });
        files.collect()
    }

    pub fn forget(self) -> Result<()> {
        let fault = |error| Fault::io(format!("remove {}", self.folder.display()), &error);
        Ok(std::fs::remove_dir_all(&self.folder).map_err(fault)?)
    }
}

/// Moves here what schema 1 stored in the database. A migration could not: it may run on any machine of a fleet.
pub async fn take_stored_files(home: &Path, store: &Store) -> Result<()> {
    let candidates = store.candidates_with_stored_files().await?;
    for candidate in &candidates {
        Undo::of(home, candidate).keep(&store.stored_files(candidate).await?)?;
    }
    if !candidates.is_empty() {
        store.erase_stored_files(&candidates).await?;
    }
    Ok(())
}
