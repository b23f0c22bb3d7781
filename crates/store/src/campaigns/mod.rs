//! Campaigns. Their members are written only under the campaign's lock, from what jobs, candidates
//! and pull requests have recorded, so a process that dies at any point loses and repeats nothing.

mod actions;
mod advancing;
mod preparing;
mod review;
mod selection;
mod sending;

use nightmend_core::campaign::{Campaign, Member, MemberState, Plan, Progress};
use nightmend_core::{ProjectId, RepositoryId, time};

use crate::db::{Arg, Db, Listing, json};
use crate::{Page, Paging, Result, Store, StoreError};

const MEMBERS: &str = "SELECT target, repository_id, document FROM campaign_members
    WHERE project_id = $1 AND campaign_id = $2 AND document IS NOT NULL";

/// Its project and its name, as `$1` and `$2`.
fn keys(campaign: &Campaign) -> Vec<Arg> {
    args![&campaign.project, &campaign.plan.name]
}

impl Store {
    /// Stores a checked plan and starts on it. One of that name is changed only if `may_replace`.
    /// Also says whether it is new.
    pub async fn put_campaign(
        &self,
        project: &ProjectId,
        plan: Plan,
        may_replace: bool,
    ) -> Result<bool> {
        let (mut db, name) = (self.transaction().await?, plan.name.clone());
        let fresh =
            Campaign::new(project, plan, db.actor.as_deref().unwrap_or_default(), time::now());
        let sql = "INSERT INTO campaigns (project_id, id, document, created_at) VALUES ($1, $2, $3, $4) ON CONFLICT DO NOTHING";
        let is_new =
            db.rows_changed(sql, args![project, &name, json(&fresh), fresh.created_at]).await? == 1;
        let mut campaign = db.campaign(project, &name, "{for_change}").await?;
        if !is_new && campaign.plan == fresh.plan {
            return Ok(false);
        } else if campaign.state.has_ended() {
            return Err(StoreError::Conflict(
                "the campaign of that name has ended; give this one another name",
            ));
        } else if !is_new && !may_replace {
            return Err(StoreError::Conflict(
                "another campaign has that name; give this one its own, or change that one with `campaign apply`",
            ));
        }
        let old = std::mem::replace(&mut campaign.plan, fresh.plan);
        if is_new
            || old.select != campaign.plan.select
            || old.remedy.kind != campaign.plan.remedy.kind
        {
            db.require_prospects(project, &campaign.plan).await?;
        }
        if old.remedy != campaign.plan.remedy {
            campaign.forget_remedy();
            db.execute(
                "DELETE FROM campaign_recipes WHERE project_id = $1 AND campaign_id = $2",
                keys(&campaign),
            )
            .await?;
        }
        db.execute(
            "UPDATE campaign_members SET stamp = -1 WHERE project_id = $1 AND campaign_id = $2",
            keys(&campaign),
        )
        .await?;
        db.audit(project, if is_new { "campaign.create" } else { "campaign.change" }, &name)
            .await?;
        db.advance(campaign, None).await?;
        db.commit().await.map(|()| is_new)
    }

    pub async fn campaign(&self, project: &ProjectId, name: &str) -> Result<Campaign> {
        self.connection().await?.campaign(project, name, "").await
    }

    pub async fn campaign_progress(
        &self,
        project: &ProjectId,
        name: &str,
    ) -> Result<(Progress, Vec<Member>)> {
        let mut db = self.connection().await?;
        let campaign = db.campaign(project, name, "").await?;
        db.progress(campaign).await
    }

    /// Newest first.
    pub async fn campaigns(&self, project: &ProjectId, paging: &Paging) -> Result<Page<Progress>> {
        let sql = "SELECT id, created_at, document FROM campaigns WHERE project_id = $1";
        let listing = Listing::new(sql, args![project], &["created_at", "id"]).descending();
        let page = listing.page(self, paging, |row| row.json("document")).await?;
        let (mut db, mut items) = (self.connection().await?, Vec::new());
        for campaign in page.items {
            items.push(db.progress(campaign).await?.0);
        }
        Ok(Page { items, next: page.next })
    }

    pub async fn campaign_members(
        &self,
        campaign: &Campaign,
        state: Option<MemberState>,
        paging: &Paging,
    ) -> Result<Page<Member>> {
        Listing::new(MEMBERS, keys(campaign), &["target", "repository_id"])
            .narrow("state", state.map(MemberState::as_str))
            .page(self, paging, |row| row.json("document"))
            .await
    }

    /// Those of its repositories that have a job to run.
    pub async fn busy_members(&self, campaign: &Campaign) -> Result<Vec<RepositoryId>> {
        let sql = format!(
            "{MEMBERS} AND EXISTS (SELECT 1 FROM jobs WHERE jobs.repository_id = campaign_members.repository_id
                                   AND jobs.state || '' IN ('queued', 'running'))"
        );
        self.read_rows(&sql, keys(campaign), |row| row.id("repository_id")).await
    }
}

impl Db {
    async fn campaign(&mut self, project: &ProjectId, name: &str, lock: &str) -> Result<Campaign> {
        let sql =
            format!("SELECT document FROM campaigns WHERE project_id = $1 AND id = $2 {lock}");
        let found = self.document(&sql, args![project, name.trim().to_lowercase()]).await?;
        found.ok_or_else(|| StoreError::not_found("campaign", name))
    }

    async fn members(&mut self, campaign: &Campaign) -> Result<Vec<Member>> {
        let sql = format!("{MEMBERS} ORDER BY target, repository_id");
        self.documents(&sql, keys(campaign)).await
    }

    async fn progress(&mut self, campaign: Campaign) -> Result<(Progress, Vec<Member>)> {
        let members = self.members(&campaign).await?;
        let spent = self.spent_on(&campaign.project, &campaign.plan.name).await?;
        Ok((Progress::of(campaign, &members, spent, time::now()), members))
    }
}
