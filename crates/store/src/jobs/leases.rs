//! Leases: taking, renewing, fencing, and every way of giving one up.

use std::time::Duration;

use nightmend_core::workflow::LeaseEnd;
use nightmend_core::{
    Event, EventKind, Job, JobId, Lane, Lease, NewJob, Question, RepositoryId, Stop,
};
use serde_json::{Value, json};

use crate::db::{Arg, Db, Row, any_of};
use crate::jobs::dispatch::{DUE, NOT_LOCAL, in_lane};
use crate::{Result, Store, StoreError, jobs};

/// `|| ''` hides a state from the planner, so that it goes by the key. Statistics taken by day say
/// that the indexes of unfinished jobs are empty, and it would read one of those whole instead.
const HELD: &str = "id = $1 AND lease_token = $2 AND state || '' = 'running'";

#[derive(Clone)]
pub struct LeaseRequest {
    pub worker: String,
    pub kinds: Vec<String>,
    /// Take only these repositories' jobs; otherwise, all but local folders'.
    pub repositories: Option<Vec<RepositoryId>>,
    pub length: Duration,
}

impl LeaseRequest {
    fn places(&self, args: &mut Vec<Arg>) -> String {
        match &self.repositories {
            Some(only) => any_of("waiting.repository_id", only, args),
            None => NOT_LOCAL.to_owned(),
        }
    }
}

/// Proof that a job's result was committed together with its end, or with its parking.
#[derive(Debug)]
pub struct Finished(());

impl Store {
    /// Takes the job that should go next, of one lane or of any.
    pub async fn lease(
        &self,
        request: &LeaseRequest,
        lane: Option<Lane>,
    ) -> Result<Option<(Job, Lease)>> {
        let more = lane.map(|lane| format!("AND {}", in_lane(lane))).unwrap_or_default();
        let (mut db, mut args) = (self.connection().await?, args![]);
        let wanted = format!("{} {more}", request.places(&mut args));
        let kinds = Vec::from_iter(request.kinds.iter().map(String::as_str));
        let next = format!(
            "id = (SELECT id FROM jobs AS waiting WHERE project_id = ${} AND kind = ${} AND state = 'queued'
                   AND {DUE} AND {wanted} ORDER BY urgency, id LIMIT 1 {{skip_locked}})",
            args.len() + 1,
            args.len() + 2
        );
        for head in db.heads(&kinds, &wanted, args.clone()).await? {
            let args = [args.clone(), args![&head.project, &head.kind]].concat();
            if let Some(leased) = db.take(request, &next, args).await?.pop() {
                return Ok(Some(leased));
            }
        }
        Ok(None)
    }

    /// Takes up to `most` of the night's jobs of one kind that are on offer, for these repositories.
    pub async fn lease_preferred(
        &self,
        request: &LeaseRequest,
        kind: &str,
        repositories: &[RepositoryId],
        most: usize,
    ) -> Result<Vec<(Job, Lease)>> {
        let mut args = args![kind, u32::try_from(most).unwrap_or(u32::MAX)];
        let (these, places) = (
            any_of("waiting.repository_id || ''", repositories, &mut args),
            request.places(&mut args),
        );
        // Written so that the small index of offers is the only one that fits.
        let which = format!(
        "id IN (SELECT id FROM jobs AS waiting WHERE offered_at IS NOT NULL AND kind = $1 AND lane = 'batch'
                    AND state || '' = 'queued' AND {DUE} AND {these} AND {places} LIMIT $2 {{skip_locked}})"
    );
        self.connection().await?.take(request, &which, args).await
    }

    /// Takes those of these jobs that still wait and are due.
    pub async fn lease_offered(
        &self,
        request: &LeaseRequest,
        jobs: &[JobId],
    ) -> Result<Vec<(Job, Lease)>> {
        let mut args = args![];
        let (these, places) = (any_of("id", jobs, &mut args), request.places(&mut args));
        let kinds = any_of("waiting.kind", &request.kinds, &mut args);
        let which = format!(
            "id IN (SELECT id FROM jobs AS waiting WHERE {these} AND state || '' = 'queued'
                    AND {DUE} AND {kinds} AND {places} {{skip_locked}})"
        );
        self.connection().await?.take(request, &which, args).await
    }

    pub async fn renew(&self, lease: &Lease, length: Duration) -> Result<()> {
        let sql = format!("UPDATE jobs SET lease_expires_at = {{now}} + $3 WHERE {HELD}");
        held(self.rows_changed(&sql, args![&lease.job, lease.token, length]).await?)
    }

    /// Notes that a suspect now has its worker to itself, and so is to blame if that worker dies.
    pub async fn isolate(&self, lease: &Lease) -> Result<()> {
        let sql = format!("UPDATE jobs SET isolated_token = $2 WHERE {HELD}");
        held(self.rows_changed(&sql, args![&lease.job, lease.token]).await?)
    }

    /// Ends a job that has nothing else to store.
    pub async fn finish(&self, lease: &Lease, result: &Value) -> Result<Finished> {
        self.transaction().await?.finish(lease, result).await
    }

    /// Ends a job by leaving its work to another.
    pub async fn pass_on(&self, lease: &Lease, next: &NewJob, why: &str) -> Result<Finished> {
        let mut db = self.fenced(lease).await?;
        let next = db.enqueue(next).await?;
        db.finish(lease, &json!({"skipped": why, "jobs": [next]})).await
    }

    /// Gives a lease up.
    pub async fn stop(&self, lease: &Lease, stop: &Stop, first_backoff: Duration) -> Result<()> {
        let mut db = self.transaction().await?;
        let job = db.held_job(lease).await?;
        db.stop(&job, stop, first_backoff).await?;
        db.commit().await
    }

    /// Puts back the jobs whose leases ran out, and returns how many.
    pub async fn rescue_expired(&self) -> Result<usize> {
        let expired =
            "SELECT * FROM jobs WHERE state = 'running' AND lease_expires_at <= {now} LIMIT 1";
        let mut rescued = 0;
        while self.exists(expired, args![]).await? {
            let mut db = self.transaction().await?;
            let Some(row) = db.row(&format!("{expired} {{skip_locked}}"), args![]).await? else {
                break;
            };
            let mut job = jobs::read(&row)?;
            let alone = row.get::<Option<i64>>("isolated_token")? == Some(row.get("lease_token")?);
            let mut crashes = row.count("crashes")?;
            let stop = Stop::after_crash(&mut job.attempts, job.max_attempts, &mut crashes, alone);
            let sql = "UPDATE jobs SET crashes = $2, attempts = $3 WHERE id = $1";
            db.execute(sql, args![&job.id, crashes, job.attempts]).await?;
            db.stop(&job, &stop, Duration::ZERO).await?;
            db.commit().await?;
            rescued += 1;
        }
        Ok(rescued)
    }

    /// Ends at once the leases of a worker that is known to be dead.
    pub async fn expire_leases_of(&self, worker: &str) -> Result<()> {
        let sql = "UPDATE jobs SET lease_expires_at = 0 WHERE state = 'running' AND worker = $1";
        self.execute(sql, args![worker]).await
    }

    /// A transaction in which the lease is held, and cannot be lost before the commit.
    pub(crate) async fn fenced(&self, lease: &Lease) -> Result<Db> {
        let mut db = self.transaction().await?;
        let sql = format!("SELECT id FROM jobs WHERE {HELD} {{for_update}}");
        held(db.rows(&sql, args![&lease.job, lease.token]).await?.len() as u64)?;
        db.steps = Some(self.fenced_steps.clone());
        Ok(db)
    }
}

