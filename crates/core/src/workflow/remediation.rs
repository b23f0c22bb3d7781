//! What becomes of a remediation from one triage to the next, and what people do with it.

use std::collections::{BTreeSet, HashSet};

use super::WorkState;
use crate::candidate::Candidate;
use crate::ids::Fingerprint;
use crate::remediation::{
    Act, BadAct, Fixer, ITSELF, Progress, Remediation, RemediationStatus, RemediationType, Ruling,
    RulingKind,
};
use crate::text::{count, one_line};
use crate::time::{self, Millis};

const ROTATE_SECRET: &str = "it has left the files, but the history and every copy still have it; rotate it, then close this";
const ROTATE_AFTER_MALWARE: &str =
    "it has left the files; rotate every secret that it could reach, then close this";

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
        let (progress, work) = match (&was.ruling, was.status) {
            (Some(ruling), _) if self.is_bound_by(ruling, now) => {
                (was.clone(), Some(WorkState::Untried))
            }
            // A scan from before its revert lacked the findings.
            (None, RemediationStatus::Resolved) if is_refused && was.reverted => {
                (was.clone(), Some(WorkState::Failed))
            }
            (Some(_), _) | (_, RemediationStatus::Resolved) => (reopened(), None),
            _ if was.refused && !is_refused => {
                (Progress { opened_at: was.opened_at, ..reopened() }, None)
            }
            (_, RemediationStatus::NoFix) if is_new_remedy && self.fixer != Fixer::Person => {
                (was.clone(), Some(WorkState::Untried))
            }
            _ => (was.clone(), None),
        };
        self.progress = progress;
        work.into_iter().for_each(|work| self.record(work));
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
        self.record(WorkState::Gone);
        self.progress
            .ruling
            .take_if(|ruling| matches!(ruling.kind, RulingKind::Closed | RulingKind::SetAside));
    }

    fn await_rotation(&mut self, now: Millis) {
        let note = if self.is_malicious_package() { ROTATE_AFTER_MALWARE } else { ROTATE_SECRET };
        let progress = &mut self.progress;
        progress.ruling.take_if(|ruling| ruling.until.is_some_and(|until| until < now));
        progress.removed.retain(|one| !self.findings.contains(one));
        progress.removed.extend(self.findings.iter().cloned());
        (progress.agent_notes, progress.refused) = (note.to_owned(), false);
        self.fixer = Fixer::Person;
        self.record(WorkState::Untried);
    }

    /// A person turned down a patch, which says nothing of the flaw. `why` is for its notes.
    pub fn refuse(&mut self, fix: &Candidate, why: &str) {
        if !fix.offers(self) {
            return self.undo(WorkState::Untried);
        }
        self.progress.refused = true;
        self.progress.agent_notes = format!("{}: candidate {} {why}", self.title, fix.id);
        self.undo(WorkState::Failed);
    }

    /// Its fix is out again, so the ruling that rested on that fix ends. A person's stands.
    pub(super) fn undo(&mut self, work: WorkState) {
        self.progress
            .ruling
            .take_if(|ruling| ruling.kind == RulingKind::Closed && ruling.actor == ITSELF);
        self.record(work);
    }

    /// Whether the night may offer a fix for it.
    pub fn is_wanted(&self) -> bool {
        self.is_open() && !self.progress.refused
    }

    pub fn rule(&mut self, kind: RulingKind, actor: &str, note: &str, until: Option<Millis>) {
        let (actor, note, findings) =
            (actor.to_owned(), one_line(note, 500), self.findings.clone());
        self.progress.ruling = Some(Ruling { kind, actor, note, at: time::now(), until, findings });
        self.record(WorkState::Untried);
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
            self.undo(WorkState::Untried);
        }
        self.outdate_reports(fix);
    }

    /// What a merged fix leaves of it is work again. The next scan says whether the rest is gone.
    pub(super) fn note_merge(&mut self, fix: &Candidate) {
        if self.is_open() {
            let was_tried = !self.progress.agent_notes.is_empty();
            self.record(match (self.is_answered_by(fix), was_tried) {
                (true, _) => WorkState::Merged,
                (false, true) => WorkState::Failed,
                (false, false) => WorkState::Untried,
            });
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
                self.record(WorkState::Untried);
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
