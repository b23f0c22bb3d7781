//! What the start and the end of a codefix job do to its remediations.

use super::WorkState;
use crate::candidate::LeftOut;
use crate::ids::JobId;
use crate::remediation::{Remediation, RemediationStatus};
use crate::repair::{RepairReport, Subject};

/// How a codefix job ended.
#[derive(Clone, Copy)]
pub struct FixResult<'a> {
    pub job: &'a JobId,
    /// It made a candidate that did not fail its gates.
    pub has_offer: bool,
    pub left_out: &'a [LeftOut],
    pub repair: Option<&'a RepairReport>,
}

impl FixResult<'_> {
    /// Someone asked the agent for it, whatever was said of it before.
    pub fn was_asked_for(&self) -> bool {
        self.repair.is_some_and(|repair| {
            matches!(repair.request.subject, Subject::Remediation { retry: true, .. })
        })
    }

    /// Such a run leaves everything as it was, to be tried again.
    pub fn is_inconclusive(&self) -> bool {
        !self.has_offer && self.repair.is_some_and(|repair| repair.inconclusive)
    }

    /// A model that finds nothing the second time takes nothing from what it found the first.
    pub fn supersedes_its_slot(&self) -> bool {
        self.repair.is_none() || self.has_offer
    }
}

impl Remediation {
    /// A person has asked for this job.
    pub fn start_fix(&mut self, job: &JobId) {
        self.progress.agent_session_id = job.to_string();
        self.record(WorkState::Started);
    }

    pub fn note_fix(&mut self, result: FixResult, agent_has_tried: bool) {
        let left_out = result.left_out.iter().find(|left| left.remediation == self.id);
        let ending = result
            .repair
            .filter(|_| !result.has_offer)
            .map(|repair| format!("{}: {repair}", self.title));
        self.progress.refused &= !(result.was_asked_for() && result.has_offer);
        // A codemod declines again after each commit, and the agent's word is the later one.
        if left_out.is_none() || !agent_has_tried {
            self.progress.agent_notes =
                left_out.map(LeftOut::to_string).or(ending).unwrap_or_default();
            self.progress.agent_session_id = result.job.to_string();
        }
        if self.is_open() {
            // A candidate that has it outweighs either.
            self.record(if result.is_inconclusive() {
                WorkState::Untried
            } else {
                WorkState::Failed
            });
        }
    }

    /// A job that has ended with no result, as when it was stopped, leaves it pending.
    pub fn note_job_end(&mut self, job: &JobId, error: Option<&str>) {
        if self.progress.status == RemediationStatus::InProgress
            && self.progress.agent_session_id == job.as_str()
        {
            self.progress.agent_notes = error.unwrap_or_default().to_owned();
            self.record(WorkState::Untried);
        }
    }
}

#[cfg(test)]
mod tests {
    use RemediationStatus::*;

    use super::super::fixtures::{status, work};
    use super::*;
    use crate::candidate::CandidateState::AwaitingApproval;

    #[test]
    fn only_the_end_of_its_own_job_releases_it() {
        let mut work = work();
        work.start_fix(&"own".into());
        work.note_job_end(&"other".into(), None);
        assert_eq!(status(&mut work, &[]), InProgress);
        work.note_job_end(&"own".into(), Some("no model"));
        assert_eq!((status(&mut work, &[]), &*work.progress.agent_notes), (Pending, "no model"));
    }

    #[test]
    fn what_a_job_leaves_out_has_no_fix_unless_a_candidate_has_it() {
        let (mut work, text) = (work(), str::to_owned);
        let left_out = &[LeftOut {
            remediation: "w".into(),
            package: text("a"),
            version: text("2"),
            reason: text("breaks"),
            broke: true,
        }];
        let result = FixResult { job: &"j".into(), has_offer: true, left_out, repair: None };
        work.note_fix(result, true);
        assert_eq!((status(&mut work, &[]), &*work.progress.agent_notes), (NoFix, ""));
        work.note_fix(result, false);
        assert_eq!(status(&mut work, &[AwaitingApproval]), CodeReview);
        assert_eq!(work.progress.agent_notes, "a 2: breaks");
    }
}
