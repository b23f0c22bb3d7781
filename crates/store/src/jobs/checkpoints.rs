//! What stages remember between attempts.

use std::time::Duration;

use nightmend_core::{Job, JobId, JournalScope, Lease, ProjectId};

use crate::db::Db;
use crate::{Result, Store};

const REPOSITORY_MEMO_LIFE: Duration = Duration::from_secs(14 * 24 * 3600);

impl Store {
    pub async fn remember(
        &self,
        lease: &Lease,
        job: &Job,
        scope: JournalScope,
        name: &str,
        value: &str,
    ) -> Result<()> {
        let mut db = self.fenced(lease).await?;
        let owner = &owner(job, scope);
        if scope != JournalScope::Job {
            let sql = "DELETE FROM memos WHERE owner_id = $1 AND created_at < {now} - $2";
            db.execute(sql, args![owner, REPOSITORY_MEMO_LIFE]).await?;
        }
        db.put_memo(&job.project, owner, name, value).await?;
        db.commit().await
    }

    pub async fn recall(
        &self,
        job: &Job,
        scope: JournalScope,
        name: &str,
    ) -> Result<Option<String>> {
        let sql = "SELECT value FROM memos WHERE owner_id = $1 AND name = $2";
        let row = self.row(sql, args![&owner(job, scope), name]).await?;
        row.map(|row| row.get("value")).transpose()
    }

    /// Drops the test results and searches that a project's jobs have kept for later ones.
    pub async fn forget_results(&self, project: &ProjectId) -> Result<()> {
        let sql = "DELETE FROM memos WHERE project_id = $1
               AND (owner_id = $2 OR owner_id IN (SELECT id FROM repositories WHERE project_id = $1))";
        self.connection().await?.execute(sql, args![project, &project_owner(project)]).await
    }
}

impl Db {
    pub(crate) async fn put_memo(
        &mut self,
        project: &ProjectId,
        owner: &str,
        name: &str,
        value: &str,
    ) -> Result<()> {
        let sql = "INSERT INTO memos (owner_id, name, project_id, value, created_at) VALUES ($1, $2, $3, $4, {now})
                   ON CONFLICT (owner_id, name) DO UPDATE SET value = excluded.value, created_at = excluded.created_at";
        self.execute(sql, args![owner, name, project, value]).await
    }

    pub(crate) async fn forget_checkpoints(&mut self, job: &JobId) -> Result<()> {
        self.execute("DELETE FROM memos WHERE owner_id = $1", args![job]).await
    }
}

fn project_owner(project: &ProjectId) -> String {
    format!("project {project}")
}

fn owner(job: &Job, scope: JournalScope) -> String {
    match (&job.repository, scope) {
        (Some(repository), JournalScope::Repository) => repository.to_string(),
        (_, JournalScope::Project) => project_owner(&job.project),
        _ => job.id.to_string(),
    }
}
