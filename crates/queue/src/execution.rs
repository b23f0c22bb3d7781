//! One attempt at one job: keeps its lease alive, and records how it ended.

use std::panic::AssertUnwindSafe;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use futures_util::FutureExt;
use nightmend_core::Stop;
use nightmend_core::metrics::process::ATTEMPTS;
use nightmend_store::{Finished, StoreError};
use tokio::sync::RwLock;
use tokio::time::{Instant, sleep, timeout_at};
use tokio_util::sync::CancellationToken;

use crate::{Handler, JobContext, WorkerOptions};

pub(crate) const OUTCOMES: [&str; 6] =
    ["done", "retry", "failed", "snoozed", "parked", "lease_lost"];
const RECHECK: Duration = Duration::from_secs(5);

pub(crate) struct Execution {
    pub context: JobContext,
    pub handler: Arc<dyn Handler>,
    pub options: Arc<WorkerOptions>,
    /// Shared by a worker's ordinary jobs, and held alone by a suspect.
    pub isolation: Arc<RwLock<()>>,
    /// How many attempts are waiting for this machine to be mended.
    pub unfit: Arc<AtomicUsize>,
    pub shutdown: CancellationToken,
}

impl Execution {
    /// Fails only if the disk is full, since then not even a failure can be recorded.
    pub async fn run(self) -> Result<(), StoreError> {
        let started = Instant::now();
        let mut unfit = false;
        let attempt = async {
            let outcome = self.handle().await;
            if let Err(Stop::Retry(_)) = outcome
                && let Err(fault) = self.handler.check_machine().await
            {
                tracing::error!(%fault, "this worker takes no jobs until that is mended");
                self.unfit.fetch_add(1, Ordering::Relaxed);
                unfit = true;
                return Err(Stop::Snooze(Duration::ZERO));
            }
            outcome
        };
        let outcome = tokio::select! {
            biased;
            outcome = attempt => Some(outcome),
            () = self.keep_lease() => None,
            () = self.shutdown.cancelled().then(|()| sleep(self.options.drain)) => Some(Err(Stop::Snooze(Duration::ZERO))),
        };
        let (word, cause) = match &outcome {
            Some(Ok(_)) => ("done", None),
            Some(Err(Stop::Retry(cause))) => ("retry", Some(cause)),
            Some(Err(Stop::Fail(cause))) => ("failed", Some(cause)),
            Some(Err(Stop::Snooze(_))) => ("snoozed", None),
            Some(Err(Stop::Park(_))) => ("parked", None),
            None => ("lease_lost", None),
        };
        let seconds = started.elapsed().as_secs_f64();
        tracing::info!(outcome = word, cause, seconds, "ended");
        ATTEMPTS.of([&self.context.job.kind, word]).observe(seconds);
        tracing::Span::current().record("outcome", word).record("error", cause);
        if let Some(Err(stop)) = &outcome {
            self.record(stop).await?;
        }
        self.context.links.notify_all();
        if unfit {
            self.shutdown.run_until_cancelled(self.until_mended()).await;
            self.unfit.fetch_sub(1, Ordering::Relaxed);
        }
        Ok(())
    }

    async fn until_mended(&self) {
        while self.handler.check_machine().await.is_err() {
            sleep(RECHECK).await;
        }
        tracing::info!("this worker is fit again");
    }

    async fn handle(&self) -> Result<Finished, Stop> {
        let JobContext { job, store, lease, .. } = &self.context;
        let (_shared, _alone);
        if job.suspect {
            _alone = self.isolation.write().await;
            store.isolate(lease).await.map_err(|error| Stop::Retry(error.to_string()))?;
        } else {
            _shared = self.isolation.read().await;
        }
        let outcome = AssertUnwindSafe(self.handler.run(&self.context)).catch_unwind().await;
        outcome.unwrap_or_else(|_| {
            Err(Stop::Fail("nightmend crashed on this job; please report it".to_owned()))
        })
    }

    /// Waits out a short outage of the database, so that the job need not wait for a rescue.
    async fn record(&self, stop: &Stop) -> Result<(), StoreError> {
        let JobContext { store, lease, .. } = &self.context;
        let deadline = Instant::now() + self.options.lease;
        loop {
            match timeout_at(deadline, store.stop(lease, stop, self.options.first_backoff)).await {
                Ok(Ok(()) | Err(StoreError::LeaseLost)) => return Ok(()),
                Ok(Err(StoreError::DiskFull)) => return Err(StoreError::DiskFull),
                Ok(Err(_)) if Instant::now() < deadline && !self.shutdown.is_cancelled() => {
                    sleep(Duration::from_millis(500)).await;
                }
                outcome => {
                    tracing::warn!(?outcome, "cannot end the job; its lease will run out");
                    return Ok(());
                }
            }
        }
    }

    /// Returns when the lease is lost, or could have been because renewals keep failing.
    async fn keep_lease(&self) {
        let (JobContext { store, lease, .. }, length) = (&self.context, self.options.lease);
        let mut expires = Instant::now() + length;
        loop {
            sleep(length / 6).await;
            let (asked, steps) = (Instant::now(), store.fenced_steps());
            match timeout_at(expires, store.renew(lease, length)).await {
                Ok(Ok(())) => expires = asked + length,
                // The renewal waits behind the job's own long transaction, as any rescue would.
                Err(_) if store.fenced_steps() > steps => expires = Instant::now() + length / 2,
                Ok(Err(StoreError::LeaseLost)) | Err(_) => return,
                Ok(Err(error)) => tracing::warn!(%error, "cannot renew the lease"),
            }
        }
    }
}
