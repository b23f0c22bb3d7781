//! A reply while it arrives.

use std::collections::BTreeMap;

use serde_json::Value;

use super::OnText;
use crate::failure::{Cause, Failure};
use crate::history::Ids;
use crate::{Block, Ending, ToolCall, Usage};

/// Blocks are kept by the place that the provider gives them.
#[derive(Default)]
pub struct Draft {
    pub(super) parts: BTreeMap<u64, Part>,
    /// OpenAI numbers calls apart from text, and not always faithfully.
    pub(super) call_places: BTreeMap<Option<u64>, u64>,
    pub(super) usage: Usage,
    pub(super) usage_is_final: bool,
    pub(super) refused: bool,
    pub stop: Option<String>,
    /// The provider said that nothing follows.
    pub closed: bool,
}

pub(super) enum Part {
    Text(String),
    Call(ToolCall),
    Private(Value),
}

/// Adds to a string field, which need not be there yet.
pub(super) fn append(object: &mut Value, field: &str, more: &str) {
    let Some(fields) = object.as_object_mut() else { return };
    match fields.entry(field).or_insert(Value::Null) {
        Value::String(text) => text.push_str(more),
        other => *other = more.into(),
    }
}

impl Draft {
    pub(super) fn say(&mut self, place: u64, more: &str, on_text: OnText) {
        if !more.is_empty()
            && let Part::Text(text) = self.parts.entry(place).or_insert(Part::Text(String::new()))
        {
            text.push_str(more);
            on_text(more);
        }
    }

    pub(super) fn open_call(&mut self, place: u64, id: &str, name: &str) {
        let call = ToolCall { id: id.into(), name: name.into(), arguments: String::new() };
        self.parts.insert(place, Part::Call(call));
    }

    pub(super) fn call(&mut self, place: u64) -> Option<&mut ToolCall> {
        match self.parts.get_mut(&place)? {
            Part::Call(call) => Some(call),
            _ => None,
        }
    }

    pub(super) fn argue(&mut self, place: u64, more: &str) {
        if let Some(call) = self.call(place) {
            call.arguments.push_str(more);
        }
    }

    pub(super) fn private(&mut self, place: u64, empty: Value) -> Option<&mut Value> {
        match self.parts.entry(place).or_insert(Part::Private(empty)) {
            Part::Private(value) => Some(value),
            _ => None,
        }
    }

    pub(super) fn stop_for(&mut self, reason: &Value) {
        if let Some(reason) = reason.as_str().filter(|reason| !reason.is_empty()) {
            self.stop = Some(reason.to_owned());
        }
    }

    /// All zeros is how some servers say that they do not count.
    pub fn reported_usage(&self) -> Option<Usage> {
        (self.usage_is_final && self.usage != Usage::default()).then_some(self.usage)
    }

    pub fn bytes(&self) -> u64 {
        let sizes = self.parts.values().map(|part| match part {
            Part::Text(text) => text.len(),
            Part::Call(call) => call.name.len() + call.arguments.len(),
            Part::Private(value) => value.to_string().len(),
        });
        sizes.sum::<usize>() as u64
    }

    pub fn finish(self, model: &str, mut ids: Ids) -> Result<(Vec<Block>, Ending), Failure> {
        let ending = match self.stop.as_deref().unwrap_or_default() {
            "max_tokens" | "length" | "model_length" => Ending::Truncated,
            "refusal" | "content_filter" | "content_filtered" | "guardrail_intervened" => {
                Ending::Refused
            }
            stop @ "model_context_window_exceeded" => {
                return Err(Failure::new(Cause::TooLong, stop));
            }
            stop @ ("pause_turn" | "error" | "malformed_tool_use" | "malformed_model_output") => {
                return Err(Failure::passing(format!("the reply stopped with `{stop}`")));
            }
            _ if self.refused => Ending::Refused,
            _ => Ending::Finished,
        };
        let blocks = self.parts.into_values().filter_map(|part| match part {
            Part::Text(text) => Some(Block::Text(text)),
            Part::Private(value) => Some(Block::Private { model: model.to_owned(), value }),
            Part::Call(_) if ending != Ending::Finished => None,
            Part::Call(ToolCall { id, name, arguments }) => {
                let arguments = if arguments.trim().is_empty() { "{}".into() } else { arguments };
                Some(Block::Call(ToolCall { id: ids.claim(&id), name, arguments }))
            }
        });
        Ok((blocks.collect(), ending))
    }
}
