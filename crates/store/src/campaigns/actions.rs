//! What people do to a running campaign, and how one ends.

use nightmend_core::campaign::{Action, Campaign, CampaignState, MemberState};
use nightmend_core::{Approval, Candidate, CandidateState, Decision, Lane, ProjectId, PullRequest};
use serde_json::json;

use super::advancing::CampaignStep;
use crate::db::Db;
use crate::{Result, Store, StoreError};

impl Store {
    pub async fn act_on_campaign(
        &self,
        project: &ProjectId,
        name: &str,
        action: Action,
        note: &str,
    ) -> Result<Campaign> {
        let mut db = self.transaction().await?;
        let mut campaign = db.campaign(project, name, "{for_change}").await?;
        let state = campaign
            .state_after(action)
            .ok_or(StoreError::Conflict("the campaign has ended; start another"))?;
        // Only a halt has shown a person the trouble, so only then does resuming forgive it.
        let carried_out = Some(action)
            .filter(|_| action != Action::Resume || campaign.state == CampaignState::Halted);
        if state != campaign.state {
            (campaign.state, campaign.note) = (state, note.to_owned());
            campaign.actor = db.actor.as_deref().unwrap_or_default().to_owned();
            let told =
                json!({"campaign": campaign.plan.name, "actor": campaign.actor, "reason": note});
            db.announce(&format!("campaign.{state}"), project, told).await?;
        }
        db.audit(project, &format!("campaign.{action}"), &campaign.plan.name).await?;
        let campaign = db.advance(campaign, carried_out).await?;
        db.commit().await.map(|()| campaign)
    }
}

impl Db {
    pub(super) async fn carry_out(
        &mut self,
        advance: &mut CampaignStep,
        action: Action,
    ) -> Result<()> {
        let looks = matches!(action, Action::Refresh | Action::Cancel | Action::Revert);
        for member in &mut advance.members {
            let unsent = advance.pulls.get_mut(&member.repository).filter(|pull| !pull.is_live());
            if member.carry_out(action)
                && let Some(unsent) = unsent
            {
                // Its note would pass for a new refusal.
                unsent.note.clear();
                self.put_pull(unsent).await?;
            }
            let is_out = advance.pulls.get(&member.repository).is_some_and(PullRequest::is_live);
            if looks
                && (is_out
                    || matches!(
                        member.state,
                        MemberState::Publishing | MemberState::Covered | MemberState::Reverting
                    ))
            {
                self.enqueue_sync(&advance.campaign.project, &member.repository).await?;
            }
        }
        Ok(())
    }

    /// Lets go of all that has not gone out. What is out is followed to its end.
    pub(super) async fn wind_down(&mut self, advance: &mut CampaignStep) -> Result<()> {
        let CampaignStep { campaign, members, pulls } = advance;
        campaign.waits_for.clear();
        for member in members.iter_mut() {
            let is_going_out = pulls.get(&member.repository).is_some_and(PullRequest::is_live);
            if member.wind_down(campaign.state, is_going_out) {
                let sql = "SELECT document FROM candidates WHERE repository_id = $1 AND slot = $2 ORDER BY id";
                let all: Vec<Candidate> =
                    self.documents(sql, args![&member.repository, campaign.slot()]).await?;
                for merged in all.iter().filter(|one| one.state == CandidateState::Merged) {
                    let rollback =
                        Approval::of(merged, Decision::Rollback, &campaign.actor, &campaign.note);
                    self.decide(&campaign.project, &rollback, Lane::Batch).await?;
                    // The revert may be given up before the next step, and leave no other trace.
                    (member.state, member.notes.seen) = (MemberState::Reverting, None);
                }
            }
        }
        Ok(())
    }
}
