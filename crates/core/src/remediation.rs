//! Pieces of work, each answering one or more findings.

use serde::{Deserialize, Serialize};

use crate::finding::Severity;
use crate::ids::{Fingerprint, RemediationId};
use crate::package::Ecosystem;

word_enum! {
    RemediationStatus {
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
    RemediationType {
        CodeFix = "code_fix",
        DependencyUpdate = "dependency_update",
        ConfigChange = "config_change",
        SecretRotation = "secret_rotation",
        Infrastructure = "infrastructure",
    }
}

word_enum! { FixComplexity { Low = "low", Medium = "medium", High = "high", Critical = "critical" } }

word_enum! { PrStatus { None = "none", Open = "open", Merged = "merged", Closed = "closed" } }

word_enum! {
    /// The evidence that a score is made of.
    Signal {
        ChainExploitSuccess = "chain_exploit_success",
        ConfirmedExploit = "confirmed_exploit",
        ChainAccessGained = "chain_access_gained",
        CisaKev = "cisa_kev",
        ChainCredential = "chain_credential",
        SecretExposed = "secret_exposed",
        ChainReachability = "chain_reachability",
        DastConfirmed = "dast_confirmed",
        InjectableParam = "injectable_param",
        CvssScore = "cvss_score",
        CertExpired = "cert_expired",
        CertWeak = "cert_weak",
        GvmQod = "gvm_qod",
        SeverityWeight = "severity_weight",
    }
}

impl Signal {
    /// The most points that the signal can give.
    pub const fn weight(self) -> u32 {
        match self {
            Self::ChainExploitSuccess => 1200,
            Self::ConfirmedExploit => 1000,
            Self::ChainAccessGained => 900,
            Self::CisaKev => 800,
            Self::ChainCredential => 700,
            Self::SecretExposed => 500,
            Self::ChainReachability => 200,
            Self::DastConfirmed => 150,
            Self::InjectableParam | Self::CvssScore => 100,
            Self::CertExpired => 80,
            Self::SeverityWeight => 50,
            Self::CertWeak => 40,
            Self::GvmQod => 30,
        }
    }

    pub fn total_weight() -> u32 {
        Self::ALL.iter().map(|signal| signal.weight()).sum()
    }
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct ScorePart {
    pub signal: Signal,
    pub points: u32,
    /// A few words, such as "CVSS 7.5".
    pub evidence: String,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Asset {
    #[serde(rename = "type")]
    pub kind: String,
    pub name: String,
    pub url: Option<String>,
    pub ip: Option<String>,
    pub port: Option<u16>,
}

/// The remedy for a vulnerable package in one lockfile.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct UpgradeRemedy {
    pub ecosystem: Ecosystem,
    pub package: String,
    pub path: String,
    pub versions: Vec<String>,
    /// The fixes that the advisories name.
    pub fixes: Vec<String>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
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
    #[serde(flatten)]
    pub progress: Progress,
}

/// What has happened to a remediation. A new triage keeps it.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Progress {
    pub status: RemediationStatus,
    /// Why it is not, or not wholly, fixed.
    pub agent_notes: String,
    pub agent_session_id: String,
    pub pr_status: PrStatus,
    pub pr_url: String,
    pub fix_branch: String,
    pub file_changes: Vec<serde_json::Value>,
}

impl Default for Progress {
    fn default() -> Self {
        Self {
            status: RemediationStatus::Pending,
            agent_notes: String::new(),
            agent_session_id: String::new(),
            pr_status: PrStatus::None,
            pr_url: String::new(),
            fix_branch: String::new(),
            file_changes: Vec::new(),
        }
    }
}

impl Remediation {
    /// Takes on the progress that the same remediation had before this triage. A finding that
    /// returns reopens it; a rejection holds until the remedy changes or someone asks to `retry`.
    pub fn carry_over(&mut self, earlier: &Self, retry: bool) {
        let fixes = |r: &Self| r.upgrade.as_ref().map(|upgrade| upgrade.fixes.clone());
        let reopens = match earlier.progress.status {
            RemediationStatus::Resolved => true,
            RemediationStatus::Dismissed => retry || fixes(self) != fixes(earlier),
            _ => false,
        };
        self.progress = if reopens { Progress::default() } else { earlier.progress.clone() };
    }
}

/// Most urgent first; EPSS breaks ties.
pub fn rank(remediations: &mut [Remediation]) {
    remediations.sort_by(|a, b| {
        let epss = |r: &Remediation| r.epss.unwrap_or(0.0);
        b.score.cmp(&a.score).then(epss(b).total_cmp(&epss(a))).then_with(|| a.title.cmp(&b.title))
    });
}
