//! What scanners report.

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::ids::Fingerprint;
use crate::package::{LockedPackage, PackageVersion};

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
}

impl Finding {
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
            None => format!("{} in {}", self.rule, self.path),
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

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Problem {
    pub kind: ProblemKind,
    pub path: String,
    pub message: String,
}

impl Problem {
    pub fn unread(path: &str, message: impl ToString) -> Self {
        Self { kind: ProblemKind::Unread, path: path.to_owned(), message: message.to_string() }
    }

    pub fn unchecked(path: &str, message: impl ToString) -> Self {
        Self { kind: ProblemKind::Unchecked, ..Self::unread(path, message) }
    }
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
}

impl Scan {
    pub fn status(&self) -> ScanStatus {
        let unread = self.problems.iter().any(|problem| problem.kind == ProblemKind::Unread);
        if unread { ScanStatus::Incomplete } else { ScanStatus::Complete }
    }

    /// Whether the package is still required, only no longer at a known version.
    pub fn has_unpinned(&self, finding: &Finding) -> bool {
        self.unpinned
            .iter()
            .any(|u| u.path == finding.path && Some(u.name.as_str()) == finding.package_name())
    }

    /// Whether this scan is proof that an earlier finding is gone.
    pub fn closes(&self, earlier: &Finding) -> bool {
        self.status() == ScanStatus::Complete
            && !self.has_unpinned(earlier)
            && !self.findings.iter().any(|finding| finding.fingerprint == earlier.fingerprint)
    }
}
