//! Letting a campaign's approved candidates out, a wave at a time.

use std::collections::HashSet;

use nightmend_core::campaign::{CampaignState, Member, MemberState, Permission, SendOutcome, Step};
use nightmend_core::{
    Candidate, CandidateState, JobId, JobState, Lane, NewJob, ProjectId, Publish, PullRequest,
    RepositoryId, time,
};
use serde_json::json;

use super::advancing::CampaignStep;
use crate::db::Db;
use crate::{Result, Store};

impl Store {
    pub async fn has_left_its_campaign(&self, candidate: &Candidate) -> Result<bool> {
        Ok(self.connection().await?.campaign_permission(candidate).await? == Permission::Unwanted)
    }
}

impl Db {
    pub(crate) async fn campaign_permission(
        &mut self,
        candidate: &Candidate,
    ) -> Result<Permission> {
        let Some(name) = &candidate.campaign else { return Ok(Permission::MayGo) };
        let campaign = self.campaign(&candidate.project, name, "").await?;
        let sql = "SELECT document FROM campaign_members WHERE project_id = $1 AND campaign_id = $2 AND repository_id = $3";
        let member: Option<Member> = self
            .document(sql, args![&candidate.project, name, &candidate.repository])
            .await?
            .flatten();
        Ok(campaign.permission(member.as_ref(), &candidate.id, time::now()))
    }

    pub(super) async fn roll_out(&mut self, advance: &mut CampaignStep) -> Result<()> {
        let CampaignStep { campaign, members, pulls } = advance;
        let (project, now) = (campaign.project.clone(), time::now());
        let policy = self.policy(&project).await?;
        let is_sending = policy.publish && campaign.is_sending(now);
        let mut full = HashSet::<RepositoryId>::new();
        if members
            .iter()
            .any(|one| matches!(one.state, MemberState::Approved | MemberState::Publishing))
        {
            let sql = "SELECT repository_id FROM pull_requests WHERE project_id = $1 AND state IN ('opening', 'open')
                       GROUP BY repository_id HAVING COUNT(*) >= $2";
            for row in self.rows(sql, args![&project, policy.max_open_per_repository]).await? {
                full.insert(row.id("repository_id")?);
            }
            full.retain(|repository| !pulls.get(repository).is_some_and(PullRequest::is_live));
        }
        let mut ready = Vec::new();
        for (place, member) in members.iter_mut().enumerate() {
            let is_full = full.contains(&member.repository);
            member.note_cap(is_full);
            match member.state {
                MemberState::Publishing if is_sending => {
                    self.follow_sending(&project, member, pulls.get(&member.repository)).await?
                }
                MemberState::Publishing => member.notes.sendings = 0,
                MemberState::Approved if !is_full => ready.push(place),
                _ => {}
            }
        }
        if campaign.halt_if_due(members) {
            self.announce(
                "campaign.halted",
                &project,
                json!({"campaign": campaign.plan.name, "reason": campaign.note}),
            )
            .await?;
        }
        let has_more =
            !ready.is_empty() || members.iter().any(|one| one.state == MemberState::Publishing);
        if is_sending && campaign.state == CampaignState::Open {
            return self.take_step(advance, &ready).await;
        }
        campaign.waits_for =
            if has_more { campaign.obstacle(policy.publish) } else { String::new() };
        Ok(())
    }

    async fn take_step(
        &mut self,
        CampaignStep { campaign, members, .. }: &mut CampaignStep,
        ready: &[usize],
    ) -> Result<()> {
        let (project, name) = (campaign.project.clone(), campaign.plan.name.clone());
        let looks = "campaign_members members JOIN jobs ON jobs.id = job_id
                     WHERE members.project_id = $1 AND campaign_id = $2 AND members.state = 'open' AND jobs.finished_at IS NULL";
        let is_looking = !ready.is_empty() && self.count(looks, args![&project, &name]).await? > 0;
        let newest = campaign.wave.as_ref().map(|wave| wave.number);
        match campaign.next_step(members, ready, is_looking, time::now()) {
            Step::Wait(why) => campaign.waits_for = why,
            Step::Look => {
                for member in members
                    .iter_mut()
                    .filter(|one| one.state == MemberState::Open && one.wave == newest)
                {
                    member.job = Some(self.enqueue_sync(&project, &member.repository).await?);
                }
                campaign.waits_for = "the forge is asked how the last wave has fared".to_owned();
            }
            Step::Release(places) => {
                let number = newest.unwrap_or(0) + 1;
                for place in &places {
                    let member = &mut members[*place];
                    (member.state, member.wave, member.notes.sendings) =
                        (MemberState::Publishing, Some(number), 1);
                    member.job = Some(self.enqueue_sync(&project, &member.repository).await?);
                }
                campaign.waits_for = format!("wave {number} is going out");
                self.announce(
                    "campaign.wave",
                    &project,
                    json!({"campaign": name, "wave": number, "size": places.len()}),
                )
                .await?;
            }
        }
        Ok(())
    }

    /// Makes sure that something will open a released member's pull request, or else says why nothing can.
    async fn follow_sending(
        &mut self,
        project: &ProjectId,
        member: &mut Member,
        pull: Option<&PullRequest>,
    ) -> Result<()> {
        let sql = "SELECT jobs.state, error, sync_at, (SELECT state FROM candidates WHERE id = $3) AS candidate
                   FROM jobs JOIN repositories ON repositories.id = repository_id
                   WHERE repository_id = $1 AND jobs.id >= $2 AND (jobs.kind || '' = 'publish' OR {position}(payload, $3) > 0) ORDER BY jobs.id";
        let jobs = self
            .rows(sql, args![&member.repository, member.job.as_ref(), member.candidate.as_ref()])
            .await?;
        let states = jobs.iter().map(|job| job.word("state")).collect::<Result<Vec<JobState>>>()?;
        let mut outcome = SendOutcome::default();
        if let Some(last) = jobs.last() {
            let has_moved_on = !matches!(
                last.word("candidate")?,
                CandidateState::Approved | CandidateState::Publishing
            );
            if has_moved_on || states.iter().any(|state| !state.is_finished()) {
                return Ok(());
            }
            let is_polled = last.get::<Option<i64>>("sync_at")?.is_some();
            outcome = SendOutcome { error: last.get("error")?, pull, is_polled };
        }
        if member.resend(outcome) {
            member.job = Some(self.enqueue_sync(project, &member.repository).await?);
        }
        Ok(())
    }

    pub(super) async fn enqueue_sync(
        &mut self,
        project: &ProjectId,
        repository: &RepositoryId,
    ) -> Result<JobId> {
        let repository = self.repository(project, repository).await?;
        self.enqueue(&NewJob::publish(&repository, &Publish::default(), Lane::Batch)).await
    }
}
