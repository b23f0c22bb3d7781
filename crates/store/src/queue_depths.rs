//! How many jobs wait, and for how long.

use std::time::Duration;

use crate::{Result, Store};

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
}
