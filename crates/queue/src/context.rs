//! What a handler is given: its job, and writes that are fenced by the lease.

use async_trait::async_trait;
use nightmend_core::event::Event;
use nightmend_core::job::{Job, Lease, Payload, Stop};
use nightmend_core::stage::{Fault, Journal, Shelf};
use nightmend_store::{Finished, Store};

use crate::Signals;

#[async_trait]
pub trait Handler: Send + Sync {
    /// Ends the job through one of the store's completing functions, or says why it stopped.
    /// The future is dropped if the lease is lost, and must then stop what it started.
    async fn run(&self, context: &JobContext) -> Result<Finished, Stop>;
}

pub struct JobContext {
    pub job: Job,
    pub lease: Lease,
    pub store: Store,
    pub(crate) signals: Signals,
}

impl JobContext {
    pub fn payload<P: Payload>(&self) -> Result<P, Stop> {
        serde_json::from_value(self.job.payload.clone())
            .map_err(|error| Stop::Fail(format!("the job's payload is not valid: {error}")))
    }

    pub async fn emit(&self, event: &Event) -> Result<(), Fault> {
        self.store.append_event(&self.lease, event).await.map_err(Fault::new)?;
        self.signals.notify();
        Ok(())
    }
}

#[async_trait]
impl Journal for JobContext {
    async fn say(&self, phase: &str, description: &str) -> Result<(), Fault> {
        self.emit(&Event::codefix_phase(phase, description)).await
    }

    async fn recall(&self, shelf: Shelf, key: &str) -> Result<Option<String>, Fault> {
        self.store.recall(&self.job, shelf, key).await.map_err(Fault::new)
    }

    async fn remember(&self, shelf: Shelf, key: &str, value: &str) -> Result<(), Fault> {
        self.store.remember(&self.lease, &self.job, shelf, key, value).await.map_err(Fault::new)
    }
}
