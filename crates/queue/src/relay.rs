//! Empties the outbox into the broker's exchange, the webhook and Slack.

use std::convert::Infallible;
use std::time::Duration;

use futures_util::future::join_all;
use lapin::BasicProperties;
use nightmend_core::metrics::process::NOTICES;
use nightmend_store::{Notice, Sink, Store};
use tokio::time::sleep;

use crate::broker::{Broker, Message};
use crate::health::LinkHealth;
use crate::{Links, Listener, Result};

/// Longer than any send may take. A killed scheduler's notices are sent by another after it.
const HOLD: Duration = Duration::from_secs(15);
const BROKER_BATCH: u32 = 500;
const WEBHOOK_BATCH: u32 = 8;
const MAX_BACKOFF: Duration = Duration::from_secs(3600);

pub(crate) struct Relay<'a> {
    store: &'a Store,
    links: &'a Links,
    in_use: Vec<Sink>,
}

impl<'a> Relay<'a> {
    pub fn new(store: &'a Store, links: &'a Links) -> Self {
        let sinks = [
            links.broker.as_ref().map(|_| Sink::Broker),
            links.webhook.as_ref().map(|_| Sink::Webhook),
            links.slack.as_ref().map(|_| Sink::Slack),
        ];
        Self { store, links, in_use: sinks.into_iter().flatten().collect() }
    }

    pub async fn to_broker(&self, broker: &Broker) -> Infallible {
        let mut health = LinkHealth::of("broker_notices");
        loop {
            let Err(error) = self.publish(broker, &mut health).await;
            sleep(health.down(error)).await;
        }
    }

    async fn publish(&self, broker: &Broker, health: &mut LinkHealth) -> Result<Infallible> {
        let (publisher, mut listener) = (broker.publisher().await?, self.links.jobs.listen());
        let exchange = broker.declare_exchange(&publisher.channel).await?;
        let message = |notice: &Notice| Message {
            exchange: exchange.clone(),
            routing_key: notice.routing_key().into(),
            // It is no fault if nobody has bound a queue.
            mandatory: false,
            body: serde_json::to_vec(notice).unwrap_or_default(),
            properties: BasicProperties::default()
                .with_message_id(notice.id.as_str().into())
                .with_type(notice.topic.as_str().into())
                .with_content_type("application/json".into()),
        };
        loop {
            let notices = self.store.claim_notices(Sink::Broker, BROKER_BATCH, HOLD).await?;
            publisher.publish(&notices.iter().map(message).collect::<Vec<_>>()).await?;
            self.mark_sent(Sink::Broker, &notices).await?;
            health.up();
            if notices.len() < BROKER_BATCH as usize {
                rest(&mut listener).await;
            }
        }
    }

    pub async fn over_http<F: Future<Output = Result<(), String>>>(
        &self,
        sink: Sink,
        send: impl Fn(Notice) -> F,
    ) -> Infallible {
        let (mut health, mut listener) = (LinkHealth::of(label(sink)), self.links.jobs.listen());
        loop {
            match self.post(sink, &send).await {
                Ok((0, None)) => rest(&mut listener).await,
                Ok((0, Some(refusal))) => sleep(health.down(refusal)).await,
                Ok(_) => health.up(),
                Err(error) => sleep(health.down(error)).await,
            }
        }
    }

    /// Returns how many were taken, and why the last that was not was refused.
    async fn post<F: Future<Output = Result<(), String>>>(
        &self,
        sink: Sink,
        send: &impl Fn(Notice) -> F,
    ) -> Result<(usize, Option<String>)> {
        let notices = self.store.claim_notices(sink, WEBHOOK_BATCH, HOLD).await?;
        let outcomes = join_all(notices.iter().cloned().map(send)).await;
        let (mut taken, mut refusal) = (Vec::new(), None);
        for (notice, outcome) in notices.into_iter().zip(outcomes) {
            match outcome {
                Ok(()) => taken.push(notice),
                Err(cause) => {
                    self.store.put_off(sink, &notice, MAX_BACKOFF).await?;
                    refusal = Some(cause);
                }
            }
        }
        self.mark_sent(sink, &taken).await.map(|()| (taken.len(), refusal))
    }

    async fn mark_sent(&self, sink: Sink, notices: &[Notice]) -> Result<()> {
        if !notices.is_empty() {
            self.store.mark_sent(sink, &self.in_use, notices).await?;

            NOTICES.add([label(sink)], notices.len() as u64);
        }
        Ok(())
    }
}

/// Lets a few gather, since a batch costs little more than one.
async fn rest(listener: &mut Listener) {
    listener.wait().await;
    sleep(Duration::from_millis(100)).await;
}

fn label(sink: Sink) -> &'static str {
    match sink {
        Sink::Broker => "broker",
        Sink::Webhook => "webhook",
        Sink::Slack => "slack",
    }
}
