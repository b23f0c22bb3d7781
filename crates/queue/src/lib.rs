//! The worker loop and the scheduler, with the broker and Redis that speed them up.
//! Nothing here knows any job by name.

mod broker;
mod consumer;
mod context;
mod dispatcher;
mod error;
mod execution;
mod fleet_metrics;
mod leasing;
mod links;

mod health;
mod options;
mod redis;
mod relay;
mod scheduler;
mod signals;
mod slack;
mod webhook;
mod worker;

pub use context::{Handler, JobContext};
pub use error::QueueError;
use error::Result;
pub use health::Liveness;
pub use links::Links;
pub use options::WorkerOptions;
pub use scheduler::Scheduler;
pub use signals::{Listener, Signal};
pub use worker::Worker;
