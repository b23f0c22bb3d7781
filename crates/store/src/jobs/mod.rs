//! Enqueueing, reading, cancelling and retrying jobs.

mod checkpoints;
mod dispatch;
mod events;
mod leases;
mod outbox;
mod questions;
mod rate_limits;
mod schedules;
mod spending;
mod workers;

use nightmend_core::digest::{key, sha256};
use nightmend_core::workflow::CRASHES_OF_A_SUSPECT;
use nightmend_core::{
    Codefix, Event, EventKind, Job, JobId, JobState, Lane, NewJob, ProjectId, Repository,
    RepositoryId, Triage,
};

use crate::db::{Arg, Db, Listing, Row, json};
use crate::{Page, Paging, Result, Store, StoreError};
pub use dispatch::{Offer, Offers};
pub use leases::{Finished, LeaseRequest};
pub(crate) use outbox::MORNING_TOPIC;
pub use outbox::{Notice, Sink};
pub use rate_limits::Permit;
pub use spending::Shortfall;
pub use workers::{QueueDepth, WorkerStatus};

/// Puts every interactive job ahead of every batch job.
pub(crate) const BATCH_URGENCY: i64 = 1 << 32;
/// More than this at once is a night's work, and must not hold up what others wait for.
const MAX_INTERACTIVE: usize = 20;

#[derive(Debug, Default)]
pub struct JobFilter {
    pub state: Option<JobState>,
    pub kind: Option<String>,
    pub repository: Option<RepositoryId>,
}

impl Store {
    /// Returns the new job, or the one that was already waiting under the same serial key.
    pub async fn enqueue(&self, job: &NewJob) -> Result<JobId> {
        let mut db = self.transaction().await?;
        let id = db.enqueue(job).await?;
        db.audit(&job.project, "job.enqueue", &id).await?;
        db.commit().await.map(|()| id)
    }

    /// Enqueues once for each key, for as long as the job is kept. Also says whether this was the once.
    pub async fn enqueue_once(&self, job: &NewJob, idempotency_key: &str) -> Result<(JobId, bool)> {
        let repository = job.repository.as_ref().map_or("", RepositoryId::as_str);
        let request = key([&job.kind, repository, job.lane.as_str(), &json(&job.payload)]);
        let (mut db, name) =
            (self.transaction().await?, args![&job.project, sha256(idempotency_key)]);
        // A rival with the same key waits here for the first to commit.
        let sql = "INSERT INTO idempotency_keys (project_id, key_sha256, request_sha256) VALUES ($1, $2, $3)
                   ON CONFLICT (project_id, key_sha256) DO UPDATE SET key_sha256 = excluded.key_sha256 RETURNING *";
        let row = db.one_row(sql, [name.clone(), args![&request]].concat()).await?;
        if row.get::<String>("request_sha256")? != request {
            return Err(StoreError::Conflict(
                "that idempotency key was used for another request; give a new one",
            ));
        }
        if let Some(earlier) = row.get::<Option<String>>("job_id")? {
            return Ok((earlier.into(), false));
        }
        let id = db.enqueue(job).await?;
        db.audit(&job.project, "job.enqueue", &id).await?;
        let sql =
            "UPDATE idempotency_keys SET job_id = $3 WHERE project_id = $1 AND key_sha256 = $2";
        db.execute(sql, [name, args![&id]].concat()).await?;
        db.commit().await.map(|()| (id, true))
    }

    pub async fn job(&self, project: &ProjectId, id: &JobId) -> Result<Job> {
        self.connection().await?.job(project, id, "").await
    }

    /// Newest first.
    pub async fn jobs(
        &self,
        project: &ProjectId,
        filter: &JobFilter,
        paging: &Paging,
    ) -> Result<Page<Job>> {
        // Spelt out, so that the index of that state is always used.
        let state = filter.state.map(|state| format!("AND state = '{state}'")).unwrap_or_default();
        Listing::new(
            &format!("SELECT * FROM jobs WHERE project_id = $1 AND created_at > 0 {state}"),
            args![project],
            &["id"],
        )
        .narrow("kind", filter.kind.as_ref())
        .narrow("repository_id", filter.repository.as_ref())
        .descending()
        .page(self, paging, read)
        .await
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
        self.read_rows(sql, args![project, repository, since], read).await
    }

    /// The repairs that were enqueued after the newest triage that fetched.
    pub async fn repairs_since_fetch(&self, repository: &Repository) -> Result<usize> {
        self.connection().await?.repairs_since_fetch(repository).await
    }

