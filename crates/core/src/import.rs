//! Other scanners' reports, as findings.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::finding::{Finding, Hides, Problem};
use crate::graph::{Graph, Tenant};
use crate::text::first_few;

pub const MAX_REPORT_MB: u64 = 200;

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
    /// What its scanner says that it could not read. With no path, that may be anything.
    #[serde(default)]
    pub unread: Vec<Problem>,
    #[serde(skip)]
    pub coverage: Coverage,
}

/// What a report shows to have been looked for.
#[derive(Debug, Clone, Default, PartialEq)]
pub enum Coverage {
    /// Nothing shows that a scan took place.
    #[default]
    Nothing,
    /// It does not say who made it.
    Unnamed,
    /// By scanner, with the rules that it had loaded if it says so.
    Scanners(BTreeMap<String, Option<BTreeSet<String>>>),
}

impl ImportedReport {
    /// The findings of its source's last report that it lacks, and yet does not show to be gone.
    pub fn leaves_open(&self, mut earlier: Vec<Finding>) -> Vec<Finding> {
        let present: BTreeSet<_> = self.findings.iter().map(|one| &one.fingerprint).collect();
        earlier.retain(|one| !present.contains(&one.fingerprint) && !self.has_looked_for(one));
        earlier
    }

    /// What keeps scans incomplete until the source gives a better report, if it left `open` findings.
    pub fn problem(&self, source: &str, open: usize) -> Option<Problem> {
        let has_failed =
            self.unread.iter().any(|one| one.path.is_empty() && one.hides == Hides::Anything);
        let causes =
            self.unread.iter().map(|one| format!("{} {}", one.path, one.message).trim().to_owned());
        let cause = match self.coverage {
            _ if has_failed || (open > 0 && !self.unread.is_empty()) => first_few(causes, 2),
            Coverage::Nothing if open > 0 => {
                "it does not show that anything was scanned".to_owned()
            }
            _ => return None,
        };
        let message = format!(
            "the last report from {source} is incomplete ({cause}); import a whole one, or `[]` for a clean run"
        );
        Some(Problem::unread("", message).hiding(Hides::Nothing))
    }

    fn has_looked_for(&self, finding: &Finding) -> bool {
        let had_its_rule = match &self.coverage {
            Coverage::Nothing => false,
            Coverage::Unnamed => true,
            Coverage::Scanners(scanners) => {
                let rules = finding.scanner.as_ref().and_then(|name| scanners.get(name));
                rules.is_some_and(|rules| {
                    rules.as_ref().is_none_or(|all| finding.has_rule_among(all))
                })
            }
        };
        // Two runs may have had the repository in different folders.
        let is_its_file = |path: &str| {
            let (one, other) = (Path::new(path), Path::new(&finding.path));
            let is_ending =
                |whole: &Path, end: &Path| whole.ends_with(end.strip_prefix(".").unwrap_or(end));
            other.starts_with(one) || is_ending(one, other) || is_ending(other, one)
        };
        let hides_it = |problem: &Problem| match problem.hides {
            Hides::Package(_) => problem.could_hide(finding),
            _ => is_its_file(&problem.path),
        };
        had_its_rule && !self.unread.iter().any(hides_it)
    }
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
