//! Where a repository lives.

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::ids::{ProjectId, RepositoryId};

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
        Self::new(
            project,
            Target { kind: TargetKind::Graph, location: "infrastructure".to_owned() },
        )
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
