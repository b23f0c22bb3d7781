//! Makes any history one that every provider accepts.
//!
//! What a message becomes never depends on later turns, so caches and signed thinking stay valid.

use std::collections::HashSet;

use crate::{Block, Message, Request, Role, ToolCall, ToolResult};

/// OpenAI's limit, which is the tightest.
const MAX_ID_LEN: usize = 40;
const MAX_NAME_LEN: usize = 64;

fn is_plain(c: char) -> bool {
    c.is_ascii_alphanumeric() || matches!(c, '_' | '-')
}

/// Hands out call ids that are unique, and valid everywhere.
#[derive(Default)]
pub struct Ids(HashSet<String>);

impl Ids {
    pub fn taken_in(request: &Request) -> Self {
        Self(blocks_of(request).filter_map(as_call).map(|call| call.id.clone()).collect())
    }

    pub fn claim(&mut self, wanted: &str) -> String {
        let valid = (1..=MAX_ID_LEN).contains(&wanted.len()) && wanted.chars().all(is_plain);
        let (mut id, mut number) = (valid.then(|| wanted.to_owned()), self.0.len());
        loop {
            if let Some(id) = id.filter(|id| self.0.insert(id.clone())) {
                return id;
            }
            number += 1;
            id = Some(format!("call_{number}"));
        }
    }
}

fn blocks_of(request: &Request) -> impl Iterator<Item = &Block> {
    request.messages.iter().flat_map(|message| &message.blocks)
}

fn as_call(block: &Block) -> Option<&ToolCall> {
    match block {
        Block::Call(call) => Some(call),
        _ => None,
    }
}

/// Roles alternate, from the user to the user. Each call has an object for arguments, and its
/// result at the start of the next message. No text is blank.
pub fn tidy(request: &Request, model: &str) -> Request {
    let mut messages = alternating(request, model);
    let (mut ids, mut open) = (Ids::default(), Vec::new());
    for message in &mut messages {
        match message.role {
            Role::Assistant => open = mend_calls(&mut message.blocks, &mut ids),
            Role::User => answer(&mut message.blocks, std::mem::take(&mut open)),
        }
    }
    let system = if request.system.trim().is_empty() { "" } else { &request.system };
    Request {
        system: system.to_owned(),
        messages,
        tools: request.tools.clone(),
        output: request.output.clone(),
    }
}

fn alternating(request: &Request, model: &str) -> Vec<Message> {
    // Calls may only appear beside a list of tools, so without one they are told as text.
    let retold = request.tools.is_empty() && blocks_of(request).any(|b| as_call(b).is_some());
    let mut messages = vec![Message { role: Role::User, blocks: Vec::new() }];
    for message in &request.messages {
        let mut kept: Vec<(Role, Block)> = Vec::new();
        for block in &message.blocks {
            kept.push(match block {
                Block::Text(text) if text.trim().is_empty() => continue,
                Block::Private { model: writer, .. } if retold || writer != model => continue,
                Block::Call(ToolCall { name, arguments, .. }) if retold => {
                    (Role::Assistant, Block::Text(format!("Called {name} with {arguments}")))
                }
                Block::Text(_) => (message.role, block.clone()),
                Block::Result(_) => (Role::User, block.clone()),
                Block::Call(_) | Block::Private { .. } => (Role::Assistant, block.clone()),
            });
        }
        // A message may not end in thinking, as a truncated one can.
        while kept.pop_if(|(_, block)| matches!(block, Block::Private { .. })).is_some() {}
        for (role, block) in kept {
            match messages.last_mut() {
                Some(last) if last.role == role => last.blocks.push(block),
                _ => messages.push(Message { role, blocks: vec![block] }),
            }
        }
    }
    if messages.last().is_some_and(|last| last.role == Role::Assistant) {
        messages.push(Message { role: Role::User, blocks: Vec::new() });
    }
    messages
}

/// Returns each call's old id and its new one.
fn mend_calls(blocks: &mut [Block], ids: &mut Ids) -> Vec<(String, String)> {
    let mut open = Vec::new();
    for block in blocks {
        let Block::Call(call) = block else { continue };
        let id = ids.claim(&call.id);
        open.push((std::mem::replace(&mut call.id, id.clone()), id));
        call.name = call.name.chars().filter(|c| is_plain(*c)).take(MAX_NAME_LEN).collect();
        if call.name.is_empty() {
            call.name = "unnamed".into();
        }
        if serde_json::from_str::<serde_json::Map<_, _>>(&call.arguments).is_err() {
            call.arguments = serde_json::json!({"invalid_arguments": call.arguments}).to_string();
        }
    }
    open
}

fn answer(blocks: &mut Vec<Block>, open: Vec<(String, String)>) {
    let mut rest = std::mem::take(blocks);
    for (old, id) in open {
        let place = rest.iter().position(|block| matches!(block, Block::Result(r) if r.id == old));
        let (text, is_error) = match place.map(|place| rest.remove(place)) {
            Some(Block::Result(found)) if found.text.trim().is_empty() => {
                ("(no output)".into(), found.is_error)
            }
            Some(Block::Result(found)) => (found.text, found.is_error),
            _ => ("The call was not run.".into(), true),
        };
        blocks.push(Block::Result(ToolResult { id, text, is_error }));
    }
    blocks.extend(rest.into_iter().map(|block| match block {
        Block::Result(stray) => Block::Text(format!("A tool answered: {}", stray.text)),
        other => other,
    }));
    if blocks.is_empty() {
        blocks.push(Block::Text("Continue.".into()));
    }
}

/// The bytes of a request that count against the window.
pub fn size(request: &Request) -> u64 {
    let schemas = request.tools.iter().chain(&request.output);
    let schemas = schemas.map(|schema| schema.description.len() + schema.schema.to_string().len());
    let blocks = blocks_of(request).map(|block| match block {
        Block::Text(text) | Block::Result(ToolResult { text, .. }) => text.len(),
        Block::Call(call) => call.name.len() + call.arguments.len(),
        // Mostly a signature, and providers leave old thinking out.
        Block::Private { .. } => 0,
    });
    (request.system.len() + schemas.chain(blocks).sum::<usize>()) as u64
}
