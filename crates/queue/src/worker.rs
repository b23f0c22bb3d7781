//! The worker loop: leases jobs while it has room for them.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use nightmend_core::metrics::process::ATTEMPTS;
use nightmend_core::{Job, Lease};
use nightmend_store::{LeaseRequest, Store, StoreError};
use tokio::sync::RwLock;
use tokio::task::{AbortHandle, JoinSet};
use tokio::time::sleep;
use tokio_util::sync::CancellationToken;
use tracing::Instrument;

use crate::execution::{Execution, OUTCOMES};
use crate::health::LinkHealth;
use crate::leasing::Leaser;
use crate::scheduler::{every, rescue};
use crate::{Handler, JobContext, Links, Liveness, WorkerOptions};

const HEARTBEAT: Duration = Duration::from_secs(5);

pub struct Worker {
    store: Store,
    links: Links,
    options: Arc<WorkerOptions>,
    handlers: BTreeMap<&'static str, Arc<dyn Handler>>,
    isolation: Arc<RwLock<()>>,
    unfit: Arc<AtomicUsize>,
    pub liveness: Liveness,
}

type Running = JoinSet<Result<(), StoreError>>;

impl Worker {
    pub fn new(store: Store, links: Links, options: WorkerOptions) -> Self {
        let options = Arc::new(options);
        Self {
            store,
            links,
            options,
            handlers: BTreeMap::new(),
            isolation: Arc::default(),
            unfit: Arc::default(),
            liveness: Liveness::default(),
        }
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

    /// Works until `shutdown`, then finishes or hands back what it holds. Fails only if the disk is full.
    pub async fn run(self, shutdown: CancellationToken) -> Result<(), StoreError> {
        let request = LeaseRequest {
            worker: self.options.name.clone(),
            kinds: self.kinds(),
            repositories: self.options.repositories.clone(),
            length: self.options.lease,
        };
        for kind in &request.kinds {
            OUTCOMES.iter().for_each(|outcome| _ = ATTEMPTS.of([kind, outcome]));
        }
        // Workers rescue too, so that no job waits for a scheduler to come back.
        let heartbeat = || async {
            let concurrency = u32::try_from(self.options.concurrency).unwrap_or(u32::MAX);
            self.store.heartbeat(&request, concurrency).await?;
            if self.is_fit() {
                self.liveness.beat()
            } else {
                self.liveness.stop()
            }
            rescue(&self.store, &self.links).await
        };
        let mut running = Running::new();
        tokio::select! {
            leased = self.lease_until(&request, &mut running, &shutdown) => leased?,
            _ = every(HEARTBEAT, "database_heartbeat", heartbeat) => {}
        }
        self.liveness.stop();
        let ended = running.join_all().await;
        let _ = tokio::time::timeout(HEARTBEAT, self.store.sign_off(&request.worker)).await;
        ended.into_iter().collect()
    }

    fn is_fit(&self) -> bool {
        self.unfit.load(Ordering::Relaxed) == 0
    }

    async fn lease_until(
        &self,
        request: &LeaseRequest,
        running: &mut Running,
        shutdown: &CancellationToken,
    ) -> Result<(), StoreError> {
        let mut leaser = Leaser::new(self.links.broker.clone(), request, self.options.concurrency);
        let (mut listener, mut health) =
            (self.links.jobs.listen(), LinkHealth::of("database_leases"));
        let mut suspects: Vec<AbortHandle> = Vec::new();
        let mut brief = request.clone();
        brief.kinds.retain(|kind| self.options.brief_kinds.contains(kind));
        while !shutdown.is_cancelled() {
            while let Some(ended) = running.try_join_next() {
                ended.unwrap_or(Ok(()))?;
            }
            suspects.retain(|suspect| !suspect.is_finished());
            let is_open = suspects.is_empty() && self.is_fit();
            let free = self.options.concurrency.checked_sub(running.len()).filter(|_| is_open);
            let room = free.unwrap_or(0);
            let warm = |kind: &str| {
                self.handlers.get(kind).map(|one| one.warm_repositories()).unwrap_or_default()
            };
            let leased = match leaser.lease(&self.store, request, room, warm).await {
                Ok(None) if free == Some(0) => leaser.lease_one_more(&self.store, &brief).await,
                leased => leased,
            };
            match leased {
                Ok(Some(leased)) => {
                    health.up();
                    for (job, lease) in leased {
                        let suspect = job.suspect;
                        suspects
                            .extend(self.start(job, lease, running, shutdown).filter(|_| suspect));
                    }
                }
                Ok(None) => tokio::select! {
                    Some(ended) = running.join_next() => ended.unwrap_or(Ok(()))?,
                    () = leaser.arrival(), if room > 0 => {}
                    _ = listener.wait() => {}
                    () = shutdown.cancelled() => {}
                },
                Err(StoreError::DiskFull) => return Err(StoreError::DiskFull),
                Err(error) => drop(shutdown.run_until_cancelled(sleep(health.down(error))).await),
            }
        }
        Ok(())
    }

    fn start(
        &self,
        job: Job,
        lease: Lease,
        running: &mut Running,
        shutdown: &CancellationToken,
    ) -> Option<AbortHandle> {
        let span = tracing::info_span!(
            "job",
            job = %job.id,
            kind = job.kind,
            project = %job.project,
            repository = job.target,
            attempt = job.attempts,
            traceparent = %job.traceparent,
            outcome = tracing::field::Empty,
            error = tracing::field::Empty,
        );
        let execution = Execution {
            handler: Arc::clone(self.handlers.get(job.kind.as_str())?),
            context: JobContext {
                store: self.store.for_one_job().within(Some(job.traceparent.clone())),
                job,
                lease,
                links: self.links.clone(),
            },
            options: Arc::clone(&self.options),
            isolation: Arc::clone(&self.isolation),
            unfit: Arc::clone(&self.unfit),
            shutdown: shutdown.clone(),
        };
        Some(running.spawn(execution.run().instrument(span)))
    }
}
