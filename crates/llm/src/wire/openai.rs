//! Chat Completions, as OpenAI, OpenRouter and compatible servers speak it.

use serde_json::{Value, json};

use super::anthropic::mark_cache;
use super::draft::{Draft, append};
use super::{OnText, schema, text};
use crate::failure::Failure;
use crate::route::{Provider, Route};
use crate::{Block, Message, Request, ToolCall, Usage};

const REASONING_PLACE: u64 = 0;
const TEXT_PLACE: u64 = 1;

pub fn body(route: &Route, request: &Request, limit: u64) -> Value {
    let (mut messages, mut cache_places) = (Vec::new(), Vec::new());
    if !request.system.is_empty() {
        messages.push(json!({"role": "system", "content": request.system}));
        cache_places.push(0);
    }
    for (number, message) in request.messages.iter().enumerate() {
        spread(message, &mut messages);
        // The end of this request, and of the one before.
        if matches!(request.messages.len() - number, 1 | 3) {
            cache_places.push(messages.len().saturating_sub(1));
        }
    }
    for (place, message) in messages.iter_mut().enumerate() {
        if route.marks_cache() && cache_places.contains(&place) {
            message["content"] = json!([{"type": "text", "text": message["content"]}]);
            mark_cache(&mut message["content"]);
        }
    }
    let limit_name = match route.provider {
        Provider::OpenRouter => "max_tokens",
        _ => "max_completion_tokens",
    };
    let mut body = json!({
        "model": route.id, limit_name: limit, "messages": messages,
        "stream": true, "stream_options": {"include_usage": true},
    });
    if !request.tools.is_empty() {
        body["tools"] = Value::from_iter(request.tools.iter().map(|tool| {
            json!({"type": "function", "function": {
                "name": tool.name, "description": tool.description, "parameters": tool.schema,
            }})
        }));
    }
    if let Some(output) = &request.output {
        let (schema, strict) = schema::closed(&output.schema);
        body["response_format"] = json!({"type": "json_schema", "json_schema": {
            "name": output.name, "description": output.description,
            "schema": schema, "strict": strict,
        }});
    }
    body
}

/// Each result is a message of its own here.
fn spread(message: &Message, messages: &mut Vec<Value>) {
    let (mut texts, mut calls, mut details) = (Vec::new(), Vec::new(), Vec::new());
    for block in &message.blocks {
        match block {
            Block::Text(text) => texts.push(text.as_str()),
            Block::Call(call) => calls.push(json!({
                "id": call.id, "type": "function",
                "function": {"name": call.name, "arguments": call.arguments},
            })),
            Block::Result(result) => {
                let content = result.marked_text();
                messages
                    .push(json!({"role": "tool", "tool_call_id": result.id, "content": content}));
            }
            Block::Private { value, .. } => details.extend(value.as_array().into_iter().flatten()),
        }
    }
    if texts.is_empty() && calls.is_empty() {
        return;
    }
    let content = (!texts.is_empty()).then(|| texts.join("\n\n"));
    let mut spoken = json!({"role": message.role, "content": content});
    if !calls.is_empty() {
        spoken["tool_calls"] = calls.into();
    }
    if !details.is_empty() {
        spoken["reasoning_details"] = json!(details);
    }
    messages.push(spoken);
}

pub fn read(event: &Value, draft: &mut Draft, on_text: OnText) -> Result<(), Failure> {
    let choice = &event["choices"][0];
    if !choice["error"].is_null() {
        return Err(Failure::of_event("", choice));
    }
    let delta = choice.get("delta").unwrap_or(&choice["message"]);
    let list = |field: &str| delta[field].as_array().into_iter().flatten();
    list("reasoning_details").for_each(|detail| reason(detail, draft));
    draft.say(TEXT_PLACE, text(&delta["content"]), on_text);
    draft.say(TEXT_PLACE, text(&delta["refusal"]), on_text);
    draft.refused |= !text(&delta["refusal"]).is_empty();
    list("tool_calls").for_each(|fragment| call(fragment, draft));
    draft.stop_for(&choice["finish_reason"]);

    let number = |pointer| event.pointer(pointer).and_then(Value::as_u64);
    if let (Some(prompt), Some(output)) =
        (number("/usage/prompt_tokens"), number("/usage/completion_tokens"))
    {
        let cache_read = number("/usage/prompt_tokens_details/cached_tokens").unwrap_or(0);
        let cache_write = number("/usage/prompt_tokens_details/cache_write_tokens").unwrap_or(0);
        let input = prompt.saturating_sub(cache_read).saturating_sub(cache_write);
        draft.usage = Usage { input, cache_read, cache_write, output };
        draft.usage_is_final = draft.stop.is_some();
    }
    Ok(())
}

fn call(fragment: &Value, draft: &mut Draft) {
    let (index, function) = (fragment["index"].as_u64(), &fragment["function"]);
    let (id, name) = (text(&fragment["id"]), text(&function["name"]));
    // Some servers give every call the same index, or none; others repeat the name in each piece.
    let continues = |call: &mut ToolCall| {
        let unfinished = || serde_json::from_str::<Value>(&call.arguments).is_err();
        let bare = function["arguments"].is_null() || function["arguments"] == "";
        let repeated = name == call.name && (id.is_empty() || id == call.id);
        name.is_empty() || call.name.is_empty() || (repeated && (bare || unfinished()))
    };
    let known = draft.call_places.get(&index).copied();
    let place = known.filter(|place| draft.call(*place).is_some_and(continues));
    let place = place.unwrap_or_else(|| {
        let place = draft.parts.keys().next_back().map_or(0, |last| *last).max(TEXT_PLACE) + 1;
        draft.call_places.insert(index, place);
        draft.open_call(place, id, name);
        place
    });
    if let Some(call) = draft.call(place).filter(|call| call.name.is_empty()) {
        call.name = name.to_owned();
    }
    match &function["arguments"] {
        parsed @ Value::Object(_) => draft.argue(place, &parsed.to_string()),
        piece => draft.argue(place, text(piece)),
    }
}

/// A signature covers the whole of a thought, so its pieces are joined again.
fn reason(piece: &Value, draft: &mut Draft) {
    let Some(Value::Array(details)) = draft.private(REASONING_PLACE, json!([])) else { return };
    let continued = details.last_mut().filter(|last| {
        matches!(text(&piece["type"]), "reasoning.text" | "reasoning.summary")
            && (&last["type"], &last["index"]) == (&piece["type"], &piece["index"])
            && text(&last["signature"]).is_empty()
    });
    let Some(last) = continued else { return details.push(piece.clone()) };
    for field in ["text", "summary", "signature"] {
        if let Some(more) = piece[field].as_str() {
            append(last, field, more);
        }
    }
}
