//! What scanners report.

mod origin;
mod scan;

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::digest::short_key;
use crate::ids::Fingerprint;
use crate::package::PackageVersion;
pub use origin::{CodePlace, Evidence, Origin};
pub use scan::{Hides, Problem, ProblemKind, Scan, ScanStatus, Unpinned};

word_enum! {
    /// Why a flaw in a package cannot be used, in the words of OpenVEX.
    Justification {
        ComponentNotPresent = "component_not_present",
        CodeNotPresent = "vulnerable_code_not_present",
        CodeNotInExecutePath = "vulnerable_code_not_in_execute_path",
        CodeNotControllable = "vulnerable_code_cannot_be_controlled_by_adversary",
        Mitigated = "inline_mitigations_already_exist",
    }
}

word_enum! {
    /// Ordered from least to most severe.
    #[derive(Default)]
    Severity {
        Info = "info",
        Low = "low",
        #[default]
        Medium = "medium",
        High = "high",
        Critical = "critical",
    }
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
    #[derive(Default)]
    FindingKind {
        Dependency = "dependency",
        Secret = "secret",
        #[default]
        Code = "code",
        Malware = "malware",
        External = "external",
    }
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, ToSchema)]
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
    /// Whether it comes from a code or malware rule that the operator added.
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
            path: path.to_owned(),
            line: 1,
            ..Self::default()
        }
    }

    /// Its rule's id, then the aliases.
    pub fn names(&self) -> impl Iterator<Item = &String> {
        [&self.rule].into_iter().chain(&self.aliases)
    }

    /// Whether a scanner that had loaded these rules looked for it. An id may go on, after a slash,
    /// from its rule's. Advisories are not listed as rules.
    pub fn has_rule_among(&self, rules: &BTreeSet<String>) -> bool {
        let mut ids = std::iter::successors(Some(&*self.rule), |id| Some(id.rsplit_once('/')?.0));
        self.package.is_some()
            || self.kind == FindingKind::Dependency
            || ids.any(|id| rules.contains(id))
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
