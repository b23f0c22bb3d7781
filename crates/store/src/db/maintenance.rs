//! Whether the database answers, and dropping what is old.

use std::time::Duration;

use crate::{Result, Store};

/// Rows deleted by one statement, so that none holds its locks for long.
const BATCH: u64 = 2_000;

impl Store {
    pub async fn ping(&self) -> Result<()> {
        self.connection()
            .await?
            .rows("SELECT version FROM schema_versions", args![])
            .await
            .map(drop)
    }

    /// Drops finished jobs with their events, unsent notices, and the logs and patches of
    /// candidates that were superseded undecided, once they are this old.
    pub async fn prune(&self, age: Duration) -> Result<()> {
        let undecided = "state = 'superseded'
            AND NOT EXISTS (SELECT 1 FROM approvals WHERE candidate_id = candidates.id) AND created_at";
        for (table, key, time) in [
            ("jobs", "id", "finished_at"),
            ("outbox", "id", "created_at"),
            ("candidates", "id", undecided),
        ] {
            let sql = format!(
                "DELETE FROM {table} WHERE ({key}) IN (SELECT {key} FROM {table} WHERE {time} <= {{now}} - $1 LIMIT {BATCH})"
            );
            while self.connection().await?.execute(&sql, args![age]).await? == BATCH {}
        }
        self.forget_silent_workers().await
    }
}
