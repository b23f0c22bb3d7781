//! Redis carries signals between processes and keeps rate limits. Every failure here is survived.

use std::sync::Arc;
use std::time::Duration;

use futures_util::StreamExt;
use nightmend_config::RedisSettings;
use nightmend_store::Permit;
use redis::aio::MultiplexedConnection;
use redis::{Client, Cmd, FromRedisValue, RedisResult};
use tokio::sync::Mutex;
use tokio::time::{Instant, sleep, timeout};

use crate::health::LinkHealth;
use crate::{QueueError, Result, Signal};

/// Signals that come closer together than this are sent as one.
const COALESCE: Duration = Duration::from_millis(50);
/// A subscription that has died in silence is noticed after this long.
const PING: Duration = Duration::from_secs(15);
/// Returns the wait for the next turn, and takes that turn if the caller would wait that long.
const ACQUIRE_PERMIT: &str = "
    local wait = math.max(redis.call('PTTL', KEYS[1]), 0)
    if wait <= tonumber(ARGV[2]) then redis.call('SET', KEYS[1], 1, 'PX', wait + ARGV[1]) end
    return wait";

#[derive(Clone)]
pub(crate) struct Redis {
    client: Client,
    prefix: String,
    state: Arc<Mutex<State>>,
}

struct State {
    connection: Option<MultiplexedConnection>,
    next_try: Instant,
    health: LinkHealth,
}

impl Redis {
    pub fn new(settings: &RedisSettings) -> Result<Option<Self>> {
        let Some(url) = &settings.url else { return Ok(None) };
        let client = Client::open(url.as_str())
            .map_err(|_| QueueError::Setting("redis.url", "a redis:// or rediss:// URL"))?;
        let state =
            State { connection: None, next_try: Instant::now(), health: LinkHealth::of("redis") };
        Ok(Some(Self {
            client,
            prefix: settings.prefix.clone(),
            state: Arc::new(Mutex::new(state)),
        }))
    }

    pub async fn acquire_permit(
        &self,
        name: &str,
        interval: Duration,
        max_wait: Duration,
    ) -> Option<Permit> {
        let mut script = redis::cmd("EVAL");
        script.arg(ACQUIRE_PERMIT).arg(1).arg(format!("{}:turn:{name}", self.prefix));
        script.arg(interval.as_millis().max(1)).arg(max_wait.as_millis());
        let wait = Duration::from_millis(self.ask(&script).await?);
        Some(if wait <= max_wait { Permit::Granted(wait) } else { Permit::Denied(wait) })
    }

    /// Joins a signal to its namesakes in other processes, for as long as the runtime lives.
    pub fn carry(&self, name: &str, signal: &Signal) {
        let channel = format!("{}:{name}", self.prefix);
        let (redis, outgoing, mut publish) =
            (self.clone(), Arc::clone(&signal.outgoing), redis::cmd("PUBLISH"));
        publish.arg(&channel).arg("");
        tokio::spawn(async move {
            loop {
                outgoing.notified().await;
                redis.ask::<()>(&publish).await;
                sleep(COALESCE).await;
            }
        });
        let (redis, signal) = (self.clone(), signal.clone());
        tokio::spawn(async move {
            loop {
                if let Err(error) = redis.subscribe(&channel, &signal).await {
                    redis.state.lock().await.health.down(error);
                }
                sleep(Duration::from_secs(1)).await;
            }
        });
    }

    async fn subscribe(&self, channel: &str, signal: &Signal) -> RedisResult<()> {
        let late = |_| std::io::Error::from(std::io::ErrorKind::TimedOut);
        let (mut sink, mut messages) =
            timeout(PING, self.client.get_async_pubsub()).await.map_err(late)??.split();
        timeout(PING, sink.subscribe(channel)).await.map_err(late)??;
        self.state.lock().await.health.up();
        loop {
            match timeout(PING, messages.next()).await {
                Ok(Some(_)) => signal.notify_here(),
                Ok(None) => return Ok(()),
                Err(_) => timeout(PING, sink.ping::<()>()).await.map_err(late)??,
            }
        }
    }

    /// While Redis is down this answers `None` at once, but for a try now and then.
    async fn ask<T: FromRedisValue>(&self, command: &Cmd) -> Option<T> {
        let known = {
            let state = self.state.lock().await;
            (Instant::now() >= state.next_try).then(|| state.connection.clone())?
        };
        let asked = async {
            let mut connection = match known {
                Some(connection) => connection,
                None => self.client.get_multiplexed_async_connection().await?,
            };
            RedisResult::Ok((command.query_async(&mut connection).await?, connection))
        };
        let outcome = asked.await;
        let mut state = self.state.lock().await;
        match outcome {
            Ok((answer, connection)) => {
                state.connection = Some(connection);
                state.health.up();
                Some(answer)
            }
            Err(error) => {
                state.connection = None;
                state.next_try = Instant::now() + state.health.down(error);
                None
            }
        }
    }
}
