//! A turn, as each provider would send it.

use std::convert::Infallible;

use axum::body::Body;
use axum::response::Response;
use serde_json::{Value, json};

use super::credentials::KEY;
use super::{Provider, Turn};

#[derive(Clone, Copy, PartialEq)]
enum End {
    Natural,
    Calling,
    Limit,
    Error,
}

struct Call {
    id: String,
    name: String,
    arguments: String,
}

struct Answer {
    text: String,
    calls: Vec<Call>,
    end: End,
}

pub fn error(provider: Provider, status: u16, message: &str) -> Response {
    let kind = if status < 500 { "invalid_request_error" } else { "api_error" };
    let body = match provider {
        Provider::Anthropic => {
            json!({"type": "error", "error": {"type": kind, "message": message}})
        }
        Provider::Bedrock => json!({"message": message}),
        Provider::OpenRouter => json!({"error": {"code": status, "message": message}}),
        _ => json!({"error": {"type": kind, "message": message, "code": null}}),
    };
    let response = Response::builder().status(status).header("content-type", "application/json");
    let response = match status {
        429 => response.header("retry-after-ms", "20"),
        300..400 => response.header("location", "/elsewhere"),
        _ => response,
    };
    response.body(body.to_string().into()).unwrap()
}

/// `number` counts requests, and keeps call ids apart.
pub async fn play(provider: Provider, turn: Turn, number: usize) -> Response {
    let is_cut = matches!(turn, Turn::Cut);
    let (text, calls, end) = match turn {
        Turn::Say(text) => (text, Vec::new(), End::Natural),
        Turn::Calls(calls) => {
            let calls = calls.into_iter().map(|(name, arguments)| (name, arguments.to_string()));
            (String::new(), calls.collect(), End::Calling)
        }
        Turn::RawCall(name, arguments) => (String::new(), vec![(name, arguments)], End::Calling),
        Turn::Truncated(name) => (String::new(), vec![(name, r#"{"path":"a"#.into())], End::Limit),
        Turn::Cut => ("This reply never reaches its end. ".repeat(4), Vec::new(), End::Natural),
        Turn::StreamError => ("So far".into(), Vec::new(), End::Error),
        Turn::Status(401) => return error(provider, 401, &format!("Incorrect key:\n{KEY}")),
        Turn::Status(status) => return error(provider, status, "A scripted failure."),
        Turn::Hang => return std::future::pending().await,
    };
    let calls = calls.into_iter().enumerate().map(|(place, (name, arguments))| Call {
        id: format!("tool_{number}_{place}"),
        name,
        arguments,
    });
    let answer = Answer { text, calls: calls.collect(), end };
    let (kind, mut bytes) = match provider {
        Provider::Anthropic => ("text/event-stream", anthropic(&answer).into_bytes()),
        Provider::Bedrock => ("application/vnd.amazon.eventstream", bedrock(&answer)),
        _ => ("text/event-stream", chat(provider, &answer).into_bytes()),
    };
    if is_cut {
        bytes.truncate(bytes.len() / 2);
    }
    // Chunks end in the middle of events and of characters.
    let chunks: Vec<_> =
        bytes.chunks(61).map(|chunk| Ok::<_, Infallible>(chunk.to_vec())).collect();
    let body = Body::from_stream(futures_util::stream::iter(chunks));
    Response::builder().header("content-type", kind).body(body).unwrap()
}

fn pieces(text: &str) -> Vec<String> {
    let characters: Vec<char> = text.chars().collect();
    characters.chunks((characters.len() / 40).max(5)).map(String::from_iter).collect()
}

fn reason(end: End, [natural, calling, limit]: [&str; 3]) -> &str {
    match end {
        End::Calling => calling,
        End::Limit => limit,
        End::Natural | End::Error => natural,
    }
}

fn anthropic(answer: &Answer) -> String {
    let usage = json!({"input_tokens": 100, "cache_read_input_tokens": 50, "output_tokens": 1});
    let mut events = vec![
        json!({"type": "message_start", "message": {"role": "assistant", "usage": usage}}),
        json!({"type": "ping"}),
    ];
    let text = (json!({"type": "text", "text": ""}), "text_delta", "text", &answer.text);
    let calls = answer.calls.iter().map(|call| {
        let start = json!({"type": "tool_use", "id": call.id, "name": call.name, "input": {}});
        (start, "input_json_delta", "partial_json", &call.arguments)
    });
    let blocks = (!answer.text.is_empty()).then_some(text).into_iter().chain(calls);
    for (index, (start, kind, field, whole)) in blocks.enumerate() {
        events.push(json!({"type": "content_block_start", "index": index, "content_block": start}));
        events.extend(pieces(whole).into_iter().map(|piece| {
            let delta = json!({"type": kind, field: piece});
            json!({"type": "content_block_delta", "index": index, "delta": delta})
        }));
        events.push(json!({"type": "content_block_stop", "index": index}));
    }
    if answer.end == End::Error {
        let error = json!({"type": "overloaded_error", "message": "Overloaded"});
        events.push(json!({"type": "error", "error": error}));
    } else {
        let delta =
            json!({"stop_reason": reason(answer.end, ["end_turn", "tool_use", "max_tokens"])});
        events
            .push(json!({"type": "message_delta", "delta": delta, "usage": {"output_tokens": 20}}));
        events.push(json!({"type": "message_stop"}));
    }
    let named =
        |event: &Value| format!("event: {}\ndata: {event}\n\n", event["type"].as_str().unwrap());
    events.iter().map(named).collect()
}

fn chat(provider: Provider, answer: &Answer) -> String {
    let chunk = |delta: Value, finish: Option<&str>| {
        let choice = json!({"index": 0, "delta": delta, "finish_reason": finish});
        json!({"object": "chat.completion.chunk", "choices": [choice], "usage": null})
    };
    let mut events = vec![chunk(json!({"role": "assistant", "content": null}), None)];
    events.extend(pieces(&answer.text).iter().map(|piece| chunk(json!({"content": piece}), None)));
    for (index, call) in answer.calls.iter().enumerate() {
        let function = json!({"name": call.name, "arguments": ""});
        let start =
            json!({"index": index, "id": call.id, "type": "function", "function": function});
        let rest = pieces(&call.arguments).into_iter();
        let rest = rest.map(|piece| json!({"index": index, "function": {"arguments": piece}}));
        let fragments = [start].into_iter().chain(rest);
        events.extend(fragments.map(|fragment| chunk(json!({"tool_calls": [fragment]}), None)));
    }
    if answer.end == End::Error {
        events.push(json!({"error": {"type": "server_error", "message": "Overloaded"}}));
    } else {
        let calling = if provider == Provider::Compatible { "stop" } else { "tool_calls" };
        events.push(chunk(json!({}), Some(reason(answer.end, ["stop", calling, "length"]))));
        events.push(json!({"choices": [], "usage": {
            "prompt_tokens": 150, "completion_tokens": 20,
            "prompt_tokens_details": {"cached_tokens": 50},
        }}));
    }
    let comment = if provider == Provider::OpenRouter { ": OPENROUTER PROCESSING\n\n" } else { "" };
    let data: String = events.iter().map(|event| format!("data: {event}\n\n")).collect();
    format!("{comment}{data}data: [DONE]\n\n")
}

pub fn frame(message_type: &str, kind: &str, payload: &Value) -> Vec<u8> {
    let mut headers = Vec::new();
    for (name, value) in [
        (&*format!(":{message_type}-type"), kind),
        (":content-type", "application/json"),
        (":message-type", message_type),
    ] {
        headers.push(name.len() as u8);
        headers.extend(name.bytes().chain([7]));
        headers.extend((value.len() as u16).to_be_bytes().into_iter().chain(value.bytes()));
    }
    let payload = payload.to_string();
    let lengths = [16 + headers.len() + payload.len(), headers.len()];
    let mut frame: Vec<u8> = lengths.iter().flat_map(|n| (*n as u32).to_be_bytes()).collect();
    frame.extend(crc32fast::hash(&frame).to_be_bytes());
    frame.extend(headers.into_iter().chain(payload.bytes()));
    frame.extend(crc32fast::hash(&frame).to_be_bytes());
    frame
}

fn bedrock(answer: &Answer) -> Vec<u8> {
    let mut bytes = Vec::new();
    let mut send = |kind: &str, payload: Value| bytes.extend(frame("event", kind, &payload));
    send("messageStart", json!({"role": "assistant"}));
    // A text block has no start of its own.
    for piece in pieces(&answer.text) {
        send("contentBlockDelta", json!({"contentBlockIndex": 0, "delta": {"text": piece}}));
    }
    send("contentBlockStop", json!({"contentBlockIndex": 0}));
    for (call, index) in answer.calls.iter().zip(1..) {
        let start = json!({"toolUse": {"toolUseId": call.id, "name": call.name}});
        send("contentBlockStart", json!({"contentBlockIndex": index, "start": start}));
        for piece in pieces(&call.arguments) {
            let delta = json!({"toolUse": {"input": piece}});
            send("contentBlockDelta", json!({"contentBlockIndex": index, "delta": delta}));
        }
        send("contentBlockStop", json!({"contentBlockIndex": index}));
    }
    if answer.end == End::Error {
        bytes.extend(frame("exception", "throttlingException", &json!({"message": "Overloaded"})));
    } else {
        let stop = reason(answer.end, ["end_turn", "tool_use", "max_tokens"]);
        send("messageStop", json!({"stopReason": stop}));
        let usage = json!({"inputTokens": 100, "cacheReadInputTokens": 50, "outputTokens": 20});
        send("metadata", json!({"usage": usage, "metrics": {"latencyMs": 1}}));
    }
    bytes
}
