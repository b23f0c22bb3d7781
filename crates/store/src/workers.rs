//! Who is working. Only people read this; leases alone decide who holds a job.

use serde::Serialize;

use crate::{LeaseRequest, Result, Store};

#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
pub struct WorkerStatus {
    pub name: String,
    pub kinds: String,
    pub concurrency: u32,
    pub running: u32,
    pub silent_seconds: i64,
}

impl Store {
    pub async fn heartbeat(&self, worker: &LeaseRequest, concurrency: u32) -> Result<()> {
        let sql =
            "INSERT INTO workers (name, kinds, concurrency, seen_at) VALUES ($1, $2, $3, {now})
                   ON CONFLICT (name) DO UPDATE SET seen_at = excluded.seen_at";
        self.connection()
            .await?
            .execute(sql, args![&worker.worker, worker.kinds.join(","), concurrency])
            .await
            .map(drop)
    }

    pub async fn sign_off(&self, worker: &str) -> Result<()> {
        self.connection()
            .await?
            .execute("DELETE FROM workers WHERE name = $1", args![worker])
            .await
            .map(drop)
    }

    pub async fn workers(&self) -> Result<Vec<WorkerStatus>> {
        let sql = "SELECT name, kinds, concurrency, {now} - seen_at AS silence,
                       (SELECT COUNT(*) FROM jobs WHERE state = 'running' AND worker = name) AS running
                   FROM workers ORDER BY name";
        let rows = self.connection().await?.rows(sql, args![]).await?;
        rows.iter()
            .map(|row| {
                Ok(WorkerStatus {
                    name: row.get("name")?,
                    kinds: row.get("kinds")?,
                    concurrency: row.count("concurrency")?,
                    running: row.count("running")?,
                    silent_seconds: row.get::<i64>("silence")? / 1000,
                })
            })
            .collect()
    }
}
