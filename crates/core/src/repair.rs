//! A model's repair: what is asked of it, and how it ended.

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::budget::Spend;
use crate::ids::RemediationId;

word_enum! {
    ToolSet {
        /// CypherFix's tools, with a shell in the sandbox.
        Full = "full",
        /// FastFix's, with no shell.
        Structured = "structured",
        /// None: whole files go out and come back.
        WholeFile = "whole-file",
    }
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(tag = "about", rename_all = "snake_case")]
pub enum Subject {
    Remediation {
        id: RemediationId,
        /// Even if the same was tried before.
        retry: bool,
    },
    /// In a person's words. `tests` must fail before and pass after.
    Defect { issue: String, tests: Vec<String>, diagnose: bool },
}

/// A candidate that a person rejected, and what they said.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct Feedback {
    pub comment: String,
    pub diff: String,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct RepairRequest {
    pub subject: Subject,
    /// In place of the worker's `agent.tools`.
    pub tools: Option<ToolSet>,
    /// Ask about each edit, even if the policy does not.
    #[serde(default)]
    pub review: bool,
    /// Try the remediation's upgrade or codemod before any model.
    #[serde(default)]
    pub plain_first: bool,
    /// The last three, oldest first.
    #[serde(default)]
    pub feedback: Vec<Feedback>,
}

impl RepairRequest {
    pub const MAX_ISSUE_LEN: usize = 20_000;

    pub fn new(subject: Subject) -> Self {
        Self { subject, tools: None, review: false, plain_first: false, feedback: Vec::new() }
    }

    /// The same request again, knowing why a person rejected its result.
    pub fn after(mut self, rejected_diff: &str, comment: &str) -> Self {
        if let Subject::Remediation { retry, .. } = &mut self.subject {
            *retry = true;
        }
        self.plain_first = false;
        self.feedback.drain(..self.feedback.len().saturating_sub(2));
        let diff = crate::text::head_and_tail(rejected_diff, 4_000);
        self.feedback.push(Feedback { comment: comment.to_owned(), diff });
        self
    }

    /// A newer candidate for the same subject takes the place of an older one.
    pub fn slot(&self) -> String {
        match &self.subject {
            Subject::Remediation { id, .. } => Self::slot_of(id),
            Subject::Defect { issue, .. } => {
                format!("defect {}", crate::digest::short_key([issue]))
            }
        }
    }

    pub const SLOT_PREFIX: &str = "repair ";

    pub fn slot_of(remediation: &RemediationId) -> String {
        format!("{}{remediation}", Self::SLOT_PREFIX)
    }
}

impl Subject {
    /// The error says what is wrong with the description.
    pub fn defect(issue: &str, tests: Vec<String>, diagnose: bool) -> Result<Self, String> {
        let issue = crate::text::printable(issue.trim());
        let longest = RepairRequest::MAX_ISSUE_LEN;
        if issue.is_empty() {
            Err("the issue is empty; say what goes wrong".to_owned())
        } else if issue.len() > longest {
            Err(format!("the issue is longer than the limit of {longest} bytes; shorten it"))
        } else if tests.len() > 20
            || tests.iter().any(|test| !(1..=400).contains(&test.trim().len()))
        {
            Err("name at most 20 tests, each in 1 to 400 characters".to_owned())
        } else {
            Ok(Self::Defect { issue, tests, diagnose })
        }
    }
}

word_enum! {
    RepairOutcome {
        Submitted = "submitted",
        Diagnosed = "diagnosed",
        /// The model stopped calling tools.
        GaveUp = "gave_up",
        StepLimit = "step_limit",
        TimeLimit = "time_limit",
        OverBudget = "over_budget",
        ContextFull = "context_full",
        /// Says nothing of whether a fix exists.
        ProviderFailure = "provider_failure",
    }
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct Reopening {
    pub reopen_count: u32,
    pub revision: u32,
    pub reason: String,
    pub validation_epoch_before: u32,
    pub validation_epoch_after: u32,
}

/// The model's own account. Nothing in it was checked.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Account {
    pub summary: String,
    pub root_cause: String,
    pub risk_notes: Vec<String>,
    pub confidence: Option<f64>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct RepairReport {
    pub request: RepairRequest,
    pub outcome: RepairOutcome,
    /// Why it ended, in a sentence.
    pub detail: String,
    /// The provider or a shared budget ended it, so the same request could go otherwise later.
    pub inconclusive: bool,
    pub model: String,
    pub tools: ToolSet,
    pub steps: u32,
    pub spent: Spend,
    pub account: Account,
    /// The draft as it was left, if no candidate is offered.
    pub tried: String,
    pub revision: u32,
    pub validation_epoch: u32,
    pub reopenings: Vec<Reopening>,
}

impl std::fmt::Display for RepairReport {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let Self { model, steps, spent, detail, .. } = self;
        let caveat = if self.outcome == RepairOutcome::ProviderFailure {
            "its provider failed, which says nothing of a fix: "
        } else {
            ""
        };
        write!(
            f,
            "{model}, after {} and {spent}: {caveat}{detail}",
            crate::text::count(*steps as usize, "step")
        )
    }
}
