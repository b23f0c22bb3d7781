//! What joins a process to the others, beside the database. Each is optional, and none is trusted
//! with anything that cannot be lost.

use std::time::Duration;

use nightmend_config::settings::Settings;
use nightmend_store::{Store, StoreError, Turn};

use crate::broker::Broker;
use crate::redis::Redis;
use crate::slack::Slack;
use crate::webhook::Webhook;
use crate::{Result, Signal};

/// The default reaches only this process.
#[derive(Clone, Default)]
pub struct Links {
    /// A job was added, or has ended or come back.
    pub jobs: Signal,
    /// A job has a new event, or has ended.
    pub events: Signal,
    pub(crate) broker: Option<Broker>,
    pub(crate) webhook: Option<Webhook>,
    pub(crate) slack: Option<Slack>,
    redis: Option<Redis>,
}

impl Links {
    /// Fails only on a bad setting. Connections are made, and made again, in the background.
    pub fn new(settings: &Settings) -> Result<Self> {
        let links = Self {
            broker: Broker::new(&settings.broker)?,
            webhook: Webhook::new(&settings.webhook)?,
            slack: Slack::new(&settings.slack)?,
            redis: Redis::new(&settings.redis)?,
            ..Self::default()
        };
        if let Some(redis) = &links.redis {
            redis.carry("jobs", &links.jobs);
            redis.carry("events", &links.events);
        }
        Ok(links)
    }

    pub fn notify_all(&self) {
        self.jobs.notify();
        self.events.notify();
    }

    /// A rate limit for the whole fleet. The database keeps it whenever Redis does not answer.
    pub async fn take_turn(
        &self,
        store: &Store,
        name: &str,
        interval: Duration,
        patience: Duration,
    ) -> Result<Turn, StoreError> {
        if let Some(redis) = &self.redis
            && let Some(turn) = redis.take_turn(name, interval, patience).await
        {
            return Ok(turn);
        }
        store.take_turn(name, interval, patience).await
    }
}
