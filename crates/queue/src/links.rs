//! What joins a process to the others, beside the database. Each is optional, and none is trusted
//! with anything that cannot be lost.

use std::time::Duration;

use nightmend_config::Settings;
use nightmend_store::{Permit, Store, StoreError};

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
    pub async fn acquire_permit(
        &self,
        store: &Store,
        name: &str,
        interval: Duration,
        max_wait: Duration,
    ) -> Result<Permit, StoreError> {
        if let Some(redis) = &self.redis
            && let Some(turn) = redis.acquire_permit(name, interval, max_wait).await
        {
            return Ok(turn);
        }
        store.acquire_permit(name, interval, max_wait).await
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_bad_setting_is_named_and_its_value_never_repeated() {
        for (file, key) in [
            ("broker.url = 'hush'", "`broker.url`"),
            ("redis.url = 'hush'", "`redis.url`"),
            ("slack.url = 'ftp://hush.example'", "`slack.url`"),
            ("webhook.url = 'https://hush.example'", "`webhook.secret`"),
        ] {
            let error = Links::new(&Settings::load(file, []).unwrap()).err().unwrap().to_string();
            assert!(error.starts_with(key) && !error.contains("hush"), "{error}");
        }
    }
}
