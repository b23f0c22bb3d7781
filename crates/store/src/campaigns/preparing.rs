//! The jobs that prepare a campaign's repositories: starting them, and taking in what they made.

use std::collections::{HashMap, HashSet};

use nightmend_core::campaign::{Assignment, Campaign, Member, MemberState, Preparation, Recipe};
use nightmend_core::{
    Candidate, CandidateState, Codefix, Fingerprint, JobId, JobState, Lane, Lease, NewJob,
    PackageFiles, RepositoryId,
};
use serde_json::json;

use super::advancing::CampaignStep;
use super::keys;
use crate::db::{Db, json};
use crate::{Finished, Result, Store};

/// Each is tried on every repository that still waits.
const MAX_RECIPES: u32 = 20;

impl Store {
    /// Stores the candidate and ends the job. The campaign hears of it at its next step.
    pub async fn complete_preparation(
        &self,
        lease: &Lease,
        preparation: &Preparation,
        made: Option<&(Candidate, PackageFiles)>,
    ) -> Result<Finished> {
        let mut db = self.fenced(lease).await?;
        if let Some((candidate, package)) = made {
            db.put_sealed(candidate, package).await?;
        }
        db.finish(lease, &json!({"candidate": made.map(|(candidate, _)| &candidate.id), "preparation": preparation})).await
    }

    /// Oldest first.
    pub async fn recipes(&self, campaign: &Campaign) -> Result<Vec<Recipe>> {
        let sql = "SELECT document FROM campaign_recipes WHERE project_id = $1 AND campaign_id = $2 ORDER BY number";
        self.documents(sql, keys(campaign)).await
    }

    /// Those that a campaign has a fix on offer for, and the night can leave to it.
    pub async fn findings_in_campaigns(
        &self,
        repository: &RepositoryId,
    ) -> Result<HashSet<Fingerprint>> {
        let live = self.candidates_in(repository, CandidateState::LIVE).await?.into_iter();
        Ok(live.filter(|fix| fix.campaign.is_some()).flat_map(|fix| fix.checked.findings).collect())
    }
}

impl Db {
    pub(super) async fn start_preparations(
        &mut self,
        CampaignStep { campaign, members, .. }: &mut CampaignStep,
    ) -> Result<()> {
        for (place, with_model) in campaign.next_to_prepare(members) {
            let member = &mut members[place];
            let assignment = Assignment {
                campaign: campaign.plan.name.clone(),
                findings: member.findings.clone(),
                with_model,
            };
            let repository = self.repository(&campaign.project, &member.repository).await?;
            // With no serial key: the member names its one job, and any other is cancelled.
            let job =
                NewJob::for_repository(&repository, &Codefix::Campaign(assignment), Lane::Batch);
            (member.job, member.notes.has_model) = (Some(self.enqueue(&job).await?), with_model);
            member.enter(MemberState::Preparing, "");
        }
        Ok(())
    }

    pub(super) async fn collect_preparations(
        &mut self,
        CampaignStep { campaign, members, .. }: &mut CampaignStep,
    ) -> Result<()> {
        let sql = "SELECT members.repository_id, jobs.state, jobs.result, jobs.error FROM campaign_members members JOIN jobs ON jobs.id = job_id
                   WHERE members.project_id = $1 AND campaign_id = $2 AND members.state = 'preparing'";
        let rows = self.rows(sql, keys(campaign)).await?;
        let jobs = rows
            .iter()
            .map(|row| Ok((row.id("repository_id")?, row)))
            .collect::<Result<HashMap<RepositoryId, _>>>()?;
        for member in members.iter_mut().filter(|one| one.state == MemberState::Preparing) {
            let Some(job) = jobs.get(&member.repository) else {
                member.start_again();
                continue;
            };
            let mut result: serde_json::Value = job.json("result")?;
            let preparation = result
                .get_mut("preparation")
                .and_then(|own| serde_json::from_value(own.take()).ok());
            match (job.word("state")?, preparation) {
                (JobState::Done, Some(Preparation { prepared, ran_model, recipe })) => {
                    campaign.model_runs += u32::from(ran_model);
                    let is_wanted =
                        campaign.recipes < MAX_RECIPES && member.is_made_for(&campaign.plan.remedy);
                    if let Some(recipe) = recipe.filter(|_| is_wanted) {
                        campaign.recipes += 1;
                        let sql = "INSERT INTO campaign_recipes (project_id, campaign_id, number, document) VALUES ($1, $2, $3, $4)";
                        let row = [keys(campaign), args![campaign.recipes, json(&recipe)]];
                        self.execute(sql, row.concat()).await?;
                    }
                    member.take(prepared);
                }
                (JobState::Cancelled, _) => member.fail("its job was cancelled", ""),
                (JobState::Done | JobState::Failed, _) => member.fail(
                    "its job failed",
                    &job.get::<Option<String>>("error")?.unwrap_or_default(),
                ),
                _ => {}
            }
        }
        Ok(())
    }

    /// Those of members that were being prepared, and have turned another way.
    pub(super) async fn stop_overtaken_jobs(
        &mut self,
        before: &[Member],
        members: &[Member],
    ) -> Result<()> {
        let turned = before
            .iter()
            .zip(members)
            .filter(|(was, is)| was.state == MemberState::Preparing && is.state != was.state);
        for job in Vec::<&JobId>::from_iter(turned.filter_map(|(was, _)| was.job.as_ref())) {
            let sql = "SELECT id FROM jobs WHERE id = $1 AND finished_at IS NULL {for_update}";
            if self.exists(sql, args![job]).await? {
                self.cancel(job, Some("its campaign no longer wants it".to_owned())).await?;
            }
        }
        Ok(())
    }
}
