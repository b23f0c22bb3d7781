//! Keeping the counts. A changed repository is counted afresh, so no slip can make them drift.

mod counts;

use std::collections::BTreeMap;

use nightmend_core::time::{self, DAY, Millis};
use nightmend_core::{ProjectId, RepositoryId};

use crate::db::{Arg, Db, json};
use crate::{Result, Store};
pub use counts::Tallies;

const COUNTS: &str = "
    SELECT 'work ' || status || ' ' || severity || ' ' || kind AS name, COUNT(*) AS amount
        FROM remediations WHERE repository_id = $1 GROUP BY status, severity, kind
    UNION ALL SELECT 'candidates ' || state || ' ' || verdict, COUNT(*)
        FROM candidates WHERE repository_id = $1 AND state <> 'superseded' GROUP BY state, verdict";

impl Store {
    pub async fn tallies(&self, project: &ProjectId) -> Result<Tallies> {
        let sql = "SELECT document FROM project_tallies WHERE project_id = $1";
        Ok(self.document(sql, args![project]).await?.unwrap_or_default())
    }

    /// How the counts stood at the end of each of the last days, in UTC and oldest first.
    pub async fn trend(&self, project: &ProjectId, days: u32) -> Result<Vec<(Millis, Tallies)>> {
        let sql = "SELECT * FROM daily_tallies WHERE project_id = $1 ORDER BY day DESC LIMIT $2";
        let rows = self.rows(sql, args![project, days + 1]).await?;
        let known = rows.iter().map(|row| Ok((row.get("day")?, row.json("document")?)));
        let (known, today) =
            (known.collect::<Result<BTreeMap<i64, Tallies>>>()?, time::now() / DAY);
        let on = |day| known.range(..=day).next_back().map(|(_, tallies)| tallies.clone());
        Ok((today + 1 - i64::from(days)..=today)
            .map(|day| (day * DAY, on(day).unwrap_or_default()))
            .collect())
    }
}

impl Db {
    /// A rival that changes the same repository waits here, and then counts both changes.
    pub(crate) async fn recount(&mut self) -> Result<()> {
        let mut changes = BTreeMap::<ProjectId, Tallies>::new();
        for (project, repository) in std::mem::take(&mut self.changed) {
            let change = self.recount_repository(&repository).await?;
            changes.entry(project).or_default().add(&change, 1);
        }
        for (project, change) in changes.iter().filter(|(_, change)| !change.0.is_empty()) {
            let mut sums = self.lock_tallies("project", project.into()).await?;
            sums.add(change, 1);
            let sql = "UPDATE project_tallies SET document = $2 WHERE project_id = $1";
            self.execute(sql, args![project, json(&sums)]).await?;
            let sql = "INSERT INTO daily_tallies (project_id, day, document) VALUES ($1, $2, $3)
                       ON CONFLICT (project_id, day) DO UPDATE SET document = excluded.document";
            self.execute(sql, args![project, time::now() / DAY, json(&sums)]).await?;
        }
        Ok(())
    }

    /// Returns the change.
    async fn recount_repository(&mut self, id: &RepositoryId) -> Result<Tallies> {
        let before = self.lock_tallies("repository", id.into()).await?;
        let mut now = Tallies(self.amounts(COUNTS, args![id]).await?.into_iter().collect());
        let sql = "SELECT findings AS document FROM scans WHERE repository_id = $1";
        now.add(&self.document(sql, args![id]).await?.unwrap_or_default(), 1);
        if now != before {
            let sql = "UPDATE repository_tallies SET document = $2 WHERE repository_id = $1";
            self.execute(sql, args![id, json(&now)]).await?;
        }
        let mut change = now;
        change.add(&before, -1);
        Ok(change)
    }

    async fn lock_tallies(&mut self, owner: &str, id: Arg) -> Result<Tallies> {
        let sql = format!(
            "INSERT INTO {owner}_tallies ({owner}_id, document) VALUES ($1, '{{}}')
             ON CONFLICT ({owner}_id) DO UPDATE SET {owner}_id = excluded.{owner}_id RETURNING document"
        );
        Ok(self.document(&sql, vec![id]).await?.unwrap_or_default())
    }
}