    /// A running job's worker notices at its next write or renewal.
    pub async fn cancel(&self, project: &ProjectId, id: &JobId) -> Result<()> {
        let mut db = self.transaction().await?;
        if db.lock_job(project, id).await?.state.is_finished() {
            return Err(StoreError::Conflict("the job has already finished"));
        }
        db.cancel(id, None).await?;
        db.audit(project, "job.cancel", id).await?;
        db.commit().await
    }

    /// Gives a failed or cancelled job all of its attempts again. If the same work already waits,
    /// that job is returned instead.
    pub async fn retry(&self, project: &ProjectId, id: &JobId) -> Result<JobId> {
        let mut db = self.transaction().await?;
        let job = db.lock_job(project, id).await?;
        if !matches!(job.state, JobState::Failed | JobState::Cancelled) {
            return Err(StoreError::Conflict("only a failed or cancelled job can be retried"));
        } else if matches!(job.codefix(), Some(Codefix::Campaign(_))) {
            return Err(StoreError::Conflict(
                "its campaign no longer waits for it; use `campaign retry`",
            ));
        }
        let twin = db.waiting_twin(id).await?;
        if twin.is_none() {
            let sql =
                "UPDATE jobs SET state = 'queued', attempts = 0, run_at = {now}, error = NULL,
                           worker = NULL, finished_at = NULL WHERE id = $1";
            db.execute(sql, args![id]).await?;
        }
        db.audit(project, "job.retry", id).await?;
        db.commit().await.map(|()| twin.unwrap_or_else(|| id.clone()))
    }

    /// Returns the jobs, in the repositories' order.
    pub async fn triage_all(
        &self,
        project: &ProjectId,
        repositories: &[Repository],
    ) -> Result<Vec<JobId>> {
        let (mut db, mut jobs) = (self.transaction().await?, Vec::new());
        for (place, repository) in repositories.iter().enumerate() {
            let lane = if place < MAX_INTERACTIVE { Lane::Interactive } else { Lane::Batch };
            jobs.push(db.enqueue_triage(repository, lane).await?);
        }
        db.audit(project, "project.triage", nightmend_core::text::count(jobs.len(), "repository"))
            .await?;
        db.commit().await.map(|()| jobs)
    }

    /// Those that somebody waits for, and that have yet to end.
    pub async fn awaited_triages(&self, project: &ProjectId) -> Result<Vec<JobId>> {
        let any = |state| {
            format!(
                "SELECT id FROM jobs WHERE project_id = $1 AND state = '{state}' AND kind = 'triage' AND urgency < {BATCH_URGENCY}"
            )
        };
        let sql = format!("{} UNION ALL {}", any("running"), any("queued"));
        self.read_rows(&sql, args![project], |row| row.id("id")).await
    }
}

impl Db {
    pub(crate) async fn lock_job(&mut self, project: &ProjectId, id: &JobId) -> Result<Job> {
        self.job(project, id, "{for_update}").await
    }

    async fn job(&mut self, project: &ProjectId, id: &JobId, lock: &str) -> Result<Job> {
        let sql = format!("SELECT * FROM jobs WHERE project_id = $1 AND id = $2 {lock}");
        let row = self.row(&sql, args![project, id]).await?;
        read(&row.ok_or_else(|| StoreError::not_found("job", id))?)
    }

