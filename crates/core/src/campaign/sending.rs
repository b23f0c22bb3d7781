//! Whether a member's candidate may go out, and what follows when it does not.

use super::{Campaign, CampaignState, Member, MemberState};
use crate::ids::CandidateId;
use crate::pull_request::{PullRequest, PullState};
use crate::remediation::ITSELF;
use crate::time::Millis;

const MAX_SENDINGS: u32 = 5;

/// What a candidate's campaign says of it.
#[derive(Debug, PartialEq, Eq)]
pub enum Permission {
    MayGo,
    Held,
    /// Its pull request, if it has one, has lost its purpose.
    Unwanted,
}

/// How the jobs that were to open a member's pull request ended, without opening it.
#[derive(Default)]
pub struct SendOutcome<'a> {
    pub error: Option<String>,
    /// The newest of its slot.
    pub pull: Option<&'a PullRequest>,
    /// As under a cap, its repository is to be looked at again unasked.
    pub is_polled: bool,
}

impl Campaign {
    pub fn permission(
        &self,
        member: Option<&Member>,
        candidate: &CandidateId,
        now: Millis,
    ) -> Permission {
        let is_its_own = member.is_some_and(|one| one.candidate.as_ref() == Some(candidate));
        match member.map_or(MemberState::Dropped, |one| one.state) {
            _ if self.state.withdraws() => Permission::Unwanted,
            MemberState::Dropped | MemberState::Resolved | MemberState::Covered => {
                Permission::Unwanted
            }
            MemberState::Publishing if is_its_own && self.is_sending(now) => Permission::MayGo,
            _ => Permission::Held,
        }
    }

    /// Returns whether it has halted itself just now.
    pub fn halt_if_due(&mut self, members: &[Member]) -> bool {
        let reason = self.reason_to_halt(members).filter(|_| self.state == CampaignState::Open);
        let Some(reason) = reason else { return false };
        (self.state, self.note, self.actor) = (CampaignState::Halted, reason, ITSELF.to_owned());
        true
    }

    /// What its pull requests wait for while it sends none. `publishes` is the project's policy.
    pub fn obstacle(&self, publishes: bool) -> String {
        let rollout = &self.plan.rollout;
        match self.state {
            CampaignState::Open if publishes => {
                format!("a window: {}, {}", rollout.windows.join("; "), rollout.time_zone)
            }
            CampaignState::Open => {
                "publishing is off; `policy set publish=true` turns it on".to_owned()
            }
            _ => "a person must resume it".to_owned(),
        }
    }
}

impl Member {
    /// One whose repository has all the pull requests that it may must not hold its wave up.
    pub fn note_cap(&mut self, is_full: bool) {
        if is_full && self.state == MemberState::Publishing {
            (self.state, self.wave) = (MemberState::Approved, None);
        }
        if self.state == MemberState::Approved {
            self.enter(
                self.state,
                if is_full { "it is at the policy's `max_open_per_repository`" } else { "" },
            );
        }
    }

    /// Returns whether to send it again. If something stands in the way, it fails and says what.
    pub fn resend(&mut self, SendOutcome { error, pull, is_polled }: SendOutcome) -> bool {
        let noted = pull.and_then(|pull| match (pull.state, pull.number) {
            _ if pull.edited => Some("a person has taken over its branch".to_owned()),
            (PullState::Closed, None) if !pull.note.is_empty() => Some(pull.note.clone()),
            _ => None,
        });
        let was_sent = self.notes.sendings > 0;
        let obstacle = error.or(noted).filter(|_| was_sent);
        if was_sent && obstacle.is_none() && is_polled {
            return false;
        }
        self.notes.sendings += 1;
        let too_often = (self.notes.sendings > MAX_SENDINGS).then(|| "its jobs say why".to_owned());
        let Some(why) = obstacle.or(too_often) else { return true };
        self.fail("its pull request could not be opened", &why);
        self.notes.is_turned_away = true;
        false
    }
}

#[cfg(test)]
mod tests {
    use super::super::{Action, Plan};
    use super::*;

    fn released() -> Member {
        let (state, candidate) = (MemberState::Publishing, Some("c".into()));
        Member { state, candidate, ..Member::new("r".into(), String::new(), 0) }
    }

    #[test]
    fn only_a_released_members_own_candidate_goes_and_only_while_its_campaign_is_open() {
        let mut campaign = Campaign::new(&"p".into(), Plan::default(), "", 0);
        for (state, candidate, permission) in [
            (CampaignState::Open, "c", Permission::MayGo),
            (CampaignState::Open, "other", Permission::Held),
            (CampaignState::Paused, "c", Permission::Held),
            (CampaignState::Cancelled, "c", Permission::Unwanted),
        ] {
            campaign.state = state;
            assert_eq!(campaign.permission(Some(&released()), &candidate.into(), 0), permission);
        }
    }

    #[test]
    fn a_member_is_sent_a_few_times_and_then_fails_until_it_is_retried() {
        let mut member = released();
        assert!((0..MAX_SENDINGS).all(|_| member.resend(SendOutcome::default())));
        assert!(!member.resend(SendOutcome { is_polled: true, ..SendOutcome::default() }));
        assert_eq!(member.state, MemberState::Publishing);
        assert!(!member.resend(SendOutcome::default()) && member.is_in_trouble());
        assert!(member.carry_out(Action::Retry) && member.state == MemberState::Approved);
    }
}
