//! A conversation, in no provider's format.

use nightmend_core::Spend;
use serde::{Deserialize, Serialize};
use serde_json::Value;

/// Every provider takes these as they are serialised.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Role {
    User,
    Assistant,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Message {
    pub role: Role,
    pub blocks: Vec<Block>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Block {
    Text(String),
    Call(ToolCall),
    Result(ToolResult),
    /// Thinking or reasoning details, replayed verbatim, and only to the model that wrote it.
    /// Whoever changes an earlier part of the conversation must remove these from the rest.
    Private {
        model: String,
        value: Value,
    },
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct ToolCall {
    pub id: String,
    pub name: String,
    /// JSON as the model wrote it, so possibly invalid.
    pub arguments: String,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct ToolResult {
    pub id: String,
    pub text: String,
    pub is_error: bool,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Schema {
    pub name: String,
    pub description: String,
    pub schema: Value,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Request {
    pub system: String,
    pub messages: Vec<Message>,
    pub tools: Vec<Schema>,
    /// Constrains the reply, which arrives as [`Block::Text`].
    pub output: Option<Schema>,
}

/// Only a finished reply holds calls.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Ending {
    Finished,
    Truncated,
    Refused,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Usage {
    /// Neither read from the cache nor written to it.
    pub input: u64,
    pub cache_read: u64,
    pub cache_write: u64,
    pub output: u64,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Reply {
    /// As the settings name it: the fallback, if that answered.
    pub model: String,
    pub blocks: Vec<Block>,
    pub ending: Ending,
    pub usage: Usage,
    /// Includes the tries that failed.
    pub spent: Spend,
}

impl ToolResult {
    /// For a format that has no flag for a failure. A JSON result says so itself.
    pub(crate) fn marked_text(&self) -> String {
        let says_so = self.text.starts_with("Error") || self.text.starts_with('{');
        format!("{}{}", if self.is_error && !says_so { "Error: " } else { "" }, self.text)
    }
}
