//! Each job's events.

use nightmend_core::text::one_line;
use nightmend_core::{Event, EventKind, JobId, Lease, ProjectId, StoredEvent};
use serde_json::Value;

use crate::db::{Db, json};
use crate::{MAX_PAGE_SIZE, Result, Store, StoreError};

impl Store {
    pub async fn append_event(&self, lease: &Lease, event: &Event) -> Result<()> {
        let mut db = self.fenced(lease).await?;
        db.append_event(&lease.job, event).await?;
        db.commit().await
    }

    /// Passes a person's words to a job's agent, which takes them in at its next step.
    pub async fn guide(
        &self,
        project: &ProjectId,
        id: &JobId,
        actor: &str,
        message: &str,
    ) -> Result<()> {
        let mut db = self.transaction().await?;
        let job = db.lock_job(project, id).await?;
        if job.state.is_finished() || !job.is_agents() {
            return Err(StoreError::Conflict("only an unfinished job of the agent takes guidance"));
        }
        let description = format!("{actor} says: {}", one_line(message, 200));
        let payload =
            serde_json::json!({"message": message, "actor": actor, "description": description});
        db.append_event(id, &Event::new(EventKind::Guidance, payload)).await?;
        db.audit(project, "job.guide", id).await?;
        db.commit().await
    }

    /// Oldest first.
    pub async fn guidance(&self, job: &JobId) -> Result<Vec<String>> {
        let sql = "SELECT payload AS document FROM events WHERE job_id = $1 AND kind = 'guidance' ORDER BY number";
        let said: Vec<serde_json::Value> = self.documents(sql, args![job]).await?;
        Ok(said
            .iter()
            .filter_map(|payload| Some(payload["message"].as_str()?.to_owned()))
            .collect())
    }

    /// 0 if it has none.
    pub async fn last_event(&self, job: &JobId) -> Result<i64> {
        let row = self.row("SELECT event_count FROM jobs WHERE id = $1", args![job]).await?;
        row.ok_or_else(|| StoreError::not_found("job", job))?.get("event_count")
    }

    /// The events numbered above `after`, in order; at most the largest page of them.
    pub async fn events(
        &self,
        project: &ProjectId,
        job: &JobId,
        after: i64,
    ) -> Result<Vec<StoredEvent>> {
        let sql = "SELECT * FROM events WHERE project_id = $1 AND job_id = $2 AND number > $3 ORDER BY number LIMIT $4";
        self.read_rows(sql, args![project, job, after, MAX_PAGE_SIZE], |row| {
            Ok(StoredEvent {
                job: job.clone(),
                number: row.get("number")?,
                at: row.get("created_at")?,
                event: Event::new(row.word("kind")?, row.json("payload")?),
            })
        })
        .await
    }
}

impl Db {
    /// Numbers come from the job's own row. A sequence would leave gaps and commit out of order.
    pub(crate) async fn append_event(&mut self, job: &JobId, event: &Event) -> Result<()> {
        self.execute("UPDATE jobs SET event_count = event_count + 1 WHERE id = $1", args![job])
            .await?;
        let sql = "INSERT INTO events (job_id, number, project_id, kind, payload, created_at)
                   SELECT id, event_count, project_id, $2, $3, {now} FROM jobs WHERE id = $1";
        self.execute(sql, args![job, event.kind.as_str(), json(&event.payload)]).await
    }

    /// A job's diff blocks, each with what was decided of it.
    pub(crate) async fn blocks_of(&mut self, job: &JobId) -> Result<Vec<Value>> {
        let sql = "SELECT payload AS document FROM events WHERE job_id = $1 AND kind IN ('diff_block', 'block_status') ORDER BY number";
        let mut blocks: Vec<Value> = Vec::new();
        for mut said in self.documents::<Value>(sql, args![job]).await? {
            match blocks.iter_mut().find(|block| block["block_id"] == said["block_id"]) {
                Some(block) => block["status"] = said["status"].take(),
                None => blocks.push(said),
            }
        }
        Ok(blocks)
    }
}
