//! One project's part of the fleet's metrics.

use nightmend_core::campaign::{Campaign, CampaignState};
use nightmend_core::metrics::{FleetMetrics, fleet};
use nightmend_core::time::{self, DAY, Millis};
use nightmend_core::{
    CandidateState, KINDS, ProjectId, RemediationStatus, ScanStatus, Severity, Spend, Verdict,
};

use super::seconds;
use crate::db::Db;
use crate::{Result, Store, Tallies};

const RECENT: Millis = 30 * DAY;

impl Store {
    pub(super) async fn count_project(
        &self,
        project: &ProjectId,
        metrics: &mut FleetMetrics,
    ) -> Result<()> {
        add_tallies(project.as_str(), &self.tallies(project).await?, metrics);
        let (spent, policy) = (self.spent_tonight(project).await?, self.policy(project).await?);
        let budget = Spend::budget(policy.night_usd, policy.night_tokens);
        let share = |spent: u64, cap: u64| spent as f64 / cap.max(1) as f64;
        let used = share(spent.micro_usd, budget.micro_usd)
            .max(share(spent.unpriced_tokens, budget.unpriced_tokens));
        metrics.add(&fleet::NIGHT_COST, [project.as_str()], spent.usd());
        metrics.add(&fleet::BUDGET_USED, [project.as_str()], used);
        let mut db = self.connection().await?;
        db.count_night(project, metrics).await?;
        db.count_work(project, metrics).await?;
        db.count_campaigns(project, metrics).await
    }
}

fn add_tallies(project: &str, tallies: &Tallies, metrics: &mut FleetMetrics) {
    use CandidateState::*;
    for &severity in Severity::ALL {
        metrics.add(
            &fleet::FINDINGS,
            [project, severity.as_str()],
            tallies.findings_of(severity) as f64,
        );
    }
    for &status in RemediationStatus::ALL {
        let work = tallies.work(Some(status), None, None);
        metrics.add(&fleet::REMEDIATIONS, [project, status.as_str()], work as f64);
    }
    for verdict in [Verdict::Verified, Verdict::Unverifiable] {
        let waiting = tallies.candidates(&[AwaitingApproval], Some(verdict));
        metrics.add(&fleet::APPROVALS, [project, verdict.as_str()], waiting as f64);
    }
    let onward = [Approved, Publishing, Published, RolledBack, Reverting, Merged, Applied];
    for (stage, states, verdict) in [
        ("prepared", CandidateState::ALL, None),
        ("verified", CandidateState::ALL, Some(Verdict::Verified)),
        ("approved", &onward[..], None),
        ("published", &onward[2..], None),
        ("merged", &onward[4..], None),
    ] {
        metrics.add(&fleet::FUNNEL, [project, stage], tallies.candidates(states, verdict) as f64);
    }
}

