//! Applying an approved candidate to a local folder, and undoing that.

use std::path::Path;

use nightmend_core::{
    Approval, Candidate, CandidateState, FileChange, Files, Refusal, Replacement, Repository,
};
use nightmend_git::{FolderLock, GitError, blob_id, read_in_place, replace_files};
use nightmend_store::{Store, StoreError};
use nightmend_verify::apply_patch;

use crate::exposure::objection;
use crate::undo::Undo;
use crate::{Engine, JobError, Result};

pub enum Applied {
    Done(Box<Candidate>),
    /// Other files have changed since the gates ran, so they must run again first.
    BaseMoved,
}

/// A candidate's folder, which no other `approve` or `rollback` can write to while this lives.
pub struct FolderWriter {
    lock: FolderLock,
    undo: Undo,
}

impl FolderWriter {
    /// `None` while another process has its turn.
    pub fn try_take(
        home: &Path,
        repository: &Repository,
        candidate: &Candidate,
    ) -> Result<Option<Self>> {
        let paths = candidate.checked.files.iter().map(|file| file.path.as_str());
        let lock = FolderLock::try_take(root(repository), paths)?;
        Ok(lock.map(|lock| Self { lock, undo: Undo::of(home, &candidate.id) }))
    }
}

/// Fails if a file that the patch touches is no longer as the candidate found it.
pub async fn check_untouched(
    store: &Store,
    repository: &Repository,
    candidate: &Candidate,
) -> Result<()> {
    let interrupted = store.has_begun_apply(candidate).await?;
    for file in &candidate.checked.files {
        let now =
            read_in_place(root(repository), &file.path)?.as_deref().map(blob_id).transpose()?;
        if now != file.before && !(interrupted && now == file.after) {
            let changed = GitError::Changed(file.path.clone());
            return Err(JobError::Invalid(format!(
                "{changed}; run `nightmend run` again for a fresh candidate"
            )));
        }
    }
    Ok(())
}

/// Writes an approved patch, all of it or none.
pub async fn apply(
    turn: &FolderWriter,
    engine: &Engine,
    store: &Store,
    repository: &Repository,
    candidate: &Candidate,
) -> Result<Applied> {
    let mut files = Vec::new();
    if store.has_begun_apply(candidate).await? {
        files = turn.undo.replacements(candidate)?;
    }
    let is_written = |file: &Replacement| {
        read_in_place(root(repository), &file.path).is_ok_and(|now| now == file.to)
    };
    // An apply that was killed after its first write is finished, since the folder is half changed.
    if !files.iter().any(is_written) {
        if let Some(objection) = objection(engine, store, candidate).await? {
            store.withdraw_candidate(candidate).await?;
            return Err(StoreError::from(Refusal::Outdated(objection)).into());
        }
        let mirror = engine.mirror(repository)?;
        let (base, _) = engine.update(&mirror, repository, None).await?;
        let checked = &candidate.checked;
        if base.tree != checked.base {
            return Ok(Applied::BaseMoved);
        }
        // What is written is the approved patch itself, and it must give the tree that was tested.
        if apply_patch(&mirror, &base.tree, checked.diff.as_bytes())? != checked.revision {
            return Err(JobError::Invalid("the patch does not give the revision that was checked; run `nightmend run --retry`".to_owned()));
        }
        let (before, after) = (mirror.tree(&base.tree)?, mirror.tree(&checked.revision)?);
        files.clear();
        for FileChange { path, before: old, after: new, .. } in &checked.files {
            let unreadable = |error| JobError::Invalid(format!("{path} {error}"));
            let from = old.as_ref().map(|_| before.bytes(path)).transpose().map_err(unreadable)?;
            let to = new.as_ref().map(|_| after.bytes(path)).transpose().map_err(unreadable)?;
            files.push(Replacement { path: path.clone(), from, to });
        }
    }
    turn.undo.keep(files.iter().flat_map(|file| file.from.iter().chain(&file.to)))?;
    store.begin_apply(candidate).await?;
    replace_files(&turn.lock, &files, &turn.undo.folder)?;
    Ok(Applied::Done(Box::new(store.finish_apply(candidate).await?)))
}

/// Puts back every byte that the apply changed.
pub async fn roll_back(
    turn: FolderWriter,
    store: &Store,
    candidate: &Candidate,
    decision: &Approval,
) -> Result<Candidate> {
    // An apply that was cut short is undone like a finished one.
    let interrupted =
        candidate.state == CandidateState::Approved && store.has_begun_apply(candidate).await?;
    let candidate = if interrupted { &store.finish_apply(candidate).await? } else { candidate };
    candidate.state_after(decision).map_err(nightmend_store::StoreError::from)?;
    let files =
        Vec::from_iter(turn.undo.replacements(candidate)?.into_iter().map(Replacement::reversed));
    replace_files(&turn.lock, &files, &turn.undo.folder).map_err(|error| match error {
        GitError::Changed(_) => {
            JobError::Invalid(format!("{error}; undo that edit first, or revert the patch by hand"))
        }
        other => other.into(),
    })?;
    let undone = store.decide(&candidate.project, decision, None).await?;
    turn.undo.forget().map(|()| undone)
}

fn root(repository: &Repository) -> &Path {
    Path::new(&repository.target.location)
}
