//! Candidates: a base revision plus a patch, and the decisions made on them.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::gate::{Gate, GateName, Outcome, Verdict};
use crate::ids::{CandidateId, Fingerprint, ProjectId, RemediationId, RepositoryId, TreeId};
use crate::remediation::Remediation;
use crate::repair::RepairReport;
use crate::time::Millis;

word_enum! {
    CandidateState {
        AwaitingApproval = "awaiting_approval",
        /// A gate failed. Kept so that people can see why.
        Failed = "failed",
        Approved = "approved",
        Rejected = "rejected",
        Applied = "applied",
        /// On its way to a forge.
        Publishing = "publishing",
        /// It has an open pull request.
        Published = "published",
        Merged = "merged",
        /// Merged, and a person has asked for it to be undone.
        Reverting = "reverting",
        RolledBack = "rolled_back",
        /// A newer candidate, or a change to the repository, took its place.
        Superseded = "superseded",
    }
}

impl CandidateState {
    /// It waits for approval, or is on its way in.
    pub const LIVE: &[Self] =
        &[Self::AwaitingApproval, Self::Approved, Self::Publishing, Self::Published];
    /// It is live, and has not gone anywhere.
    pub const UNSENT: &[Self] = &[Self::AwaitingApproval, Self::Approved];
    /// It has a pull request, or is getting one.
    pub const SENT: &[Self] = &[Self::Publishing, Self::Published];

    /// What a decision, an apply or a newer candidate may do.
    pub fn may_become(self, next: Self) -> bool {
        use CandidateState::*;
        matches!(
            (self, next),
            (AwaitingApproval | RolledBack | Approved, Approved | Rejected)
                | (Failed, Rejected | Superseded)
                | (AwaitingApproval, Superseded)
                | (Approved, Applied)
                | (Applied, RolledBack)
                | (Published, Rejected)
                | (Merged, Reverting)
        )
    }
}

word_enum! {
    /// Whether the tests ran the code that changed.
    #[derive(Default)]
    Exercised { Yes = "yes", Partly = "partly", No = "no", #[default] Unknown = "unknown" }
}

word_enum! {
    #[derive(Default)]
    Maker {
        #[default]
        Upgrade = "upgrade",
        Codemod = "codemod",
        /// A campaign's.
        Script = "script",
        Agent = "agent",
        /// A patch that was brought to be verified.
        Person = "person",
    }
}

word_enum! { Decision { Approve = "approve", Reject = "reject", Rollback = "rollback" } }

/// One file that a patch touches. The hashes are git blob ids; `None` means absent.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct FileChange {
    pub path: String,
    pub before: Option<String>,
    pub after: Option<String>,
    pub added_lines: usize,
    pub deleted_lines: usize,
}

/// A package whose locked versions differ between the base and the candidate.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct Move {
    pub package: String,
    pub from: Vec<String>,
    pub to: Vec<String>,
    /// The package had findings that the move clears; the others only came along.
    pub clears: bool,
    /// It leaves its major version, and the project may use it directly.
    pub major: bool,
    /// Whether the tests loaded its new version.
    #[serde(default)]
    pub exercised: Exercised,
    /// Only development needs it.
    #[serde(default)]
    pub dev: bool,
    /// An override forces it past the range that its dependent asks for.
    #[serde(default)]
    pub forced: bool,
}

impl Move {
    /// What a reviewer should know of it, beyond its versions.
    pub fn remarks(&self) -> Vec<&'static str> {
        let all = [
            (!self.clears, "comes with the others"),
            (self.forced, "forced by an override"),
            (self.dev, "for development only"),
            (self.exercised == Exercised::Yes, "loaded by the tests"),
            (self.exercised == Exercised::Partly, "only some of its versions loaded by the tests"),
            (self.exercised == Exercised::No, "not loaded by any test"),
        ];
        all.into_iter().filter_map(|(holds, remark)| holds.then_some(remark)).collect()
    }

    /// Whether production gets a version of it that no test is known to have loaded.
    pub fn ships_untried(&self) -> bool {
        !self.to.is_empty() && !self.dev && self.exercised != Exercised::Yes
    }
}

/// An upgrade that the candidate lacks, wholly or in part. For a codemod, `package` is the file.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct LeftOut {
    pub remediation: RemediationId,
    pub package: String,
    pub version: String,
    /// The test or the resolver's message that stopped it.
    pub reason: String,
    /// The change could be made, but the tests or the linter then failed.
    #[serde(default)]
    pub broke: bool,
}

impl std::fmt::Display for LeftOut {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let subject = format!("{} {}", self.package, self.version);
        write!(f, "{}: {}", subject.trim_end(), self.reason)
    }
}

/// A patch with the results of its gates.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Checked {
    pub base: TreeId,
    pub revision: TreeId,
    /// A secret of the base stands in it as `REDACTED_…_`, which nightmend puts back when it applies it.
    pub diff: String,
    pub patch_sha256: String,
    pub files: Vec<FileChange>,
    pub moves: Vec<Move>,
    /// The findings that it claims to fix.
    pub findings: Vec<Fingerprint>,
    pub named_tests: Vec<String>,
    pub verdict: Verdict,
    pub reason: String,
    pub exercised: Exercised,
    pub gates: Vec<Gate>,
    pub toolchain: String,
}

impl Checked {
    /// The moved packages that no test loaded, those that it fixes first.
    pub fn unloaded(&self) -> Vec<&str> {
        let mut moves =
            Vec::from_iter(self.moves.iter().filter(|moved| moved.exercised == Exercised::No));
        moves.sort_by_key(|moved| !moved.clears);
        moves.into_iter().map(|moved| moved.package.as_str()).collect()
    }

