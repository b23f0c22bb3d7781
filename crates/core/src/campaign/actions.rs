//! What a person's action, and a campaign's end, do to its members.

use super::{Action, Campaign, CampaignState, Member, MemberState};

impl Campaign {
    /// The state that an action leads to, if it is allowed.
    pub fn state_after(&self, action: Action) -> Option<CampaignState> {
        use CampaignState::*;
        match (action, self.state) {
            (Action::Refresh, state) | (Action::Retry, state @ (Open | Paused | Halted)) => {
                Some(state)
            }
            (Action::Revert, _) => Some(Reverted),
            (Action::Cancel, state) if state != Reverted => Some(Cancelled),
            (_, state) if state.has_ended() => None,
            (Action::Pause, Halted) => Some(Halted),
            (Action::Pause, _) => Some(Paused),
            (Action::Resume, _) => Some(Open),
            _ => Some(Closed),
        }
    }

    /// Whether it has ended, and all that it began has too.
    pub fn is_over(&self, members: &[Member], has_live_pull: bool) -> bool {
        use MemberState::{Open, Publishing, Reverting};
        self.state.has_ended()
            && !has_live_pull
            && !members.iter().any(|one| matches!(one.state, Publishing | Open | Reverting))
    }
}

impl Member {
    /// Returns whether a pull request that its forge turned away is to be sent again.
    pub fn carry_out(&mut self, action: Action) -> bool {
        match (action, self.state) {
            (Action::Resume, _) => self.notes.is_forgiven |= self.may_be_in_trouble(),
            (Action::Retry, MemberState::Failed) if self.notes.is_turned_away => {
                (self.wave, self.notes.is_turned_away, self.notes.is_forgiven) =
                    (None, false, false);
                self.enter(MemberState::Approved, "");
                return true;
            }
            (Action::Retry, MemberState::Failed | MemberState::Unverifiable) => self.start_again(),
            (Action::Revert, MemberState::Merged) => self.notes.is_revert_asked = false,
            _ => {}
        }
        false
    }

    /// Its campaign has ended so, and lets go of it unless it has gone out. Returns whether its
    /// merged fixes are now to be reverted.
    pub fn wind_down(&mut self, ending: CampaignState, has_live_pull: bool) -> bool {
        use MemberState::*;
        let reverts = ending == CampaignState::Reverted;
        let is_unsent = match self.state {
            Queued | Preparing | Waiting | InReview | Unverifiable | Approved | Covered => true,
            Publishing => !has_live_pull,
            Failed => self.notes.is_turned_away || self.merged.is_some(),
            // An earlier fix of its own has merged, and is to be reverted with the rest.
            Rejected | Refused | Dropped => self.merged.is_some() && reverts,
            _ => false,
        };
        if is_unsent {
            self.leave(if self.merged.is_some() { Resolved } else { Cancelled }, "");
        }
        reverts && self.state == Merged && !std::mem::replace(&mut self.notes.is_revert_asked, true)
    }
}

#[cfg(test)]
mod tests {
    use MemberState::*;

    use super::*;

    fn member(state: MemberState) -> Member {
        Member { state, ..Member::new("r".into(), String::new(), 0) }
    }

    #[test]
    fn an_end_lets_go_only_of_what_has_not_gone_out() {
        for (state, has_pull, after) in [
            (InReview, false, Cancelled),
            (Publishing, false, Cancelled),
            (Publishing, true, Publishing),
            (Open, true, Open),
            (Merged, false, Merged),
        ] {
            let mut member = member(state);
            assert!(!member.wind_down(CampaignState::Cancelled, has_pull));
            assert_eq!(member.state, after);
        }
    }

    #[test]
    fn an_earlier_merge_is_reverted_once_for_each_time_that_it_is_asked() {
        let mut member = Member { merged: Some("c".into()), ..member(Rejected) };
        assert!(member.wind_down(CampaignState::Reverted, false));
        assert!(!member.wind_down(CampaignState::Reverted, false));
        member.carry_out(Action::Revert);
        assert!(member.wind_down(CampaignState::Reverted, false));
    }
}
