//! Passwords in URLs and connection strings.

use nightmend_core::Severity;

use super::{Secret, heuristics};

pub(super) const TRIGGER: &str = "://";
const MAX_AUTHORITY_LEN: usize = 400;
const COMMON_PASSWORDS: &str = "password passwd pass pwd secret token postgres mysql root admin guest test user changeme \
    p@ssw0rd x-oauth-basic bar baz hunter2";

/// `trigger` is where a URL's `://` begins.
pub(super) fn password(content: &[u8], trigger: usize) -> Option<Secret<'static>> {
    let start = trigger + TRIGGER.len();
    let length = content[start..]
        .iter()
        .take(MAX_AUTHORITY_LEN)
        .take_while(|byte| byte.is_ascii_graphic() && !b"/\"'`\\".contains(byte))
        .count();
    let authority = &content[start..start + length];
    let at = memchr::memrchr(b'@', authority)?;
    let colon = memchr::memchr(b':', &authority[..at])?;
    let (user, password) = (&authority[..colon], &authority[colon + 1..at]);
    let lower = String::from_utf8_lossy(password).to_ascii_lowercase();
    let host = String::from_utf8_lossy(&authority[at + 1..]).to_ascii_lowercase();
    let host = host.split([':', '?', ',']).next().filter(|host| !host.is_empty())?;
    let is_common = password.len() < 4
        || password == user
        || password.iter().all(|byte| byte.is_ascii_uppercase() || *byte == b'_')
        || COMMON_PASSWORDS.split_whitespace().any(|stock| {
            stock == lower.trim_start_matches("my").trim_start_matches("db").trim_start_matches('_')
        })
        || lower.contains("password");
    // On a machine of one's own, or one that cannot exist, only a password that looks real is news.
    let is_nowhere = !host.contains('.')
        || host.starts_with("127.")
        || host
            .split('.')
            .any(|label| matches!(label, "example" | "test" | "invalid" | "localhost"));
    let is_weak = password.len() < 10 || heuristics::is_prose(password);
    if is_common
        || heuristics::is_reference(password)
        || heuristics::is_placeholder(password)
        || (is_nowhere && is_weak)
    {
        return None;
    }
    let title = "A URL or connection string holds a password";
    let severity = if is_nowhere { Severity::Medium } else { Severity::High };
    Some(Secret::generic(start + colon + 1..start + at, "password-in-url", title, severity))
}
