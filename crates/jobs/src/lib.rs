//! The job handlers: the only place where the stages meet the store.

mod advisories;
mod alerts;
mod analysis;
mod campaign;
mod codefix;
mod discover;
mod engine;
mod error;
mod exposure;
mod fetching;
pub mod folders;
mod graph;
mod handler;
mod outside_scanners;
mod planner;
mod project_settings;
mod publish;
mod ranking;
mod remote;
mod repair;
mod run;
mod scan;
mod shared_advisories;
mod single_fix;
mod supervisor;
pub mod test_plan;
mod triage;
mod undo;

use nightmend_core::Fault;
use nightmend_git::GitError;

pub use advisories::share_advisories;
pub use alerts::stored_imports;
pub use engine::Engine;
pub use error::JobError;
pub use exposure::Lookup;
pub use handler::register;
pub use ranking::Ranker;
pub use scan::{ScanOptions, map_repository, place_imported, scan_without_storing};
pub use undo::take_stored_files;

pub const READERS: nightmend_core::Readers = nightmend_core::Readers {
    report: nightmend_scan::read_report,
    graph: |bytes, tenant| {
        nightmend_triage::graph::read_export(bytes, tenant, nightmend_scan::mask)
    },
    mask: nightmend_scan::mask,
    rewrite: |yaml| nightmend_scan::Rewrites::read(yaml).map(drop),
};

type Result<T, E = JobError> = std::result::Result<T, E>;

async fn blocking<T: Send + 'static>(
    work: impl FnOnce() -> Result<T, GitError> + Send + 'static,
) -> Result<T> {
    Ok(tokio::task::spawn_blocking(work).await.map_err(Fault::new)??)
}
