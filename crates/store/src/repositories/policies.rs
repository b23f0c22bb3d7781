//! Each project's policy.

use nightmend_config::Policy;
use nightmend_core::ProjectId;
use serde::de::DeserializeOwned;
use serde_json::{Map, Value};

use crate::db::{Db, json};
use crate::{Result, Store, StoreError};

impl Store {
    pub async fn policy(&self, project: &ProjectId) -> Result<Policy> {
        self.connection().await?.policy(project).await
    }

    /// Changes these keys and no others, so that two admins do not undo each other.
    pub async fn change_policy(
        &self,
        project: &ProjectId,
        changes: &Map<String, Value>,
    ) -> Result<Policy> {
        let mut db = self.transaction().await?;
        let policy = db.lock_policy(project).await?.with(changes)?;
        // Only what somebody chose is stored, so that it can be told from a default.
        let (mut chosen, all): (Map<String, Value>, _) =
            (db.read_policy(project, "").await?, serde_json::json!(policy));
        chosen.extend(changes.keys().map(|key| (key.clone(), all[key].clone())));
        db.execute("UPDATE projects SET policy = $2 WHERE id = $1", args![project, json(&chosen)])
            .await?;
        db.audit(project, "policy.set", json(changes)).await?;
        if policy.publish {
            // What was approved while it was off, or held back by a cap, may go now.
            let sql = "UPDATE repositories SET sync_at = 0 WHERE kind = 'url' AND id IN (
                           SELECT repository_id FROM candidates WHERE project_id = $1 AND state = 'approved')";
            db.execute(sql, args![project]).await?;
        }
        db.commit().await.map(|()| policy)
    }
}

impl Db {
    pub(crate) async fn policy(&mut self, project: &ProjectId) -> Result<Policy> {
        self.read_policy(project, "").await
    }

    /// The project's row is also the lock for whatever one at a time may do in a project.
    pub(crate) async fn lock_policy(&mut self, project: &ProjectId) -> Result<Policy> {
        self.read_policy(project, "{for_change}").await
    }

    async fn read_policy<T: DeserializeOwned>(
        &mut self,
        project: &ProjectId,
        lock: &str,
    ) -> Result<T> {
        let row = self
            .row(&format!("SELECT policy FROM projects WHERE id = $1 {lock}"), args![project])
            .await?;
        row.ok_or_else(|| StoreError::not_found("project", project))?.json("policy")
    }
}
