//! The record of what an apply writes to a folder, so that it can be finished or undone.

use nightmend_core::candidate::{Approval, Candidate, CandidateState, Decision, Refusal};
use nightmend_core::files::Replacement;

use crate::db::Db;
use crate::{Result, Store};

impl Store {
    /// Stores what an apply is about to write. Refused without an approval of this very base and patch.
    pub async fn begin_apply(&self, candidate: &Candidate, files: &[Replacement]) -> Result<()> {
        let mut db = self.transaction().await?;
        db.lock_approved(candidate).await?;
        db.forget_applied_files(candidate).await?;
        let rows = files.iter().map(|file| {
            args![
                &candidate.id,
                &file.path,
                &candidate.project,
                file.from.as_deref(),
                file.to.as_deref()
            ]
        });
        db.insert_all(
            "applied_files (candidate_id, path, project_id, old_content, new_content)",
            rows.collect(),
        )
        .await?;
        db.commit().await
    }

    pub async fn finish_apply(&self, candidate: &Candidate) -> Result<Candidate> {
        let mut db = self.transaction().await?;
        let applied =
            Candidate { state: CandidateState::Applied, ..db.lock_approved(candidate).await? };
        db.put_candidate(&applied).await?;
        // If the old files come back, so must the fix.
        db.forget_attempt_at(&applied).await?;
        db.change_remediations(&applied.remediations, |one| one.note_applied(&applied)).await?;
        db.commit().await?;
        Ok(applied)
    }

    /// What an apply wrote, or was writing.
    pub async fn applied_files(&self, candidate: &Candidate) -> Result<Vec<Replacement>> {
        let sql = "SELECT * FROM applied_files WHERE candidate_id = $1 ORDER BY path";
        let rows = self.connection().await?.rows(sql, args![&candidate.id]).await?;
        rows.iter()
            .map(|row| {
                Ok(Replacement {
                    path: row.get("path")?,
                    from: row.get("old_content")?,
                    to: row.get("new_content")?,
                })
            })
            .collect()
    }
}

impl Db {
    async fn lock_approved(&mut self, wanted: &Candidate) -> Result<Candidate> {
        let stored = self.lock_candidate(&wanted.project, &wanted.id).await?;
        if stored.state != CandidateState::Approved {
            return Err(Refusal::WrongState(stored.state).into());
        }
        let covers = |approval: Approval| {
            approval.decision == Decision::Approve && approval.names(&wanted.checked)
        };
        if self.approvals(&stored).await?.pop().is_some_and(covers) {
            Ok(stored)
        } else {
            Err(Refusal::Changed.into())
        }
    }

    pub(crate) async fn forget_applied_files(&mut self, candidate: &Candidate) -> Result<()> {
        self.execute("DELETE FROM applied_files WHERE candidate_id = $1", args![&candidate.id])
            .await
            .map(drop)
    }
}
