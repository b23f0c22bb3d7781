//! The worker loop and the scheduler, with the broker and Redis that speed them up.
//! Nothing here knows any job by name.

mod broker;
mod census;
mod context;
mod dispatcher;
mod execution;
mod inbox;
mod intake;
mod links;

mod pulse;
mod redis;
mod relay;
mod scheduler;
mod signals;
mod slack;
mod webhook;
mod worker;

pub use context::{Handler, JobContext};
pub use links::Links;
pub use pulse::Pulse;
pub use scheduler::Scheduler;
pub use signals::{Listener, Signal};
pub use worker::{Worker, WorkerOptions};

#[derive(Debug, thiserror::Error)]
pub enum QueueError {
    /// A URL may hold a password, so the value is never repeated.
    #[error("`{0}` must be {1}")]
    Setting(&'static str, &'static str),
    #[error("RabbitMQ: {0}")]
    Broker(#[from] lapin::Error),
    #[error("RabbitMQ {0}")]
    BrokerFailed(&'static str),
    #[error(transparent)]
    Store(#[from] nightmend_store::StoreError),
}

type Result<T, E = QueueError> = std::result::Result<T, E>;
