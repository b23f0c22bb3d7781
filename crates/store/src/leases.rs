//! Leases: taking, renewing, fencing, and every way of giving one up.

use std::time::Duration;

use nightmend_core::event::{Event, EventKind};
use nightmend_core::ids::{JobId, RepositoryId};
use nightmend_core::job::{Job, JobState, Lease, Stop};
use serde_json::{Value, json};

use crate::db::{Db, any_of, json};
use crate::{Result, Store, StoreError, jobs};

const HELD: &str = "id = $1 AND lease_token = $2 AND state = 'running'";
const LONGEST_BACKOFF: Duration = Duration::from_secs(3600);

pub struct LeaseRequest {
    pub worker: String,
    pub kinds: Vec<String>,
    /// Take only these repositories' jobs; otherwise, all but local folders'.
    pub repositories: Option<Vec<RepositoryId>>,
    pub length: Duration,
}

/// Proof that a job's result was committed together with its end.
#[derive(Debug)]
pub struct Finished(());

impl Store {
    /// Takes the most urgent job that is due, in one atomic statement. This counts as an attempt.
    pub async fn lease(&self, request: &LeaseRequest) -> Result<Option<(Job, Lease)>> {
        let mut args = args![&request.worker, request.length];
        let kinds = any_of("kind", &request.kinds, &mut args);
        let repositories = match &request.repositories {
            Some(repositories) => any_of("repository_id", repositories, &mut args),
            // The same path on another machine is another folder.
            None => "NOT EXISTS (SELECT 1 FROM repositories AS r WHERE r.id = repository_id AND r.kind = 'folder')".to_owned(),
        };
        let wanted = format!("{kinds} AND {repositories}");
        let sql = format!(
            "UPDATE jobs SET state = 'running', attempts = attempts + 1, lease_token = lease_token + 1,
                 worker = $1, lease_expires_at = {{now}} + $2
             WHERE state = 'queued' AND id = (
                 SELECT id FROM jobs AS waiting
                 WHERE state = 'queued' AND run_at <= {{now}} AND {wanted} AND NOT EXISTS (
                     SELECT 1 FROM jobs AS twin
                     WHERE twin.serial_key = waiting.serial_key AND twin.state = 'running'
                         AND twin.serial_key IS NOT NULL AND twin.state IN ('queued', 'running'))
                 ORDER BY urgency, id LIMIT 1 {{skip_locked}})
             RETURNING *"
        );
        match self.connection().await?.row(&sql, args).await {
            Ok(Some(row)) => {
                let lease = Lease { job: row.id("id")?, token: row.get("lease_token")? };
                Ok(Some((jobs::read(&row)?, lease)))
            }
            Ok(None) => Ok(None),
            // Another worker started this job's twin in the same instant.
            Err(error) if error.is_duplicate() => Ok(None),
            Err(error) => Err(error),
        }
    }

    pub async fn renew(&self, lease: &Lease, length: Duration) -> Result<()> {
        let sql = format!("UPDATE jobs SET lease_expires_at = {{now}} + $3 WHERE {HELD}");
        held(self.connection().await?.execute(&sql, args![&lease.job, lease.token, length]).await?)
    }

    /// Ends a job that has nothing else to store.
    pub async fn finish(&self, lease: &Lease, result: &Value) -> Result<Finished> {
        self.fenced(lease).await?.finish(lease, result).await
    }

    /// Gives a lease up. A retry waits `first_backoff`, doubled for each attempt already made.
    pub async fn stop(&self, lease: &Lease, stop: &Stop, first_backoff: Duration) -> Result<()> {
        let mut db = self.fenced(lease).await?;
        db.stop(&lease.job, stop, first_backoff).await?;
        db.commit().await
    }

    /// Puts back the jobs whose leases ran out, and returns how many.
    pub async fn rescue_expired(&self) -> Result<usize> {
        let expired = "SELECT id FROM jobs WHERE state = 'running' AND lease_expires_at <= {now}";
        if self.connection().await?.rows(expired, args![]).await?.is_empty() {
            return Ok(0);
        }
        let mut db = self.transaction().await?;
        let rows = db.rows(&format!("{expired} {{skip_locked}}"), args![]).await?;
        for row in &rows {
            let stop = Stop::Retry("its worker stopped without finishing".to_owned());
            db.stop(&row.id("id")?, &stop, Duration::ZERO).await?;
        }
        db.commit().await?;
        Ok(rows.len())
    }

