//! Offers waiting jobs to workers by publishing their ids. Only a few are on offer at a time, so
//! that their order is decided in the database and not by their place in a queue.

use std::collections::BTreeMap;
use std::collections::btree_map::Entry;
use std::convert::Infallible;
use std::time::{Duration, Instant};

use lapin::BasicProperties;
use lapin::types::{AMQPValue, FieldTable, ShortString};
use nightmend_core::Lane;
use nightmend_core::metrics::process::OFFERS;
use nightmend_store::{Offer, Offers, Store};

use crate::broker::{Broker, Message};
use crate::health::LinkHealth;
use crate::{Result, Signal};

/// The broker drops an offer after this long, and the job is offered again if it still waits.
const OFFER_LIFE: Duration = Duration::from_secs(5);
const ROUND: Duration = Duration::from_millis(40);
const SMALLEST_WINDOW: u32 = 8;

pub(crate) async fn run(store: &Store, broker: &Broker, jobs: &Signal) -> Infallible {
    let mut health = LinkHealth::of("broker_offers");
    loop {
        let Err(error) = dispatch(store, broker, jobs, &mut health).await;
        tokio::time::sleep(health.down(error)).await;
    }
}

async fn dispatch(
    store: &Store,
    broker: &Broker,
    jobs: &Signal,
    health: &mut LinkHealth,
) -> Result<Infallible> {
    let (publisher, mut listener) = (broker.publisher().await?, jobs.listen());
    let mut queues: BTreeMap<(String, Lane), (ShortString, Window)> = BTreeMap::new();
    let mut refreshed: Option<Instant> = None;
    loop {
        if refreshed.is_none_or(|last| last.elapsed() > Duration::from_secs(1)) {
            refreshed = Some(Instant::now());
            let kinds = store.kinds_served().await?;
            queues.retain(|(kind, _), _| kinds.contains(kind));
            for kind in kinds {
                for &lane in Lane::ALL {
                    if let Entry::Vacant(place) = queues.entry((kind.clone(), lane)) {
                        let name = broker.declare_queue(&publisher.channel, &kind, lane).await?;
                        place.insert((name, Window::new(broker.backlog)));
                    }
                }
            }
        }
        let mut busy = false;
        for ((kind, lane), (queue, window)) in &mut queues {
            let offers = store.offer(kind, *lane, window.size, OFFER_LIFE).await?;
            window.adapt(&offers);
            let spans = Vec::from_iter(offers.new.iter().map(|Offer { job, trace }| {
tracing::debug_span!("offer", %job, queue = queue.as_str(), traceparent = %trace) }));
            publisher
                .publish(&offers.new.iter().map(|offer| message(queue, offer)).collect::<Vec<_>>())
                .await?;
            drop(spans);
            OFFERS.add([kind, lane.as_str()], offers.new.len() as u64);
            busy |= !offers.new.is_empty();
        }
        health.up();
        tokio::time::sleep(ROUND).await;
        if !busy {
            listener.wait().await;
        }
    }
}

fn message(queue: &ShortString, offer: &Offer) -> Message {
    let mut headers = FieldTable::default();
    headers.insert("traceparent".into(), AMQPValue::LongString(offer.trace.as_str().into()));
    Message {
        exchange: "".into(),
        routing_key: queue.clone(),
        mandatory: true,
        body: offer.job.as_str().into(),
        properties: BasicProperties::default()
            .with_expiration(OFFER_LIFE.as_millis().to_string().into())
            .with_headers(headers),
    }
}

/// How many offers may stand in one queue. It grows while workers empty it, and shrinks when they do not.
struct Window {
    size: u32,
    largest: u32,
    /// How many stood after the last round.
    left: u32,
    changed: Instant,
}

impl Window {
    fn new(largest: u32) -> Self {
        Self { size: SMALLEST_WINDOW.min(largest), largest, left: 0, changed: Instant::now() }
    }

    fn adapt(&mut self, offers: &Offers) {
        let taken = self.left.saturating_sub(offers.outstanding);
        self.left = offers.outstanding + offers.new.len() as u32;
        let size = if taken > self.size / 3 {
            self.size.saturating_mul(2)
        } else if self.changed.elapsed() > Duration::from_secs(1) {
            self.size / 2
        } else {
            return;
        };
        (self.size, self.changed) = (size.max(SMALLEST_WINDOW).min(self.largest), Instant::now());
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_window_grows_to_its_limit_while_workers_empty_it_and_shrinks_when_they_do_not() {
        let mut window = Window::new(20);
        let sizes = [0, 0, 20].map(|outstanding| {
            (window.left, window.changed) = (window.size, Instant::now() - Duration::from_secs(2));
            window.adapt(&Offers { outstanding, new: Vec::new() });
            window.size
        });
        assert_eq!(sizes, [16, 20, 10]);
    }
}
