//! Anthropic's Messages API.

use serde_json::{Value, json};

use super::draft::{Draft, Part, append};
use super::{OnText, cache_places, object, schema, text};
use crate::route::Route;
use crate::{Block, Request};

pub fn body(route: &Route, request: &Request, limit: u64) -> Value {
    let messages = request.messages.iter().map(|message| {
        let content = Value::from_iter(message.blocks.iter().map(block));
        json!({"role": message.role, "content": content})
    });
    let mut messages: Vec<Value> = messages.collect();
    cache_places(&mut messages).for_each(mark_cache);
    let mut body =
        json!({"model": route.id, "max_tokens": limit, "stream": true, "messages": messages});
    if !request.system.is_empty() {
        body["system"] = json!([{"type": "text", "text": request.system}]);
        mark_cache(&mut body["system"]);
    }
    if !request.tools.is_empty() {
        body["tools"] = Value::from_iter(request.tools.iter().map(|tool| {
            json!({"name": tool.name, "description": tool.description, "input_schema": tool.schema})
        }));
        mark_cache(&mut body["tools"]);
    }
    // Not a forced tool, which the newer models refuse.
    if let Some(output) = &request.output {
        let schema = schema::unbounded(&output.schema);
        body["output_config"] = json!({"format": {"type": "json_schema", "schema": schema}});
    }
    body
}

pub fn mark_cache(list: &mut Value) {
    if let Some(Value::Object(last)) = list.as_array_mut().and_then(|list| list.last_mut()) {
        last.insert("cache_control".into(), json!({"type": "ephemeral"}));
    }
}

fn block(block: &Block) -> Value {
    match block {
        Block::Text(text) => json!({"type": "text", "text": text}),
        Block::Call(call) => json!({
            "type": "tool_use", "id": call.id, "name": call.name, "input": object(&call.arguments),
        }),
        Block::Result(result) => json!({
            "type": "tool_result", "tool_use_id": result.id,
            "content": result.text, "is_error": result.is_error,
        }),
        Block::Private { value, .. } => value.clone(),
    }
}

pub fn read(event: &Value, draft: &mut Draft, on_text: OnText) {
    let place = event["index"].as_u64().unwrap_or_default();
    let (block, delta) = (&event["content_block"], &event["delta"]);
    match text(&event["type"]) {
        "message_start" => count(&event["message"]["usage"], draft),
        "content_block_start" => match text(&block["type"]) {
            "text" => draft.say(place, text(&block["text"]), on_text),
            "tool_use" => draft.open_call(place, text(&block["id"]), text(&block["name"])),
            "thinking" | "redacted_thinking" => _ = draft.private(place, block.clone()),
            _ => {}
        },
        "content_block_delta" => match text(&delta["type"]) {
            "text_delta" => draft.say(place, text(&delta["text"]), on_text),
            "input_json_delta" => draft.argue(place, text(&delta["partial_json"])),
            kind @ ("thinking_delta" | "signature_delta") => {
                let field = kind.trim_end_matches("_delta");
                if let Some(Part::Private(thinking)) = draft.parts.get_mut(&place) {
                    append(thinking, field, text(&delta[field]));
                }
            }
            _ => {}
        },
        "message_delta" => {
            draft.stop_for(&delta["stop_reason"]);
            count(&event["usage"], draft);
            draft.usage_is_final |= event["usage"]["output_tokens"].is_u64();
        }
        "message_stop" => draft.closed = true,
        _ => {}
    }
}

/// Each figure is a running total, and an event gives only some of them.
fn count(reported: &Value, draft: &mut Draft) {
    let usage = &mut draft.usage;
    for (field, total) in [
        ("input_tokens", &mut usage.input),
        ("cache_read_input_tokens", &mut usage.cache_read),
        ("cache_creation_input_tokens", &mut usage.cache_write),
        ("output_tokens", &mut usage.output),
    ] {
        *total = reported[field].as_u64().unwrap_or_default().max(*total);
    }
}