    /// Ends at once the leases of a worker that is known to be dead.
    pub async fn expire_leases_of(&self, worker: &str) -> Result<()> {
        let sql = "UPDATE jobs SET lease_expires_at = 0 WHERE state = 'running' AND worker = $1";
        self.connection().await?.execute(sql, args![worker]).await.map(drop)
    }

    /// A transaction in which the lease is held, and cannot be lost before the commit.
    pub(crate) async fn fenced(&self, lease: &Lease) -> Result<Db> {
        let mut db = self.transaction().await?;
        let sql = format!("SELECT id FROM jobs WHERE {HELD} {{for_update}}");
        held(db.rows(&sql, args![&lease.job, lease.token]).await?.len() as u64)?;
        Ok(db)
    }
}

impl Db {
    /// Commits a fenced transaction as the job's result.
    pub(crate) async fn finish(mut self, lease: &Lease, result: &Value) -> Result<Finished> {
        let sql = "UPDATE jobs SET state = 'done', result = $2, error = NULL, finished_at = {now} WHERE id = $1";
        self.execute(sql, args![&lease.job, json(result)]).await?;
        self.forget_checkpoints(&lease.job).await?;
        self.commit().await?;
        Ok(Finished(()))
    }

    async fn stop(&mut self, id: &JobId, stop: &Stop, first_backoff: Duration) -> Result<()> {
        let sql = "SELECT attempts, max_attempts FROM jobs WHERE id = $1";
        let row = self.row(sql, args![id]).await?.ok_or(StoreError::LeaseLost)?;
        let attempts = row.count("attempts")?;
        match stop {
            Stop::Snooze(delay) => self.requeue(id, *delay, true, None).await,
            Stop::Retry(cause) if attempts < row.count("max_attempts")? => {
                let doubled =
                    first_backoff.saturating_mul(2u32.saturating_pow(attempts.saturating_sub(1)));
                let delay = doubled.min(LONGEST_BACKOFF);
                let description = format!("trying again in {} s: {cause}", delay.as_secs());
                let event = Event::new(EventKind::Retrying, json!({"description": description}));
                self.append_event(id, &event).await?;
                self.requeue(id, delay, false, Some(cause)).await
            }
            Stop::Retry(cause) | Stop::Fail(cause) => {
                self.append_event(id, &Event::error(cause, false)).await?;
                self.end_job(id, JobState::Failed, Some(cause)).await
            }
        }
    }

    async fn requeue(
        &mut self,
        id: &JobId,
        delay: Duration,
        refund: bool,
        cause: Option<&str>,
    ) -> Result<()> {
        let twin = "SELECT twin.id FROM jobs JOIN jobs AS twin ON twin.serial_key = jobs.serial_key
                    WHERE jobs.id = $1 AND twin.state = 'queued'
                        AND twin.serial_key IS NOT NULL AND twin.state IN ('queued', 'running')";
        if let Some(twin) = self.row(twin, args![id]).await? {
            // The twin that already waits will do the work, from this job's checkpoints.
            let sql = "UPDATE memos SET owner_id = $2 WHERE owner_id = $1
                       AND name NOT IN (SELECT name FROM memos WHERE owner_id = $2)";
            self.execute(sql, args![id, twin.get::<String>("id")?]).await?;
            return self.cancel(id).await;
        }
        let sql = "UPDATE jobs SET state = 'queued', run_at = {now} + $2, attempts = attempts - $3,
                       error = $4, worker = NULL, lease_expires_at = NULL WHERE id = $1";
        self.execute(sql, args![id, delay, refund, cause]).await.map(drop)
    }
}

fn held(rows: u64) -> Result<()> {
    if rows == 1 { Ok(()) } else { Err(StoreError::LeaseLost) }
}
