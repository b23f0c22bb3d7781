//! A recorded script, replayed with no network, key or cost.

use nightmend_core::text::{Text, one_line};
use serde::Deserialize;
use serde_json::Value;

use crate::history::Ids;
use crate::{Block, Ending, LlmError, Reply, Request, Role, ToolCall};

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Script {
    turns: Vec<Turn>,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Turn {
    text: String,
    calls: Vec<Call>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Call {
    name: String,
    arguments: Option<Value>,
}

impl Script {
    pub fn read(path: &str) -> Result<Self, LlmError> {
        let unusable = |cause: &dyn std::fmt::Display| {
            let cause = one_line(&cause.to_string(), 200);
            LlmError::Misconfigured(format!(
                "cannot use the script {path}: {cause}; fix the file, or name another model"
            ))
        };
        let bytes = std::fs::read(path).map_err(|error| unusable(&error))?;
        let text = Text::decode(&bytes).map_err(|error| unusable(&format!("it {error}")))?;
        serde_json::from_str(&text.content).map_err(|error| unusable(&error))
    }

    /// The conversation says which turn is due, so a resumed job carries on where it was.
    pub fn reply(&self, model: &str, request: &Request, on_text: &dyn Fn(&str)) -> Reply {
        let played = request.messages.iter().filter(|message| message.role == Role::Assistant);
        let end = Turn { text: "The script has ended.".into(), calls: Vec::new() };
        let turn = self.turns.get(played.count()).unwrap_or(&end);
        let (mut blocks, mut ids) = (Vec::new(), Ids::taken_in(request));
        if !turn.text.is_empty() {
            on_text(&turn.text);
            blocks.push(Block::Text(turn.text.clone()));
        }
        blocks.extend(turn.calls.iter().map(|call| {
            let arguments = call.arguments.as_ref().map_or("{}".into(), Value::to_string);
            Block::Call(ToolCall { id: ids.claim(""), name: call.name.clone(), arguments })
        }));
        Reply {
            model: model.to_owned(),
            blocks,
            ending: Ending::Finished,
            usage: Default::default(),
            spent: Default::default(),
        }
    }
}
