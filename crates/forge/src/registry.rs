//! The kinds of forge, and the way from a git URL and the operator's settings to a client for one.

use std::collections::{BTreeMap, HashMap};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use http::HeaderMap;
use nightmend_config::{ForgeKind, Git, Settings, WITHHELD};
use nightmend_core::Files;
use serde_json::Value;

use crate::address::Address;
use crate::codeowners::{CodeOwners, Reviewers};
use crate::forge::{Account, Forge, Provider};
use crate::model::{ForgeError, Hint, Result};

fn provider(kind: ForgeKind) -> &'static dyn Provider {
    match kind {
        ForgeKind::GitHub => &crate::github::GitHub,
        ForgeKind::Gitea => &crate::gitea::Gitea,
    }
}

fn providers() -> impl Iterator<Item = &'static dyn Provider> {
    ForgeKind::ALL.iter().copied().map(provider)
}

fn provider_of(git: &Git, url: &str) -> Option<&'static dyn Provider> {
    let named = git.credential_entry(url).and_then(|(_, credential)| credential.forge);
    named.map(provider).or_else(|| providers().find(|one| one.layout().hosts(url)))
}

pub fn alert_kinds() -> impl Iterator<Item = &'static str> {
    providers().flat_map(Provider::alert_kinds).copied()
}

pub fn is_signed(secret: &str, headers: &HeaderMap, body: &[u8]) -> bool {
    !secret.is_empty() && providers().any(|one| one.is_signed(secret, headers, body))
}

pub fn webhook_hint(headers: &HeaderMap, payload: &Value) -> Option<Hint> {
    providers().find_map(|one| one.hint(headers, payload))
}

/// Of a repository's CODEOWNERS files by path, the one that its forge reads. A folder or a mirror
/// has the one that any forge would.
pub fn code_owners(git: &Git, url: &str, files: &BTreeMap<String, String>) -> Option<CodeOwners> {
    provider_of(git, url).into_iter().chain(providers()).find_map(|one| {
        Some(one.codeowners(one.codeowners_paths().iter().find_map(|path| files.get(*path))?))
    })
}

/// Keeps each owner's client, and with it an App's token.
pub struct Forges {
    git: Git,
    timeout: Duration,
    clients: Mutex<HashMap<(String, String), Arc<dyn Forge>>>,
}

/// A forge, and the repository on it that a URL names.
pub struct Connection {
    pub forge: Arc<dyn Forge>,
    pub owner: String,
    /// Its whole path on the forge.
    pub repository: String,
    /// Names whoever the forge counts requests against.
    pub quota: String,
    provider: &'static dyn Provider,
}

impl Connection {
    /// Whom the repository's CODEOWNERS file asks to review a change to these paths.
    pub fn reviewers(&self, files: &dyn Files, paths: &[&str]) -> Reviewers {
        let path = self.provider.codeowners_paths().iter().find(|path| files.has(path));
        let text = path.map(|path| files.text_or_empty(path)).unwrap_or_default();
        self.provider.codeowners(&text).reviewers(paths)
    }
}

impl Forges {
    pub fn new(settings: &Settings) -> Self {
        let timeout = Duration::from_secs(settings.publish.timeout_seconds.max(1));
        Self { git: settings.git.clone(), timeout, clients: Mutex::default() }
    }

    pub fn connect(&self, url: &str) -> Result<Connection> {
        let unknown = || {
            if self.git.is_withheld {
                return ForgeError::Settings(WITHHELD.to_owned());
            }
            ForgeError::Settings(format!(
                "no forge is configured for {url}; give its host an entry in `git.credentials`, with `forge` and a token"
            ))
        };
        let (entry, credential) = self.git.credential_entry(url).ok_or_else(unknown)?;
        let provider = provider_of(&self.git, url).ok_or_else(unknown)?;
        let Address { api_root, owner, repository } =
            provider.layout().address(url, credential.api_url.as_deref()).ok_or_else(unknown)?;
        let mut clients = self.clients.lock().unwrap_or_else(PoisonError::into_inner);
        // One entry may cover several forges, each under a path of its own.
        let key = (format!("{entry} {owner}"), api_root.clone());
        let forge = match clients.get(&key) {
            Some(known) => Arc::clone(known),
            None => provider.connect(Account {
                api_root,
                owner: owner.clone(),
                credential: credential.clone(),
                http: crate::api::http_client(self.timeout)?,
            })?,
        };
        clients.insert(key.clone(), Arc::clone(&forge));
        // An App has a quota for each owner that installed it; a token has one in all.
        let quota = if credential.app_id.is_some() { key.0 } else { entry.to_owned() };
        Ok(Connection { forge, owner, repository, quota, provider })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn owners(kind: ForgeKind, text: &str, path: &str) -> String {
        let text = nightmend_core::text::decode(text.as_bytes()).unwrap();
        let Reviewers { users, teams } = provider(kind).codeowners(&text).reviewers(&[path]);
        format!("{}|{}", users.join(" "), teams.join(" "))
    }

    #[test]
    fn each_forge_reads_codeowners_its_own_way() {
        let text = "\u{FEFF}* @all\r\n\r\n# @nobody\r\n/web/ @org/front a@b.example # @nobody\r\ndocs/* @writer\r\n*.lock\r\n";
        for (path, expected) in [
            ("a.txt", "all|"),
            ("web/x/a.json", "|org/front"),
            ("docs/a", "writer|"),
            ("docs/x/a", "all|"),
            ("web/uv.lock", "|"),
        ] {
            assert_eq!(owners(ForgeKind::GitHub, text, path), expected, "{path}");
        }
        let text = ".* @all\n.*\\\\.txt @text\n!web/.* @back\n( @broken";
        assert_eq!(owners(ForgeKind::Gitea, text, "a.txt"), "all back text|");
    }

    #[test]
    fn a_webhook_needs_the_signature_of_its_whole_body() {
        use hmac::{Hmac, KeyInit, Mac};
        let signed = |name: &'static str, prefix: &str, secret: &str| {
            let mac = Hmac::<sha2::Sha256>::new_from_slice(secret.as_bytes()).unwrap();
            let value =
                prefix.to_owned() + &hex::encode(mac.chain_update("{}").finalize().into_bytes());
            HeaderMap::from_iter([(name.parse().unwrap(), value.parse().unwrap())])
        };
        for (name, prefix) in [("x-hub-signature-256", "sha256="), ("x-gitea-signature", "")] {
            let headers = signed(name, prefix, "s");
            assert!(is_signed("s", &headers, b"{}"));
            assert!(!is_signed("t", &headers, b"{}") && !is_signed("s", &headers, b"{} "));
            assert!(!is_signed("", &signed(name, prefix, ""), b"{}"));
        }
    }
}
