//! What scanners report.

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::digest::short_key;
use crate::hold::Hold;
use crate::ids::Fingerprint;
use crate::import::{Evidence, Origin};
use crate::package::{LockedPackage, PackageVersion};
use crate::paths;
use crate::suppression::Justification;

word_enum! {
    /// Ordered from least to most severe.
    Severity { Info = "info", Low = "low", Medium = "medium", High = "high", Critical = "critical" }
}

impl Severity {
    pub fn from_cvss(score: f64) -> Self {
        match score {
            9.0.. => Self::Critical,
            7.0.. => Self::High,
            4.0.. => Self::Medium,
            0.1.. => Self::Low,
            _ => Self::Info,
        }
    }
}

word_enum! {
    FindingKind {
        Dependency = "dependency",
        Secret = "secret",
        Code = "code",
        Malware = "malware",
        External = "external",
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Finding {
    pub fingerprint: Fingerprint,
    pub kind: FindingKind,
    pub rule: String,
    pub aliases: Vec<String>,
    pub severity: Severity,
    pub title: String,
    pub path: String,
    pub line: u32,
    pub package: Option<PackageVersion>,
    pub direct: Option<bool>,
    /// The next version that the advisory does not affect, if it names one.
    pub fixed_in: Option<String>,
    pub cvss: Option<f64>,
    pub cwes: Vec<String>,
    pub kev: bool,
    pub epss: Option<f64>,
    /// Why the finding is set aside from the work.
    pub noise: Option<String>,
    /// The suppression's reason why the flaw cannot be used here, if it gives one.
    pub justification: Option<Justification>,
    /// Whether only development needs the package.
    pub dev: Option<bool>,
    /// Whether any source file imports the package, if that can be told.
    pub in_use: Option<bool>,
    /// What to do about it.
    pub advice: Option<String>,
    /// Whether a web request's data was followed to the flaw.
    #[serde(default)]
    pub from_request: bool,
    /// Whether it comes from a code rule that the operator added.
    #[serde(default)]
    pub added_rule: bool,
    /// Whether the package is itself malware, and not merely flawed.
    #[serde(default)]
    pub malicious: bool,
    /// For a secret that is only in the history, the commit that added it.
    pub commit: Option<String>,
    /// The outside scanner that reported it.
    pub scanner: Option<String>,
    /// Other scanners that reported the same flaw.
    #[serde(default)]
    pub also_seen_by: Vec<String>,
    /// Set if it comes from a report, and so from a scanner that nightmend cannot run again.
    #[serde(default)]
    pub imported: Option<Origin>,
}

impl Finding {
    /// At the first line, with nothing else known. `identity` tells it from others of its rule and file.
    pub fn new(kind: FindingKind, rule: &str, path: &str, identity: &str) -> Self {
        Self {
            fingerprint: short_key([kind.as_str(), rule, path, identity]).into(),
            kind,
            rule: rule.to_owned(),
            aliases: Vec::new(),
            severity: Severity::Medium,
            title: String::new(),
            path: path.to_owned(),
            line: 1,
            package: None,
            direct: None,
            fixed_in: None,
            cvss: None,
            cwes: Vec::new(),
            kev: false,
            epss: None,
            noise: None,
            justification: None,
            dev: None,
            in_use: None,
            advice: None,
            from_request: false,
            added_rule: false,
            malicious: false,
            commit: None,
            scanner: None,
            also_seen_by: Vec::new(),
            imported: None,
        }
    }

    /// Its rule's id, then the aliases.
    pub fn names(&self) -> impl Iterator<Item = &String> {
        [&self.rule].into_iter().chain(&self.aliases)
    }

    pub fn cves(&self) -> impl Iterator<Item = &String> {
        self.names().filter(|name| name.starts_with("CVE-"))
    }

    /// What it has if it was seen on a running site or machine.
    pub fn live(&self) -> Option<&Origin> {
        self.imported
            .as_ref()
            .filter(|origin| matches!(origin.evidence, Evidence::Web | Evidence::Host))
    }

    /// The name that people are most likely to know.
    pub fn best_known_id(&self) -> &str {
        self.aliases.iter().find(|alias| alias.starts_with("CVE-")).unwrap_or(&self.rule)
    }

    /// "app/views.py:12"
    pub fn place(&self) -> String {
        match self.imported.as_ref().map(|origin| origin.evidence) {
            Some(Evidence::Dependency | Evidence::Licence | Evidence::Web | Evidence::Host) => {
                self.path.clone()
            }
            _ => format!("{}:{}", self.path, self.line),
        }
    }

    pub fn package_name(&self) -> Option<&str> {
        self.package.as_ref().map(|package| package.name.as_str())
    }

    /// Whether both report the same flaw, in whichever copy or file.
    pub fn same_flaw(&self, other: &Self) -> bool {
        self.kind == other.kind
            && self.rule == other.rule
            && self.package_name() == other.package_name()
    }

    /// Whether both report the same flaw in the same file, in whichever copy of the package.
    pub fn same_flaw_and_file(&self, other: &Self) -> bool {
        self.path == other.path && self.same_flaw(other)
    }

    /// "GHSA-… in jinja2 3.1.2"
    pub fn label(&self) -> String {
        match &self.package {
            Some(package) => format!("{} in {} {}", self.rule, package.name, package.version),
            None => format!("{} in {}", self.rule, self.place()),
        }
    }
}

word_enum! {
    ScanStatus {
        Complete = "complete",
        Incomplete = "incomplete",
        Quarantined = "quarantined",
        Failed = "failed",
    }
}

word_enum! {
    ProblemKind {
        /// Should have been read and was not: the scan is incomplete.
        Unread = "unread",
        /// Outside what a scan can know, such as a submodule or an unpinned requirement.
        Unchecked = "unchecked",
    }
}

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, ToSchema)]
pub struct Problem {
    pub kind: ProblemKind,
    pub path: String,
    pub message: String,
}

