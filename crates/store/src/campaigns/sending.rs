//! Letting a campaign's approved candidates out, a wave at a time.

use std::collections::HashSet;

use nightmend_core::campaign::{CampaignState, Member, MemberState, Step};
use nightmend_core::candidate::{Candidate, CandidateState};
use nightmend_core::ids::{JobId, ProjectId, RepositoryId};
use nightmend_core::job::{JobState, Lane, NewJob, Publish};
use nightmend_core::pull_request::{PullRequest, PullState};
use nightmend_core::time;
use serde_json::json;

use super::advancing::Advance;
use crate::db::Db;
use crate::{Result, Store};

const MAX_SENDINGS: u32 = 5;
const TURNED_AWAY: &str = "its pull request could not be opened";

/// What a candidate's campaign says of it.
#[derive(Debug, PartialEq, Eq)]
pub(crate) enum Standing {
    /// Also for one that belongs to no campaign.
    MayGo,
    Held,
    /// Its pull request, if it has one, has lost its purpose.
    Unwanted,
}

impl Store {
    pub async fn has_left_its_campaign(&self, candidate: &Candidate) -> Result<bool> {
        Ok(self.connection().await?.standing_in_campaign(candidate).await? == Standing::Unwanted)
    }

    /// The repository's candidates that have a pull request, or are getting one.
    pub async fn candidates_out(&self, repository: &RepositoryId) -> Result<Vec<Candidate>> {
        self.connection().await?.candidates_out(repository).await
    }
}

impl Db {
    pub(crate) async fn standing_in_campaign(&mut self, candidate: &Candidate) -> Result<Standing> {
        let Some(name) = &candidate.campaign else { return Ok(Standing::MayGo) };
        let campaign = self.campaign(&candidate.project, name, "").await?;
        let sql = "SELECT document FROM campaign_members WHERE project_id = $1 AND campaign_id = $2 AND repository_id = $3";
        let member: Option<Member> = self
            .documents(sql, args![&candidate.project, name, &candidate.repository])
            .await?
            .pop()
            .flatten();
        let is_its_own =
            member.as_ref().is_some_and(|one| one.candidate.as_ref() == Some(&candidate.id));
        Ok(match member.map_or(MemberState::Dropped, |one| one.state) {
            _ if campaign.state.withdraws() => Standing::Unwanted,
            MemberState::Dropped | MemberState::Resolved | MemberState::Covered => {
                Standing::Unwanted
            }
            MemberState::Publishing if is_its_own && campaign.is_sending(time::now()) => {
                Standing::MayGo
            }
            _ => Standing::Held,
        })
    }

    pub(crate) async fn candidates_out(
        &mut self,
        repository: &RepositoryId,
    ) -> Result<Vec<Candidate>> {
        let sql = "SELECT document FROM candidates WHERE repository_id = $1 AND state || '' IN ('publishing', 'published') ORDER BY id";
        self.documents(sql, args![repository]).await
    }

    pub(super) async fn roll_out(&mut self, advance: &mut Advance) -> Result<()> {
        let Advance { campaign, members, pulls } = advance;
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
        for member in members.iter_mut().filter(|one| one.state == MemberState::Publishing) {
            if full.contains(&member.repository) {
                // It must not hold its wave up.
                (member.state, member.wave) = (MemberState::Approved, None);
            } else if is_sending {
                self.see_out(&project, member, pulls.get(&member.repository)).await?;
            } else {
                member.notes.sendings = 0;
            }
        }
        let mut ready = Vec::new();
        for (place, member) in
            members.iter_mut().enumerate().filter(|(_, one)| one.state == MemberState::Approved)
        {
            let is_full = full.contains(&member.repository);
            member.enter(
                member.state,
                if is_full { "it is at the policy's `max_open_per_repository`" } else { "" },
            );
            ready.extend(Some(place).filter(|_| !is_full));
        }
        if campaign.state == CampaignState::Open
            && let Some(reason) = campaign.reason_to_halt(members)
        {
            (campaign.state, campaign.note, campaign.actor) =
                (CampaignState::Halted, reason, "nightmend".to_owned());
            self.announce(
                "campaign.halted",
                &project,
                json!({"campaign": campaign.plan.name, "reason": campaign.note}),
            )
            .await?;
        }
        let has_more =
            !ready.is_empty() || members.iter().any(|one| one.state == MemberState::Publishing);
        campaign.waits_for = match campaign.state {
            CampaignState::Open if is_sending => return self.take_step(advance, &ready).await,
            _ if !has_more => String::new(),
            CampaignState::Open if policy.publish => format!(
                "a window: {}, {}",
                campaign.plan.rollout.windows.join("; "),
                campaign.plan.rollout.time_zone
            ),
            CampaignState::Open => {
                "publishing is off; `policy set publish=true` turns it on".to_owned()
            }
            _ => "a person must resume it".to_owned(),
        };
        Ok(())
    }

    async fn take_step(
        &mut self,
        Advance { campaign, members, .. }: &mut Advance,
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
                    member.job = Some(self.look_at(&project, &member.repository).await?);
                }
                campaign.waits_for = "the forge is asked how the last wave has fared".to_owned();
            }
            Step::Release(places) => {
                let number = newest.unwrap_or(0) + 1;
                for place in &places {
                    let member = &mut members[*place];
                    (member.state, member.wave, member.notes.sendings) =
                        (MemberState::Publishing, Some(number), 1);
                    member.job = Some(self.look_at(&project, &member.repository).await?);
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
    async fn see_out(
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
        let mut obstacle = None;
        if let Some(last) = jobs.last() {
            let has_moved_on = !matches!(
                last.word("candidate")?,
                CandidateState::Approved | CandidateState::Publishing
            );
            if has_moved_on || states.iter().any(|state| !state.is_finished()) {
                return Ok(());
            }
            let unsent = pull.filter(|pull| {
                pull.edited || (pull.state == PullState::Closed && pull.number.is_none())
            });
            let noted = unsent.map(|pull| {
                if pull.edited { "a person has taken over its branch" } else { &pull.note }
            });
            if member.notes.sendings > 0 {
                obstacle = last
                    .get::<Option<String>>("error")?
                    .or(noted.filter(|note| !note.is_empty()).map(str::to_owned));
                // Under a cap it is looked at again unasked.
                if obstacle.is_none() && last.get::<Option<i64>>("sync_at")?.is_some() {
                    return Ok(());
                }
            }
        }
        member.notes.sendings += 1;
        match obstacle
            .or((member.notes.sendings > MAX_SENDINGS).then(|| "its jobs say why".to_owned()))
        {
            Some(why) => {
                member.fail(TURNED_AWAY, &why);
                member.notes.is_turned_away = true;
            }
            None => member.job = Some(self.look_at(project, &member.repository).await?),
        }
        Ok(())
    }

    pub(super) async fn look_at(
        &mut self,
        project: &ProjectId,
        repository: &RepositoryId,
    ) -> Result<JobId> {
        let repository = self.repository(project, repository).await?;
        self.enqueue(&NewJob::publish(&repository, &Publish::default(), Lane::Batch)).await
    }
}
