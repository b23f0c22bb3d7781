//! Where a repository lives.

use serde::{Deserialize, Serialize};

use crate::ids::{ProjectId, RepositoryId};

word_enum! { TargetKind { Url = "url", Folder = "folder" } }

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Target {
    pub kind: TargetKind,
    /// A git URL without a password, or an absolute path.
    pub location: String,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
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

    /// The last part of the location, for progress lines.
    pub fn short_name(&self) -> &str {
        let location = self.target.location.trim_end_matches('/').trim_end_matches(".git");
        location.rsplit(['/', ':']).next().unwrap_or(location)
    }
}
