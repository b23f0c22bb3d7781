//! What has happened to a remediation, which each new triage keeps.

use std::collections::{BTreeSet, HashSet};

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::candidate::Candidate;
use crate::ids::Fingerprint;
use crate::remediation::{Fixer, PrStatus, Remediation, RemediationStatus, RemediationType};
use crate::text::{count, one_line};
use crate::time::{self, Millis};

/// The actor of whatever no person did.
pub const ITSELF: &str = "nightmend";

const ROTATE_SECRET: &str = "it has left the files, but the history and every copy still have it; rotate it, then close this";
const ROTATE_AFTER_MALWARE: &str =
    "it has left the files; rotate every secret that it could reach, then close this";

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Progress {
    pub status: RemediationStatus,
    /// When it was first found, or last came back.
    pub opened_at: Millis,
    pub assignee: Option<String>,
    pub ruling: Option<Ruling>,
    /// Why it is not, or not wholly, fixed.
    pub agent_notes: String,
    pub agent_session_id: String,
    pub pr_status: PrStatus,
    /// Its fix was merged, and then a revert of it.
    #[serde(default)]
    pub reverted: bool,
    /// A person turned its fix down. It stays open, and the night does not offer that fix again.
    #[serde(default)]
    pub refused: bool,
    /// Its secrets or malicious packages that have left the files. That undoes no exposure.
    #[serde(default)]
    pub removed: Vec<Fingerprint>,
    pub pr_url: String,
    pub fix_branch: String,
    pub file_changes: Vec<serde_json::Value>,
}

word_enum! {
    RulingKind {
        /// Done, though no scan can show it.
        Closed = "closed",
        Dismissed = "dismissed",
        RiskAccepted = "risk_accepted",
        /// Its findings are still there, and are no longer counted.
        SetAside = "set_aside",
    }
}

/// Why a remediation is not work, though its findings are there.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct Ruling {
    pub kind: RulingKind,
    pub actor: String,
    pub note: String,
    pub at: Millis,
    pub until: Option<Millis>,
    /// It holds for these and no others.
    pub findings: Vec<Fingerprint>,
}

/// What a person does with a remediation.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(tag = "action", rename_all = "snake_case", deny_unknown_fields)]
pub enum Act {
    /// To nobody, if the name is empty.
    Assign { to: String },
    /// For work whose end no scan of nightmend's can see, such as rotating a secret.
    Close {
        #[serde(default)]
        note: String,
    },
    Dismiss {
        #[serde(default)]
        note: String,
    },
    AcceptRisk {
        note: String,
        /// Its last day, such as 2030-01-31.
        until: String,
    },
    Reopen {
        #[serde(default)]
        note: String,
    },
}

#[derive(Debug, thiserror::Error, PartialEq, Eq)]
pub enum BadAct {
    #[error(
        "it closes by itself once a scan no longer sees its findings; fix it, dismiss it or accept the risk"
    )]
    NotClosable,
    #[error("an accepted risk needs a note that says why")]
    NoReason,
    #[error("an accepted risk needs a last day that is not past, written like 2030-01-31")]
    BadLastDay,
    #[error("it is open already")]
    AlreadyOpen,
    #[error("its findings are gone; it reopens by itself if they return")]
    Gone,
}

/// One entry of a remediation's history.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct Change {
    pub at: Millis,
    /// After the change.
    pub status: RemediationStatus,
    pub actor: String,
    pub note: String,
}

impl Progress {
    pub fn opened(at: Millis) -> Self {
        Self {
            status: RemediationStatus::Pending,
            opened_at: at,
            assignee: None,
            ruling: None,
            agent_notes: String::new(),
            agent_session_id: String::new(),
            pr_status: PrStatus::None,
            reverted: false,
            refused: false,
            removed: Vec::new(),
            pr_url: String::new(),
            fix_branch: String::new(),
            file_changes: Vec::new(),
        }
    }
}

impl RulingKind {
    pub fn status(self) -> RemediationStatus {
        if self == Self::Closed {
            RemediationStatus::Resolved
        } else {
            RemediationStatus::Dismissed
        }
    }
}

impl std::fmt::Display for Ruling {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{} by {}", self.kind.as_str().replace('_', " "), self.actor)?;
        self.until.iter().try_for_each(|until| write!(f, " until {}", time::day(*until)))?;
        if self.note.is_empty() { Ok(()) } else { write!(f, ": {}", self.note) }
    }
}

impl Act {
    pub fn name(&self) -> &'static str {
        match self {
            Self::Assign { .. } => "assign",
            Self::Close { .. } => "close",
            Self::Dismiss { .. } => "dismiss",
            Self::AcceptRisk { .. } => "accept_risk",
            Self::Reopen { .. } => "reopen",
        }
    }
}

