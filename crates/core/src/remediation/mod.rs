//! Pieces of work, each answering one or more findings.

mod progress;

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::finding::{CodePlace, FindingKind, Severity};
use crate::ids::{Fingerprint, RemediationId, RepositoryId};
use crate::package::Ecosystem;
use crate::score::ScorePart;
use crate::time::Millis;
pub use progress::{Act, BadAct, Change, ITSELF, Progress, Ruling, RulingKind};

word_enum! {
    #[derive(Default)]
    RemediationStatus {
        #[default]
        Pending = "pending",
        InProgress = "in_progress",
        NoFix = "no_fix",
        CodeReview = "code_review",
        PrCreated = "pr_created",
        Resolved = "resolved",
        Dismissed = "dismissed",
    }
}

word_enum! {
    #[derive(Default)]
    RemediationType {
        #[default]
        CodeFix = "code_fix",
        DependencyUpdate = "dependency_update",
        ConfigChange = "config_change",
        SecretRotation = "secret_rotation",
        Infrastructure = "infrastructure",
    }
}

word_enum! {
    #[derive(Default)]
    FixComplexity { Low = "low", #[default] Medium = "medium", High = "high", Critical = "critical" }
}

word_enum! {
    #[derive(Default)]
    PrStatus { #[default] None = "none", Open = "open", Merged = "merged", Closed = "closed" }
}

word_enum! {
    /// Who can do the work. Nothing is queued for what is a person's.
    #[derive(Default)]
    Fixer {
        Upgrade = "upgrade",
        Codemod = "codemod",
        Agent = "agent",
        #[default]
        Person = "person",
    }
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct Asset {
    #[serde(rename = "type")]
    pub kind: String,
    pub name: String,
    pub url: Option<String>,
    pub ip: Option<String>,
    pub port: Option<u16>,
}

/// The remedy for a vulnerable package in one lockfile.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct UpgradeRemedy {
    pub ecosystem: Ecosystem,
    pub package: String,
    pub path: String,
    pub versions: Vec<String>,
    /// The fixes that the advisories name.
    pub fixes: Vec<String>,
}

/// What only a remediation that came through CypherFix's API has. No scan stands behind it.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Posted {
    pub target_repo: String,
    pub target_branch: String,
    /// As they were given.
    pub affected_assets: Vec<serde_json::Value>,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Remediation {
    pub id: RemediationId,
    pub title: String,
    pub description: String,
    pub severity: Severity,
    pub score: u32,
    /// The sum of all weights less the score: 0 is the most urgent.
    pub priority: u32,
    pub breakdown: Vec<ScorePart>,
    pub findings: Vec<Fingerprint>,
    pub category: String,
    pub remediation_type: RemediationType,
    pub affected_assets: Vec<Asset>,
    pub cvss_score: Option<f64>,
    pub epss: Option<f64>,
    pub cve_ids: Vec<String>,
    pub cwe_ids: Vec<String>,
    pub capec_ids: Vec<String>,
    pub evidence: String,
    pub attack_chain_path: String,
    pub solution: String,
    pub exploit_available: bool,
    pub cisa_kev: bool,
    pub fix_complexity: FixComplexity,
    pub estimated_files: u32,
    pub upgrade: Option<UpgradeRemedy>,
    /// For an upgrade, whether any source file imports the package, if that can be told.
    pub in_use: Option<bool>,
    /// For an upgrade, whether production needs the package, if that can be told.
    pub ships: Option<bool>,
    pub fixer: Fixer,
    /// The code that other scanners' findings lead to.
    pub start: Vec<CodePlace>,
    /// Those of its findings that nightmend cannot look for itself.
    pub reported: Vec<Fingerprint>,
    /// When a report last had one of those.
    pub reported_at: Option<Millis>,
    pub owners: Vec<String>,
    pub due_at: Option<Millis>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub posted: Option<Box<Posted>>,
    #[serde(flatten)]
    pub progress: Progress,
}

/// A remediation, with where it belongs.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct PlacedRemediation {
    pub repository: RepositoryId,
    /// The repository's URL or folder.
    pub target: String,
    #[serde(flatten)]
    pub remediation: Remediation,
}

impl RemediationStatus {
    pub fn is_open(self) -> bool {
        !matches!(self, Self::Resolved | Self::Dismissed)
    }
}

impl Remediation {
    /// One that says nothing yet.
    pub fn new(id: RemediationId, now: Millis) -> Self {
        Self { id, progress: Progress::opened(now), ..Self::default() }
    }

    pub fn is_open(&self) -> bool {
        self.progress.status.is_open()
    }

    pub fn is_malicious_package(&self) -> bool {
        self.category == FindingKind::Malware.as_str()
            && self.remediation_type == RemediationType::DependencyUpdate
            && self.posted.is_none()
    }

    /// Those that nightmend's own scanners can show to be gone. They come first.
    pub fn own_findings(&self) -> &[Fingerprint] {
        &self.findings[..self.findings.len().saturating_sub(self.reported.len())]
    }

    /// Sorts as text, most urgent first: malicious packages, then by score, then EPSS, then whether
    /// the package is imported, then whether it ships. What is unknown lies between yes and no.
    pub fn sort_key(&self) -> String {
        let unlikelihood = ((1.0 - self.epss.unwrap_or(0.0).clamp(0.0, 1.0)) * 1e6).round() as u32;
        let doubt = |fact: Option<bool>| fact.map_or(1, |holds| if holds { 0 } else { 2 });
        let priority = if self.is_malicious_package() { 0 } else { self.priority };
        format!("{priority:07}{unlikelihood:07}{}{}", doubt(self.in_use), doubt(self.ships))
    }
}

pub fn rank(remediations: &mut [Remediation]) {
    remediations.sort_by_cached_key(|one| one.sort_key() + &one.title);
}
