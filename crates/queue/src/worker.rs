//! Leases jobs, keeps the leases alive, and records how each ended.

use std::collections::BTreeMap;
use std::panic::AssertUnwindSafe;
use std::sync::Arc;
use std::time::Duration;

use futures_util::FutureExt;
use nightmend_core::ids::RepositoryId;
use nightmend_core::job::{Job, Lease, Stop};
use nightmend_core::settings::QueueSettings;
use nightmend_store::{LeaseRequest, Store, StoreError};
use tokio::task::JoinSet;
use tokio::time::Instant;
use tokio_util::sync::CancellationToken;
use tracing::Instrument;

use crate::{Handler, JobContext, Signals};

const HEARTBEAT: Duration = Duration::from_secs(10);

pub struct WorkerOptions {
    pub name: String,
    pub concurrency: usize,
    pub lease: Duration,
    pub first_backoff: Duration,
    /// How long jobs may go on after a shutdown, before they are handed back.
    pub drain: Duration,
    /// Take only these repositories' jobs.
    pub repositories: Option<Vec<RepositoryId>>,
}

impl WorkerOptions {
    pub fn new(name: &str, settings: &QueueSettings) -> Self {
        let cores = std::thread::available_parallelism().map_or(1, usize::from);
        Self {
            name: name.to_owned(),
            concurrency: if settings.concurrency == 0 {
                (cores / 2).max(1)
            } else {
                settings.concurrency
            },
            lease: Duration::from_secs(settings.lease_seconds.max(1)),
            first_backoff: Duration::from_secs(settings.retry_seconds),
            drain: Duration::from_secs(settings.drain_seconds),
            repositories: None,
        }
    }
}

pub struct Worker {
    store: Store,
    signals: Signals,
    options: WorkerOptions,
    handlers: BTreeMap<&'static str, Arc<dyn Handler>>,
}

impl Worker {
    pub fn new(store: Store, signals: Signals, options: WorkerOptions) -> Self {
        Self { store, signals, options, handlers: BTreeMap::new() }
    }

    pub fn handle(mut self, kind: &'static str, handler: impl Handler + 'static) -> Self {
        self.handlers.insert(kind, Arc::new(handler));
        self
    }

    pub fn kinds(&self) -> Vec<String> {
        self.handlers.keys().map(|kind| kind.to_string()).collect()
    }

    pub fn keep(mut self, wanted: impl Fn(&str) -> bool) -> Self {
        self.handlers.retain(|kind, _| wanted(kind));
        self
    }

    /// Works until `shutdown`, then finishes or hands back what it holds.
    /// Fails only if the disk is full,
    /// since then not even a failure can be recorded.
    pub async fn run(self, shutdown: CancellationToken) -> Result<(), StoreError> {
        let request = LeaseRequest {
            worker: self.options.name.clone(),
            kinds: self.kinds(),
            repositories: self.options.repositories.clone(),
            length: self.options.lease,
        };
        let worker = Arc::new(self);
        let mut listener = worker.signals.listen();
        let mut running = JoinSet::new();
        let mut next_heartbeat = Instant::now();
        while !shutdown.is_cancelled() {
            if Instant::now() >= next_heartbeat {
                next_heartbeat = Instant::now() + HEARTBEAT;
                let concurrency = u32::try_from(worker.options.concurrency).unwrap_or(u32::MAX);
                // Leasing, just below, meets and reports the same trouble.
                let _ = worker.store.heartbeat(&request, concurrency).await;
            }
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
        let ended = running.join_all().await;
        let _ = worker.store.sign_off(&request.worker).await;
        ended.into_iter().collect()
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
            () = shutdown.cancelled().then(|()| tokio::time::sleep(self.options.drain)) => Some(Stop::Snooze(Duration::ZERO)),
        };
        tracing::info!(?stop, "ended");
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
