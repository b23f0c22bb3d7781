//! Enqueues each schedule's slots, offers jobs, advances campaigns, sends notices and reports,
//! rescues expired leases, and prunes. Any number may run at once.

use std::convert::Infallible;
use std::time::Duration;

use nightmend_core::metrics::process::RESCUES;
use nightmend_core::time::{self, Millis};
use nightmend_core::{NewJob, ProjectId, Repository, Source};
use nightmend_store::{Sink, Store, StoreError};
use tokio_util::sync::CancellationToken;

use crate::fleet_metrics::FleetCollector;
use crate::health::LinkHealth;
use crate::relay::Relay;
use crate::{Links, Liveness, dispatcher};

const TICK: Duration = Duration::from_secs(1);

const PRUNING: Duration = Duration::from_secs(3600);

pub struct Scheduler {
    pub store: Store,
    pub links: Links,
    /// What a slot enqueues for each enrolled repository.
    pub job_for: fn(&Repository) -> NewJob,
    /// What it enqueues for each organisation that the project follows.
    pub job_for_source: fn(&ProjectId, &Source) -> NewJob,
    /// How often open pull requests are looked at.
    pub poll: Duration,
    /// How long finished jobs are kept.
    pub retention: Duration,
    /// How often the fleet is counted for Prometheus.
    pub metrics_interval: Duration,
    pub liveness: Liveness,
}

impl Scheduler {
    pub async fn run(self, shutdown: CancellationToken) {
        let (Self { store, links, .. }, relay) = (&self, Relay::new(&self.store, &self.links));
        let collector = FleetCollector::new(store, self.metrics_interval);
        let tick = || async {
            self.tick(time::now()).await?;
            self.liveness.beat();
            Ok(())
        };
        tokio::select! {
            () = shutdown.cancelled() => {}
            _ = every(TICK, "database_schedules", tick) => {}
            _ = every(self.metrics_interval, "database_census", || collector.take()) => {}
            _ = every(PRUNING, "database_pruning", || store.prune(self.retention)) => {}
            _ = or_pending(links.broker.as_ref().map(|broker| dispatcher::run(store, broker, &links.jobs))) => {}
            _ = or_pending(links.broker.as_ref().map(|broker| relay.to_broker(broker))) => {}
            _ = or_pending(links.webhook.as_ref().map(|webhook| relay.over_http(Sink::Webhook, move |notice| async move { webhook.post(&notice).await }))) => {}
            _ = or_pending(links.slack.as_ref().map(|slack| relay.over_http(Sink::Slack, move |notice| async move { slack.post(&notice).await }))) => {}
            _ = every(TICK, "database_reports", || self.waking(store.report_ended_nights())) => {}
            _ = every(TICK, "database_campaigns", || self.waking(store.advance_due_campaigns())) => {}
        }
        collector.resign().await;
    }

    pub async fn tick(&self, now: Millis) -> Result<(), StoreError> {
        rescue(&self.store, &self.links).await?;
        self.waking(self.store.enqueue_due_syncs(self.poll)).await?;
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
            let sources = self.store.sources(&schedule.project).await?;
            let mut jobs: Vec<NewJob> = sources
                .iter()
                .map(|source| (self.job_for_source)(&schedule.project, source))
                .collect();
            jobs.extend(repositories.iter().map(spread));
            if self.store.enqueue_slot(&schedule, slot, &jobs).await? {
                tracing::info!(project = %schedule.project, schedule.name, slot = time::iso(slot), jobs = jobs.len(), "enqueued");
                self.links.jobs.notify();
            }
        }
        Ok(())
    }

    /// Does a chore that says how much it did, and wakes the workers if it did anything.
    async fn waking(
        &self,
        chore: impl Future<Output = Result<usize, StoreError>>,
    ) -> Result<(), StoreError> {
        if chore.await? > 0 {
            self.links.jobs.notify();
        }
        Ok(())
    }
}

pub(crate) async fn rescue(store: &Store, links: &Links) -> Result<(), StoreError> {
    let rescued = store.rescue_expired().await?;
    RESCUES.add([], rescued as u64);
    if rescued > 0 {
        tracing::warn!(jobs = rescued, "leases ran out");
        links.notify_all();
    }
    Ok(())
}

/// Does a chore now and after each pause, and sooner if it failed.
pub(crate) async fn every<F: Future<Output = Result<(), StoreError>>>(
    pause: Duration,
    link: &'static str,
    chore: impl Fn() -> F,
) -> Infallible {
    let mut health = LinkHealth::of(link);
    loop {
        let outcome = chore().await.map(|()| health.up());
        tokio::time::sleep(outcome.map_or_else(|error| health.down(error), |()| pause)).await;
    }
}

pub(crate) async fn or_pending<T>(work: Option<impl Future<Output = T>>) -> T {
    match work {
        Some(work) => work.await,
        None => std::future::pending().await,
    }
}
