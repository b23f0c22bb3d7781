//! Who is working, and how much waits for them. Leases alone decide who holds a job.

use std::collections::BTreeSet;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::{LeaseRequest, Result, Store};

/// A worker that is silent for this long is taken to be gone.
const SILENCE: Duration = Duration::from_secs(120);

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, utoipa::ToSchema)]
pub struct WorkerStatus {
    pub name: String,
    pub kinds: String,
    pub concurrency: u32,
    pub running: u32,
    pub silent_seconds: i64,
}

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
    pub async fn heartbeat(&self, worker: &LeaseRequest, concurrency: u32) -> Result<()> {
        let sql =
            "INSERT INTO workers (name, kinds, concurrency, seen_at) VALUES ($1, $2, $3, {now})
                   ON CONFLICT (name) DO UPDATE SET seen_at = excluded.seen_at";
        self.execute(sql, args![&worker.worker, worker.kinds.join(","), concurrency]).await
    }

    pub async fn sign_off(&self, worker: &str) -> Result<()> {
        self.execute("DELETE FROM workers WHERE name = $1", args![worker]).await
    }

    /// The kinds of job that some worker takes.
    pub async fn kinds_served(&self) -> Result<BTreeSet<String>> {
        let sql = "SELECT DISTINCT kinds FROM workers WHERE seen_at > {now} - $1";
        let mut kinds = BTreeSet::new();
        for row in self.rows(sql, args![SILENCE]).await? {
            kinds.extend(row.get::<String>("kinds")?.split(',').map(str::to_owned));
        }
        Ok(kinds)
    }

    pub(crate) async fn forget_silent_workers(&self) -> Result<()> {
        let sql = "DELETE FROM workers WHERE seen_at <= {now} - $1";
        self.execute(sql, args![SILENCE]).await
    }

    pub async fn workers(&self) -> Result<Vec<WorkerStatus>> {
        let sql = "SELECT name, kinds, concurrency, {now} - seen_at AS silence,
                       (SELECT COUNT(*) FROM jobs WHERE state = 'running' AND worker = name) AS running
                   FROM workers WHERE seen_at > {now} - $1 ORDER BY name";
        self.read_rows(sql, args![SILENCE], |row| {
            Ok(WorkerStatus {
                name: row.get("name")?,
                kinds: row.get("kinds")?,
                concurrency: row.count("concurrency")?,
                running: row.count("running")?,
                silent_seconds: row.get::<i64>("silence")? / 1000,
            })
        })
        .await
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
        self.read_rows(&sql, args![], |row| {
            Ok(QueueDepth {
                kind: row.get("kind")?,
                lane: row.get("lane")?,
                state: row.get("state")?,
                jobs: row.count("jobs")?,
                longest_wait: row.duration("wait")?,
            })
        })
        .await
    }
}