impl Db {
    async fn held_job(&mut self, lease: &Lease) -> Result<Job> {
        let sql = format!("SELECT * FROM jobs WHERE {HELD} {{for_update}}");
        let row = self.row(&sql, args![&lease.job, lease.token]).await?;
        jobs::read(&row.ok_or(StoreError::LeaseLost)?)
    }

    /// One atomic statement, which counts as an attempt.
    async fn take(
        &mut self,
        request: &LeaseRequest,
        which: &str,
        mut args: Vec<Arg>,
    ) -> Result<Vec<(Job, Lease)>> {
        args.extend(args![&request.worker, request.length]);
        let sql = format!(
            "UPDATE jobs SET state = 'running', attempts = attempts + 1, lease_token = lease_token + 1,
                 offered_at = NULL, worker = ${}, lease_expires_at = {{now}} + ${}
             WHERE {which} RETURNING *",
            args.len() - 1,
            args.len()
        );
        let read = |row: &Row| {
            Ok((jobs::read(row)?, Lease { job: row.id("id")?, token: row.get("lease_token")? }))
        };
        match self.read_rows(&sql, args, read).await {
            // Another worker started a twin in the same instant.
            Err(error) if error.is_duplicate() => Ok(Vec::new()),
            other => other,
        }
    }

    /// Commits this transaction as the job's result, if the lease is still held.
    pub(crate) async fn finish(mut self, lease: &Lease, result: &Value) -> Result<Finished> {
        let args = args![&lease.job, lease.token, crate::db::json(result)];
        let change = format!("state = 'done', result = $3, error = NULL WHERE {HELD}");
        self.end_job(&change, args).await?.ok_or(StoreError::LeaseLost)?;
        self.commit().await.map(Finished)
    }

