//! What scanners report.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::digest::short_key;
use crate::hold::Hold;
use crate::ids::Fingerprint;
use crate::import::{Evidence, Origin};
use crate::package::{Ecosystem, LockedPackage, PackageVersion};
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
        /// Outside what a scan can know, such as a submodule. Where it hides dependencies, as an
        /// unpinned requirement does, the scan is incomplete.
        Unchecked = "unchecked",
    }
}

/// Which findings, at or below a problem's path, may have been missed.
#[derive(
    Debug, Clone, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, ToSchema,
)]
#[serde(rename_all = "snake_case")]
pub enum Hides {
    #[default]
    Anything,
    Nothing,
    Dependencies,
    /// Those of the code rules.
    Code,
    /// Those in this package.
    Package(String),
    /// Those of this outside scanner, or this source of reports.
    Scanner(String),
}

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, ToSchema)]
pub struct Problem {
    pub kind: ProblemKind,
    pub path: String,
    pub message: String,
    #[serde(default)]
    pub hides: Hides,
}

impl Problem {
    pub fn unread(path: &str, message: impl ToString) -> Self {
        let (path, message) = (path.to_owned(), message.to_string());
        Self { kind: ProblemKind::Unread, path, message, hides: Hides::Anything }
    }

    /// With no path it is only a note.
    pub fn unchecked(path: &str, message: impl ToString) -> Self {
        let hides = if path.is_empty() { Hides::Nothing } else { Hides::Anything };
        Self { kind: ProblemKind::Unchecked, hides, ..Self::unread(path, message) }
    }

    /// The file declares dependencies whose versions are not known.
    pub fn unpinned(path: &str, message: impl ToString) -> Self {
        Self::unchecked(path, message).hiding(Hides::Dependencies)
    }

    pub fn hiding(self, hides: Hides) -> Self {
        Self { hides, ..self }
    }

    pub fn leaves_incomplete(&self) -> bool {
        self.kind == ProblemKind::Unread || self.hides == Hides::Dependencies
    }

    /// Whether the finding could still be there, and have been missed because of this.
    pub fn could_hide(&self, finding: &Finding) -> bool {
        let is_of_its_kind = match &self.hides {
            Hides::Anything => true,
            Hides::Nothing => false,
            // What a file does pin was checked, and `Scan::unpinned` names the rest.
            Hides::Dependencies => self.kind == ProblemKind::Unread && finding.package.is_some(),
            Hides::Code => finding.kind == FindingKind::Code,
            Hides::Package(name) => finding.package_name() == Some(name),
            Hides::Scanner(name) => finding.scanner.as_ref() == Some(name),
        };
        is_of_its_kind
            && (self.path == finding.path || paths::below(&self.path, &finding.path).is_some())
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
    /// The manifests with dependencies that no lockfile pins.
    #[serde(default)]
    pub unlocked: Vec<(Ecosystem, String)>,
    pub findings: Vec<Finding>,
    /// What waits for a person.
    pub holds: Vec<Hold>,
    /// The outside scanners that gave a result.
    pub outside: Vec<String>,
    /// The rules that each had loaded, where that is known.
    #[serde(default)]
    pub outside_rules: BTreeMap<String, BTreeSet<String>>,
    /// The code and malware rules that the operator had added.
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
        match (self.quarantine().is_some(), self.problems.iter().any(Problem::leaves_incomplete)) {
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

    /// Whether the package may still be required, only no longer at a known version.
    pub fn has_unpinned(&self, finding: &Finding) -> bool {
        let Some(package) = &finding.package else { return false };
        let mut locked = self.packages.iter().filter(|locked| locked.path == finding.path);
        // A manifest names all that it asks for. What an emptied lockfile had may be needed by the rest.
        let locks_nothing = locked.clone().next().is_none()
            && !self.unlocked.iter().any(|(_, manifest)| *manifest == finding.path);
        let has_left = !locked.any(|locked| locked.package.name == package.name);
        let folder = paths::parent(&finding.path);
        let is_loose = |one: &Unpinned| match one.path == finding.path {
            true => one.name == package.name || locks_nothing,
            false => one.name == package.name && has_left && paths::parent(&one.path) == folder,
        };
        let lost_this_lockfile = |(ecosystem, manifest): &(Ecosystem, String)| {
            let has_workspaces = matches!(ecosystem, Ecosystem::Npm | Ecosystem::Cargo);
            *ecosystem == package.ecosystem
                && (paths::parent(manifest) == folder
                    || (has_workspaces && paths::below(folder, manifest).is_some()))
        };
        self.unpinned.iter().any(is_loose)
            || (locks_nothing && self.unlocked.iter().any(lost_this_lockfile))
    }

    fn has_run_what_found(&self, finding: &Finding) -> bool {
        let had_its_rule = |scanner| {
            self.outside_rules.get(scanner).is_none_or(|rules| finding.has_rule_among(rules))
        };
        finding.scanner.as_ref().is_none_or(|one| self.outside.contains(one) && had_its_rule(one))
            && (!finding.added_rule || self.added_rules.contains(&finding.rule))
    }

    /// Whether this scan, which lacks an earlier finding, is proof that it is gone.
    pub fn closes(&self, earlier: &Finding) -> bool {
        let mut hiding = self.problems.iter().filter(|problem| problem.could_hide(earlier));
        let has_looked = match earlier.imported {
            // It is lacking only once its own source has looked again, and no longer reports it.
            Some(_) => !hiding.any(|problem| problem.path.is_empty()),
            None => self.has_run_what_found(earlier) && hiding.next().is_none(),
        };
        has_looked && !self.has_unpinned(earlier)
    }
}
