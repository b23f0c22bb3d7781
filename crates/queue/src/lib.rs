//! The worker loop and the scheduler. Neither knows any job by name.

mod context;
mod scheduler;
mod signals;
mod worker;

pub use context::{Handler, JobContext};
pub use scheduler::Scheduler;
pub use signals::Signals;
pub use worker::{Worker, WorkerOptions};
