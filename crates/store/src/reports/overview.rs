//! What the pages show of a project at a glance, at a cost that does not grow with its findings.

use nightmend_core::time::{self, Millis};
use nightmend_core::{Counted, ProjectId, Repository, Spend, Unscanned};
use serde::Serialize;

use crate::db::Listing;
use crate::{Page, Paging, Result, ScanSummary, Store, Tallies, repositories};

/// Counting stops here.
pub const MAX_COUNTED: usize = 1_000;

#[derive(Serialize)]
pub struct Overview {
    pub repositories: usize,
    /// These two are since the time given.
    pub triaged: usize,
    pub new: usize,
    pub overdue: usize,
    pub unfinished_jobs: usize,
    pub unscanned: Counted<Unscanned>,
    pub spent: Spend,
}

pub struct RepositoryState {
    pub repository: Repository,
    pub is_enrolled: bool,
    pub scan: Option<ScanSummary>,
    pub tallies: Tallies,
}

impl Store {
    pub async fn overview(&self, project: &ProjectId, since: Millis) -> Result<Overview> {
        let spent = self.spent_tonight(project).await?;
        let mut db = self.connection().await?;
        let some = |rows: &str, order: &str| {
            format!("(SELECT 1 AS one FROM {rows} ORDER BY {order} LIMIT {MAX_COUNTED}) AS found")
        };
        let work = |column: &str, test: &str| {
            some(
                &format!(
                    "remediations WHERE project_id = $1 AND is_open = 1 AND {column} {test} $2"
                ),
                column,
            )
        };
        Ok(Overview {
            repositories: db
                .count(
                    "repositories WHERE project_id = $1 AND enrolled = 1 AND kind <> 'graph'",
                    args![project],
                )
                .await?,
            triaged: db.triaged_since(project, since).await?,
            new: db.count(&work("opened_at", ">"), args![project, since]).await?,
            overdue: db.count(&work("due_at", "<"), args![project, time::now()]).await?,
            unfinished_jobs: db
                .count(
                    &some("jobs WHERE project_id = $1 AND state = 'queued'", "kind"),
                    args![project],
                )
                .await?
                + db.count("jobs WHERE project_id = $1 AND state = 'running'", args![project])
                    .await?,
            unscanned: db.unscanned(project, 8).await?,
            spent,
        })
    }

    /// How many decision requests are open, and how many candidates wait for a review in their campaigns.
    pub async fn waiting_counts(&self, project: &ProjectId) -> Result<(usize, usize)> {
        let mut db = self.connection().await?;
        let in_campaigns = "candidates WHERE project_id = $1 AND campaign_id IS NOT NULL AND state = 'awaiting_approval'";
        Ok((db.open_questions(project).await?, db.count(in_campaigns, args![project]).await?))
    }

    /// Those that are on the schedules or were ever triaged, and whose location has this text.
    pub async fn repository_states(
        &self,
        project: &ProjectId,
        text: Option<&str>,
        paging: &Paging,
    ) -> Result<Page<RepositoryState>> {
        let sql = "SELECT id, project_id, kind, location, enrolled,
                       (SELECT document FROM scans WHERE repository_id = id) AS scan,
                       (SELECT document FROM repository_tallies WHERE repository_id = id) AS tallies
                   FROM repositories WHERE project_id = $1 AND (enrolled = 1 OR (SELECT 1 FROM scans WHERE repository_id = id) = 1)";
        Listing::new(sql, args![project], &["location"])
            .containing("LOWER(location {bytewise})", text.map(str::to_ascii_lowercase))
            .page(self, paging, |row| {
                let tallies: Option<Tallies> = row.json("tallies")?;
                Ok(RepositoryState {
                    repository: repositories::read(row)?,
                    is_enrolled: row.count("enrolled")? == 1,
                    scan: row.json("scan")?,
                    tallies: tallies.unwrap_or_default(),
                })
            })
            .await
    }
}
