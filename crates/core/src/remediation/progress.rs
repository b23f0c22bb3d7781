//! What has happened to a remediation, which each new triage keeps.

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::{PrStatus, RemediationStatus};
use crate::ids::Fingerprint;
use crate::time::{self, Millis};

/// The actor of whatever no person did.
pub const ITSELF: &str = "nightmend";

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Progress {
    // Derived by `workflow::status`. It is stored so that lists can be searched by it.
    pub status: RemediationStatus,
    /// When it was first found, or last came back.
    pub opened_at: Millis,
    pub assignee: Option<String>,
    pub ruling: Option<Ruling>,
    /// Why it is not, or not wholly, fixed.
    pub agent_notes: String,
    pub agent_session_id: String,
    pub pr_status: PrStatus,
    /// Its fix was merged, and then a revert of it.
    #[serde(default)]
    pub reverted: bool,
    /// A person turned its fix down. It stays open, and the night does not offer that fix again.
    #[serde(default)]
    pub refused: bool,
    /// Its secrets or malicious packages that have left the files. That undoes no exposure.
    #[serde(default)]
    pub removed: Vec<Fingerprint>,
    pub pr_url: String,
    pub fix_branch: String,
    pub file_changes: Vec<serde_json::Value>,
}

word_enum! {
    RulingKind {
        /// Done, though no scan can show it.
        Closed = "closed",
        Dismissed = "dismissed",
        RiskAccepted = "risk_accepted",
        /// Its findings are still there, and are no longer counted.
        SetAside = "set_aside",
    }
}

/// Why a remediation is not work, though its findings are there.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct Ruling {
    pub kind: RulingKind,
    pub actor: String,
    pub note: String,
    pub at: Millis,
    pub until: Option<Millis>,
    /// It holds for these and no others.
    pub findings: Vec<Fingerprint>,
}

/// What a person does with a remediation.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(tag = "action", rename_all = "snake_case", deny_unknown_fields)]
pub enum Act {
    /// To nobody, if the name is empty.
    Assign { to: String },
    /// For work whose end no scan of nightmend's can see, such as rotating a secret.
    Close {
        #[serde(default)]
        note: String,
    },
    Dismiss {
        #[serde(default)]
        note: String,
    },
    AcceptRisk {
        note: String,
        /// Its last day, such as 2030-01-31.
        until: String,
    },
    Reopen {
        #[serde(default)]
        note: String,
    },
}

#[derive(Debug, thiserror::Error, PartialEq, Eq)]
pub enum BadAct {
    #[error(
        "it closes by itself once a scan no longer sees its findings; fix it, dismiss it or accept the risk"
    )]
    NotClosable,
    #[error("an accepted risk needs a note that says why")]
    NoReason,
    #[error("an accepted risk needs a last day that is not past, written like 2030-01-31")]
    BadLastDay,
    #[error("it is open already")]
    AlreadyOpen,
    #[error("its findings are gone; it reopens by itself if they return")]
    Gone,
}

/// One entry of a remediation's history.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct Change {
    pub at: Millis,
    /// After the change.
    pub status: RemediationStatus,
    pub actor: String,
    pub note: String,
}

impl Progress {
    pub fn opened(at: Millis) -> Self {
        Self { opened_at: at, ..Self::default() }
    }
}

impl RulingKind {
    pub fn status(self) -> RemediationStatus {
        if self == Self::Closed {
            RemediationStatus::Resolved
        } else {
            RemediationStatus::Dismissed
        }
    }
}

impl std::fmt::Display for Ruling {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{} by {}", self.kind.as_str().replace('_', " "), self.actor)?;
        self.until.iter().try_for_each(|until| write!(f, " until {}", time::day(*until)))?;
        if self.note.is_empty() { Ok(()) } else { write!(f, ": {}", self.note) }
    }
}

impl Act {
    pub fn name(&self) -> &'static str {
        match self {
            Self::Assign { .. } => "assign",
            Self::Close { .. } => "close",
            Self::Dismiss { .. } => "dismiss",
            Self::AcceptRisk { .. } => "accept_risk",
            Self::Reopen { .. } => "reopen",
        }
    }
}
