//! Decision requests: what a job asks a person before it parks, and the answer that resumes it.

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::ids::{JobId, ProjectId, RequestId};
use crate::time::Millis;

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct Question {
    /// Names exactly what is asked. Within a job, one answer settles every question with this key.
    pub key: String,
    pub summary: String,
    pub choices: Vec<String>,
    /// What the person needs in order to choose.
    pub detail: serde_json::Value,
    /// The keys of the holds that the answer releases or keeps.
    #[serde(default)]
    pub holds: Vec<String>,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct Answer {
    pub choice: String,
    pub note: String,
    pub actor: String,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct DecisionRequest {
    pub id: RequestId,
    pub project: ProjectId,
    pub job: JobId,
    pub question: Question,
    pub answer: Option<Answer>,
    pub created_at: Millis,
}

impl Question {
    /// The checkpoint under which the job finds its answer.
    pub fn checkpoint(&self) -> String {
        format!("answer {}", crate::digest::key([&self.key]))
    }
}
