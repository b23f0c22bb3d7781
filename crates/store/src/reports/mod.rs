//! What the reports say, and sending the morning's once a night has ended.

mod metrics;
mod overview;

use nightmend_core::text::first_few;
use nightmend_core::time::{self, DAY, Millis};
use nightmend_core::{
    Candidate, CandidateSummary, Counted, MorningReport, ProjectId, Repository, RepositoryReport,
    ScanStatus, Unscanned, WorkLine,
};

use crate::db::{Arg, Db, Row, TARGET};
use crate::jobs::MORNING_TOPIC;
use crate::remediations::{PLACED, placed};
use crate::{Result, ScanSummary, Store, StoreError};
pub use overview::{MAX_COUNTED, Overview, RepositoryState};

/// Of each list, in a notice.
const MAX_SENT: u32 = 50;
const NIGHTS_JOBS: &str = "lane = 'batch' AND kind IN ('triage', 'codefix', 'discover')";

impl Store {
    /// Each list has at most `most` items, and its whole length.
    pub async fn morning_report(
        &self,
        project: &ProjectId,
        since: Millis,
        most: u32,
    ) -> Result<MorningReport> {
        self.connection().await?.morning_report(project, since, most).await
    }

    pub async fn repository_report(&self, repository: &Repository) -> Result<RepositoryReport> {
        let summary = self.scan_summary(repository).await?;
        let summary = summary.ok_or_else(|| {
            StoreError::not_found("stored triage of", &repository.target.location)
        })?;
        let (remediations, mut db) =
            (self.remediations(repository).await?, self.connection().await?);
        let mut candidates = async |states| {
            db.candidates_where(
                &format!("repository_id = $1 AND state IN ({states})"),
                args![&repository.id],
                500,
            )
            .await
        };
        Ok(RepositoryReport {
            target: repository.target.location.clone(),
            status: summary.status,
            scanned_at: summary.at,
            roadmap: summary.analysis.roadmap(&remediations),
            problems: summary.problems,
            remediations,
            waiting: candidates("'awaiting_approval'").await?,
            merged: candidates("'merged', 'applied'").await?,
        })
    }

    /// Announces a report for each project whose night's jobs have ended, or are long overdue. Returns how many.
    pub async fn report_ended_nights(&self) -> Result<usize> {
        let idle = |state| {
            format!(
                "NOT EXISTS (SELECT 1 FROM jobs WHERE jobs.project_id = nights.project_id AND state = '{state}' AND {NIGHTS_JOBS})"
            )
        };
        let sql = format!(
            "SELECT project_id, slot FROM nights WHERE reported_at IS NULL AND (due_at <= {{now}} OR ({} AND {})) ORDER BY slot",
            idle("queued"),
            idle("running")
        );
        let (ended, mut sent) = (self.rows(&sql, args![]).await?, 0);
        for row in ended {
            let (project, slot, mut db): (ProjectId, Millis, _) =
                (row.id("project_id")?, row.get("slot")?, self.transaction().await?);
            // So that two schedulers send one report.
            db.lock_policy(&project).await?;
            let sql = "SELECT slot FROM nights WHERE project_id = $1 AND slot = $2 AND reported_at IS NULL";
            if !db.exists(sql, args![&project, slot]).await? {
                continue;
            }
            let sql = "SELECT COALESCE(MAX(reported_at), MIN(started_at) - $2) AS since FROM nights WHERE project_id = $1";
            let since = db.one_row(sql, args![&project, DAY]).await?.get("since")?;
            let report = db.morning_report(&project, since, MAX_SENT).await?;
            db.execute(
                "DELETE FROM nights WHERE project_id = $1 AND slot <> $2",
                args![&project, slot],
            )
            .await?;
            db.execute(
                "UPDATE nights SET reported_at = $2 WHERE project_id = $1",
                args![&project, report.until],
            )
            .await?;
            db.announce(MORNING_TOPIC, &project, &report).await?;
            db.commit().await?;
            sent += 1;
        }
        Ok(sent)
    }
}

