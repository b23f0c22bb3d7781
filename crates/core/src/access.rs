//! Who may do what through the API, and the record of what they did.

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::ids::{ProjectId, TokenId};
use crate::time::Millis;

word_enum! {
    /// Each may do all that the one before it may.
    Role { Viewer = "viewer", Approver = "approver", Admin = "admin" }
}

/// A token without its secret, which is stored only as a hash.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct Token {
    pub id: TokenId,
    /// What approvals and the audit log call its holder.
    pub name: String,
    pub role: Role,
    /// Null for every project.
    pub projects: Option<Vec<ProjectId>>,
    pub created_at: Millis,
}

impl Token {
    pub fn new(name: &str, role: Role, projects: Option<Vec<ProjectId>>) -> Self {
        let name = crate::text::one_line(name, 64);
        Self { id: TokenId::generate(), name, role, projects, created_at: crate::time::now() }
    }

    pub fn covers(&self, project: &ProjectId) -> bool {
        self.projects.as_ref().is_none_or(|projects| projects.contains(project))
    }

    /// Names need not be unique, so the id goes with it.
    pub fn actor(&self) -> String {
        format!("{} (token {})", self.name, self.id)
    }
}

/// 244 random bits: too many to guess, so a fast hash can store it.
pub fn new_secret() -> String {
    format!("nm_{}{}", uuid::Uuid::new_v4().simple(), uuid::Uuid::new_v4().simple())
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct AuditEntry {
    pub at: Millis,
    /// Null for what concerns every project.
    pub project: Option<ProjectId>,
    pub actor: String,
    /// Such as `candidate.approve`.
    pub action: String,
    pub subject: String,
}
