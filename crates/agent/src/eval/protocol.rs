//! The frozen configuration of an evaluation.

use std::collections::BTreeMap;

use nightmend_config::Settings;
use nightmend_core::ToolSet;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::Suite;

/// All that a result depends on.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Protocol {
    pub version: String,
    pub model: String,
    pub tools: ToolSet,
    settings: Value,
    /// Each task's hash, by name.
    pub(super) tasks: BTreeMap<String, String>,
}

impl Protocol {
    pub fn new(suite: &Suite, settings: &Settings, tools: ToolSet, sandbox: &str) -> Self {
        Self {
            version: env!("CARGO_PKG_VERSION").to_owned(),
            model: settings.model.name.clone().unwrap_or_default(),
            tools,
            settings: json!({"agent": settings.agent, "model": settings.model, "sandbox": sandbox}),
            tasks: suite.tasks.iter().map(|task| (task.name.clone(), task.hash())).collect(),
        }
    }
}