impl Db {
    async fn count_night(&mut self, project: &ProjectId, metrics: &mut FleetMetrics) -> Result<()> {
        let name = project.as_str();
        KINDS.iter().for_each(|kind| metrics.add(&fleet::DEAD_JOBS, [name, kind], 0.0));
        let sql = "SELECT kind AS name, COUNT(*) AS amount FROM jobs
                   WHERE project_id = $1 AND state = 'failed' AND finished_at > {now} - $2 GROUP BY kind";
        for (kind, jobs) in self.amounts(sql, args![project, DAY]).await? {
            metrics.add(&fleet::DEAD_JOBS, [name, &kind], jobs as f64);
        }
        let sql =
            "SELECT started_at, reported_at, COALESCE(reported_at, {now}) - started_at AS length
                   FROM nights WHERE project_id = $1 ORDER BY slot DESC LIMIT 1";
        let Some(night) = self.row(sql, args![project]).await? else { return Ok(()) };
        let (start, end): (Millis, Option<Millis>) =
            (night.get("started_at")?, night.get("reported_at")?);
        metrics.add(&fleet::NIGHT_START, [name], seconds(start));
        metrics.add(&fleet::NIGHT_LENGTH, [name], night.duration("length")?.as_secs_f64());
        metrics.add(&fleet::NIGHT_RUNNING, [name], u8::from(end.is_none()).into());
        for outcome in
            ScanStatus::ALL.iter().map(|status| status.as_str()).chain(["unpinned", "waiting"])
        {
            metrics.add(&fleet::COVERAGE, [name, outcome], 0.0);
        }
        // A triage that stands in asks no remote, so it says nothing of the night.
        let sql = "SELECT COALESCE((
                       SELECT CASE WHEN finished_at < $2 THEN NULL WHEN state = 'failed' THEN 'failed'
                           ELSE (SELECT CASE WHEN status <> 'incomplete' OR {position}(document, '\"kind\":\"unread\"') > 0
                                     THEN status ELSE 'unpinned' END
                                 FROM scans WHERE scans.repository_id = repositories.id) END
                       FROM jobs WHERE jobs.repository_id = repositories.id AND jobs.kind = 'triage'
                           AND stands_in = 0 AND state IN ('done', 'failed', 'parked')
                       ORDER BY jobs.id DESC LIMIT 1), 'waiting') AS name, COUNT(*) AS amount
                   FROM repositories
                   WHERE project_id = $1 AND enrolled = 1 AND kind <> 'graph' AND created_at <= $2 GROUP BY 1";
        for (outcome, repositories) in self.amounts(sql, args![project, start]).await? {
            metrics.add(&fleet::COVERAGE, [name, &outcome], repositories as f64);
        }
        Ok(())
    }

    async fn count_work(&mut self, project: &ProjectId, metrics: &mut FleetMetrics) -> Result<()> {
        let (name, now) = (project.as_str(), time::now());
        let recent = args![project, now - RECENT];
        metrics.add(&fleet::QUESTIONS, [name], self.open_questions(project).await? as f64);
        let overdue = "remediations WHERE project_id = $1 AND is_open = 1 AND due_at < $2";
        metrics.add(
            &fleet::OVERDUE,
            [name],
            self.count(overdue, args![project, now]).await? as f64,
        );
        let merged = "candidates WHERE project_id = $1 AND state IN ('merged', 'applied') AND changed_at > $2";
        metrics.add(
            &fleet::RECENT_MERGES,
            [name],
            self.count(merged, recent.clone()).await? as f64,
        );
        let sql = "SELECT severity AS name, CAST(AVG(resolved_at - opened_at) AS BIGINT) AS amount
                   FROM remediations WHERE project_id = $1 AND resolved_at > $2 GROUP BY severity";
        for (severity, mean) in self.amounts(sql, recent.clone()).await? {
            metrics.add(&fleet::TIME_TO_REMEDIATE, [name, &severity], seconds(mean.max(0)));
        }
        let sql = "SELECT COALESCE({now} - MIN(changed_at), 0) AS wait FROM candidates
                   WHERE project_id = $1 AND state = 'awaiting_approval'";
        if let Some(row) = self.row(sql, args![project]).await? {
            metrics.add(&fleet::APPROVAL_WAIT, [name], row.duration("wait")?.as_secs_f64());
        }
        let sql = "SELECT model AS name, CAST(SUM(micro_usd) AS BIGINT) AS amount FROM spending
                   WHERE project_id = $1 AND created_at > $2 GROUP BY model";
        for (model, micro_usd) in self.amounts(sql, recent).await? {
            metrics.add(&fleet::MODEL_COST, [name, &model], micro_usd as f64 / 1e6);
        }
        Ok(())
    }

    async fn count_campaigns(
        &mut self,
        project: &ProjectId,
        metrics: &mut FleetMetrics,
    ) -> Result<()> {
        let name = project.as_str();
        for state in CampaignState::ALL.iter().filter(|state| !state.has_ended()) {
            metrics.add(&fleet::CAMPAIGNS, [name, state.as_str()], 0.0);
        }
        let sql = "SELECT document FROM campaigns WHERE project_id = $1 AND due_at IS NOT NULL";
        let campaigns: Vec<Campaign> = self.documents(sql, args![project]).await?;
        for Campaign { plan, state, .. } in campaigns.iter().filter(|one| !one.state.has_ended()) {
            metrics.add(&fleet::CAMPAIGNS, [name, state.as_str()], 1.0);
            let spent = self.spent_on(project, &plan.name).await?;
            metrics.add(&fleet::CAMPAIGN_COST, [name, &plan.name], spent.usd());
            let sql = "SELECT state AS name, COUNT(*) AS amount FROM campaign_members
                WHERE project_id = $1 AND campaign_id = $2 AND document IS NOT NULL GROUP BY state";
            for (state, members) in self.amounts(sql, args![project, &plan.name]).await? {
                metrics.add(&fleet::CAMPAIGN_MEMBERS, [name, &plan.name, &state], members as f64);
            }
        }
        Ok(())
    }
}
