//! Bedrock's ConverseStream.

use aws_smithy_types::event_stream::Message;
use serde_json::{Value, json};

use super::draft::{Draft, append};
use super::{OnText, cache_places, object, schema, text};
use crate::failure::Failure;
use crate::route::Route;
use crate::{Block, Request, Schema, Usage};

pub fn body(route: &Route, request: &Request, limit: u64) -> Value {
    let mark_cache = |list: &mut Value| {
        if let Some(list) = list.as_array_mut().filter(|_| route.marks_cache()) {
            list.push(json!({"cachePoint": {"type": "default"}}));
        }
    };
    let messages = request.messages.iter().map(|message| {
        let content = Value::from_iter(message.blocks.iter().map(|one| block(route, one)));
        json!({"role": message.role, "content": content})
    });
    let mut messages: Vec<Value> = messages.collect();
    cache_places(&mut messages).for_each(mark_cache);
    let mut body = json!({"messages": messages, "inferenceConfig": {"maxTokens": limit}});
    if !request.system.is_empty() {
        body["system"] = json!([{"text": request.system}]);
        mark_cache(&mut body["system"]);
    }
    if !request.tools.is_empty() {
        let mut tools = Value::from_iter(request.tools.iter().map(|tool| {
            json!({"toolSpec": {
                "name": tool.name, "description": description(tool),
                "inputSchema": {"json": tool.schema},
            }})
        }));
        mark_cache(&mut tools);
        body["toolConfig"] = json!({"tools": tools});
    }
    if let Some(output) = &request.output {
        let schema = schema::unbounded(&output.schema).to_string();
        body["outputConfig"] = json!({"textFormat": {"type": "json_schema", "structure": {
            "jsonSchema": {
                "name": output.name, "description": description(output), "schema": schema,
            },
        }}});
    }
    body
}

/// An empty one is refused.
fn description(schema: &Schema) -> &str {
    if schema.description.is_empty() { &schema.name } else { &schema.description }
}

fn block(route: &Route, block: &Block) -> Value {
    match block {
        Block::Text(text) => json!({"text": text}),
        Block::Call(call) => json!({"toolUse": {
            "toolUseId": call.id, "name": call.name, "input": object(&call.arguments),
        }}),
        Block::Result(result) => {
            let mut said = json!({"toolUseId": result.id, "content": [{"text": result.text}]});
            // Only these two families take a status.
            let takes_status = route.id.contains("anthropic.") || route.id.contains("amazon.nova");
            if result.is_error && takes_status {
                said["status"] = "error".into();
            } else if result.is_error {
                said["content"] = json!([{"text": result.marked_text()}]);
            }
            json!({"toolResult": said})
        }
        Block::Private { value, .. } => json!({"reasoningContent": value}),
    }
}

pub fn header<'a>(frame: &'a Message, name: &str) -> &'a str {
    let header = frame.headers().iter().find(|header| header.name().as_str() == name);
    header.and_then(|header| header.value().as_string().ok()).map_or("", |value| value.as_str())
}

pub fn read(frame: &Message, draft: &mut Draft, on_text: OnText) -> Result<(), Failure> {
    let event = serde_json::from_slice::<Value>(frame.payload());
    match header(frame, ":message-type") {
        "exception" => {
            let event = event.unwrap_or_default();
            return Err(Failure::of_event(header(frame, ":exception-type"), &event));
        }
        "error" => return Err(Failure::passing(header(frame, ":error-message"))),
        _ => {}
    }
    let kind = header(frame, ":event-type");
    let event = match event {
        Err(_) if kind.starts_with("contentBlock") => {
            return Err(Failure::passing("a part of the reply is not JSON"));
        }
        event => event.unwrap_or_default(),
    };
    let place = event["contentBlockIndex"].as_u64().unwrap_or_default();
    let (call, delta) = (&event["start"]["toolUse"], &event["delta"]);
    match kind {
        "contentBlockStart" if call.is_object() => {
            draft.open_call(place, text(&call["toolUseId"]), text(&call["name"]));
        }
        "contentBlockDelta" => {
            draft.say(place, text(&delta["text"]), on_text);
            draft.argue(place, text(&delta["toolUse"]["input"]));
            reason(&delta["reasoningContent"], place, draft);
        }
        "messageStop" => draft.stop_for(&event["stopReason"]),
        "metadata" => {
            let number = |field| event["usage"][field].as_u64().unwrap_or_default();
            draft.usage = Usage {
                input: number("inputTokens"),
                cache_read: number("cacheReadInputTokens"),
                cache_write: number("cacheWriteInputTokens"),
                output: number("outputTokens"),
            };
            (draft.usage_is_final, draft.closed) = (true, draft.stop.is_some());
        }
        _ => {}
    }
    Ok(())
}

fn reason(piece: &Value, place: u64, draft: &mut Draft) {
    if piece["redactedContent"].is_string() {
        draft.private(place, piece.clone());
    }
    for field in ["text", "signature"] {
        if let Some(more) = piece[field].as_str()
            && let Some(thought) = draft.private(place, json!({"reasoningText": {"text": ""}}))
            && let Some(thought) = thought.get_mut("reasoningText")
        {
            append(thought, field, more);
        }
    }
}
