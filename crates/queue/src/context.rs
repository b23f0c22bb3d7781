//! What a handler is given: its job, and writes that are fenced by the lease.

use std::time::{Duration, Instant};

use async_trait::async_trait;
use nightmend_core::{
    Answer, Event, Fault, Job, JobState, Journal, JournalScope, Lane, Lease, Payload, Question,
    RepositoryId, Stop,
};
use nightmend_store::{Finished, Permit, Store};

use crate::Links;

/// A job waits this long for its turn at a rate limit, rather than give up its worker.
const MAX_WAIT: Duration = Duration::from_secs(10);
const MAX_SNOOZE: Duration = Duration::from_secs(900);

#[async_trait]
pub trait Handler: Send + Sync {
    /// Ends the job through one of the store's completing functions, or says why it stopped.
    /// The future is dropped if the lease is lost, and must then stop what it started.
    async fn run(&self, context: &JobContext) -> Result<Finished, Stop>;

    /// The repositories whose jobs this machine would do sooner than another, for what it has kept.
    fn warm_repositories(&self) -> Vec<RepositoryId> {
        Vec::new()
    }

    /// Asked after a fault. If this machine is to blame, the attempt is refunded, and the worker
    /// takes no more jobs until this succeeds.
    async fn check_machine(&self) -> Result<(), Fault> {
        Ok(())
    }
}

pub struct JobContext {
    pub job: Job,
    pub lease: Lease,
    pub store: Store,
    pub(crate) links: Links,
}

impl JobContext {
    pub fn payload<P: Payload>(&self) -> Result<P, Stop> {
        serde_json::from_value(self.job.payload.clone())
            .map_err(|error| Stop::Fail(format!("the job's payload is not valid: {error}")))
    }

    pub async fn emit(&self, event: &Event) -> Result<(), Fault> {
        self.store.append_event(&self.lease, event).await.map_err(Fault::from)?;
        self.links.events.notify();
        Ok(())
    }

    /// A person's answer. Until there is one, this is the stop that parks the job, which then
    /// starts again from the top on any worker: keep what it has done in checkpoints first.
    pub async fn ask(&self, question: Question) -> Result<Answer, Stop> {
        let stored = self.recall(JournalScope::Job, &question.checkpoint()).await;
        let answer = stored
            .map_err(|fault| Stop::Retry(fault.message))?
            .and_then(|text| serde_json::from_str(&text).ok());
        answer.ok_or_else(|| Stop::Park(question.into()))
    }

    /// The same, but the job keeps its worker for a while, in case someone is watching.
    pub async fn ask_and_wait(
        &self,
        question: Question,
        max_wait: Duration,
    ) -> Result<Answer, Stop> {
        let (deadline, mut listener) = (Instant::now() + max_wait, self.links.events.listen());
        if let Some(request) =
            self.store.ask(&self.lease, &self.job, &question).await.map_err(Fault::from)?
        {
            let how = format!("`nightmend answer {request} {}`", question.choices.join("|"));
            let mut event = Event::codefix_phase(
                "awaiting_approval",
                &format!("to decide on {}: {how}", question.summary),
            );
            event.payload["request"] = request.as_str().into();
            self.emit(&event).await?;
        }
        loop {
            match self.ask(question.clone()).await {
                Err(Stop::Park(_)) if Instant::now() < deadline => _ = listener.wait().await,
                outcome => return outcome,
            }
        }
    }

    /// Returns once a person has cancelled the job.
    pub async fn cancelled(&self) {
        let (Job { project, id, .. }, mut listener) = (&self.job, self.links.events.listen());
        while !self.store.job(project, id).await.is_ok_and(|job| job.state == JobState::Cancelled) {
            // Every job's events wake it, and a busy fleet has many.
            tokio::join!(listener.wait(), tokio::time::sleep(Duration::from_millis(200)));
        }
    }

    /// Waits for a turn at what the whole fleet may do only once in an interval, or says to snooze.
    pub async fn acquire_permit(&self, name: &str, interval: Duration) -> Result<(), Stop> {
        // The night books no permits further off than it would wait, so a person's job finds one.
        let max_wait =
            if self.job.lane == Lane::Interactive { 3 * (MAX_WAIT + interval) } else { MAX_WAIT };
        match self.links.acquire_permit(&self.store, name, interval, max_wait).await {
            Ok(Permit::Granted(wait)) => {
                tokio::time::sleep(wait).await;
                Ok(())
            }
            Ok(Permit::Denied(wait)) => {
                // Longer each time and out of step with the others, or a whole night's jobs would keep asking.
                let spread = 1.0 + (nightmend_core::time::now() % 100) as f64 / 100.0;
                let longer = (wait * (1 << self.lease.token.clamp(1, 8)) / 2).mul_f64(spread);
                Err(Stop::Snooze(longer.min(MAX_SNOOZE).max(wait)))
            }
            Err(error) => Err(Stop::Retry(error.to_string())),
        }
    }
}

#[async_trait]
impl Journal for JobContext {
    async fn say(&self, phase: &str, description: &str) -> Result<(), Fault> {
        self.emit(&Event::codefix_phase(phase, description)).await
    }

    async fn recall(&self, scope: JournalScope, key: &str) -> Result<Option<String>, Fault> {
        self.store.recall(&self.job, scope, key).await.map_err(Fault::from)
    }

    async fn remember(&self, scope: JournalScope, key: &str, value: &str) -> Result<(), Fault> {
        self.store.remember(&self.lease, &self.job, scope, key, value).await.map_err(Fault::from)
    }
}
