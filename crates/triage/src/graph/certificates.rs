//! What is wrong with a certificate.

use nightmend_core::time::{self, DAY, Millis};
use serde_json::{Value, json};

use super::walk::{At, with};
use super::{is_true, number, text};

pub(super) fn row(at: At, now: Millis) -> Value {
    let status = match text(&at.get("not_after")).and_then(|end| time::parse(&end)) {
        None => "unknown",
        Some(end) if end < now => "expired",
        Some(end) if end < now + 30 * DAY => "expiring_soon",
        Some(_) => "valid",
    };
    let own = at.row("subject_cn issuer valid_from=not_before expires=not_after san key_type key_bits signature_algorithm self_signed source");
    let users = json!({"baseurl_urls": at.each("<HAS_CERTIFICATE BaseURL", "url"), "ip_addresses": at.each("<HAS_CERTIFICATE IP", "address"), "cert_status": status});
    with(own, users)
}

/// Reads on from "The certificate".
pub(super) fn weakness(row: &Value) -> Option<&'static str> {
    let word = |field: &str| text(&row[field]).unwrap_or_default().to_lowercase();
    let is_curve = word("key_type").starts_with("ec") || word("key_type").starts_with("ed");
    // RedAmon never writes `self_signed`, but it shows in the names.
    let is_own_issuer = !word("issuer").is_empty()
        && word("issuer").trim_start_matches("cn=") == word("subject_cn");
    if is_true(&row["self_signed"]) || (row["self_signed"].is_null() && is_own_issuer) {
        Some("is self-signed")
    } else if number(&row["key_bits"])
        .is_some_and(|bits| (1.0..if is_curve { 224.0 } else { 2048.0 }).contains(&bits))
    {
        Some("has a short key")
    } else {
        ["md5", "sha1", "sha-1"]
            .iter()
            .any(|hash| word("signature_algorithm").contains(hash))
            .then_some("is signed with a weak hash")
    }
}
