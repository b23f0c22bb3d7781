//! One HTTP request, and reading its answer.

use nightmend_core::text::root_cause;
use reqwest::header::{CONTENT_TYPE, HeaderValue};
use reqwest::{Client, Response};

use crate::failure::{Cause, Failure};
use crate::route::Route;
use crate::wire::{Draft, OnText, Reader};

const MAX_ERROR_LEN: usize = 64 << 10;
/// An event carries as little as one token, in some hundreds of bytes.
const STREAM_BYTES_A_TOKEN: u64 = 2 << 10;
const STREAM_SLACK: u64 = 1 << 20;
const MAX_STREAM: u64 = 256 << 20;

pub enum Outcome {
    /// The model gave a reason for stopping.
    Whole(Draft),
    /// No model ran, so nothing is owed.
    Refused(Failure),
    /// A model may have run to its limit.
    Lost(Failure),
}

fn broken(error: reqwest::Error) -> Failure {
    if error.is_timeout() && !error.is_connect() {
        return Failure::passing("it stayed silent for longer than `model.silence_seconds`");
    }
    Failure::passing(root_cause(&error.without_url()))
}

pub async fn exchange(
    client: &Client,
    route: &Route,
    body: &str,
    output_tokens: u64,
    on_text: OnText<'_>,
) -> Outcome {
    let mut request = client.post(route.url.clone()).header(CONTENT_TYPE, "application/json");
    for (name, value) in route.headers(body) {
        let Ok(mut value) = HeaderValue::try_from(value) else { continue };
        value.set_sensitive(true);
        request = request.header(name, value);
    }
    let mut response = match request.body(body.to_owned()).send().await {
        Ok(response) => response,
        Err(error) if error.is_connect() || error.is_builder() => {
            return Outcome::Refused(broken(error));
        }
        Err(error) => return Outcome::Lost(broken(error)),
    };
    let (status, headers) = (response.status(), response.headers().clone());
    if !status.is_success() {
        let text = start_of(&mut response, MAX_ERROR_LEN).await;
        return Outcome::Refused(Failure::of_response(status.as_u16(), &headers, &text));
    }
    let longest = output_tokens.saturating_mul(STREAM_BYTES_A_TOKEN).min(MAX_STREAM);
    let longest = (longest + STREAM_SLACK) as usize;
    let mut reader = Reader::new(route.provider);
    let read = match headers.get(CONTENT_TYPE).and_then(|kind| kind.to_str().ok()) {
        Some(kind) if kind.starts_with("text/html") => {
            return Outcome::Refused(Failure::new(Cause::Address, "a web page came back"));
        }
        Some(kind) if kind.starts_with("application/json") => {
            reader.unstreamed(&start_of(&mut response, longest).await, on_text)
        }
        _ => stream(&mut response, &mut reader, longest, on_text).await,
    };
    match read {
        Err(failure) => Outcome::Lost(failure),
        Ok(()) if reader.draft.stop.is_some() => Outcome::Whole(reader.draft),
        Ok(()) => Outcome::Lost(Failure::passing("the reply broke off")),
    }
}

async fn start_of(response: &mut Response, longest: usize) -> String {
    let mut bytes = Vec::new();
    while bytes.len() < longest
        && let Ok(Some(chunk)) = response.chunk().await
    {
        bytes.extend_from_slice(&chunk);
    }
    String::from_utf8_lossy(&bytes).into_owned()
}

async fn stream(
    response: &mut Response,
    reader: &mut Reader,
    longest: usize,
    on_text: OnText<'_>,
) -> Result<(), Failure> {
    let mut received = 0;
    while !reader.draft.closed {
        let chunk = match response.chunk().await {
            Ok(Some(chunk)) => chunk,
            Err(error) if reader.draft.stop.is_none() => return Err(broken(error)),
            // After the reason for stopping, only the usage can be missing.
            Ok(None) | Err(_) => return reader.end(on_text),
        };
        received += chunk.len();
        if received > longest {
            return Err(Failure::passing("the reply ran far past `model.output_tokens`"));
        }
        reader.feed(&chunk, on_text)?;
    }
    Ok(())
}
