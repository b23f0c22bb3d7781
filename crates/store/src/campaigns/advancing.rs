//! One step of a campaign: catch up with what has happened, then do what is due.

use std::collections::HashMap;
use std::time::Duration;

use nightmend_core::campaign::{Action, Campaign, CampaignState, Member, MemberState};
use nightmend_core::{CandidateState, ProjectId, PullRequest, RepositoryId, time};
use serde_json::json;

use super::keys;
use crate::db::{Db, json};
use crate::{Result, Store};

/// A step reads every member, so a larger campaign takes its steps less often.
const PAUSE_PER_MEMBER: Duration = Duration::from_millis(4);
const MIN_PAUSE: Duration = Duration::from_millis(500);

/// A campaign as a step works on it.
pub(super) struct CampaignStep {
    pub campaign: Campaign,
    pub members: Vec<Member>,
    /// The newest of its slot, for each repository that has had one.
    pub pulls: HashMap<RepositoryId, PullRequest>,
}

impl Store {
    /// Returns how many took a step.
    pub async fn advance_due_campaigns(&self) -> Result<usize> {
        let due = "SELECT project_id, id, document FROM campaigns WHERE due_at IS NOT NULL AND due_at + 0 <= {now}";
        let (rows, mut advanced) = (self.rows(due, args![]).await?, 0);
        // One that fails must not keep the others from their steps.
        let mut failure = None;
        for row in &rows {
            let step = async {
                let mut db = self.transaction().await?;
                let keys = args![row.get::<String>("project_id")?, row.get::<String>("id")?];
                let sql = format!("{due} AND project_id = $1 AND id = $2 {{skip_locked}}");
                let Some(campaign) = db.document(&sql, keys).await? else { return Ok(0) };
                db.advance(campaign, None).await?;
                db.commit().await.map(|()| 1)
            };
            match step.await {
                Ok(steps) => advanced += steps,
                Err(error) => failure = Some(error),
            }
        }
        failure.map_or(Ok(advanced), Err)
    }

    pub async fn advance_campaign(&self, project: &ProjectId, name: &str) -> Result<Campaign> {
        let mut db = self.transaction().await?;
        let campaign = db.campaign(project, name, "{for_change}").await?;
        let campaign = db.advance(campaign, None).await?;
        db.commit().await.map(|()| campaign)
    }
}

impl Db {
    /// The campaign must be locked. `action` has just been taken.
    pub(super) async fn advance(
        &mut self,
        campaign: Campaign,
        action: Option<Action>,
    ) -> Result<Campaign> {
        let before = self.members(&campaign).await?;
        let mut advance = CampaignStep { campaign, members: before.clone(), pulls: HashMap::new() };
        self.collect_preparations(&mut advance).await?;
        self.follow_pulls(&mut advance).await?;
        self.follow_candidates(&mut advance).await?;
        if let Some(action) = action {
            self.carry_out(&mut advance, action).await?;
        }
        if advance.campaign.state.has_ended() {
            self.wind_down(&mut advance).await?;
        } else {
            self.select_members(&advance.campaign, &mut advance.members).await?;
            self.roll_out(&mut advance).await?;
        }
        self.stop_overtaken_jobs(&before, &advance.members).await?;
        self.withdraw_strays(&advance).await?;
        self.recall_pulls(&before, &advance).await?;
        if advance.campaign.state == CampaignState::Open {
            self.start_preparations(&mut advance).await?;
        }
        self.store_advance(&before, advance).await
    }

    async fn follow_pulls(&mut self, advance: &mut CampaignStep) -> Result<()> {
        let sql =
            "SELECT document FROM pull_requests WHERE project_id = $1 AND slot = $2 ORDER BY id";
        let pulls: Vec<PullRequest> =
            self.documents(sql, args![&advance.campaign.project, advance.campaign.slot()]).await?;
        advance.pulls = pulls.into_iter().map(|pull| (pull.repository.clone(), pull)).collect();
        for member in &mut advance.members {
            if let Some(pull) = advance.pulls.get(&member.repository) {
                member.follow_pull(pull);
            }
        }
        Ok(())
    }