    /// Whether no gate failed, but no test reaches the change.
    pub fn is_unreached(&self) -> bool {
        self.verdict == Verdict::Unverifiable && self.exercised == Exercised::No
    }

    /// Whether the change itself was in order, and the tests or the linter stopped it.
    pub fn broke(&self) -> bool {
        let failed = self.gates.iter().find(|gate| gate.outcome == Outcome::Failed);
        failed.is_some_and(|gate| matches!(gate.name, GateName::Regression | GateName::Lint))
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Candidate {
    pub id: CandidateId,
    pub project: ProjectId,
    pub repository: RepositoryId,
    pub state: CandidateState,
    pub title: String,
    /// What it competes for: a newer candidate in the same slot supersedes it.
    pub slot: String,
    /// The name of the campaign that made it, and decides when it goes out.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub campaign: Option<String>,
    pub base_commit: Option<String>,
    /// The folder of advisories that it was checked against, if they were not downloaded.
    #[schema(value_type = Option<String>)]
    pub advisories_folder: Option<std::path::PathBuf>,
    pub remediations: Vec<RemediationId>,
    /// The fixes that each upgrade named when this was made. A refusal covers those and no later ones.
    #[serde(default)]
    pub remedies: BTreeMap<RemediationId, Vec<String>>,
    pub left_out: Vec<LeftOut>,
    #[serde(default)]
    pub made_by: Maker,
    /// What whoever takes it must know or do.
    #[serde(default)]
    pub notes: Vec<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub repair: Option<Box<RepairReport>>,
    #[serde(flatten)]
    pub checked: Checked,
    /// The hash of the approval package's manifest.
    pub manifest_sha256: String,
    pub created_at: Millis,
}

/// Added to a codemod's slot for its fixes that no test runs, which are a candidate of their own.
pub const UNREACHED_SUFFIX: &str = ", untested";

/// What a list or a notice says of a candidate.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct CandidateSummary {
    pub id: CandidateId,
    pub repository: RepositoryId,
    /// The repository's URL or folder.
    pub target: String,
    pub state: CandidateState,
    pub title: String,
    pub verdict: Verdict,
    pub reason: String,
    pub base: TreeId,
    pub patch_sha256: String,
    pub created_at: Millis,
}

/// The files of an approval package, by name.
pub type PackageFiles = BTreeMap<String, Vec<u8>>;

/// A stored decision by a named person or policy on one exact candidate.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct Approval {
    pub candidate: CandidateId,
    pub decision: Decision,
    pub actor: String,
    pub note: String,
    pub base: TreeId,
    pub patch_sha256: String,
    /// The person said explicitly that an `unverifiable` candidate will do.
    pub accept_unverifiable: bool,
}

impl Approval {
    /// Whether it is about this very base and patch.
    pub fn names(&self, checked: &Checked) -> bool {
        self.base == checked.base && self.patch_sha256 == checked.patch_sha256
    }

    pub fn of(candidate: &Candidate, decision: Decision, actor: &str, note: &str) -> Self {
        Self {
            candidate: candidate.id.clone(),
            decision,
            actor: actor.to_owned(),
            note: note.to_owned(),
            base: candidate.checked.base.clone(),
            patch_sha256: candidate.checked.patch_sha256.clone(),
            accept_unverifiable: false,
        }
    }

    pub fn asks_for_changes(&self) -> bool {
        self.decision == Decision::Reject && !self.note.trim().is_empty()
    }
}

#[derive(Debug, thiserror::Error, PartialEq, Eq)]
pub enum Refusal {
    #[error("it failed its gates ({0}), and a failed candidate cannot be approved")]
    Failed(String),
    #[error("it is unverifiable ({0}); to take it all the same, add --unverified")]
    Unverifiable(String),
    #[error(
        "it has changed since you saw it; reload its page, or look at it again with `nightmend show`"
    )]
    Changed,
    #[error("it has become {} since you saw it; reload its page", .0.as_str().replace('_', " "))]
    Overtaken(CandidateState),
    #[error("applying it was cut short; approve it again to finish, or roll it back")]
    HalfApplied,
    #[error(
        "it fixes work that has since been dismissed; reopen that, or triage again for a fix without it"
    )]
    Dismissed,
    #[error("{0}; triage again for a fresh candidate")]
    Outdated(String),
    #[error("its pull request is still open; `nightmend reject` closes it")]
    StillOpen,
    #[error("it is {}; `nightmend list --all` shows each candidate's state", .0.as_str().replace('_', " "))]
    WrongState(CandidateState),
}

impl Candidate {
    /// Notes the remedy that each of these has now.
    pub fn made_for<'a>(self, remediations: impl IntoIterator<Item = &'a Remediation>) -> Self {
        let remedy =
            |one: &Remediation| Some((one.id.clone(), one.upgrade.as_ref()?.fixes.clone()));
        Self { remedies: remediations.into_iter().filter_map(remedy).collect(), ..self }
    }

    /// Whether a remediation's remedy is still the one that this was made for.
    pub fn offers(&self, remediation: &Remediation) -> bool {
        let now = remediation.upgrade.as_ref().map(|upgrade| &upgrade.fixes);
        self.remedies.get(&remediation.id).is_none_or(|then| Some(then) == now)
    }

    pub fn summary(&self, target: String) -> CandidateSummary {
        CandidateSummary {
            id: self.id.clone(),
            repository: self.repository.clone(),
            target,
            state: self.state,
            title: self.title.clone(),
            verdict: self.checked.verdict,
            reason: self.checked.reason.clone(),
            base: self.checked.base.clone(),
            patch_sha256: self.checked.patch_sha256.clone(),
            created_at: self.created_at,
        }
    }
}
