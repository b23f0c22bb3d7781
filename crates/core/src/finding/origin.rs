//! Where an imported finding was seen.

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::score::Signal;
use crate::time::Millis;

word_enum! {
    #[derive(Default)]
    Evidence {
        Dependency = "dependency",
        Secret = "secret",
        #[default]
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
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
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
        Self { evidence, ..Self::default() }
    }

    /// The names that its machine goes by.
    pub fn hosts(&self) -> impl Iterator<Item = &String> {
        self.host.iter().chain(&self.ip)
    }
}

/// A stretch of a source file, such as a route's handler.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, ToSchema)]
pub struct CodePlace {
    pub path: String,
    pub line: u32,
    pub end_line: u32,
    /// The function's name, or nothing.
    pub name: String,
}

impl std::fmt::Display for CodePlace {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{}:{}", self.path, self.line)?;
        if self.name.is_empty() { Ok(()) } else { write!(f, " ({})", self.name) }
    }
}
