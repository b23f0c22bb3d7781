//! How a worker finds jobs: from the broker's offers, and in the database when those fail it.

use std::time::{Duration, Instant};

use lapin::message::Delivery;
use lapin::options::BasicNackOptions;
use nightmend_core::metrics::process::LEASES;
use nightmend_core::{Job, JobId, Lane, Lease, RepositoryId};
use nightmend_store::{LeaseRequest, Store, StoreError};

use crate::broker::Broker;
use crate::consumer::Consumer;
use crate::scheduler::or_pending;

/// A worker with room that is offered nothing for this long looks in the database itself.
const QUIET: Duration = Duration::from_secs(5);
/// A worker that is full for this long hands back the offers that it holds.
const BUSY: Duration = Duration::from_millis(400);

pub(crate) struct Leaser {
    consumer: Option<Consumer>,
    next_look: Instant,
    last_room: Instant,
    last_extra_look: Instant,
}

impl Leaser {
    pub fn new(broker: Option<Broker>, request: &LeaseRequest, concurrency: usize) -> Self {
        for kind in &request.kinds {
            for source in ["broker", "database"] {
                LEASES.add([kind, source], 0);
            }
        }
        let consumer =
            broker.map(|broker| Consumer::open(broker, request.kinds.clone(), concurrency));
        let now = Instant::now();
        Self { consumer, next_look: now + QUIET, last_room: now, last_extra_look: now }
    }

    /// At most `room` jobs. `None` means that asking again at once would be no use.
    pub async fn lease(
        &mut self,
        store: &Store,
        request: &LeaseRequest,
        room: usize,
        warm: impl Fn(&str) -> Vec<RepositoryId>,
    ) -> Result<Option<Vec<(Job, Lease)>>, StoreError> {
        let now = Instant::now();
        if room > 0 {
            self.last_room = now;
        }
        if let Some(consumer) = &mut self.consumer {
            let reopened = consumer.set_open(now - self.last_room < BUSY);
            let mut offers = consumer.take(room);
            if reopened || !offers.is_empty() {
                self.next_look = now + QUIET;
            }
            if !offers.is_empty() {
                let preferred = swap_for_warm(store, request, &mut offers, warm).await;
                if offers.is_empty() {
                    return Ok(Some(counted(preferred, "database")));
                }
                let ids: Vec<JobId> = offers
                    .iter()
                    .map(|offer| {
                        String::from_utf8_lossy(&offer.data[..offer.data.len().min(64)])
                            .into_owned()
                            .into()
                    })
                    .collect();
                let leased = store.lease_offered(request, &ids).await;
                // Leased or not, an offer has done its work: a job that still waits is offered again.
                tokio::spawn(futures_util::future::join_all(
                    offers
                        .into_iter()
                        .map(|offer| async move { offer.ack(Default::default()).await }),
                ));
                // The preferred ones are held by now, and must be run whatever has become of the others.
                let leased =
                    if preferred.is_empty() { leased? } else { leased.unwrap_or_default() };
                return Ok(Some(
                    counted(preferred, "database")
                        .into_iter()
                        .chain(counted(leased, "broker"))
                        .collect(),
                ));
            }
            if now < self.next_look && !consumer.is_down() {
                return Ok(None);
            }
        }
        if room == 0 {
            return Ok(None);
        }
        let leased = store.lease(request, None).await?;
        if leased.is_none() {
            self.next_look = now + QUIET;
        }
        Ok(leased.map(|leased| counted(vec![leased], "database")))
    }

    /// A person's job, for a worker that has been full for too long to be offered any.
    pub async fn lease_one_more(
        &mut self,
        store: &Store,
        request: &LeaseRequest,
    ) -> Result<Option<Vec<(Job, Lease)>>, StoreError> {
        if request.kinds.is_empty() || self.last_room.max(self.last_extra_look).elapsed() < BUSY {
            return Ok(None);
        }
        self.last_extra_look = Instant::now();
        Ok(store
            .lease(request, Some(Lane::Interactive))
            .await?
            .map(|leased| counted(vec![leased], "database")))
    }

    pub async fn arrival(&self) {
        or_pending(self.consumer.as_ref().map(Consumer::arrival)).await;
    }
}

/// Leases jobs whose caches are here in place of the night's offers, and hands as many of those back.
/// An offer is passed over only once.
async fn swap_for_warm(
    store: &Store,
    request: &LeaseRequest,
    offers: &mut Vec<Delivery>,
    warm: impl Fn(&str) -> Vec<RepositoryId>,
) -> Vec<(Job, Lease)> {
    let mut leased = Vec::new();
    for kind in &request.kinds {
        let queue = format!(".{kind}.{}", Lane::Batch);
        let may_wait =
            |offer: &Delivery| !offer.redelivered && offer.routing_key.as_str().ends_with(&queue);
        let most = offers.iter().filter(|offer| may_wait(offer)).count();
        let repositories = if most > 0 { warm(kind) } else { Vec::new() };
        if repositories.is_empty() {
            continue;
        }
        let own =
            store.lease_preferred(request, kind, &repositories, most).await.unwrap_or_default();
        for (job, _) in &own {
            let itself = offers.iter().position(|offer| offer.data == job.id.as_str().as_bytes());
            let Some(at) = itself.or_else(|| offers.iter().rposition(may_wait)) else { continue };
            let (offer, requeue) = (offers.remove(at), itself.is_none());
            tokio::spawn(
                async move { offer.nack(BasicNackOptions { requeue, multiple: false }).await },
            );
        }
        leased.extend(own);
    }
    leased
}

fn counted(leased: Vec<(Job, Lease)>, source: &str) -> Vec<(Job, Lease)> {
    for (job, _) in &leased {
        LEASES.add([&job.kind, source], 1);
    }
    leased
}
