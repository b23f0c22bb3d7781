//! What a decision does, and how far an approval reaches.

use super::WorkState;
use crate::candidate::{Approval, Candidate, CandidateState, Checked, Decision, Refusal};
use crate::gate::Verdict;
use crate::remediation::Remediation;

impl Candidate {
    /// The state that a decision leads to, if it is allowed.
    pub fn state_after(&self, approval: &Approval) -> Result<CandidateState, Refusal> {
        let checked = &self.checked;
        if !approval.names(checked) {
            return Err(Refusal::Changed);
        }
        let next = match (approval.decision, checked.verdict) {
            (Decision::Approve, Verdict::Failed) => {
                return Err(Refusal::Failed(checked.reason.clone()));
            }
            (Decision::Approve, _) => CandidateState::Approved,
            (Decision::Reject, _) => CandidateState::Rejected,
            (Decision::Rollback, _) if self.state == CandidateState::Merged => {
                CandidateState::Reverting
            }
            (Decision::Rollback, _) => CandidateState::RolledBack,
        };
        if (self.state, approval.decision) == (CandidateState::Published, Decision::Rollback) {
            return Err(Refusal::StillOpen);
        }
        if !self.state.may_become(next) {
            return Err(Refusal::WrongState(self.state));
        }
        let unproven = next == CandidateState::Approved && checked.verdict != Verdict::Verified;
        if unproven && !approval.accept_unverifiable {
            return Err(Refusal::Unverifiable(checked.reason.clone()));
        }
        Ok(next)
    }

    /// Its state once an approved one has been checked on a newer base, and the approval if that
    /// carries over: only if the patch is unchanged and the verdict no worse.
    pub fn after_recheck(
        &self,
        now: &Checked,
        last: Option<Approval>,
    ) -> (CandidateState, Option<Approval>) {
        let was = &self.checked;
        match last.filter(|_| now.patch_sha256 == was.patch_sha256 && now.verdict >= was.verdict) {
            Some(approval) => {
                let note = format!("carried over from base {}", was.base);
                (
                    CandidateState::Approved,
                    Some(Approval { base: now.base.clone(), note, ..approval }),
                )
            }
            None if now.verdict == Verdict::Failed => (CandidateState::Failed, None),
            None => (CandidateState::AwaitingApproval, None),
        }
    }

    /// Whether the newest decision on it is this one, on this very base and patch.
    pub fn has_decision(&self, decision: Decision, last: Option<&Approval>) -> bool {
        last.is_some_and(|last| last.decision == decision && last.names(&self.checked))
    }
}

impl Remediation {
    /// `fix` is as the decision left it. A merged one is not undone until its revert is merged.
    pub fn note_decision(&mut self, fix: &Candidate, actor: &str) {
        match fix.state {
            CandidateState::Rejected if !self.is_open() => {}
            // In a campaign it is the remedy that is turned down, and another may follow.
            CandidateState::Rejected if fix.campaign.is_none() => {
                self.refuse(fix, &format!("was rejected by {actor}"))
            }
            CandidateState::Rejected | CandidateState::RolledBack if fix.offers(self) => {
                self.undo(WorkState::Untried)
            }
            _ => {}
        }
    }
}

#[cfg(test)]
mod tests {
    use CandidateState::*;
    use Decision::*;

    use super::super::fixtures::{fix, status, work};
    use super::*;
    use crate::remediation::RemediationStatus::{NoFix, Pending, Resolved};

    #[test]
    fn a_decision_leads_only_where_the_state_allows() {
        for (state, decision, after) in [
            (AwaitingApproval, Approve, Ok(Approved)),
            (Published, Reject, Ok(Rejected)),
            (Applied, Rollback, Ok(RolledBack)),
            (Merged, Rollback, Ok(Reverting)),
            (Published, Rollback, Err(Refusal::StillOpen)),
            (Superseded, Approve, Err(Refusal::WrongState(Superseded))),
            (Publishing, Reject, Err(Refusal::WrongState(Publishing))),
        ] {
            let fix = fix(state);
            assert_eq!(fix.state_after(&Approval::of(&fix, decision, "", "")), after);
        }
    }

    #[test]
    fn an_approval_carries_over_only_to_the_same_patch_and_no_worse_a_verdict() {
        let fix = fix(Approved);
        let recheck = |patch: &str, verdict| {
            let now = Checked {
                base: "new".into(),
                patch_sha256: patch.into(),
                verdict,
                ..fix.checked.clone()
            };
            let (state, carried) =
                fix.after_recheck(&now, Some(Approval::of(&fix, Approve, "", "")));
            (state, carried.is_some_and(|approval| approval.names(&now)))
        };
        assert_eq!(recheck("h", Verdict::Verified), (Approved, true));
        assert_eq!(recheck("other", Verdict::Verified), (AwaitingApproval, false));
        assert_eq!(recheck("h", Verdict::Unverifiable), (AwaitingApproval, false));
        assert_eq!(recheck("h", Verdict::Failed), (Failed, false));
    }

    #[test]
    fn a_rejection_refuses_the_fix_except_in_a_campaign() {
        let mut work = work();
        work.note_decision(&Candidate { campaign: Some("c".into()), ..fix(Rejected) }, "Kim");
        assert_eq!((status(&mut work, &[]), work.is_wanted()), (Pending, true));
        work.note_decision(&fix(Rejected), "Kim");
        assert_eq!((status(&mut work, &[]), work.is_wanted()), (NoFix, false));
    }

    #[test]
    fn a_rollback_reopens_what_its_apply_closed() {
        for reported in [Vec::new(), vec!["f".into()]] {
            let mut work = Remediation { reported, ..work() };
            work.note_applied(&fix(Applied));
            assert_eq!(status(&mut work, &[]), Resolved);
            work.note_decision(&fix(RolledBack), "Kim");
            assert_eq!((status(&mut work, &[]), work.progress.ruling), (Pending, None));
        }
    }
}
