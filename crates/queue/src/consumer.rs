//! A worker's subscription to the broker's offers.

use std::convert::Infallible;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use futures_util::StreamExt;
use lapin::message::Delivery;
use lapin::{Channel, Connection};
use nightmend_core::Lane;
use tokio::sync::{Notify, mpsc, watch};
use tokio::task::JoinHandle;

use crate::broker::{Broker, in_time};
use crate::health::LinkHealth;
use crate::{QueueError, Result};

pub(crate) struct Consumer {
    /// One for each lane, the most urgent first. The broker's prefetch bounds them.
    lanes: Vec<mpsc::UnboundedReceiver<Delivery>>,
    open: watch::Sender<bool>,
    shared: Arc<Shared>,
    subscriber: JoinHandle<Infallible>,
}

#[derive(Default)]
struct Shared {
    arrival: Notify,
    down: AtomicBool,
}

struct Subscriber {
    broker: Broker,
    kinds: Vec<String>,
    prefetch: u16,
    lanes: Vec<mpsc::UnboundedSender<Delivery>>,
    open: watch::Receiver<bool>,
    shared: Arc<Shared>,
}

impl Consumer {
    pub fn open(broker: Broker, kinds: Vec<String>, concurrency: usize) -> Self {
        let (senders, lanes) = Lane::ALL.iter().map(|_| mpsc::unbounded_channel()).unzip();
        let (open, shared) = (watch::Sender::new(true), Arc::<Shared>::default());
        let subscriber = Subscriber {
            broker,
            kinds,
            prefetch: u16::try_from(concurrency.saturating_mul(2)).unwrap_or(u16::MAX),
            lanes: senders,
            open: open.subscribe(),
            shared: Arc::clone(&shared),
        };
        Self { lanes, open, shared, subscriber: tokio::spawn(subscriber.run()) }
    }

    pub fn take(&mut self, most: usize) -> Vec<Delivery> {
        self.lanes
            .iter_mut()
            .flat_map(|lane| std::iter::from_fn(|| lane.try_recv().ok()))
            .take(most)
            .collect()
    }

    /// A closed consumer hands its offers back, for workers that have room. Says whether it changed.
    pub fn set_open(&mut self, open: bool) -> bool {
        let changed = self.open.send_if_modified(|was| std::mem::replace(was, open) != open);
        if changed {
            self.take(usize::MAX);
        }
        changed
    }

    pub fn is_down(&self) -> bool {
        self.shared.down.load(Ordering::Relaxed)
    }

    pub async fn arrival(&self) {
        self.shared.arrival.notified().await;
    }
}

impl Drop for Consumer {
    fn drop(&mut self) {
        self.subscriber.abort();
    }
}

impl Subscriber {
    async fn run(self) -> Infallible {
        let mut health = LinkHealth::of("broker_inbox");
        loop {
            let Err(error) = self.stay_subscribed(&mut health).await;
            self.shared.down.store(true, Ordering::Relaxed);
            tokio::time::sleep(health.down(error)).await;
        }
    }

    async fn stay_subscribed(&self, health: &mut LinkHealth) -> Result<Infallible> {
        let (connection, mut open) = (self.broker.connect().await?, self.open.clone());
        let mut becomes = async |wanted| drop(open.wait_for(|open| *open == wanted).await);
        let mut kinds = self.kinds.clone();
        loop {
            becomes(true).await;
            // The first to be subscribed to is the first to deliver, so the kinds take turns.
            kinds.rotate_left(1.min(self.kinds.len()));
            let (channel, consumers) = in_time(self.subscribe(&connection, &kinds)).await?;
            health.up();
            self.shared.down.store(false, Ordering::Relaxed);
            let forwarders = consumers
                .into_iter()
                .map(|(lane, consumer)| Box::pin(self.forward(lane, consumer)));
            tokio::select! {
                (ended, ..) = futures_util::future::select_all(forwarders) => return ended,
                () = becomes(false) => {}
            }
            in_time(channel.close(200, "busy".into())).await?;
        }
    }

    async fn subscribe(
        &self,
        connection: &Connection,
        kinds: &[String],
    ) -> Result<(Channel, Vec<(usize, lapin::Consumer)>)> {
        let (channel, mut consumers) = (connection.create_channel().await?, Vec::new());
        channel.basic_qos(self.prefetch, Default::default()).await?;
        for (place, lane) in Lane::ALL.iter().enumerate() {
            for kind in kinds {
                let queue = self.broker.declare_queue(&channel, kind, *lane).await?;
                let consumer =
                    channel.basic_consume(queue, "".into(), Default::default(), Default::default());
                consumers.push((place, consumer.await?));
            }
        }
        Ok((channel, consumers))
    }

    async fn forward(&self, lane: usize, mut consumer: lapin::Consumer) -> Result<Infallible> {
        while let Some(delivery) = consumer.next().await {
            let _ = self.lanes[lane].send(delivery?);
            self.shared.arrival.notify_one();
        }
        Err(QueueError::BrokerFailed("ended a subscription"))
    }
}