    pub(crate) async fn enqueue(&mut self, job: &NewJob) -> Result<JobId> {
        let urgency =
            i64::from(job.priority) + if job.lane == Lane::Batch { BATCH_URGENCY } else { 0 };
        // The waiting twin takes on the newer request, unless that would put a person's behind the night's.
        // It is never put off, or a schedule that fires within its own window would put it off for ever.
        // One that only stands in keeps its place, and gives up its work.
        let newer = |column, more| {
            format!(
                "{column} = CASE WHEN excluded.stands_in = 1 OR (excluded.lane = 'batch' AND jobs.lane <> 'batch' {more}) THEN jobs.{column} ELSE excluded.{column} END"
            )
        };
        let place = ["lane", "urgency", "attempts", "max_attempts", "traceparent"]
            .map(|column| newer(column, ""));
        let work = ["payload", "stands_in"].map(|column| newer(column, "AND jobs.stands_in = 0"));
        let taken = [&place[..], &work].concat().join(", ");
        let sql = &format!(
            "INSERT INTO jobs (id, project_id, repository_id, kind, payload, lane, urgency,
                 serial_key, max_attempts, traceparent, state, run_at, created_at, target, stands_in)
             VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, 'queued', {{now}} + $11, {{now}},
                 (SELECT location FROM repositories WHERE id = $3), $12)
             ON CONFLICT (serial_key, state) WHERE serial_key IS NOT NULL AND state IN ('queued', 'running')
             DO UPDATE SET {taken}, offered_at = NULL,
                 run_at = CASE WHEN excluded.run_at < jobs.run_at THEN excluded.run_at ELSE jobs.run_at END
             RETURNING id"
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
            self.trace.as_ref().unwrap_or(&job.trace).as_str(),
            job.delay,
            i64::from(job.stands_in),
        ];
        self.one_row(sql, args).await?.id("id")
    }

    /// One that fetches, and redoes nothing.
    pub(crate) async fn enqueue_triage(
        &mut self,
        repository: &Repository,
        lane: Lane,
    ) -> Result<JobId> {
        self.enqueue(&NewJob::triage(repository, &Triage::default(), lane)).await
    }

    /// As many as the newest fetch still allows.
    pub(crate) async fn enqueue_repairs(
        &mut self,
        repository: &Repository,
        repairs: &[NewJob],
        max_repairs: usize,
    ) -> Result<()> {
        if repairs.is_empty() {
            return Ok(());
        }
        // Jobs that end together take turns at this row, so each counts the other's repairs.
        let sql =
            "SELECT id FROM jobs WHERE project_id = $1 AND repository_id = $2 AND kind = 'triage'
                   AND finished_at IS NOT NULL ORDER BY id DESC LIMIT 1 {for_update}";
        self.rows(sql, args![&repository.project, &repository.id]).await?;
        let used = self.repairs_since_fetch(repository).await?;
        for repair in repairs.iter().take(max_repairs.saturating_sub(used)) {
            self.enqueue(repair).await?;
        }
        Ok(())
    }

    async fn repairs_since_fetch(&mut self, repository: &Repository) -> Result<usize> {
        let sql = "SELECT * FROM jobs WHERE project_id = $1 AND repository_id = $2 ORDER BY id DESC LIMIT 500";
        let newest = self.read_rows(sql, args![&repository.project, &repository.id], read).await?;
        let since = newest.iter().take_while(|job| !(job.fetches() && job.state.is_finished()));
        Ok(since.filter_map(Job::repair_request).count())
    }

    pub(crate) async fn cancel(&mut self, id: &JobId, reason: Option<String>) -> Result<()> {
        self.withdraw_requests(id).await?;
        self.append_event(id, &Event::new(EventKind::Stopped, serde_json::json!({}))).await?;
        let result = reason.map(|reason| json(&serde_json::json!({"skipped": reason})));
        self.end_job(
            "state = 'cancelled', error = NULL, result = $2 WHERE id = $1",
            args![id, result],
        )
        .await
        .map(drop)
    }

    /// Ends the job that `change` sets and selects, drops its checkpoints, and announces it.
    pub(crate) async fn end_job(&mut self, change: &str, args: Vec<Arg>) -> Result<Option<Job>> {
        let sql = format!(
            "UPDATE jobs SET finished_at = {{now}}, offered_at = NULL, {change} RETURNING *"
        );
        let Some(row) = self.row(&sql, args).await? else { return Ok(None) };
        let job = read(&row)?;
        self.forget_checkpoints(&job.id).await?;
        self.release_subject(&job).await?;
        self.announce(&format!("job.{}", job.state), &job.project, &job).await?;
        Ok(Some(job))
    }
}

pub(crate) fn read(row: &Row) -> Result<Job> {
    Ok(Job {
        id: row.id("id")?,
        project: row.id("project_id")?,
        repository: row.get::<Option<String>>("repository_id")?.map(Into::into),
        target: row.get("target")?,
        kind: row.get("kind")?,
        payload: row.json("payload")?,
        lane: row.word("lane")?,
        state: row.word("state")?,
        attempts: row.count("attempts")?,
        max_attempts: row.count("max_attempts")?,
        suspect: row.count("crashes")? >= CRASHES_OF_A_SUSPECT,
        worker: row.get("worker")?,
        traceparent: row.id("traceparent")?,
        result: row.json("result")?,
        error: row.get("error")?,
        created_at: row.get("created_at")?,
        finished_at: row.get("finished_at")?,
    })
}
