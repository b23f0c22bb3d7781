//! What each step of publishing does to a pull request, its candidate and their remediations.

use crate::campaign::duplicates;
use crate::candidate::{Candidate, CandidateState, Decision};
use crate::ids::CandidateId;
use crate::pull_request::{PullRequest, PullState};
use crate::remediation::{PrStatus, Remediation};

impl Candidate {
    /// One of those `sent` in another slot that has the same fix, if either is a campaign's.
    pub fn duplicate_among<'a>(&self, sent: &'a [Self]) -> Option<&'a Self> {
        sent.iter().find(|other| {
            other.slot != self.slot
                && (other.campaign.is_some() || self.campaign.is_some())
                && duplicates(&other.checked, &self.checked)
        })
    }
}

impl CandidateState {
    /// After it, or its revert, has been given up before it went out.
    pub fn given_up(self) -> Self {
        match self {
            Self::Approved => Self::Superseded,
            Self::Reverting => Self::Merged,
            other => other,
        }
    }
}

impl PullRequest {
    /// The decision that a push needs, and the candidate's state during it. `None` if it may not go.
    pub fn push_from(&self, state: CandidateState) -> Option<(Decision, CandidateState)> {
        use CandidateState::{Approved, Publishing, Reverting};
        match (self.reverts, state) {
            (true, Reverting) => Some((Decision::Rollback, Reverting)),
            (false, Approved | Publishing) => Some((Decision::Approve, Publishing)),
            _ => None,
        }
    }

    /// The forge now has the incoming candidate. Returns the one that it replaces.
    pub fn finish_push(&mut self) -> Option<CandidateId> {
        let earlier = std::mem::replace(&mut self.candidate, self.incoming.take()?);
        (self.state, self.conflicted, self.note) = (PullState::Open, false, String::new());
        Some(earlier)
    }

    /// Returns the candidate that did not go out.
    pub fn abandon_push(&mut self, why: &str) -> Option<CandidateId> {
        if self.state == PullState::Opening {
            self.state = PullState::Closed;
        }
        self.note = why.to_owned();
        self.incoming.take()
    }

    /// What its end makes of a candidate in this state. `None` if that has moved on without it.
    pub fn end_from(&self, state: CandidateState) -> Option<CandidateState> {
        use CandidateState::*;
        match (self.reverts, self.state, state) {
            (true, PullState::Merged, Reverting) => Some(RolledBack),
            (true, _, Reverting) => Some(Merged),
            // A merge is a fact, even if a rejection came a moment too late.
            (false, PullState::Merged, Published | Rejected) => Some(Merged),
            (false, PullState::Refused, Published) => Some(Rejected),
            (true, ..) | (_, PullState::Merged | PullState::Refused, _) => None,
            _ if self.closing == Some(Rejected) => (state == Rejected).then_some(Rejected),
            _ => (state == Published).then(|| self.closing.unwrap_or(Superseded)),
        }
    }
}

impl Remediation {
    pub fn note_pull(&mut self, pull: &PullRequest, status: PrStatus) {
        self.progress.pr_status = status;
        self.progress.pr_url = pull.url.clone().unwrap_or_default();
        self.progress.fix_branch = pull.branch.clone();
    }

    /// The next scan, not the merge, says whether the findings are gone.
    pub fn note_pull_end(&mut self, pull: &PullRequest, fix: &Candidate) {
        let is_merged = pull.state == PullState::Merged;
        self.note_pull(
            pull,
            if pull.reverts || is_merged { PrStatus::Merged } else { PrStatus::Closed },
        );
        if is_merged {
            self.progress.reverted = pull.reverts;
        }
        match (pull.reverts, pull.state) {
            (true, PullState::Merged) => self.refuse(fix, "was merged and then reverted"),
            (false, PullState::Merged) => self.note_merge(fix),
            (false, PullState::Refused) if self.is_open() => {
                self.refuse(fix, "had its pull request closed by the maintainers")
            }
            _ => {}
        }
    }
}

#[cfg(test)]
mod tests {
    use CandidateState::*;

    use super::super::fixtures::{fix, status, work};
    use super::*;
    use crate::remediation::RemediationStatus::{NoFix, Pending, PrCreated};

    fn pull(state: PullState, reverts: bool) -> PullRequest {
        serde_json::from_value(serde_json::json!({
            "id": "1", "project": "p", "repository": "r", "slot": "s", "state": state, "note": "",
            "title": "", "branch": "b", "base_branch": "main", "candidate": "c", "reverts": reverts,
            "commits": [], "edited": false, "conflicted": false, "ci": "none", "created_at": 0,
        }))
        .unwrap()
    }

    #[test]
    fn a_pull_requests_end_moves_only_the_candidate_that_it_still_carries() {
        for (end, reverts, closing, from, to) in [
            (PullState::Merged, false, None, Published, Some(Merged)),
            (PullState::Merged, false, Some(Rejected), Rejected, Some(Merged)),
            (PullState::Merged, false, None, Superseded, None),
            (PullState::Refused, false, None, Published, Some(Rejected)),
            (PullState::Closed, false, None, Published, Some(Superseded)),
            (PullState::Closed, false, Some(Approved), Published, Some(Approved)),
            (PullState::Closed, false, Some(Rejected), Rejected, Some(Rejected)),
            (PullState::Merged, true, None, Reverting, Some(RolledBack)),
            (PullState::Refused, true, None, Reverting, Some(Merged)),
        ] {
            assert_eq!(
                PullRequest { closing, ..pull(end, reverts) }.end_from(from),
                to,
                "{end} {from}"
            );
        }
    }

    #[test]
    fn no_end_of_a_pull_request_closes_the_work() {
        for (end, reverts, claims_all, after) in [
            (PullState::Merged, false, true, PrCreated),
            (PullState::Merged, false, false, Pending),
            (PullState::Closed, false, true, Pending),
            (PullState::Refused, false, true, NoFix),
            (PullState::Merged, true, true, NoFix),
        ] {
            let (mut work, mut fix) = (work(), fix(Published));
            fix.checked.findings.retain(|_| claims_all);
            status(&mut work, &[Published]);
            work.note_pull_end(&pull(end, reverts), &fix);
            assert_eq!(status(&mut work, &[]), after, "{end} {reverts} {claims_all}");
        }
    }
}