impl Remediation {
    /// Takes on the progress that the same remediation had before this triage. A finding that
    /// returns reopens it; a refusal holds until the remedy changes or someone asks to `retry`.
    pub fn carry_over(&mut self, earlier: &Self, retry: bool, now: Millis) {
        let (was, allowed) =
            (&earlier.progress, self.due_at.map(|due| due - self.progress.opened_at));
        let fixes = |r: &Self| r.upgrade.as_ref().map(|upgrade| upgrade.fixes.clone());
        let reopened = || Progress { assignee: was.assignee.clone(), ..Progress::opened(now) };
        let is_new_remedy = fixes(self) != fixes(earlier);
        let is_refused = was.refused && !retry && !is_new_remedy;
        self.progress = match (&was.ruling, was.status) {
            (Some(ruling), _) if self.is_bound_by(ruling, now) => {
                Progress { status: ruling.kind.status(), ..was.clone() }
            }
            // A scan from before its revert lacked the findings.
            (None, RemediationStatus::Resolved) if is_refused && was.reverted => {
                Progress { status: RemediationStatus::NoFix, ..was.clone() }
            }
            (Some(_), _) | (_, RemediationStatus::Resolved) => reopened(),
            _ if was.refused && !is_refused => Progress { opened_at: was.opened_at, ..reopened() },
            (_, RemediationStatus::NoFix) if is_new_remedy && self.fixer != Fixer::Person => {
                Progress { status: RemediationStatus::Pending, ..was.clone() }
            }
            _ => was.clone(),
        };
        self.note_removals(earlier);
        self.due_at = allowed.map(|allowed| self.progress.opened_at + allowed);
    }

    /// A secret that is deleted from beside another must not drop out of sight.
    fn note_removals(&mut self, earlier: &Self) {
        if earlier.is_removed() {
            self.progress.agent_notes.clear();
        }
        let known = earlier.progress.removed.iter().chain(earlier.own_findings());
        let gone = known.filter(|one| !self.findings.contains(one)).cloned();
        let is_due = self.needs_rotation() && self.is_open() && earlier.is_open();
        self.progress.removed =
            if is_due { BTreeSet::from_iter(gone).into_iter().collect() } else { Vec::new() };
        if !self.progress.removed.is_empty() {
            let more = count(self.progress.removed.len(), "earlier finding");
            self.solution += &format!(" Do the same for {more} that the file no longer has.");
        }
    }

    fn is_bound_by(&self, ruling: &Ruling, now: Millis) -> bool {
        let covered: HashSet<&Fingerprint> = ruling.findings.iter().collect();
        self.findings.iter().all(|finding| covered.contains(finding))
            && match ruling.kind {
                RulingKind::Closed
                    if self.is_malicious_package() && !self.own_findings().is_empty() =>
                {
                    false
                }
                RulingKind::Closed => self.reported_at.is_none_or(|reported| reported <= ruling.at),
                RulingKind::Dismissed | RulingKind::RiskAccepted => {
                    ruling.until.is_none_or(|until| now <= until)
                }
                RulingKind::SetAside => false,
            }
    }

    /// Whether taking it out of the files is only half of the work.
    pub fn needs_rotation(&self) -> bool {
        self.posted.is_none()
            && (self.remediation_type == RemediationType::SecretRotation
                || self.is_malicious_package())
    }

    /// Whether all of it has left the files, and only the rotation is left.
    pub fn is_removed(&self) -> bool {
        let removed = &self.progress.removed;
        !removed.is_empty() && self.findings.iter().all(|one| removed.contains(one))
    }

    /// Its findings have gone. A dismissal is kept, in case they return.
    pub fn resolve(&mut self, now: Millis) {
        let is_accepted = |ruling: &Ruling| ruling.kind == RulingKind::RiskAccepted;
        if self.progress.status != RemediationStatus::Resolved
            && self.progress.ruling.as_ref().is_none_or(is_accepted)
            && self.needs_rotation()
        {
            return self.await_rotation(now);
        }
        self.progress.status = RemediationStatus::Resolved;
        self.progress
            .ruling
            .take_if(|ruling| matches!(ruling.kind, RulingKind::Closed | RulingKind::SetAside));
    }

    fn await_rotation(&mut self, now: Millis) {
        let note = if self.is_malicious_package() { ROTATE_AFTER_MALWARE } else { ROTATE_SECRET };
        let progress = &mut self.progress;
        progress.ruling.take_if(|ruling| ruling.until.is_some_and(|until| until < now));
        progress.status =
            progress.ruling.as_ref().map_or(RemediationStatus::Pending, |one| one.kind.status());
        progress.removed.retain(|one| !self.findings.contains(one));
        progress.removed.extend(self.findings.iter().cloned());
        (progress.agent_notes, progress.refused) = (note.to_owned(), false);
        self.fixer = Fixer::Person;
    }

