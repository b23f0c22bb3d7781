//! The providers' formats: bodies going out, and streams coming in.

mod anthropic;
mod bedrock;
mod draft;
mod openai;
mod schema;
#[cfg(test)]
mod tests;

use std::collections::BTreeMap;
use std::num::NonZeroUsize;

use aws_smithy_eventstream::frame::{DecodedFrame, MessageFrameDecoder};
use aws_smithy_types::event_stream::Message;
use bytes::BytesMut;
pub use draft::Draft;
use serde_json::Value;
use sse_core::{SseDecoder, SseEvent};

use crate::Request;
use crate::failure::Failure;
use crate::route::{Provider, Route};

pub type OnText<'a> = &'a (dyn Fn(&str) + Send + Sync);

/// `request` has been tidied.
pub fn body(
    route: &Route,
    request: &Request,
    limit: u64,
    options: &BTreeMap<String, Value>,
) -> Value {
    let mut body = match route.provider {
        Provider::Anthropic => anthropic::body(route, request, limit),
        Provider::Bedrock => bedrock::body(route, request, limit),
        _ => openai::body(route, request, limit),
    };
    // It is the older name for the same limit, and some servers refuse both together.
    if options.get("max_tokens").is_some_and(Value::is_number) {
        merge(&mut body, "max_completion_tokens", &"".into());
    }
    options.iter().for_each(|(key, value)| merge(&mut body, key, value));
    body
}

fn merge(target: &mut Value, key: &str, value: &Value) {
    let Some(fields) = target.as_object_mut() else { return };
    match (fields.get_mut(key), value) {
        (Some(inner @ Value::Object(_)), Value::Object(more)) => {
            more.iter().for_each(|(key, value)| merge(inner, key, value));
        }
        _ if value == "" => drop(fields.shift_remove(key)),
        _ => drop(fields.insert(key.to_owned(), value.clone())),
    }
}

/// Read back from the body, since the options can change it.
pub fn output_limit(body: &Value) -> Option<u64> {
    let places = ["/max_tokens", "/max_completion_tokens", "/inferenceConfig/maxTokens"];
    places.into_iter().filter_map(|place| body.pointer(place)?.as_u64()).max()
}

/// Where the cache is marked: at this request's end to write, and at the last one's to read.
fn cache_places(messages: &mut [Value]) -> impl Iterator<Item = &mut Value> {
    messages.iter_mut().rev().step_by(2).take(2).map(|message| &mut message["content"])
}

fn object(arguments: &str) -> Value {
    Value::Object(serde_json::from_str(arguments).unwrap_or_default())
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

/// Turns a stream's bytes into a draft.
pub struct Reader {
    pub draft: Draft,
    provider: Provider,
    events: SseDecoder,
    frames: MessageFrameDecoder,
    /// The part of a frame that has come so far.
    pending: BytesMut,
}

impl Reader {
    pub fn new(provider: Provider) -> Self {
        let (draft, frames, pending) = Default::default();
        // The caller limits the whole stream.
        Self { draft, provider, events: SseDecoder::with_limit(NonZeroUsize::MAX), frames, pending }
    }

    pub fn feed(&mut self, bytes: &[u8], on_text: OnText) -> Result<(), Failure> {
        if self.provider == Provider::Bedrock {
            let frames = self.frames(bytes)?;
            return frames.iter().try_for_each(|f| bedrock::read(f, &mut self.draft, on_text));
        }
        self.events(bytes).iter().try_for_each(|data| self.event(data, on_text))
    }

    /// The frames of AWS's event stream that these bytes complete.
    fn frames(&mut self, bytes: &[u8]) -> Result<Vec<Message>, Failure> {
        self.pending.extend_from_slice(bytes);
        let mut frames = Vec::new();
        loop {
            match self.frames.decode_frame(&mut self.pending) {
                Ok(DecodedFrame::Complete(frame)) => frames.push(frame),
                Ok(DecodedFrame::Incomplete) => return Ok(frames),
                Err(_) => return Err(Failure::passing("the reply's event stream is corrupt")),
            }
        }
    }

    /// The data of each server-sent event that these bytes complete. Its name is repeated in it.
    fn events(&mut self, mut bytes: &[u8]) -> Vec<String> {
        let data = |event| match event {
            Ok(SseEvent::Message(message)) => Some(message.data),
            _ => None,
        };
        std::iter::from_fn(|| self.events.next(&mut bytes)).filter_map(data).collect()
    }

    /// Some servers leave out the blank line after their last event.
    pub fn end(&mut self, on_text: OnText) -> Result<(), Failure> {
        let whole = |data: &&String| serde_json::from_str::<Value>(data).is_ok();
        self.events(b"\n\n").iter().filter(whole).try_for_each(|data| self.event(data, on_text))
    }

    /// An error under a 200, or the whole reply of a compatible server that does not stream.
    pub fn unstreamed(&mut self, body: &str, on_text: OnText) -> Result<(), Failure> {
        if body.starts_with("data:") {
            self.feed(body.as_bytes(), on_text)?;
            return self.end(on_text);
        }
        self.event(body, on_text)
    }

    fn event(&mut self, data: &str, on_text: OnText) -> Result<(), Failure> {
        self.draft.closed |= data.trim() == "[DONE]";
        if self.draft.closed || data.trim().is_empty() {
            return Ok(());
        }
        // Skipping it could leave a hole in the middle of a patch.
        let event: Value = serde_json::from_str(data)
            .map_err(|_| Failure::passing("a part of the reply is not JSON"))?;
        if !event["error"].is_null() {
            return Err(Failure::of_event("", &event));
        }
        match self.provider {
            Provider::Anthropic => anthropic::read(&event, &mut self.draft, on_text),
            _ => openai::read(&event, &mut self.draft, on_text)?,
        }
        Ok(())
    }
}
