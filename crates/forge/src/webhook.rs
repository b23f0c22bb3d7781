//! Webhooks from a forge. One is only a hint to look at a repository, so a repeat does no harm.

use hmac::{Hmac, KeyInit, Mac};
use http::HeaderMap;
use serde_json::Value;
use sha2::Sha256;

#[derive(Debug, PartialEq, Eq)]
pub struct Hint {
    /// The addresses under which the repository may have been added.
    pub urls: Vec<String>,
    /// Otherwise it concerns a pull request or its checks.
    pub default_branch_moved: bool,
}

pub fn is_signed(secret: &str, headers: &HeaderMap, body: &[u8]) -> bool {
    let header = ["x-hub-signature-256", "x-gitea-signature"]
        .iter()
        .find_map(|name| headers.get(*name)?.to_str().ok());
    let signature =
        header.and_then(|header| hex::decode(header.trim_start_matches("sha256=")).ok());
    let signer =
        Hmac::<Sha256>::new_from_slice(secret.as_bytes()).ok().filter(|_| !secret.is_empty());
    signer.zip(signature).is_some_and(|(signer, signature)| {
        signer.chain_update(body).verify_slice(&signature).is_ok()
    })
}

/// `None` for an event that changes nothing of ours.
pub fn hint(headers: &HeaderMap, payload: &Value) -> Option<Hint> {
    let event = ["x-github-event", "x-gitea-event"]
        .iter()
        .find_map(|name| headers.get(*name)?.to_str().ok())?;
    let repository = &payload["repository"];
    let default_branch_moved = match event {
        "push"
            if payload["ref"].as_str()?.strip_prefix("refs/heads/")
                == repository["default_branch"].as_str() =>
        {
            true
        }
        "pull_request" | "status" | "check_suite" => false,
        _ => return None,
    };
    let urls = ["clone_url", "ssh_url"]
        .iter()
        .filter_map(|key| Some(repository[key].as_str()?.to_owned()));
    Some(Hint { urls: urls.collect(), default_branch_moved })
}
