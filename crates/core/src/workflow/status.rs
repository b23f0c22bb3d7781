//! The one rule for a remediation's status.

use crate::candidate::{Candidate, CandidateState, Maker};
use crate::remediation::{PrStatus, Remediation, RemediationStatus};

/// What has become of the work itself, whatever rulings and candidates it has.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum WorkState {
    Untried,
    /// A person asked for a fix, and its job has not ended.
    Started,
    /// No fix passed, or one was refused.
    Failed,
    /// A fix is merged, and no scan has proved its findings gone yet.
    Merged,
    /// A scan has proved its findings gone, or a fix was applied to its folder.
    Gone,
}

impl Remediation {
    /// Leaves its candidates out of account, until [`Self::derive_status`] is called.
    pub fn record(&mut self, work: WorkState) {
        self.set_status(work, &[]);
    }

    /// `candidates` must include all that have it and are in one of [`CandidateState::LIVE`].
    pub fn derive_status(&mut self, candidates: &[Candidate]) {
        use RemediationStatus::*;
        let progress = &self.progress;
        let ruled = progress.ruling.as_ref().map(|ruling| ruling.kind.status());
        // The stored status is the only record of the work's own state.
        let work = match progress.status {
            // An API client created it so.
            Dismissed if ruled.is_none() => return,
            Resolved if ruled != Some(Resolved) => WorkState::Gone,
            InProgress => WorkState::Started,
            NoFix => WorkState::Failed,
            CodeReview | PrCreated if progress.refused => WorkState::Failed,
            PrCreated if progress.pr_status == PrStatus::Merged => WorkState::Merged,
            _ => WorkState::Untried,
        };
        self.set_status(work, candidates);
    }

    fn set_status(&mut self, work: WorkState, candidates: &[Candidate]) {
        use CandidateState::{Approved, AwaitingApproval, Published, Publishing};
        let fixes = || candidates.iter().filter(|fix| fix.remediations.contains(&self.id));
        // A patch that a person brought holds no work back until it is approved.
        let is_in_review = |fix: &Candidate| {
            matches!(fix.state, Approved | Publishing)
                || (fix.state == AwaitingApproval && fix.made_by != Maker::Person)
        };
        self.progress.status = match (work, &self.progress.ruling) {
            (WorkState::Gone, _) => RemediationStatus::Resolved,
            (_, Some(ruling)) => ruling.kind.status(),
            _ if fixes().any(|fix| fix.state == Published) => RemediationStatus::PrCreated,
            _ if fixes().any(is_in_review) => RemediationStatus::CodeReview,
            (WorkState::Merged, _) => RemediationStatus::PrCreated,
            (WorkState::Started, _) => RemediationStatus::InProgress,
            (WorkState::Failed, _) => RemediationStatus::NoFix,
            (WorkState::Untried, _) => RemediationStatus::Pending,
        };
    }
}

#[cfg(test)]
mod tests {
    use CandidateState::*;
    use RemediationStatus::*;

    use super::super::fixtures::{fix, status, work};
    use super::*;
    use crate::remediation::Act;

    #[test]
    fn the_furthest_live_candidate_decides() {
        let mut work = work();
        assert_eq!(status(&mut work, &[Failed, AwaitingApproval]), CodeReview);
        assert_eq!(status(&mut work, &[AwaitingApproval, Published]), PrCreated);
        assert_eq!(status(&mut work, &[Superseded, Rejected, RolledBack]), Pending);
        work.derive_status(&[
            Candidate { made_by: Maker::Person, ..fix(AwaitingApproval) },
            Candidate { remediations: vec!["other".into()], ..fix(Published) },
        ]);
        assert_eq!(work.progress.status, Pending);
    }

    #[test]
    fn gone_findings_outweigh_a_ruling_and_a_ruling_any_candidate() {
        let mut work = work();
        work.act(&Act::Dismiss { note: String::new() }, "Kim").unwrap();
        assert_eq!(status(&mut work, &[Published]), Dismissed);
        work.act(&Act::Reopen { note: String::new() }, "Kim").unwrap();
        assert_eq!(status(&mut work, &[Published]), PrCreated);
        work.act(&Act::Dismiss { note: String::new() }, "Kim").unwrap();
        work.resolve(0);
        assert_eq!(status(&mut work, &[Published]), Resolved);
    }

    #[test]
    fn a_refusal_shows_again_once_no_other_fix_is_on_offer() {
        let mut work = work();
        work.refuse(&fix(Rejected), "was rejected");
        assert_eq!(status(&mut work, &[AwaitingApproval]), CodeReview);
        assert_eq!(status(&mut work, &[]), NoFix);
    }
}
