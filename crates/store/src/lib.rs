//! All of nightmend's SQL, each query written once for SQLite and PostgreSQL.
//! Each action is one transaction, which loads the records, calls a transition of the core, and saves.

#[macro_use]
mod db;

mod access;
mod campaigns;
mod candidates;
mod error;
mod jobs;
mod migrate;
mod publishing;
mod remediations;
mod reports;
mod repositories;
mod scans;
mod tallies;
#[cfg(test)]
mod tests;

pub use candidates::{Attempt, CodefixRecord, Unreached};
pub use db::{MAX_PAGE_SIZE, Page, Paging, Store};
pub use error::{Result, StoreError};
pub use jobs::{
    Finished, JobFilter, LeaseRequest, Notice, Offer, Offers, Permit, QueueDepth, Shortfall, Sink,
    WorkerStatus,
};
pub use publishing::{Clearance, PublishRecord};
pub use remediations::{RemediationFilter, RemediationOrder, StoredRemediation};
pub use reports::{MAX_COUNTED, Overview, RepositoryState};
pub use repositories::ListedRepository;
pub use scans::{
    Advisories, BadQuery, GraphRecord, ImportResult, Pulled, Query, ScanSummary, SharedFile,
    TriageRecord,
};
pub use tallies::Tallies;
