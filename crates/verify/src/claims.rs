//! What is put before the gates.

use nightmend_core::{FileChange, Fingerprint};

use crate::revision::Revision;

/// What a patch says that it fixes.
#[derive(Debug, Clone, Default)]
pub struct Claims {
    /// Fingerprints, or their beginnings. With nothing else claimed, some finding must go.
    pub findings: Vec<Fingerprint>,
    pub tests: Vec<String>,
    /// A defect that a person described, which only a test can prove fixed.
    pub described: bool,
    /// A campaign's own ast-grep rules. If no finding is claimed, their matches must go.
    pub rule: Option<String>,
}

/// A candidate, as the gates that run its code need it.
pub(crate) struct Proposal<'p> {
    pub candidate: &'p Revision,
    pub changes: &'p [FileChange],
    /// The named ones.
    pub tests: &'p [String],
    /// The variables that now hold what were hard-coded secrets.
    pub placeholders: Vec<String>,
    /// No gate has failed so far, so further runs could still matter.
    pub may_pass: bool,
    /// A failure will only be narrowed down, so it need not be confirmed.
    pub is_screening: bool,
}
