//! Who may do what through the API, and the record of what they did.

use std::time::Duration;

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

    /// Names need not be unique, so the id goes with it.
    pub fn actor(&self) -> String {
        format!("{} (token {})", self.name, self.id)
    }
}

/// A role in some projects.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Grant {
    pub role: Role,
    /// Absent for every project.
    #[serde(default)]
    pub projects: Option<Vec<ProjectId>>,
}

impl Grant {
    /// Whether its projects include all of these. `None` stands for every project.
    pub fn covers(&self, projects: Option<&[ProjectId]>) -> bool {
        self.projects.as_ref().is_none_or(|own| {
            projects.is_some_and(|projects| projects.iter().all(|project| own.contains(project)))
        })
    }
}

/// A token's holder, or someone who has signed in.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Identity {
    pub name: String,
    /// What approvals and the audit log call them.
    pub actor: String,
    /// Revoking it ends the identity.
    pub token: Option<TokenId>,
    pub grants: Vec<Grant>,
}

impl From<Token> for Identity {
    fn from(token: Token) -> Self {
        let (actor, Token { id, name, role, projects, .. }) = (token.actor(), token);
        Self { name, actor, token: Some(id), grants: vec![Grant { role, projects }] }
    }
}

impl Identity {
    /// The strongest that holds in the project, or with `None` the strongest of all.
    pub fn grant(&self, project: Option<&ProjectId>) -> Option<&Grant> {
        let holds =
            |grant: &&Grant| project.is_none_or(|id| grant.covers(Some(std::slice::from_ref(id))));
        self.grants.iter().filter(holds).max_by_key(|grant| (grant.role, grant.projects.is_none()))
    }

    /// `None` for every project.
    pub fn projects(&self) -> Option<Vec<ProjectId>> {
        let each: Option<Vec<_>> = self.grants.iter().map(|grant| grant.projects.clone()).collect();
        each.map(|each| each.concat())
    }
}

word_enum! {
    /// A secret that stands for an identity for a while.
    SessionKind {
        /// A browser's.
        Cookie = "cookie",
        /// Signs in once.
        Link = "link",
        /// Opens sockets.
        Ticket = "ticket",
    }
}

impl SessionKind {
    pub fn lifetime(self) -> Duration {
        Duration::from_secs(match self {
            Self::Cookie => 12 * 3600,
            Self::Link => 3600,
            Self::Ticket => 60,
        })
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