impl Problem {
    pub const UNLOCKED: &str = "has no lockfile, so its dependencies were not checked; commit one";

    pub fn unread(path: &str, message: impl ToString) -> Self {
        Self { kind: ProblemKind::Unread, path: path.to_owned(), message: message.to_string() }
    }

    pub fn unchecked(path: &str, message: impl ToString) -> Self {
        Self { kind: ProblemKind::Unchecked, ..Self::unread(path, message) }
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

/// One place where a repository has a package or an advisory.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, ToSchema)]
pub struct Exposure {
    /// The repository's URL or folder.
    pub target: String,
    pub path: String,
    pub package: String,
    pub version: String,
    pub fixed_in: Option<String>,
    pub noise: Option<String>,
}

/// A requirement that names a package but no single version.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Unpinned {
    pub path: String,
    pub name: String,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Scan {
    pub problems: Vec<Problem>,
    pub packages: Vec<LockedPackage>,
    pub unpinned: Vec<Unpinned>,
    pub findings: Vec<Finding>,
    /// What waits for a person.
    pub holds: Vec<Hold>,
    /// The outside scanners that gave a result.
    pub outside: Vec<String>,
    /// The code rules that the operator had added.
    #[serde(default)]
    pub added_rules: Vec<String>,
    /// How many files were searched.
    pub files: usize,
    /// The lockfiles that nightmend can upgrade.
    pub upgradable: Vec<String>,
    /// The path and text of its CODEOWNERS file.
    #[serde(skip)]
    pub codeowners: Option<(String, String)>,
}

impl Scan {
    pub fn status(&self) -> ScanStatus {
        let unread = self.problems.iter().any(|problem| problem.kind == ProblemKind::Unread);
        match (self.quarantine().is_some(), unread) {
            (true, _) => ScanStatus::Quarantined,
            (false, true) => ScanStatus::Incomplete,
            (false, false) => ScanStatus::Complete,
        }
    }

    /// Why nothing of this content may run or be shown to a model, if that is so.
    pub fn quarantine(&self) -> Option<String> {
        let reasons = self.holds.iter().filter(|hold| hold.quarantines).map(|hold| &hold.reason);
        Some(crate::text::first_few(reasons, 3)).filter(|reasons| !reasons.is_empty())
    }

    /// Whether the package is still required, only no longer at a known version.
    pub fn has_unpinned(&self, finding: &Finding) -> bool {
        self.unpinned
            .iter()
            .any(|u| u.path == finding.path && Some(u.name.as_str()) == finding.package_name())
    }

    /// Whether the package's lockfile has gone, and left a manifest behind.
    fn has_unlocked(&self, finding: &Finding) -> bool {
        let is_near = |path: &str| paths::below(paths::parent(&finding.path), path).is_some();
        finding.package.is_some()
            && self.problems.iter().any(|problem| {
                problem.message.starts_with(Problem::UNLOCKED) && is_near(&problem.path)
            })
            && !self.packages.iter().any(|locked| locked.path == finding.path)
    }

    fn has_run_what_found(&self, finding: &Finding) -> bool {
        finding.scanner.as_ref().is_none_or(|scanner| self.outside.contains(scanner))
            && (!finding.added_rule || self.added_rules.contains(&finding.rule))
    }

    /// Whether this scan, which lacks an earlier finding, is proof that it is gone.
    pub fn closes(&self, earlier: &Finding) -> bool {
        self.status() == ScanStatus::Complete
            // An imported one goes only when its own source no longer reports it.
            && (earlier.imported.is_some() || self.has_run_what_found(earlier))
            && !self.has_unpinned(earlier)
            && !self.has_unlocked(earlier)
    }
}
