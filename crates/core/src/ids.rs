//! Identifiers.

use crate::digest::short_key;

string_id! {
    /// A tenant. `default` always exists.
    ProjectId,
    RepositoryId,
    JobId,
    /// Holds no line number and no package version, so it survives edits that fix nothing.
    Fingerprint,
    RemediationId,
    CandidateId,
    /// A git tree hash: a base, or a candidate's revision.
    TreeId,
}

impl Default for ProjectId {
    fn default() -> Self {
        "default".into()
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

impl CandidateId {
    /// Short enough to type.
    pub fn generate() -> Self {
        short_key([uuid::Uuid::new_v4().as_bytes()])[..12].into()
    }
}