    /// Commits a job's results so far together with its question.
    pub(crate) async fn finish_parked(
        mut self,
        lease: &Lease,
        question: &Question,
    ) -> Result<Finished> {
        let job = self.held_job(lease).await?;
        self.park(&job, question).await?;
        self.commit().await.map(Finished)
    }

    async fn stop(&mut self, job: &Job, stop: &Stop, first_backoff: Duration) -> Result<()> {
        match stop.lease_end(job.attempts, job.max_attempts, first_backoff) {
            LeaseEnd::Snooze(delay) => self.requeue(&job.id, delay, true, None).await,
            // The answer came while the job was giving up on it.
            LeaseEnd::Park(question) if self.is_answered(&job.id, question).await? => {
                self.requeue(&job.id, Duration::ZERO, true, None).await
            }
            LeaseEnd::Park(question) => self.park(job, question).await,
            LeaseEnd::Retry(delay, cause) => {
                let description = format!("trying again in {} s: {cause}", delay.as_secs());
                let event = Event::new(EventKind::Retrying, json!({"description": description}));
                self.append_event(&job.id, &event).await?;
                self.requeue(&job.id, delay, false, Some(cause)).await
            }
            LeaseEnd::Fail(cause) => self.end_as_failed(&job.id, cause).await,
        }
    }

    /// Commits a fenced transaction, though its job has failed.
    pub(crate) async fn fail(mut self, lease: &Lease, cause: &str) -> Result<Finished> {
        self.end_as_failed(&lease.job, cause).await?;
        self.commit().await.map(Finished)
    }

    async fn end_as_failed(&mut self, id: &JobId, cause: &str) -> Result<()> {
        self.withdraw_requests(id).await?;
        self.append_event(id, &Event::error(cause, false)).await?;
        self.end_job("state = 'failed', error = $2 WHERE id = $1", args![id, cause]).await.map(drop)
    }

    pub(crate) async fn requeue(
        &mut self,
        id: &JobId,
        delay: Duration,
        refund: bool,
        cause: Option<&str>,
    ) -> Result<()> {
        if let Some(twin) = self.waiting_twin(id).await? {
            // The twin that already waits will do the work, from this job's checkpoints.
            let sql = "UPDATE memos SET owner_id = $2 WHERE owner_id = $1
                       AND name NOT IN (SELECT name FROM memos WHERE owner_id = $2)";
            self.execute(sql, args![id, &twin]).await?;
            let sql = "UPDATE jobs SET payload = old.payload, stands_in = 0 FROM jobs AS old
                       WHERE jobs.id = $2 AND old.id = $1 AND old.stands_in = 0
                           AND (jobs.stands_in = 1 OR (jobs.lane = 'batch' AND old.lane <> 'batch'))";
            self.execute(sql, args![id, &twin]).await?;
            // Nor may the work lose its place, if it is a person's or was due sooner.
            let sql = "UPDATE jobs SET lane = old.lane, urgency = old.urgency FROM jobs AS old
                       WHERE jobs.id = $2 AND old.id = $1 AND jobs.lane = 'batch' AND old.lane <> 'batch'";
            self.execute(sql, args![id, &twin]).await?;
            let sql = "UPDATE jobs SET run_at = {now} + $2 WHERE id = $1 AND run_at > {now} + $2";
            self.execute(sql, args![&twin, delay]).await?;
            // Or a job that kills its workers would escape suspicion each time that it was asked for again.
            let sql = "UPDATE jobs SET crashes = crashes + (SELECT crashes FROM jobs WHERE id = $1) WHERE id = $2";
            self.execute(sql, args![id, &twin]).await?;
            return self.cancel(id, Some(format!("job {twin} took over its work"))).await;
        }
        let sql = "UPDATE jobs SET state = 'queued', run_at = {now} + $2, attempts = attempts - $3,
                       error = $4, worker = NULL, lease_expires_at = NULL WHERE id = $1";
        self.execute(sql, args![id, delay, refund, cause]).await
    }

    pub(crate) async fn waiting_twin(&mut self, id: &JobId) -> Result<Option<JobId>> {
        let sql = "SELECT id FROM jobs WHERE serial_key = (SELECT serial_key FROM jobs WHERE id = $1)
                   AND state = 'queued' AND serial_key IS NOT NULL AND state IN ('queued', 'running') {for_update}";
        self.row(sql, args![id]).await?.map(|row| row.id("id")).transpose()
    }
}

fn held(rows: u64) -> Result<()> {
    if rows == 1 { Ok(()) } else { Err(StoreError::LeaseLost) }
}
