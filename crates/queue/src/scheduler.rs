//! Enqueues each schedule's slots, rescues expired leases, and prunes. Any number may run at once.

use std::time::{Duration, Instant};

use nightmend_core::job::NewJob;
use nightmend_core::target::Repository;
use nightmend_core::time::{self, Millis};
use nightmend_store::{Store, StoreError};
use tokio_util::sync::CancellationToken;

const TICK: Duration = Duration::from_secs(1);
const PRUNING: Duration = Duration::from_secs(3600);

pub struct Scheduler {
    pub store: Store,
    /// What a slot enqueues for each enrolled repository.
    pub job_for: fn(&Repository) -> NewJob,
    /// How long finished jobs are kept.
    pub retention: Duration,
}

impl Scheduler {
    pub async fn run(self, shutdown: CancellationToken) {
        let mut pruned: Option<Instant> = None;
        while !shutdown.is_cancelled() {
            let mut outcome = self.tick(time::now()).await;
            if outcome.is_ok() && pruned.is_none_or(|last| last.elapsed() > PRUNING) {
                pruned = Some(Instant::now());
                outcome = self.store.prune(self.retention).await;
            }
            if let Err(error) = outcome {
                tracing::warn!(%error, "the scheduler will try again");
            }
            shutdown.run_until_cancelled(tokio::time::sleep(TICK)).await;
        }
    }

    pub async fn tick(&self, now: Millis) -> Result<(), StoreError> {
        self.store.rescue_expired().await?;
        for schedule in self.store.schedules(None).await? {
            let due = schedule
                .due(now)
                .inspect_err(|error| tracing::warn!(%error, schedule.name, "passed over"));
            let Ok(Some(slot)) = due else { continue };
            let repositories = self.store.enrolled(&schedule.project).await?;
            let spread = |repository: &Repository| NewJob {
                delay: schedule.delay(&repository.id),
                ..(self.job_for)(repository)
            };
            if self
                .store
                .enqueue_slot(&schedule, slot, &repositories.iter().map(spread).collect::<Vec<_>>())
                .await?
            {
                tracing::info!(project = %schedule.project, schedule.name, slot = time::iso(slot), jobs = repositories.len(), "enqueued");
            }
        }
        Ok(())
    }
}
