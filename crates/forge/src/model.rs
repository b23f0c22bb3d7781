//! The few fields that nightmend reads, which both forges name alike.

use serde::Deserialize;

/// A repository, as its forge has it.
#[derive(Debug, Clone, Deserialize)]
pub struct Remote {
    /// Outlasts a rename.
    pub id: u64,
    pub name: String,
    pub full_name: String,
    #[serde(default)]
    pub default_branch: String,
    #[serde(default)]
    pub archived: bool,
    #[serde(default)]
    pub fork: bool,
    pub topics: Option<Vec<String>>,
    #[serde(default)]
    pub(crate) empty: bool,
    pub(crate) size: Option<u64>,
}

#[derive(Debug, Clone, Deserialize)]
pub struct Pull {
    pub number: u64,
    pub html_url: String,
    pub title: String,
    pub body: Option<String>,
    pub head: End,
    pub base: End,
    state: String,
    merged_at: Option<String>,
}

#[derive(Debug, Clone, Deserialize)]
pub struct End {
    #[serde(rename = "ref")]
    pub branch: String,
    pub sha: String,
    /// Gitea keeps the branch's name only here once the branch is deleted.
    pub(crate) label: Option<String>,
    pub(crate) repo_id: Option<i64>,
}

impl Pull {
    pub fn is_open(&self) -> bool {
        self.state == "open"
    }

    pub fn is_merged(&self) -> bool {
        self.merged_at.is_some()
    }
}

pub struct NewPull {
    pub title: String,
    pub body: String,
    pub branch: String,
    pub base: String,
    pub draft: bool,
}
