//! What other systems are told, through the broker's exchange and the webhook.

use nightmend_core::ids::ProjectId;
use nightmend_core::time::Millis;
use serde::{Deserialize, Serialize};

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