    /// Reads only those that have changed.
    pub(super) async fn follow_candidates(&mut self, advance: &mut CampaignStep) -> Result<()> {
        const STAMP: &str =
            "id || ' ' || candidates.state || ' ' || CAST(changed_at AS TEXT) AS stamp";
        let sql = format!(
            "SELECT id, {STAMP} FROM campaign_members members JOIN candidates ON candidates.id = members.candidate_id
             WHERE members.project_id = $1 AND members.campaign_id = $2"
        );
        let stamps = self
            .read_rows(&sql, keys(&advance.campaign), |row| Ok((row.get("id")?, row.get("stamp")?)))
            .await?;
        let stamps = HashMap::<String, String>::from_iter(stamps);
        for member in &mut advance.members {
            let is_stale = |id: &&_| {
                member.notes.seen.is_none()
                    || member.notes.seen.as_ref() != stamps.get(&format!("{id}"))
            };
            let Some(id) = member.candidate.as_ref().filter(is_stale) else { continue };
            match self
                .row(&format!("SELECT document, {STAMP} FROM candidates WHERE id = $1"), args![id])
                .await?
            {
                Some(row) => {
                    member.notes.seen = Some(row.get("stamp")?);
                    member.follow(&row.json("document")?, &mut advance.campaign);
                }
                None => member.start_again(),
            }
        }
        Ok(())
    }

    /// Has a publish job close the pull request of each member that has just left.
    async fn recall_pulls(&mut self, before: &[Member], advance: &CampaignStep) -> Result<()> {
        use MemberState::{Covered, Dropped, Resolved};
        for (was, now) in before.iter().zip(&advance.members) {
            if was.state != now.state
                && matches!(now.state, Covered | Dropped | Resolved)
                && advance.pulls.get(&now.repository).is_some_and(PullRequest::is_live)
            {
                self.enqueue_sync(&advance.campaign.project, &now.repository).await?;
            }
        }
        Ok(())
    }

    /// Supersedes each undecided or unsent candidate that its member has let go of.
    async fn withdraw_strays(
        &mut self,
        CampaignStep { campaign, members, .. }: &CampaignStep,
    ) -> Result<()> {
        let members: HashMap<_, _> =
            members.iter().map(|one| (one.repository.as_str(), one)).collect();
        let sql =
            "SELECT id, repository_id FROM candidates WHERE project_id = $1 AND campaign_id = $2
                   AND state IN ('awaiting_approval', 'approved', 'failed') ORDER BY id";
        for row in self.rows(sql, keys(campaign)).await? {
            let (id, member) =
                (row.id("id")?, members.get(row.get::<String>("repository_id")?.as_str()));
            // A job that has only just ended is heard at the next step.
            if member.is_some_and(|one| {
                one.state == MemberState::Preparing || one.candidate.as_ref() == Some(&id)
            }) {
                continue;
            }
            let stray = self.lock_candidate(&campaign.project, &id).await?;
            if stray.state == CandidateState::Failed
                || CandidateState::UNSENT.contains(&stray.state)
            {
                self.put_in_state(stray, CandidateState::Superseded).await?;
            }
        }
        Ok(())
    }

    async fn store_advance(
        &mut self,
        before: &[Member],
        advance: CampaignStep,
    ) -> Result<Campaign> {
        let CampaignStep { campaign, mut members, pulls } = advance;
        let (project, name) = (&campaign.project, &campaign.plan.name);
        members.iter_mut().for_each(|member| member.stamp(time::now()));
        let changed =
            members.iter().enumerate().filter(|(at, member)| before.get(*at) != Some(member));
        let rows = changed.map(|(_, one)| {
            args![
                project,
                name,
                &one.repository,
                &one.target,
                one.state.as_str(),
                one.candidate.as_ref(),
                one.job.as_ref(),
                json(one)
            ]
        });
        self.upsert_all(
            "campaign_members (project_id, campaign_id, repository_id, target, state, candidate_id, job_id, document)",
            rows.collect(),
            "ON CONFLICT (project_id, campaign_id, repository_id) DO UPDATE SET target = excluded.target, state = excluded.state,
             candidate_id = excluded.candidate_id, job_id = excluded.job_id, document = excluded.document",
        )
        .await?;
        let number = |members: &[Member], states: &[MemberState]| {
            members.iter().filter(|one| states.contains(&one.state)).count()
        };
        let unprepared = [MemberState::Queued, MemberState::Preparing, MemberState::Waiting];
        let to_review = number(&members, &[MemberState::InReview, MemberState::Unverifiable]);
        if number(before, &unprepared) > 0 && number(&members, &unprepared) == 0 && to_review > 0 {
            self.announce(
                "campaign.prepared",
                project,
                json!({"campaign": name, "to_review": to_review}),
            )
            .await?;
        }
        let is_over = campaign.is_over(&members, pulls.values().any(PullRequest::is_live));
        let pause = (!is_over).then(|| MIN_PAUSE.max(PAUSE_PER_MEMBER * members.len() as u32));
        let sql = "UPDATE campaigns SET document = $3, due_at = {now} + $4 WHERE project_id = $1 AND id = $2";
        self.execute(sql, args![project, name, json(&campaign), pause]).await?;
        Ok(campaign)
    }
}
