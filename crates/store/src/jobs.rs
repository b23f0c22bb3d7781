//! Enqueueing, reading and cancelling jobs.

use nightmend_core::event::{Event, EventKind};
use nightmend_core::ids::{JobId, ProjectId, RepositoryId};
use nightmend_core::job::{Job, JobState, Lane, NewJob};

use crate::db::{Db, Row, json};
use crate::{Result, Store, StoreError};

/// Puts every interactive job ahead of every batch job.
const BATCH_URGENCY: i64 = 1 << 32;

impl Store {
    /// Returns the new job, or the one that was already waiting under the same serial key.
    pub async fn enqueue(&self, job: &NewJob) -> Result<JobId> {
        self.connection().await?.enqueue(job).await
    }

    pub async fn job(&self, project: &ProjectId, id: &JobId) -> Result<Job> {
        let sql = "SELECT * FROM jobs WHERE project_id = $1 AND id = $2";
        let row = self.connection().await?.row(sql, args![project, id]).await?;
        read(&row.ok_or_else(|| StoreError::not_found("job", id))?)
    }

    /// Newest first.
    pub async fn recent_jobs(&self, project: &ProjectId, limit: u32) -> Result<Vec<Job>> {
        let sql = "SELECT * FROM jobs WHERE project_id = $1 ORDER BY id DESC LIMIT $2";
        self.connection().await?.rows(sql, args![project, limit]).await?.iter().map(read).collect()
    }

    /// A repository's unfinished jobs, and all from `since` on, oldest first.
    pub async fn repository_jobs(
        &self,
        project: &ProjectId,
        repository: &RepositoryId,
        since: &JobId,
    ) -> Result<Vec<Job>> {
        let sql = "SELECT * FROM jobs WHERE project_id = $1 AND repository_id = $2
                   AND (id >= $3 OR finished_at IS NULL) ORDER BY id";
        let rows = self.connection().await?.rows(sql, args![project, repository, since]).await?;
        rows.iter().map(read).collect()
    }

    /// A running job's worker notices at its next write or renewal. Returns whether the job
    /// was still unfinished.
    pub async fn cancel(&self, project: &ProjectId, id: &JobId) -> Result<bool> {
        let mut db = self.transaction().await?;
        let sql = "SELECT finished_at FROM jobs WHERE project_id = $1 AND id = $2 {for_update}";
        let row = db.row(sql, args![project, id]).await?;
        let finished: Option<i64> =
            row.ok_or_else(|| StoreError::not_found("job", id))?.get("finished_at")?;
        if finished.is_none() {
            db.cancel(id).await?;
        }
        db.commit().await?;
        Ok(finished.is_none())
    }
}

impl Db {
    pub(crate) async fn enqueue(&mut self, job: &NewJob) -> Result<JobId> {
        let urgency =
            i64::from(job.priority) + if job.lane == Lane::Batch { BATCH_URGENCY } else { 0 };
        // The waiting twin takes on the newer request, unless that would put a person's behind the night's.
        let newer = |column| {
            format!(
                "{column} = CASE WHEN excluded.lane = 'batch' AND jobs.lane <> 'batch' THEN jobs.{column} ELSE excluded.{column} END"
            )
        };
        let taken = ["payload", "lane", "urgency", "run_at", "attempts", "max_attempts"]
            .map(newer)
            .join(", ");
        let sql = &format!(
            "INSERT INTO jobs (id, project_id, repository_id, kind, payload, lane, urgency,
                 serial_key, max_attempts, state, run_at, created_at)
             VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, 'queued', {{now}} + $10, {{now}})
             ON CONFLICT (serial_key, state) WHERE serial_key IS NOT NULL AND state IN ('queued', 'running')
             DO UPDATE SET {taken} RETURNING id"
        );
        let args = args![
            &JobId::generate(),
            &job.project,
            job.repository.as_ref(),
            &job.kind,
            json(&job.payload),
            job.lane.as_str(),
            urgency,
            job.serial_key.as_ref(),
            job.max_attempts,
            job.delay,
        ];
        self.row(sql, args).await?.ok_or(sqlx::Error::RowNotFound)?.id("id")
    }

    pub(crate) async fn cancel(&mut self, id: &JobId) -> Result<()> {
        self.append_event(id, &Event::new(EventKind::Stopped, serde_json::json!({}))).await?;
        self.end_job(id, JobState::Cancelled, None).await
    }

    /// Ends a job whose row this transaction has locked, and drops its checkpoints.
    pub(crate) async fn end_job(
        &mut self,
        id: &JobId,
        state: JobState,
        error: Option<&str>,
    ) -> Result<()> {
        let sql = "UPDATE jobs SET state = $2, error = $3, finished_at = {now} WHERE id = $1";
        self.execute(sql, args![id, state.as_str(), error]).await?;
        self.forget_checkpoints(id).await
    }
}

pub(crate) fn read(row: &Row) -> Result<Job> {
    Ok(Job {
        id: row.id("id")?,
        project: row.id("project_id")?,
        repository: row.get::<Option<String>>("repository_id")?.map(Into::into),
        kind: row.get("kind")?,
        payload: row.json("payload")?,
        lane: row.word("lane")?,
        state: row.word("state")?,
        attempts: row.count("attempts")?,
        max_attempts: row.count("max_attempts")?,
        result: row.json("result")?,
        error: row.get("error")?,
        created_at: row.get("created_at")?,
        finished_at: row.get("finished_at")?,
    })
}
