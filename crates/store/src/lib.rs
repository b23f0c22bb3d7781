//! All of nightmend's SQL, each query written once for SQLite and PostgreSQL.
//! Each action is one function and one transaction.

#[macro_use]
mod db;

mod access;
mod affected;
mod applied;
mod artifacts;
mod asked;
mod attempts;
mod campaigns;
mod candidates;
mod census;
mod codefixes;
mod decisions;
mod dispatch;
mod events;
mod exposure;
mod graphs;
mod holds;
mod imports;
mod inventories;
mod jobs;
mod leases;
mod migrate;
mod notice;
mod outbox;
mod overview;
mod page;
mod paging;
mod passes;
mod policies;
mod posted;
mod publishing;
mod pull_requests;
mod questions;
mod queue_depths;
mod remediations;
mod reports;
mod repositories;
mod scans;
mod schedules;
mod search;
mod shared_files;
mod sources;
mod spending;
mod tallies;
mod tally;
mod turns;
mod upkeep;
mod values;
mod withdrawals;
mod work;
mod workers;

use nightmend_core::candidate::Refusal;
use nightmend_core::manifest::BrokenSeal;
use nightmend_core::stage::{DISK_FULL, Fault};

pub use attempts::Attempt;
pub use codefixes::{CodefixRecord, Unreached};
pub use db::Store;
pub use dispatch::{Offer, Offers};
pub use exposure::{Advisories, BadQuery, Query};
pub use graphs::GraphRecord;
pub use imports::{Intake, Pulled};
pub use jobs::JobFilter;
pub use leases::{Finished, LeaseRequest};
pub use notice::Notice;
pub use outbox::Sink;
pub use overview::{Glance, MAX_COUNTED, RepositoryState};
pub use page::{MAX_PAGE_SIZE, Page, Paging};
pub use posted::{Dated, RecordFilter, RecordOrder};
pub use publishing::Clearance;
pub use pull_requests::PublishRecord;
pub use queue_depths::QueueDepth;
pub use reports::MORNING_TOPIC;
pub use scans::{ScanSummary, TriageRecord};
pub use shared_files::SharedFile;
pub use sources::Sighting;
pub use spending::Shortfall;
pub use tally::Tallies;
pub use turns::Turn;
pub use work::{WorkFilter, WorkOrder};
pub use workers::WorkerStatus;

#[derive(Debug, thiserror::Error)]
pub enum StoreError {
    #[error("the job's lease was lost")]
    LeaseLost,
    #[error("there is no {kind} `{id}`")]
    NotFound { kind: &'static str, id: String },
    #[error("several ids start with `{0}`; give more of it")]
    Ambiguous(String),
    #[error(transparent)]
    BadPolicy(#[from] nightmend_config::policy::BadPolicy),
    #[error(transparent)]
    BadAct(#[from] nightmend_core::remediation::BadAct),
    #[error("{0}")]
    Conflict(&'static str),
    #[error("{0}")]
    BadChange(String),
    #[error("the cursor is not one that this list gave; start again without it")]
    BadCursor,
    #[error("that is not one of the choices, which are: {0}")]
    NoSuchChoice(String),
    #[error(transparent)]
    Refused(#[from] Refusal),
    #[error(transparent)]
    BrokenSeal(#[from] BrokenSeal),
    #[error(
        "the database has schema {found}, and this nightmend knows only {known}; upgrade nightmend"
    )]
    SchemaTooNew { found: i64, known: i64 },
    #[error("cannot write to the database: {DISK_FULL}")]
    DiskFull,
    #[error("a stored record cannot be read: {0}")]
    Corrupt(String),
    #[error("database: {0}")]
    Database(sqlx::Error),
}

impl From<sqlx::Error> for StoreError {
    fn from(error: sqlx::Error) -> Self {
        // SQLITE_FULL, SQLITE_IOERR_SHMSIZE and PostgreSQL's disk_full.
        match error.as_database_error().and_then(|cause| cause.code()).as_deref() {
            Some("13" | "4874" | "53100") => Self::DiskFull,
            _ => Self::Database(error),
        }
    }
}

impl From<StoreError> for Fault {
    fn from(error: StoreError) -> Self {
        Self { is_disk_full: matches!(error, StoreError::DiskFull), message: error.to_string() }
    }
}

impl StoreError {
    fn not_found(kind: &'static str, id: impl ToString) -> Self {
        Self::NotFound { kind, id: id.to_string() }
    }

    fn is_duplicate(&self) -> bool {
        matches!(self, Self::Database(sqlx::Error::Database(cause)) if cause.is_unique_violation())
    }
}

pub type Result<T, E = StoreError> = std::result::Result<T, E>;
