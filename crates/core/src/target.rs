//! Where a repository lives.

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::ids::{ProjectId, RepositoryId};

/// The location of the place for evidence that belongs to no repository.
pub const INFRASTRUCTURE: &str = "infrastructure";

word_enum! {
    TargetKind {
        Url = "url",
        Folder = "folder",
        /// No repository, but the place of the evidence that belongs to none.
        Graph = "graph",
    }
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct Target {
    pub kind: TargetKind,
    /// A git URL without a password, or an absolute path.
    pub location: String,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct Repository {
    pub id: RepositoryId,
    pub project: ProjectId,
    #[serde(flatten)]
    pub target: Target,
}

impl Repository {
    pub fn new(project: &ProjectId, target: Target) -> Self {
        Self { id: RepositoryId::of(project, &target.location), project: project.clone(), target }
    }

    /// Each project has one.
    pub fn graph_of(project: &ProjectId) -> Self {
        Self::new(project, Target { kind: TargetKind::Graph, location: INFRASTRUCTURE.to_owned() })
    }

    pub fn short_name(&self) -> &str {
        short_name(&self.target.location)
    }
}

/// The last part of a location, for progress lines and tables.
pub fn short_name(location: &str) -> &str {
    let location = location.trim_end_matches('/').trim_end_matches(".git");
    location.rsplit(['/', ':']).next().unwrap_or(location)
}

/// Whether a name is the location itself, or its last parts, such as `owner/name`.
pub fn is_named(location: &str, name: &str) -> bool {
    let plain = |text: &str| text.trim_end_matches('/').trim_end_matches(".git").to_lowercase();
    let location = plain(location);
    location
        .strip_suffix(&plain(name))
        .is_some_and(|start| start.is_empty() || start.ends_with(['/', ':']))
}
