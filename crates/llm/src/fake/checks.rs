//! What each provider refuses in a request.

use std::collections::HashSet;

use axum::http::request::Parts;
use serde_json::Value;

use super::Provider;

pub type Verdict = Result<(), String>;

pub fn header<'a>(head: &'a Parts, name: &str) -> &'a str {
    head.headers.get(name).and_then(|value| value.to_str().ok()).unwrap_or_default()
}

pub fn require(holds: bool, flaw: &str) -> Verdict {
    if holds { Ok(()) } else { Err(flaw.to_owned()) }
}

fn items(list: &Value) -> &[Value] {
    list.as_array().map_or(&[], Vec::as_slice)
}

fn spoken(text: &Value) -> Verdict {
    require(text.as_str().is_some_and(|text| !text.trim().is_empty()), "a text is blank")
}

fn identifier(name: &Value, longest: usize) -> Result<&str, String> {
    let allowed = |byte: u8| byte.is_ascii_alphanumeric() || b"_-".contains(&byte);
    let valid = |text: &&str| (1..=longest).contains(&text.len()) && text.bytes().all(allowed);
    name.as_str().filter(valid).ok_or(format!("{name} is not a valid name or id"))
}

fn only_fields(body: &Value, known: &str) -> Verdict {
    let mut fields = body.as_object().ok_or("the body is not a JSON object")?.keys();
    let unknown = fields.find(|field| !known.split(' ').any(|name| name == *field));
    unknown.map_or(Ok(()), |field| Err(format!("`{field}` is not supported")))
}

fn occurrences(value: &Value, key: &str) -> usize {
    match value {
        Value::Array(list) => list.iter().map(|inner| occurrences(inner, key)).sum(),
        Value::Object(fields) => fields
            .iter()
            .map(|(name, inner)| usize::from(name == key) + occurrences(inner, key))
            .sum(),
        _ => 0,
    }
}

fn tool(name: &Value, schema: &Value) -> Verdict {
    identifier(name, 64)?;
    require(schema["type"] == "object", "a tool's schema is not of an object")
}

fn closed(schema: &Value) -> Verdict {
    require(schema["additionalProperties"] == false, "the output schema is open")
}

/// Each call is answered once, before anything else is said.
#[derive(Default)]
struct Pairing<'a> {
    seen: HashSet<&'a str>,
    open: HashSet<&'a str>,
}

impl<'a> Pairing<'a> {
    fn call(&mut self, role: &Value, id: &'a Value, name: &Value) -> Verdict {
        require(role == "assistant", "only the assistant calls tools")?;
        identifier(name, 64)?;
        let id = identifier(id, 40)?;
        self.open.insert(id);
        require(self.seen.insert(id), "two calls have one id")
    }

    fn result(&mut self, id: &Value) -> Verdict {
        require(self.open.remove(id.as_str().unwrap_or_default()), "a result has no call")
    }

    fn settled(&self) -> Verdict {
        require(self.open.is_empty(), "a call has no result right after it")
    }
}

pub fn check(provider: Provider, head: &Parts, body: &Value) -> Verdict {
    let model = provider.model().1;
    let path = match provider {
        Provider::Anthropic => "/v1/messages".into(),
        Provider::Bedrock => format!("/model/{}/converse-stream", model.replace(':', "%3A")),
        _ => "/v1/chat/completions".into(),
    };
    require(head.method == "POST" && head.uri.path() == path, "no such route")?;
    require(header(head, "content-type") == "application/json", "the body is not called JSON")?;
    let marks = occurrences(body, "cache_control") + occurrences(body, "cachePoint");
    let most_marks =
        if matches!(provider, Provider::OpenAi | Provider::Compatible) { 0 } else { 4 };
    require(marks <= most_marks, "too many cache breakpoints")?;
    if provider != Provider::Bedrock {
        require(body["model"] == model, "no such model")?;
        require(body["stream"] == true, "only streaming is scripted")?;
    }
    match provider {
        Provider::Anthropic => anthropic(body),
        Provider::Bedrock => bedrock(body),
        _ => chat(provider, body),
    }
}

/// The order of messages that Anthropic and Bedrock share.
fn alternate<'a>(
    messages: &'a Value,
    block: impl Fn(&'a Value, &Value, &mut Pairing<'a>) -> Verdict,
) -> Verdict {
    let mut pairing = Pairing::default();
    require(items(messages).len() % 2 == 1, "the last message is not the user's")?;
    for (message, role) in items(messages).iter().zip(["user", "assistant"].iter().cycle()) {
        require(message["role"] == *role, "roles do not alternate")?;
        require(!items(&message["content"]).is_empty(), "a message is empty")?;
        for one in items(&message["content"]) {
            block(one, &message["role"], &mut pairing)?;
            if *role == "user" && one["text"].is_string() {
                pairing.settled()?;
            }
        }
        if *role == "user" {
            pairing.settled()?;
        }
    }
    Ok(())
}

