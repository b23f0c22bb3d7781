//! How a stage reaches storage and the person watching, without knowing either.

use async_trait::async_trait;

/// A fault of the infrastructure, such as a registry outage or a full disk.
/// It is retried; it is never a verdict and never cached.
#[derive(Debug, Clone, thiserror::Error, PartialEq, Eq)]
#[error("{message}")]
pub struct Fault {
    pub message: String,
    /// Only a person can mend it.
    pub is_disk_full: bool,
}

impl Fault {
    pub fn new(cause: impl ToString) -> Self {
        Self { message: cause.to_string(), is_disk_full: false }
    }

    pub fn disk_full() -> Self {
        Self { message: DISK_FULL.to_owned(), is_disk_full: true }
    }

    /// A failed file operation, with the next step where the cause has an obvious one.
    pub fn io(doing: impl std::fmt::Display, error: &std::io::Error) -> Self {
        use std::io::ErrorKind::{QuotaExceeded, StorageFull};
        match error.kind() {
            StorageFull | QuotaExceeded => {
                Self { message: format!("cannot {doing}: {DISK_FULL}"), is_disk_full: true }
            }
            _ => Self::new(format!("cannot {doing}: {error}")),
        }
    }
}

pub const DISK_FULL: &str = "the disk is full; free some space and run the command again";

/// How long a remembered value lasts.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum JournalScope {
    /// Until the job ends: lets a killed job carry on.
    Job,
    /// Across the repository's jobs.
    Repository,
    /// Across the project's repositories.
    Project,
}

#[async_trait]
pub trait Journal: Send + Sync {
    async fn say(&self, phase: &str, description: &str) -> Result<(), Fault>;
    async fn recall(&self, scope: JournalScope, key: &str) -> Result<Option<String>, Fault>;
    async fn remember(&self, scope: JournalScope, key: &str, value: &str) -> Result<(), Fault>;
}
