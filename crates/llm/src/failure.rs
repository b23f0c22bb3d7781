//! Why a try failed, and whether another can help.

use std::time::Duration;

use reqwest::header::HeaderMap;
use serde_json::Value;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Cause {
    Passing,
    TooLong,
    Credential,
    Credit,
    Address,
    Request,
}

#[derive(Debug, PartialEq)]
pub struct Failure {
    pub cause: Cause,
    /// Untrusted, and it may hold a key.
    pub said: String,
    pub wait: Option<Duration>,
}

/// No provider has a status of its own for this.
const TOO_LONG: [&str; 9] = [
    "context_length_exceeded",
    "context length",
    "context limit",
    "context size",
    "context window",
    "prompt is too long",
    "input is too long",
    "too many input tokens",
    "request_too_large",
];

impl Failure {
    pub fn new(cause: Cause, said: impl ToString) -> Self {
        Self { cause, said: said.to_string(), wait: None }
    }

    pub fn passing(said: impl ToString) -> Self {
        Self::new(Cause::Passing, said)
    }

    pub fn of_response(status: u16, headers: &HeaderMap, body: &str) -> Self {
        let header = |name| Some(headers.get(name)?.to_str().ok()?.trim());
        let parsed = serde_json::from_str(body).unwrap_or_else(|_| Value::from(body));
        let mut failure = Self::judge(status, header("x-amzn-errortype").unwrap_or(""), &parsed);
        failure.said = format!("status {status}: {}", failure.said);
        failure.cause = match (header("x-should-retry"), failure.cause) {
            (Some("true"), _) => Cause::Passing,
            (Some("false"), Cause::Passing) => Cause::Request,
            (_, cause) => cause,
        };
        let number = |name| header(name)?.parse::<f64>().ok();
        let until_date = || {
            let date = jiff::fmt::rfc2822::parse(header("retry-after")?).ok()?;
            Some(date.timestamp().duration_since(jiff::Timestamp::now()).as_secs_f64())
        };
        let seconds = number("retry-after-ms").map(|millis| millis / 1000.0);
        let seconds = seconds.or(number("retry-after")).or_else(until_date);
        failure.wait = seconds.and_then(|seconds| Duration::try_from_secs_f64(seconds).ok());
        failure
    }

    /// An error inside a 200. `kind` is Bedrock's name for it, which comes beside the event.
    pub fn of_event(kind: &str, event: &Value) -> Self {
        let error = &event["error"];
        let stated = error["code"].as_u64().and_then(|code| u16::try_from(code).ok());
        let status = match error["type"].as_str().unwrap_or(kind) {
            "invalid_request_error" | "validationException" => 400,
            "authentication_error" | "permission_error" | "accessDeniedException" => 403,
            "billing_error" => 402,
            "not_found_error" => 404,
            _ => 500,
        };
        Self::judge(stated.filter(|code| (400..600).contains(code)).unwrap_or(status), kind, event)
    }

    fn judge(status: u16, kind: &str, body: &Value) -> Self {
        let error = body.get("error").unwrap_or(body);
        let places = [&error["message"], &error["Message"], &error["detail"], error];
        let said = places.into_iter().find_map(Value::as_str).unwrap_or(kind);
        let words = format!("{kind} {} {} {said}", error["type"], error["code"]).to_lowercase();
        let mentions = |signs: &[&str]| signs.iter().any(|sign| words.contains(sign));
        let cause = match status {
            _ if mentions(&["insufficient_quota", "credit balance"]) => Cause::Credit,
            _ if mentions(&["throttlingexception", "modelnotready"]) => Cause::Passing,
            413 => Cause::TooLong,
            400 | 422 | 500 if mentions(&TOO_LONG) => Cause::TooLong,
            408 | 409 | 429 | 500.. => Cause::Passing,
            401 | 403 => Cause::Credential,
            402 => Cause::Credit,
            300..400 | 404 | 405 => Cause::Address,
            _ => Cause::Request,
        };
        Self::new(cause, if said.trim().is_empty() { "no reason given" } else { said })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn judge(status: u16, header: (&'static str, &str), body: &str) -> Failure {
        let mut headers = HeaderMap::new();
        headers.insert(header.0, header.1.parse().unwrap());
        Failure::of_response(status, &headers, body)
    }

    #[test]
    fn words_and_headers_overrule_the_status() {
        let plain = ("server", "any");
        for (status, header, body, cause) in [
            (429, plain, r#"{"error":{"code":"insufficient_quota"}}"#, Cause::Credit),
            (400, plain, r#"{"error":{"message":"prompt is too long: 9"}}"#, Cause::TooLong),
            (400, plain, r#"{"message":"Input is too long for this model."}"#, Cause::TooLong),
            (529, plain, "<html>", Cause::Passing),
            (307, plain, "", Cause::Address),
            (400, ("x-amzn-errortype", "ThrottlingException:x"), "[]", Cause::Passing),
            (400, ("x-should-retry", "true"), "", Cause::Passing),
            (500, ("x-should-retry", "false"), "", Cause::Request),
        ] {
            assert_eq!(judge(status, header, body).cause, cause, "{status} {body}");
        }
    }

    #[test]
    fn a_wait_is_read_in_each_form() {
        let wait = |name, value| judge(429, (name, value), "").wait;
        assert_eq!(wait("retry-after-ms", "250"), Some(Duration::from_millis(250)));
        assert_eq!(wait("retry-after", "2"), Some(Duration::from_secs(2)));
        assert!(wait("retry-after", "Fri, 01 Jan 2100 00:00:00 GMT").is_some());
        assert_eq!(wait("retry-after", "-1").or(wait("retry-after", "NaN")), None);
    }
}
