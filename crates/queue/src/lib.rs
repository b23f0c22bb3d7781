//! The worker loop: leases jobs, keeps the leases alive, and records how each ended.
//! It knows no job by name.

mod context;
mod signals;
mod worker;

pub use context::{Handler, JobContext};
pub use signals::Signals;
pub use worker::{Worker, WorkerOptions};
