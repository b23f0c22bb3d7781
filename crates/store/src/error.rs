//! Why an action of the store failed.

use nightmend_core::manifest::BrokenSeal;
use nightmend_core::{DISK_FULL, Fault, Refusal};

#[derive(Debug, thiserror::Error)]
pub enum StoreError {
    #[error("the job's lease was lost")]
    LeaseLost,
    #[error("there is no {kind} `{id}`")]
    NotFound { kind: &'static str, id: String },
    #[error("several ids start with `{0}`; give more of it")]
    Ambiguous(String),
    #[error(transparent)]
    BadPolicy(#[from] nightmend_config::BadPolicy),
    #[error(transparent)]
    BadAct(#[from] nightmend_core::BadAct),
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
    pub(crate) fn not_found(kind: &'static str, id: impl ToString) -> Self {
        Self::NotFound { kind, id: id.to_string() }
    }

    pub(crate) fn is_duplicate(&self) -> bool {
        matches!(self, Self::Database(sqlx::Error::Database(cause)) if cause.is_unique_violation())
    }
}

pub type Result<T, E = StoreError> = std::result::Result<T, E>;
