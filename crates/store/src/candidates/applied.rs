//! The record of what an apply writes to a folder, so that it can be finished or undone.
//! The files themselves may hold secrets, and stay on the folder's machine.

use std::path::Path;

use nightmend_core::{Candidate, CandidateId, CandidateState, Decision, Refusal};

use crate::db::{Db, Dialect};
use crate::{Result, Store};

impl Store {
    /// Notes that an apply is about to write. Refused without an approval of this very base and patch.
    pub async fn begin_apply(&self, candidate: &Candidate) -> Result<()> {
        let mut db = self.transaction().await?;
        db.lock_approved(candidate).await?;
        db.forget_applied_files(candidate).await?;
        let files = candidate.checked.files.iter();
        let rows = files.map(|file| args![&candidate.id, &file.path, &candidate.project]);
        db.insert_all("applied_files (candidate_id, path, project_id)", rows.collect()).await?;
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

    /// Whether an apply has written its files, or was writing them.
    pub async fn has_begun_apply(&self, candidate: &Candidate) -> Result<bool> {
        self.connection().await?.is_half_applied(candidate).await
    }

    /// The candidates whose files schema 1 stored whole, if their folders are this machine's.
    pub async fn candidates_with_stored_files(&self) -> Result<Vec<CandidateId>> {
        let sql = "SELECT DISTINCT candidate_id, location FROM applied_files
                   JOIN candidates ON candidates.id = candidate_id
                   JOIN repositories ON repositories.id = candidates.repository_id
                   WHERE old_content IS NOT NULL OR new_content IS NOT NULL";
        let mut ids = Vec::new();
        for row in self.rows(sql, args![]).await? {
            // Several machines may share a PostgreSQL.
            if self.dialect == Dialect::Sqlite
                || Path::new(&row.get::<String>("location")?).is_dir()
            {
                ids.push(row.id("candidate_id")?);
            }
        }
        Ok(ids)
    }

    /// Each content, old or new, that is stored for one of those.
    pub async fn stored_files(&self, candidate: &CandidateId) -> Result<Vec<Vec<u8>>> {
        let sql = "SELECT old_content, new_content FROM applied_files WHERE candidate_id = $1";
        let mut contents = Vec::new();
        for row in self.rows(sql, args![candidate]).await? {
            for column in ["old_content", "new_content"] {
                contents.extend(row.get::<Option<Vec<u8>>>(column)?);
            }
        }
        Ok(contents)
    }

    pub async fn erase_stored_files(&self, candidates: &[CandidateId]) -> Result<()> {
        let sql = "UPDATE applied_files SET old_content = NULL, new_content = NULL WHERE candidate_id = $1";
        for candidate in candidates {
            self.execute(sql, args![candidate]).await?;
        }
        self.erase_free_space().await
    }

    /// A database keeps the bytes of what was deleted until it needs the room.
    pub(crate) async fn erase_free_space(&self) -> Result<()> {
        let mut db = self.connection().await?;
        match self.dialect {
            Dialect::Sqlite => db.script("VACUUM; PRAGMA wal_checkpoint(TRUNCATE)").await,
            Dialect::Postgres => db.script("VACUUM FULL applied_files").await,
        }
    }
}

impl Db {
    async fn lock_approved(&mut self, wanted: &Candidate) -> Result<Candidate> {
        let stored = self.lock_candidate(&wanted.project, &wanted.id).await?;
        if stored.state != CandidateState::Approved {
            return Err(Refusal::WrongState(stored.state).into());
        }
        if wanted.has_decision(Decision::Approve, self.approvals(&stored).await?.last()) {
            Ok(stored)
        } else {
            Err(Refusal::Changed.into())
        }
    }

    pub(crate) async fn forget_applied_files(&mut self, candidate: &Candidate) -> Result<()> {
        self.execute("DELETE FROM applied_files WHERE candidate_id = $1", args![&candidate.id])
            .await
    }
}
