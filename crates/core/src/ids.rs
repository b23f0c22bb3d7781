//! Identifiers.

use crate::digest::short_key;

string_id! {
    /// A tenant. `default` always exists.
    ProjectId,
    #[derive(Default)]
    RepositoryId,
    JobId,
    /// Holds no line number and no package version, so it survives edits that fix nothing.
    #[derive(Default)]
    Fingerprint,
    #[derive(Default)]
    RemediationId,
    CandidateId,
    /// A decision request.
    RequestId,
    TokenId,
    PullRequestId,
    /// A git tree hash: a base, or a candidate's revision.
    TreeId,
}

impl Default for ProjectId {
    fn default() -> Self {
        "default".into()
    }
}

#[derive(Debug, thiserror::Error)]
#[error(
    "a project's id is up to 64 letters, digits, dots and dashes, and starts with a letter or digit"
)]
pub struct BadProjectId;

impl std::str::FromStr for ProjectId {
    type Err = BadProjectId;

    fn from_str(id: &str) -> Result<Self, BadProjectId> {
        let plain = |c: char| c.is_ascii_alphanumeric() || "-_.".contains(c);
        let starts_well = id.starts_with(|c: char| c.is_ascii_alphanumeric());
        (starts_well && id.len() <= 64 && id.chars().all(plain))
            .then(|| id.into())
            .ok_or(BadProjectId)
    }
}

impl RepositoryId {
    /// Derived, so that a scan with no database names things as a stored run does.
    pub fn of(project: &ProjectId, location: &str) -> Self {
        short_key(["repository", project.as_str(), location]).into()
    }
}

impl JobId {
    /// Ordered by time, which keeps inserts at the end of the primary key's index.
    pub fn generate() -> Self {
        uuid::Uuid::now_v7().to_string().into()
    }
}

impl PullRequestId {
    /// Ordered by time.
    pub fn generate() -> Self {
        uuid::Uuid::now_v7().to_string().into()
    }
}

/// Random ids that are short enough to type.
macro_rules! typeable {
    ($($name:ident),+) => {$(
        impl $name {
            pub fn generate() -> Self {
                short_key([uuid::Uuid::new_v4().as_bytes()])[..12].into()
            }
        }
    )+};
}

typeable!(CandidateId, RequestId, TokenId);
