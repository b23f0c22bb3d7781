//! Whether the database answers, and dropping what is old.

use std::time::Duration;

use crate::{Result, Store};

/// Rows deleted by one statement, so that none holds its locks for long.
const BATCH: u64 = 2_000;

impl Store {
    pub async fn ping(&self) -> Result<()> {
        self.rows("SELECT version FROM schema_versions", args![]).await.map(drop)
    }

    /// Drops finished jobs with their events, unsent notices, and the logs and patches of
    /// candidates that were superseded undecided, once they are this old.
    pub async fn prune(&self, age: Duration) -> Result<()> {
        let undecided = "state = 'superseded'
            AND NOT EXISTS (SELECT 1 FROM approvals WHERE candidate_id = candidates.id) AND created_at";
        for (table, time) in
            [("jobs", "finished_at"), ("outbox", "created_at"), ("candidates", undecided)]
        {
            let sql = format!(
                "DELETE FROM {table} WHERE id IN (SELECT id FROM {table} WHERE {time} <= {{now}} - $1 LIMIT {BATCH})"
            );
            while self.rows_changed(&sql, args![age]).await? == BATCH {}
        }
        self.forget_silent_workers().await
    }
}
