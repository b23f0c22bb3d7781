//! Counting what waits, and dropping what is old.

use std::time::Duration;

use crate::{Result, Store};

/// Rows deleted by one statement, so that none holds its locks for long.
const BITE: u64 = 2_000;

/// The unfinished jobs of one kind, lane and state.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct QueueDepth {
    pub kind: String,
    pub lane: String,
    pub state: String,
    pub jobs: u32,
    /// How long the oldest has been due.
    pub longest_wait: Duration,
}

impl Store {
    pub async fn ping(&self) -> Result<()> {
        self.connection()
            .await?
            .rows("SELECT version FROM schema_versions", args![])
            .await
            .map(drop)
    }

    /// Of queued and running jobs.
    pub async fn queue_depths(&self) -> Result<Vec<QueueDepth>> {
        let select = |state| {
            format!(
            "SELECT kind, lane, state, COUNT(*) AS jobs, {{now}} - MIN(run_at) AS wait FROM jobs
             WHERE state = '{state}' GROUP BY kind, lane, state"
        )
        };
        let sql = format!("{} UNION ALL {}", select("queued"), select("running"));
        let rows = self.connection().await?.rows(&sql, args![]).await?;
        rows.iter()
            .map(|row| {
                Ok(QueueDepth {
                    kind: row.get("kind")?,
                    lane: row.get("lane")?,
                    state: row.get("state")?,
                    jobs: row.count("jobs")?,
                    longest_wait: row.duration("wait")?,
                })
            })
            .collect()
    }

    /// Drops finished jobs with their events, unsent notices, uploads, and the logs and patches of
    /// candidates that were superseded undecided, once they are this old.
    pub async fn prune(&self, age: Duration) -> Result<()> {
        let undecided = "state = 'superseded'
            AND NOT EXISTS (SELECT 1 FROM approvals WHERE candidate_id = candidates.id) AND created_at";
        for (table, key, time) in [
            ("jobs", "id", "finished_at"),
            ("outbox", "id", "created_at"),
            ("artifacts", "project_id, sha256", "created_at"),
            ("candidates", "id", undecided),
        ] {
            let sql = format!(
                "DELETE FROM {table} WHERE ({key}) IN (SELECT {key} FROM {table} WHERE {time} <= {{now}} - $1 LIMIT {BITE})"
            );
            while self.connection().await?.execute(&sql, args![age]).await? == BITE {}
        }
        self.forget_silent_workers().await
    }
}