fn anthropic(body: &Value) -> Verdict {
    only_fields(
        body,
        "model max_tokens stream messages system tools output_config thinking metadata",
    )?;
    require(body["max_tokens"].as_u64() > Some(0), "max_tokens is required")?;
    items(&body["system"]).iter().try_for_each(|part| spoken(&part["text"]))?;
    items(&body["tools"]).iter().try_for_each(|one| tool(&one["name"], &one["input_schema"]))?;
    body.pointer("/output_config/format").map_or(Ok(()), |format| closed(&format["schema"]))?;
    alternate(&body["messages"], |block, role, pairing| match block["type"].as_str() {
        Some("text") => spoken(&block["text"]),
        Some("tool_use") => {
            require(block["input"].is_object(), "a call's input is not an object")?;
            pairing.call(role, &block["id"], &block["name"])
        }
        Some("tool_result") => {
            if block["is_error"] == true {
                spoken(&block["content"])?;
            }
            pairing.result(&block["tool_use_id"])
        }
        Some("thinking") => spoken(&block["signature"]),
        Some("redacted_thinking") => spoken(&block["data"]),
        _ => Err(format!("unknown block {block}")),
    })
}

fn bedrock(body: &Value) -> Verdict {
    let known =
        "messages system inferenceConfig toolConfig outputConfig additionalModelRequestFields";
    only_fields(body, known)?;
    body.get("inferenceConfig").map_or(Ok(()), |config| only_fields(config, "maxTokens"))?;
    let is_content = |part: &&Value| part.get("cachePoint").is_none();
    items(&body["system"]).iter().filter(is_content).try_for_each(|part| spoken(&part["text"]))?;
    let tools = items(&body["toolConfig"]["tools"]);
    require(body.get("toolConfig").is_none() || !tools.is_empty(), "toolConfig is empty")?;
    for spec in tools.iter().filter(is_content).map(|one| &one["toolSpec"]) {
        spoken(&spec["description"])?;
        tool(&spec["name"], &spec["inputSchema"]["json"])?;
    }
    if let Some(format) = body.pointer("/outputConfig/textFormat") {
        let schema = format["structure"]["jsonSchema"]["schema"].as_str().unwrap_or_default();
        closed(&serde_json::from_str(schema).map_err(|_| "the schema is not a JSON string")?)?;
    }
    alternate(&body["messages"], |block, role, pairing| {
        let (kind, inner) =
            block.as_object().and_then(|one| one.iter().next()).ok_or("no block")?;
        match kind.as_str() {
            "text" => spoken(inner),
            "toolUse" => {
                require(!tools.is_empty(), "toolConfig must be defined")?;
                require(inner["input"].is_object(), "a call's input is not an object")?;
                pairing.call(role, &inner["toolUseId"], &inner["name"])
            }
            "toolResult" => {
                spoken(&inner["content"][0]["text"])?;
                pairing.result(&inner["toolUseId"])
            }
            "cachePoint" | "reasoningContent" => Ok(()),
            _ => Err(format!("unknown block {block}")),
        }
    })
}

fn chat(provider: Provider, body: &Value) -> Verdict {
    let shared = "model messages stream stream_options tools response_format reasoning_effort";
    let own = match provider {
        Provider::OpenAi => "max_completion_tokens",
        _ => "max_completion_tokens max_tokens reasoning provider",
    };
    only_fields(body, &format!("{shared} {own}"))?;
    require(body.get("tools").is_none_or(|tools| !items(tools).is_empty()), "tools is empty")?;
    for function in items(&body["tools"]).iter().map(|one| &one["function"]) {
        tool(&function["name"], &function["parameters"])?;
    }
    if let Some(format) = body.pointer("/response_format/json_schema") {
        identifier(&format["name"], 64)?;
        if format["strict"] == true {
            closed(&format["schema"])?;
        }
    }
    let mut pairing = Pairing::default();
    require(!items(&body["messages"]).is_empty(), "messages is empty")?;
    for message in items(&body["messages"]) {
        let (role, content) = (&message["role"], &message["content"]);
        match role.as_str() {
            Some("tool") => pairing.result(&message["tool_call_id"])?,
            Some("system" | "user" | "assistant") => pairing.settled()?,
            _ => return Err(format!("unknown role {role}")),
        }
        if items(&message["tool_calls"]).is_empty() {
            spoken(content.pointer("/0/text").unwrap_or(content))?;
        }
        for call in items(&message["tool_calls"]) {
            let arguments = call["function"]["arguments"].as_str().unwrap_or_default();
            require(serde_json::from_str::<Value>(arguments).is_ok(), "arguments are not JSON")?;
            pairing.call(role, &call["id"], &call["function"]["name"])?;
        }
    }
    pairing.settled()
}
