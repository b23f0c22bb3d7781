use std::collections::HashMap;
use std::panic::AssertUnwindSafe;
use std::sync::Arc;
use std::time::Duration;

use futures_util::FutureExt;
use nightmend_core::ids::RepositoryId;
use nightmend_core::job::{Job, Lease, Stop};
use nightmend_store::{LeaseRequest, Store, StoreError};
use tokio::task::JoinSet;
use tokio::time::Instant;
use tokio_util::sync::CancellationToken;
use tracing::Instrument;

use crate::{Handler, JobContext, Signals};

pub struct WorkerOptions {
    pub name: String,
    pub concurrency: usize,
    pub lease: Duration,
    pub first_backoff: Duration,
    /// Take only these repositories' jobs.
    pub repositories: Option<Vec<RepositoryId>>,
}

pub struct Worker {
    store: Store,
    signals: Signals,
    options: WorkerOptions,
    handlers: HashMap<&'static str, Arc<dyn Handler>>,
}

impl Worker {
    pub fn new(store: Store, signals: Signals, options: WorkerOptions) -> Self {
        Self { store, signals, options, handlers: HashMap::new() }
    }

    pub fn handle(mut self, kind: &'static str, handler: impl Handler + 'static) -> Self {
        self.handlers.insert(kind, Arc::new(handler));
        self
    }

    /// Works until `shutdown`, then hands back what it holds. Fails only if the disk is full,
    /// since then not even a failure can be recorded.
    pub async fn run(self, shutdown: CancellationToken) -> Result<(), StoreError> {
        let request = LeaseRequest {
            worker: self.options.name.clone(),
            kinds: self.handlers.keys().map(|kind| kind.to_string()).collect(),
            repositories: self.options.repositories.clone(),
            length: self.options.lease,
        };
        let worker = Arc::new(self);
        let mut listener = worker.signals.listen();
        let mut running = JoinSet::new();
        while !shutdown.is_cancelled() {
            if running.len() < worker.options.concurrency {
                match worker.next_job(&request).await {
                    Ok(Some((job, lease))) => {
                        let span = tracing::info_span!("job", id = %job.id, kind = job.kind, attempt = job.attempts);
                        running.spawn(
                            Arc::clone(&worker).work(job, lease, shutdown.clone()).instrument(span),
                        );
                        continue;
                    }
                    Ok(None) => {}
                    Err(StoreError::DiskFull) => return Err(StoreError::DiskFull),
                    Err(error) => tracing::warn!(%error, "cannot lease"),
                }
            }
            tokio::select! {
                Some(ended) = running.join_next() => ended.unwrap_or(Ok(()))?,
                () = listener.wait() => {}
                () = shutdown.cancelled() => {}
            }
        }
        running.join_all().await.into_iter().collect()
    }

    async fn next_job(&self, request: &LeaseRequest) -> Result<Option<(Job, Lease)>, StoreError> {
        self.store.rescue_expired().await?;
        self.store.lease(request).await
    }

    async fn work(
        self: Arc<Self>,
        job: Job,
        lease: Lease,
        shutdown: CancellationToken,
    ) -> Result<(), StoreError> {
        let Some(handler) = self.handlers.get(job.kind.as_str()) else { return Ok(()) };
        let context =
            JobContext { job, lease, store: self.store.clone(), signals: self.signals.clone() };
        let stop = tokio::select! {
            outcome = AssertUnwindSafe(handler.run(&context)).catch_unwind() => match outcome {
                Ok(outcome) => outcome.err(),
                Err(_) => Some(Stop::Fail("nightmend crashed on this job; please report it".to_owned())),
            },
            () = self.keep_lease(&context.lease) => None,
            () = shutdown.cancelled() => Some(Stop::Snooze(Duration::ZERO)),
        };
        if let Some(stop) = stop {
            match self.store.stop(&context.lease, &stop, self.options.first_backoff).await {
                Ok(()) | Err(StoreError::LeaseLost) => {}
                Err(StoreError::DiskFull) => return Err(StoreError::DiskFull),
                Err(error) => tracing::warn!(%error, "cannot end the job; its lease will run out"),
            }
        }
        self.signals.notify();
        Ok(())
    }

    /// Returns when the lease is lost, or could have been because renewals keep failing.
    async fn keep_lease(&self, lease: &Lease) {
        let length = self.options.lease;
        let mut expires = Instant::now() + length;
        loop {
            tokio::time::sleep(length / 6).await;
            let asked = Instant::now();
            match tokio::time::timeout_at(expires, self.store.renew(lease, length)).await {
                Ok(Ok(())) => expires = asked + length,
                Ok(Err(StoreError::LeaseLost)) | Err(_) => return,
                Ok(Err(error)) => tracing::warn!(%error, "cannot renew the lease"),
            }
        }
    }
}
