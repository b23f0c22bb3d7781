//! What nightmend knows of any forge's repositories, pull requests, webhooks and failures.

use std::time::Duration;

#[derive(Debug, thiserror::Error)]
pub enum ForgeError {
    #[error("{0}")]
    Settings(String),
    #[error("the forge's rate limit is reached for {} s", .0.as_secs())]
    RateLimited(Duration),
    /// The request may have been carried out all the same.
    #[error("the forge does not answer: {0}")]
    Unreachable(String),
    #[error("the forge has no such repository or owner, or hides it from the credential")]
    NotFound,
    #[error("the branch already has a pull request")]
    Exists,
    #[error("the forge refused ({status}): {message}; check the credential and its permissions")]
    Refused { status: u16, message: String },
}

impl ForgeError {
    /// Whether what was asked for is absent, turned off, or not for this credential to read.
    pub fn is_hidden(&self) -> bool {
        matches!(self, Self::NotFound | Self::Refused { status: 403, .. })
    }
}

pub type Result<T, E = ForgeError> = std::result::Result<T, E>;

#[derive(Debug, Clone)]
pub struct RemoteRepository {
    /// Outlasts a rename.
    pub id: u64,
    /// Its path below the owner that was listed, with any subgroups.
    pub name: String,
    /// Its whole path on the forge, such as `group/subgroup/name`.
    pub path: String,
    pub default_branch: String,
    pub topics: Vec<String>,
    pub is_archived: bool,
    pub is_fork: bool,
    /// `Forge::is_empty` knows for sure.
    pub(crate) seems_empty: bool,
}

/// A pull request or merge request, as its forge has it now.
#[derive(Debug, Clone)]
pub struct Pull {
    pub number: u64,
    pub url: String,
    pub title: String,
    pub body: String,
    pub status: PullStatus,
    pub branch: String,
    pub commit: String,
    pub base_branch: String,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum PullStatus {
    Open,
    Merged,
    Closed,
}

impl Pull {
    pub fn is_open(&self) -> bool {
        self.status == PullStatus::Open
    }

    pub fn is_merged(&self) -> bool {
        self.status == PullStatus::Merged
    }
}

pub struct NewPull {
    pub title: String,
    pub body: String,
    pub branch: String,
    pub base_branch: String,
    pub draft: bool,
}

/// What a webhook says. It is only a hint to look at a repository, so a repeat does no harm.
#[derive(Debug, PartialEq, Eq)]
pub struct Hint {
    /// The addresses under which the repository may have been added.
    pub urls: Vec<String>,
    /// Otherwise it concerns a pull request or its checks.
    pub default_branch_moved: bool,
}