impl Db {
    async fn morning_report(
        &mut self,
        project: &ProjectId,
        since: Millis,
        most: u32,
    ) -> Result<MorningReport> {
        let (until, period) = (time::now(), args![project, since]);
        let unfinished =
            |state| format!("jobs WHERE project_id = $1 AND state = '{state}' AND {NIGHTS_JOBS}");
        Ok(MorningReport {
            project: project.clone(),
            since,
            until,
            triaged: self.triaged_since(project, since).await?,
            unfinished_jobs: self.count(&unfinished("queued"), args![project]).await?
                + self.count(&unfinished("running"), args![project]).await?,
            questions: self.open_questions(project).await?,
            new: self.work_where("opened_at > $2", period.clone(), most).await?,
            overdue: self.work_where("due_at < $2", args![project, until], most).await?,
            waiting: self
                .candidates_where(
                    "project_id = $1 AND state = 'awaiting_approval'",
                    args![project],
                    most,
                )
                .await?,
            merged: self
                .candidates_where(
                    "project_id = $1 AND state IN ('merged', 'applied') AND changed_at > $2",
                    period.clone(),
                    most,
                )
                .await?,
            unscanned: self.unscanned(project, most).await?,
            spent: self.spent("project_id = $1 AND created_at > $2", period).await?,
        })
    }

    async fn triaged_since(&mut self, project: &ProjectId, since: Millis) -> Result<usize> {
        self.count("scans WHERE project_id = $1 AND scanned_at > $2", args![project, since]).await
    }

    async fn open_questions(&mut self, project: &ProjectId) -> Result<usize> {
        self.count("decision_requests WHERE project_id = $1 AND state = 'open'", args![project])
            .await
    }

    async fn work_where(
        &mut self,
        condition: &str,
        args: Vec<Arg>,
        most: u32,
    ) -> Result<Counted<WorkLine>> {
        let which = format!("WHERE project_id = $1 AND is_open = 1 AND {condition}");
        let sql = format!("{PLACED} {which} ORDER BY standing, id LIMIT {most}");
        let items =
            self.read_rows(&sql, args.clone(), |row| placed(row).map(WorkLine::from)).await?;
        Ok(Counted { total: self.count(&format!("remediations {which}"), args).await?, items })
    }

    async fn candidates_where(
        &mut self,
        which: &str,
        args: Vec<Arg>,
        most: u32,
    ) -> Result<Counted<CandidateSummary>> {
        let sql = format!(
            "SELECT document, {TARGET} FROM candidates WHERE {which} ORDER BY created_at, id LIMIT {most}"
        );
        let mut items = Vec::new();
        self.each_row(&sql, args.clone(), |row| {
            items.push(row.json::<Candidate>("document")?.summary(row.get("target")?));
            Ok(())
        })
        .await?;
        Ok(Counted { total: self.count(&format!("candidates WHERE {which}"), args).await?, items })
    }

    /// The repositories whose newest triage failed, and then those whose newest scan is not complete.
    pub(crate) async fn unscanned(
        &mut self,
        project: &ProjectId,
        most: u32,
    ) -> Result<Counted<Unscanned>> {
        let is_last = "state = 'failed' AND kind = 'triage' AND NOT EXISTS (SELECT 1 FROM jobs later
            WHERE later.repository_id = jobs.repository_id AND later.id > jobs.id AND later.kind = 'triage'
                AND later.state IN ('failed', 'done', 'parked') AND later.stands_in = 0)";
        let is_kept = "EXISTS (SELECT 1 FROM repositories WHERE repositories.id = repository_id AND dropped IS NULL)";
        let failed = format!("jobs WHERE project_id = $1 AND {is_last} AND {is_kept}");
        let partial = format!(
            "scans WHERE project_id = $1 AND status <> 'complete' AND {is_kept}
             AND NOT EXISTS (SELECT 1 FROM jobs WHERE jobs.repository_id = scans.repository_id AND {is_last})"
        );
        let sql = format!("SELECT target, error FROM {failed} ORDER BY id LIMIT {most}");
        let read = |row: &Row| {
            Ok(Unscanned {
                target: row.get("target")?,
                status: ScanStatus::Failed,
                why: row.get::<Option<String>>("error")?.unwrap_or_default(),
            })
        };
        let mut items = self.read_rows(&sql, args![project], read).await?;
        let sql = format!(
            "SELECT document, {TARGET} FROM {partial} ORDER BY repository_id LIMIT {}",
            most as usize - items.len()
        );
        for row in self.rows(&sql, args![project]).await? {
            let ScanSummary { status, problems, holds, .. } = row.json("document")?;
            let unread = problems
                .iter()
                .filter(|one| one.leaves_incomplete())
                .map(|one| format!("{} {}", one.path, one.message).trim().to_owned());
            items.push(Unscanned {
                target: row.get("target")?,
                status,
                why: first_few(holds.into_iter().map(|hold| hold.reason).chain(unread), 2),
            });
        }
        Ok(Counted {
            total: self.count(&failed, args![project]).await?
                + self.count(&partial, args![project]).await?,
            items,
        })
    }
}
