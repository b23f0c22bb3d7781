//! Notices, stored in the transaction that caused them and sent afterwards, at least once.

use std::time::Duration;

use nightmend_core::ProjectId;
use nightmend_core::time::Millis;
use serde::{Deserialize, Serialize};

use crate::db::{Db, any_of, json};
use crate::{Result, Store};

/// The ways out. Each has its own progress, so one's outage does not hold up another.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Sink {
    Broker,
    Webhook,
    /// It gets only the morning reports.
    Slack,
}

impl Sink {
    fn column(self) -> &'static str {
        match self {
            Self::Broker => "broker_due",
            Self::Webhook => "webhook_due",
            Self::Slack => "slack_due",
        }
    }
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Notice {
    /// The same each time that it is sent again.
    pub id: String,
    /// Such as `job.done`.
    #[serde(rename = "type")]
    pub topic: String,
    pub project: ProjectId,
    pub at: Millis,
    pub data: serde_json::Value,
}

impl Notice {
    pub fn new(topic: &str, project: &ProjectId, data: serde_json::Value) -> Self {
        let id = uuid::Uuid::now_v7().to_string();
        Self {
            id,
            topic: topic.to_owned(),
            project: project.clone(),
            at: nightmend_core::time::now(),
            data,
        }
    }

    pub fn routing_key(&self) -> String {
        format!("{}.{}", self.topic, self.project)
    }
}

pub(crate) const MORNING_TOPIC: &str = "report.morning";

impl Store {
    /// The oldest notices that are due. No other process gets them for the length of `hold`.
    pub async fn claim_notices(
        &self,
        sink: Sink,
        limit: u32,
        hold: Duration,
    ) -> Result<Vec<Notice>> {
        let due = sink.column();
        let sql = format!(
            "UPDATE outbox SET {due} = {{now}} + $2 WHERE id IN (
                 SELECT id FROM outbox WHERE {due} <= {{now}} ORDER BY id LIMIT $1 {{skip_locked}})
             RETURNING document"
        );
        let mut notices: Vec<Notice> = self.documents(&sql, args![limit, hold]).await?;
        notices.sort_by(|a, b| a.id.cmp(&b.id));
        Ok(notices)
    }

    /// A notice goes once it has been sent by every way that is `in_use`.
    pub async fn mark_sent(&self, sink: Sink, in_use: &[Sink], notices: &[Notice]) -> Result<()> {
        let mut args = args![];
        let these = any_of("id", notices.iter().map(|notice| &notice.id), &mut args);
        let others = in_use.iter().filter(|other| **other != sink);
        let rest_done: String =
            others.map(|other| format!(" AND {} IS NULL", other.column())).collect();
        let mut db = self.transaction().await?;
        if !rest_done.is_empty() {
            let sql = format!("UPDATE outbox SET {} = NULL WHERE {these}", sink.column());
            db.execute(&sql, args.clone()).await?;
        }
        db.execute(&format!("DELETE FROM outbox WHERE {these}{rest_done}"), args).await?;
        db.commit().await
    }

    /// Puts off a notice that was refused, for as long again as it has waited, up to `longest`.
    pub async fn put_off(&self, sink: Sink, notice: &Notice, longest: Duration) -> Result<()> {
        let sql = format!(
            "UPDATE outbox SET {} = {{now}} + 1000
                 + CASE WHEN {{now}} - created_at < $2 THEN {{now}} - created_at ELSE $2 END
             WHERE id = $1",
            sink.column()
        );
        self.execute(&sql, args![&notice.id, longest]).await
    }
}

impl Db {
    pub(crate) async fn announce(
        &mut self,
        topic: &str,
        project: &ProjectId,
        data: impl Serialize,
    ) -> Result<()> {
        let notice = Notice::new(topic, project, serde_json::json!(data));
        let sql =
            "INSERT INTO outbox (id, document, broker_due, webhook_due, slack_due, created_at)
                   VALUES ($1, $2, 0, 0, $3, {now})";
        self.execute(
            sql,
            args![&notice.id, json(&notice), (topic == MORNING_TOPIC).then_some(0_i64)],
        )
        .await
    }
}
