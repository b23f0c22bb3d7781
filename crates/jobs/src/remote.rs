//! Talking to a forge from a job, within the limits that the whole fleet shares.

use std::time::Duration;

use nightmend_core::{Journal, Stop};
use nightmend_forge::{Connection, ForgeError};
use nightmend_queue::JobContext;
use nightmend_store::Permit;

use crate::{Engine, JobError, Result};

pub(crate) struct ForgeSession<'a> {
    pub place: Connection,
    context: &'a JobContext,
    write_interval: Duration,
}

impl<'a> ForgeSession<'a> {
    /// Snoozes while any worker's meeting with this credential's rate limit still holds.
    pub async fn open(engine: &Engine, context: &'a JobContext, url: &str) -> Result<Self> {
        let write_interval = Duration::from_millis(engine.settings.publish.write_interval_millis);
        let session = Self { place: engine.forges.connect(url)?, context, write_interval };
        session
            .hold(Duration::ZERO)
            .await?
            .map_or(Ok(session), |wait| Err(JobError::Stop(Stop::Snooze(wait))))
    }

    /// Returns what is left of an earlier hold, or else begins one of this length.
    async fn hold(&self, length: Duration) -> Result<Option<Duration>> {
        let turn = self
            .context
            .store
            .acquire_permit(&format!("forge limit {}", self.place.quota), length, Duration::ZERO)
            .await?;
        Ok(if let Permit::Denied(wait) = turn { Some(wait) } else { None })
    }

    /// Call before each write.
    pub async fn pace(&self) -> Result<()> {
        if self.write_interval.is_zero() {
            return Ok(());
        }
        self.context
            .acquire_permit(&format!("forge write {}", self.place.quota), self.write_interval)
            .await
            .map_err(JobError::Stop)
    }

    /// Turns a rate limit into a snooze, for this job and for every other on the same credential.
    pub async fn snooze_if_limited<T>(&self, outcome: Result<T>) -> Result<T> {
        let Err(JobError::Forge(limit @ ForgeError::RateLimited(wait))) = &outcome else {
            return outcome;
        };
        self.hold(*wait).await?;
        self.context.say("creating_pr", &format!("{limit}; waiting")).await?;
        Err(JobError::Stop(Stop::Snooze(*wait)))
    }
}
