//! What a job says while it runs. Events are appended per job with gapless numbers.

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use utoipa::ToSchema;

use crate::ids::JobId;
use crate::time::Millis;

word_enum! {
    /// From `triage_phase` on, the names and payloads are those of CypherFix's WebSockets.
    EventKind {
        Retrying = "retrying",
        Parked = "parked",
        Resumed = "resumed",
        /// What a person said to the agent.
        Guidance = "guidance",
        TriagePhase = "triage_phase",
        /// Declared for CypherFix's clients, and never sent.
TriageFinding = "triage_finding",
        TriageComplete = "triage_complete",
        CodefixPhase = "codefix_phase",
        CodefixComplete = "codefix_complete",
        /// Never sent either.
FixPlan = "fix_plan",
        Thinking = "thinking",
        ThinkingChunk = "thinking_chunk",
        ToolStart = "tool_start",
        ToolComplete = "tool_complete",
        DiffBlock = "diff_block",
        BlockStatus = "block_status",
        PrCreated = "pr_created",
        Error = "error",
        Stopped = "stopped",
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Event {
    #[serde(rename = "type")]
    pub kind: EventKind,
    pub payload: Value,
}

impl Event {
    pub fn new(kind: EventKind, payload: Value) -> Self {
        Self { kind, payload }
    }

    pub fn triage_phase(phase: &str, description: &str, progress: u8) -> Self {
        let payload = json!({"phase": phase, "description": description, "progress": progress});
        Self::new(EventKind::TriagePhase, payload)
    }

    pub fn codefix_phase(phase: &str, description: &str) -> Self {
        Self::new(EventKind::CodefixPhase, json!({"phase": phase, "description": description}))
    }

    pub fn error(message: &str, recoverable: bool) -> Self {
        Self::new(EventKind::Error, json!({"message": message, "recoverable": recoverable}))
    }

    /// The line that a person watching the job should see, if any.
    pub fn description(&self) -> Option<&str> {
        self.payload.get("description")?.as_str()
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct StoredEvent {
    pub job: JobId,
    /// Counts from 1 within the job.
    pub number: i64,
    pub at: Millis,
    #[serde(flatten)]
    pub event: Event,
}
