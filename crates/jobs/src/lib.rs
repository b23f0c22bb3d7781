//! The job handlers: the only place where the stages meet the store.

mod advisories;
mod alerts;
mod analysis;
mod asked;
mod campaign;
mod codefix;
mod discover;
mod engine;
mod exposure;
mod fetching;
pub mod folders;
mod graph;
mod planner;
mod publish;
mod ranking;
mod remote;
mod repair;
mod run;
mod supervisor;
mod tailoring;
pub mod test_plan;
mod triage;
mod undo;
mod unstored;

use std::sync::Arc;

use nightmend_core::job::{Codefix, Discover, Lane, Payload, Publish, Stop, Triage};
use nightmend_core::stage::{DISK_FULL, Fault};
use nightmend_forge::ForgeError;
use nightmend_git::GitError;
use nightmend_queue::{JobContext, Worker};
use nightmend_store::StoreError;
use nightmend_verify::VerifyError;

pub use advisories::share_advisories;
pub use alerts::stored_imports;
pub use engine::Engine;
pub use exposure::Lookup;
pub use ranking::Outlook;
pub use undo::take_stored_files;
pub use unstored::{ScanOptions, map_repository, place_imported, scan_without_storing};

pub const READERS: nightmend_core::import::Readers = nightmend_core::import::Readers {
    report: nightmend_scan::read_report,
    graph: |bytes, tenant| {
        nightmend_triage::graph::read_export(bytes, tenant, nightmend_scan::mask)
    },
    mask: nightmend_scan::mask,
    rewrite: |yaml| nightmend_scan::Rewrites::read(yaml).map(drop),
};

/// Teaches a worker every kind of job.
pub fn register(worker: Worker, engine: &Arc<Engine>) -> Worker {
    worker
        .handle(Triage::KIND, triage::TriageHandler(Arc::clone(engine)))
        .handle(Codefix::KIND, codefix::CodefixHandler(Arc::clone(engine)))
        .handle(Publish::KIND, publish::PublishHandler(Arc::clone(engine)))
        .handle(Discover::KIND, discover::DiscoverHandler(Arc::clone(engine)))
}

#[derive(Debug, thiserror::Error)]
pub enum JobError {
    #[error(transparent)]
    Git(#[from] GitError),
    #[error(transparent)]
    Forge(#[from] ForgeError),
    #[error(transparent)]
    Fix(#[from] VerifyError),
    #[error(transparent)]
    Store(#[from] StoreError),
    #[error(transparent)]
    Sandbox(#[from] nightmend_sandbox::Unavailable),
    #[error(transparent)]
    Fault(#[from] Fault),
    #[error("{0}")]
    Invalid(String),
    #[error("the job must wait")]
    Stop(Stop),
}

impl JobError {
    /// Whether trying again would not help.
    fn is_hopeless(&self) -> bool {
        match self {
            Self::Git(error) => !matches!(error, GitError::Unreachable { .. } | GitError::Fault(_)),
            Self::Forge(error) => {
                !matches!(error, ForgeError::Unreachable(_) | ForgeError::RateLimited(_))
            }
            Self::Fix(VerifyError::Invalid(_)) | Self::Invalid(_) => true,
            Self::Store(error) => {
                matches!(error, StoreError::NotFound { .. } | StoreError::BrokenSeal(_))
            }
            _ => false,
        }
    }

    fn into_stop(self, context: &JobContext) -> Stop {
        let (message, hopeless) = (self.to_string(), self.is_hopeless());
        match self {
            Self::Stop(stop) => return stop,
            Self::Forge(ForgeError::RateLimited(wait)) => return Stop::Snooze(wait),
            _ => {}
        }
        // A person who is waiting would rather hear of a full disk at once.
        let person_must_act = context.job.lane == Lane::Interactive && message.contains(DISK_FULL);
        if hopeless || person_must_act { Stop::Fail(message) } else { Stop::Retry(message) }
    }
}

type Result<T, E = JobError> = std::result::Result<T, E>;

async fn blocking<T: Send + 'static>(
    work: impl FnOnce() -> Result<T, GitError> + Send + 'static,
) -> Result<T> {
    Ok(tokio::task::spawn_blocking(work).await.map_err(Fault::new)??)
}
