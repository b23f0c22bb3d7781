//! Why a report cannot be read, and the limits on one.

use nightmend_core::text::NotText;

pub const MAX_REPORT_MB: u64 = 200;
pub(super) const MAX_DEPTH: usize = 128;
/// A flaw is copied for each place that it names, so a small file could fill the memory.
pub const MAX_KEPT_MB: usize = 512;

/// Reads on from the file's name.
#[derive(Debug, thiserror::Error, PartialEq, Eq)]
pub enum Cause {
    #[error("is larger than {MAX_REPORT_MB} MB; export it in parts")]
    TooLarge,
    #[error("has findings that take more than {MAX_KEPT_MB} MB; export it in parts")]
    TooManyFindings,
    #[error("is nested more than {MAX_DEPTH} levels deep, as no report is; export it again")]
    TooDeep,
    #[error("{0}, or unpack it if it is an archive")]
    NotText(#[from] NotText),
    #[error("is cut off at line {0}; export it again")]
    CutOff(usize),
    #[error("is not valid {0} at line {1}; export it again, with no other output mixed in")]
    Malformed(&'static str, usize),
    #[error("holds an error message instead of results; run the scan or the export again")]
    OnlyAnError,
    #[error("is in no format that nightmend reads; those are: {0}")]
    Unknown(String),
}

impl Cause {
    pub(super) fn cut_off(text: &str) -> Self {
        Self::CutOff(text.lines().count())
    }
}