    /// A person turned down a patch, which says nothing of the flaw. `why` is for its notes.
    pub fn refuse(&mut self, fix: &Candidate, why: &str) {
        if !fix.offers(self) {
            self.progress.status = RemediationStatus::Pending;
            return;
        }
        (self.progress.status, self.progress.refused) = (RemediationStatus::NoFix, true);
        self.progress.agent_notes = format!("{}: candidate {} {why}", self.title, fix.id);
    }

    /// Whether the night may offer a fix for it.
    pub fn is_wanted(&self) -> bool {
        self.is_open() && !self.progress.refused
    }

    pub fn rule(&mut self, kind: RulingKind, actor: &str, note: &str, until: Option<Millis>) {
        let (actor, note, findings) =
            (actor.to_owned(), one_line(note, 500), self.findings.clone());
        self.progress.ruling = Some(Ruling { kind, actor, note, at: time::now(), until, findings });
        self.progress.status = kind.status();
    }

    /// Whether the candidate claims all the findings that a candidate can.
    pub fn is_answered_by(&self, candidate: &Candidate) -> bool {
        self.own_findings().iter().all(|one| candidate.checked.findings.contains(one))
    }

    /// A fix for it has been written to its folder.
    pub fn note_applied(&mut self, fix: &Candidate) {
        if self.is_answered_by(fix) {
            self.resolve(time::now());
        } else {
            self.progress.status = RemediationStatus::Pending;
        }
        self.outdate_reports(fix);
    }

    /// What a merged fix leaves of it is work again. The next scan says whether the rest is gone.
    pub fn note_merge(&mut self, fix: &Candidate) {
        if self.progress.status == RemediationStatus::PrCreated && !self.is_answered_by(fix) {
            let was_tried = !self.progress.agent_notes.is_empty();
            self.progress.status =
                if was_tried { RemediationStatus::NoFix } else { RemediationStatus::Pending };
        }
        self.outdate_reports(fix);
    }

    /// The reports that it came from are older than the fix, and must not call for another.
    /// No scan will ever close one that was posted.
    fn outdate_reports(&mut self, fix: &Candidate) {
        if self.posted.is_some() {
            self.rule(RulingKind::Closed, ITSELF, &format!("candidate {} is in", fix.id), None);
        } else if !self.reported.is_empty()
            && self.upgrade.is_none()
            && !self.needs_rotation()
            && self.is_answered_by(fix)
        {
            self.rule(
                RulingKind::Closed,
                ITSELF,
                &format!("candidate {} is in, and its reports are older", fix.id),
                None,
            );
            self.progress
                .ruling
                .iter_mut()
                .for_each(|ruling| ruling.findings.clone_from(&self.reported));
        }
    }

    pub fn can_be_closed(&self) -> bool {
        self.remediation_type == RemediationType::SecretRotation
            || self.own_findings().is_empty()
            || self.is_removed()
    }

    /// Returns what its history is to say.
    pub fn act(&mut self, act: &Act, actor: &str) -> Result<String, BadAct> {
        let is_closed =
            self.progress.ruling.as_ref().is_some_and(|ruling| ruling.kind == RulingKind::Closed);
        if self.progress.status == RemediationStatus::Resolved
            && !is_closed
            && self.posted.is_none()
        {
            return Err(BadAct::Gone);
        }
        match act {
            Act::Assign { to } => {
                self.progress.assignee = Some(one_line(to, 100)).filter(|name| !name.is_empty());
                return Ok(format!(
                    "assigned to {}",
                    self.progress.assignee.as_deref().unwrap_or("nobody")
                ));
            }
            Act::Reopen { .. } if self.is_wanted() => return Err(BadAct::AlreadyOpen),
            Act::AcceptRisk { note, .. } if note.trim().is_empty() => return Err(BadAct::NoReason),
            Act::Reopen { note } => {
                if std::mem::take(&mut self.progress.refused) {
                    self.progress.agent_notes.clear();
                }
                (self.progress.ruling, self.progress.reverted) = (None, false);
                self.progress.status = RemediationStatus::Pending;
                return Ok(format!("reopened: {}", one_line(note, 500))
                    .trim_end_matches(": ")
                    .to_owned());
            }
            Act::Close { .. } if !self.can_be_closed() => return Err(BadAct::NotClosable),
            Act::Close { note } => self.rule(RulingKind::Closed, actor, note, None),
            Act::Dismiss { note } => self.rule(RulingKind::Dismissed, actor, note, None),
            Act::AcceptRisk { note, until } => {
                let until = time::end_of_day(until).filter(|until| *until > time::now());
                self.rule(
                    RulingKind::RiskAccepted,
                    actor,
                    note,
                    Some(until.ok_or(BadAct::BadLastDay)?),
                );
            }
        }
        Ok(self.progress.ruling.as_ref().map(Ruling::to_string).unwrap_or_default())
    }
}
