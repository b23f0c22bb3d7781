//! The pull requests that nightmend has opened, as it last saw them.

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::candidate::CandidateState;
use crate::ids::{CandidateId, ProjectId, PullRequestId, RepositoryId};
use crate::time::Millis;

word_enum! {
    PullState {
        /// Its branch may be pushed and the forge may have it, but that is not yet recorded.
        Opening = "opening",
        Open = "open",
        Merged = "merged",
        /// A person closed it unmerged.
        Refused = "refused",
        /// nightmend closed it, or gave up opening it.
        Closed = "closed",
    }
}

word_enum! {
    /// What the forge's own checks say of its head, from best to worst.
    #[derive(Default)]
    CiResult {
        #[default]
        None = "none",
        Passed = "passed",
        /// The forge would not say.
        Unknown = "unknown",
        Pending = "pending",
        Failed = "failed",
    }
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct PullRequest {
    pub id: PullRequestId,
    pub project: ProjectId,
    pub repository: RepositoryId,
    /// A repository has at most one unfinished pull request in a slot.
    pub slot: String,
    pub state: PullState,
    /// Why it was closed, or is not being updated.
    pub note: String,
    pub title: String,
    pub branch: String,
    pub base_branch: String,
    pub number: Option<u64>,
    pub url: Option<String>,
    /// The candidate that it carries, or that it undoes.
    pub candidate: CandidateId,
    pub reverts: bool,
    /// The candidate that is being pushed to it.
    pub incoming: Option<CandidateId>,
    /// Set just before nightmend closes it: what its candidate then becomes.
    pub closing: Option<CandidateState>,
    /// The commits that nightmend has made for the branch, newest last. Each is stored before it is pushed.
    pub commits: Vec<String>,
    /// A person has pushed to the branch, so it is never overwritten.
    pub edited: bool,
    /// Its patch no longer fits the default branch.
    pub conflicted: bool,
    pub ci: CiResult,
    pub created_at: Millis,
}

impl PullRequest {
    pub fn is_live(&self) -> bool {
        matches!(self.state, PullState::Opening | PullState::Open)
    }

    pub fn revert_slot(candidate: &CandidateId) -> String {
        format!("revert {candidate}")
    }
}
