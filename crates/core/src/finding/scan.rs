//! What one scan saw and could not see, and so which earlier findings it closes.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::{Finding, FindingKind};
use crate::hold::Hold;
use crate::package::{Ecosystem, LockedPackage};
use crate::paths;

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
    /// The text of each of its CODEOWNERS files, by path.
    #[serde(skip)]
    pub codeowners_files: BTreeMap<String, String>,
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
            let has_workspaces = ecosystem.names().has_workspaces;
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
