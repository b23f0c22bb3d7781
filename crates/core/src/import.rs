//! Other scanners' reports, as findings.

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::finding::{CodePlace, Finding, Problem};
use crate::graph::{Graph, Tenant};
use crate::score::Signal;
use crate::time::Millis;

pub const LARGEST_REPORT_MB: u64 = 200;

word_enum! {
    Evidence {
        Dependency = "dependency",
        Secret = "secret",
        Code = "code",
        Configuration = "configuration",
        Licence = "licence",
        /// Seen on a running site.
        Web = "web",
        /// Seen on a running machine.
        Host = "host",
    }
}

/// What an imported finding has that nightmend's own lack.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct Origin {
    pub evidence: Evidence,
    /// The vulnerable package's name and version, whatever its ecosystem.
    pub component: Option<String>,
    pub version: Option<String>,
    pub host: Option<String>,
    pub port: Option<u16>,
    pub parameter: Option<String>,
    /// The scanner's own confidence, up to 100.
    pub quality: Option<u8>,
    /// Its path was matched to a file of the repository.
    pub in_repository: bool,
    /// The host's address, where both are known.
    pub ip: Option<String>,
    /// Such as `certificate`, where its source has a word for it.
    pub category: Option<String>,
    /// What its source has shown of it.
    pub proofs: Vec<Signal>,
    /// The attack that it was a step of.
    pub chain: Option<String>,
    /// The code that serves its URL.
    pub handlers: Vec<CodePlace>,
    /// When its report was imported.
    pub reported_at: Option<Millis>,
}

impl Origin {
    pub fn of(evidence: Evidence) -> Self {
        Self {
            evidence,
            component: None,
            version: None,
            host: None,
            port: None,
            parameter: None,
            quality: None,
            in_repository: false,
            ip: None,
            category: None,
            proofs: Vec::new(),
            chain: None,
            handlers: Vec::new(),
            reported_at: None,
        }
    }

    /// The names that its machine goes by.
    pub fn hosts(&self) -> impl Iterator<Item = &String> {
        self.host.iter().chain(&self.ip)
    }
}

/// What all of a repository's sources said last.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Imports {
    pub findings: Vec<Finding>,
    /// The sources that could not be asked again.
    pub problems: Vec<Problem>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct ImportedReport {
    pub format: String,
    /// Of the file.
    pub sha256: String,
    /// As the report lists them, with none merged or left out.
    pub records: usize,
    pub findings: Vec<Finding>,
    /// A line for each record that was skipped or is doubtful.
    pub odd: Vec<String>,
}

/// What the API reads uploads with, at once, so that the secrets that they quote are never stored.
/// Each error reads on from the upload's name.
#[derive(Clone, Copy)]
pub struct Readers {
    pub report: fn(&[u8]) -> Result<ImportedReport, String>,
    pub graph: fn(&[u8], Option<&Tenant>) -> Result<Graph, String>,
    /// Hides the secrets in a text.
    pub mask: fn(&str) -> String,
    /// Checks a campaign's ast-grep rules.
    pub rewrite: fn(&str) -> Result<(), String>,
}
