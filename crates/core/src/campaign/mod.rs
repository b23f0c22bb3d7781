//! Campaigns: one kind of fix, carried across many repositories in waves.

mod actions;
mod cause;
mod member;
mod plan;
mod progress;
mod remedy;
mod review;
mod rollout;
mod selector;
mod sending;
mod shape;
mod window;

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::ids::{CandidateId, Fingerprint, ProjectId};
use crate::time::Millis;

pub use cause::cause_of;
pub use member::{Member, MemberState, Method, Selection};
pub use plan::{Budget, Plan, Rollout};
pub use progress::{Burndown, Funnel, Preview, Progress, Prospect};
pub use remedy::{BadPlan, Remedy, RemedyKind};
pub use review::{Group, GroupDecided, GroupKind, groups};
pub use rollout::{Step, Wave};
pub use selector::Selector;
pub use sending::{Permission, SendOutcome};
pub use shape::{duplicates, shape};

word_enum! {
    #[derive(Default)]
    CampaignState {
        #[default]
        Open = "open",
        Paused = "paused",
        /// It stopped itself, since too many of its pull requests went wrong.
        Halted = "halted",
        /// It takes up nothing more, and its pull requests stay.
        Closed = "closed",
        Cancelled = "cancelled",
        Reverted = "reverted",
    }
}

impl CampaignState {
    pub fn has_ended(self) -> bool {
        self >= Self::Closed
    }

    /// Whether its open pull requests are to be closed.
    pub fn withdraws(self) -> bool {
        self >= Self::Cancelled
    }
}

word_enum! {
    Action {
        Pause = "pause",
        Resume = "resume",
        /// Try the repositories that failed, or could not be verified, again.
        Retry = "retry",
        /// Ask the forge about its pull requests now.
        Refresh = "refresh",
        Close = "close",
        Cancel = "cancel",
        /// Cancel it, and open a revert for each merged fix.
        Revert = "revert",
    }
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Campaign {
    pub project: ProjectId,
    pub plan: Plan,
    pub state: CampaignState,
    /// Who put it into its state, and why.
    pub actor: String,
    pub note: String,
    /// What its next pull requests wait for.
    pub waits_for: String,
    /// The newest.
    pub wave: Option<Wave>,
    /// How many waves went out before its remedy last changed.
    pub earlier_waves: u32,
    /// How many candidates have come up for review.
    pub arrivals: u32,
    pub model_runs: u32,
    /// How many of the model's fixes are there to replay.
    pub recipes: u32,
    pub created_at: Millis,
}

impl Campaign {
    pub fn new(project: &ProjectId, plan: Plan, actor: &str, now: Millis) -> Self {
        let (project, actor) = (project.clone(), actor.to_owned());
        Self { project, plan, actor, created_at: now, ..Self::default() }
    }

    /// Of its candidates and pull requests.
    pub fn slot(&self) -> String {
        format!("campaign {}", self.plan.name)
    }

    pub fn is_sending(&self, now: Millis) -> bool {
        self.state == CampaignState::Open && self.plan.rollout.is_in_window(now)
    }
}

/// One repository's part, as a job is given it.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Assignment {
    pub campaign: String,
    pub findings: Vec<Fingerprint>,
    /// It may call the model if no replay fits. Few may at a time, so that the rest can replay.
    pub with_model: bool,
}

/// What that job made of it.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(tag = "outcome", rename_all = "snake_case")]
pub enum Prepared {
    Candidate {
        id: CandidateId,
        method: Method,
    },
    /// Another pull request has the fix.
    Covered {
        by: CandidateId,
    },
    Unaffected {
        why: String,
    },
    /// None of the first `recipes` fits.
    NeedsModel {
        recipes: u32,
    },
    Failed {
        cause: String,
        detail: String,
    },
}

impl Prepared {
    pub fn failed(cause: &str, detail: impl ToString) -> Self {
        Self::Failed { cause: cause.to_owned(), detail: detail.to_string() }
    }
}

/// That job's result.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Preparation {
    pub prepared: Prepared,
    pub ran_model: bool,
    pub recipe: Option<Recipe>,
}

/// A verified fix of the model's, to try on the campaign's other repositories.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Recipe {
    pub model: String,
    pub diff: String,
    /// The path and line of each finding that it fixed.
    pub flaws: Vec<(String, u32)>,
    /// The files of the upgrade that it built on. Each repository makes its own.
    pub upgraded: Vec<String>,
    pub tests: Vec<String>,
}
