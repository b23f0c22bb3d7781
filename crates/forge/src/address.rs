//! From a git URL and the operator's settings to a client for its forge.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use nightmend_config::settings::{ForgeKind, Git, Settings, WITHHELD};
use reqwest::redirect::Policy;

use crate::gitea::Gitea;
use crate::github::GitHub;
use crate::{Forge, ForgeError, Result};

/// Keeps each owner's client, and with it an App's token.
pub struct Forges {
    git: Git,
    timeout: Duration,
    clients: Mutex<HashMap<String, Arc<dyn Forge>>>,
}

/// A forge, and the place on it that a URL names.
pub struct Place {
    pub forge: Arc<dyn Forge>,
    /// Such as `https://github.com`.
    pub site: String,
    pub owner: String,
    /// `owner/name`.
    pub repository: String,
    /// Names whoever the forge counts requests against.
    pub quota: String,
}

impl Forges {
    pub fn new(settings: &Settings) -> Self {
        let timeout = Duration::from_secs(settings.publish.timeout_seconds.max(1));
        Self { git: settings.git.clone(), timeout, clients: Mutex::default() }
    }

    pub fn place(&self, url: &str) -> Result<Place> {
        let unknown = || {
            if self.git.is_withheld {
                return ForgeError::Settings(WITHHELD.to_owned());
            }
            ForgeError::Settings(format!(
                "no forge is configured for {url}; give its host an entry in `git.credentials`, with `forge` and a token"
            ))
        };
        let (entry, credential) = self.git.credential_entry(url).ok_or_else(unknown)?;
        let (site, owner, name) = split(url).ok_or_else(unknown)?;
        let public = site.eq_ignore_ascii_case("https://github.com");
        let kind = credential.forge.or(public.then_some(ForgeKind::GitHub)).ok_or_else(unknown)?;
        let api = match (&credential.api_url, kind) {
            (Some(api), _) => api.trim_end_matches('/').to_owned(),
            (None, ForgeKind::GitHub) if public => "https://api.github.com".to_owned(),
            (None, ForgeKind::GitHub) => format!("{site}/api/v3"),
            (None, ForgeKind::Gitea) => format!("{site}/api/v1"),
        };
        let mut clients = self.clients.lock().unwrap_or_else(PoisonError::into_inner);
        let key = format!("{entry} {owner}");
        let forge = match clients.get(&key) {
            Some(known) => Arc::clone(known),
            None => match kind {
                ForgeKind::GitHub => {
                    Arc::new(GitHub::new(&api, owner, credential, self.http()?)?) as Arc<dyn Forge>
                }
                ForgeKind::Gitea => {
                    Arc::new(Gitea { api, credential: credential.clone(), client: self.http()? })
                }
            },
        };
        clients.insert(key.clone(), Arc::clone(&forge));
        // An App has a quota for each owner that installed it; a token has one in all.
        let quota = if credential.app_id.is_some() { key } else { entry.to_owned() };
        Ok(Place {
            forge,
            repository: format!("{owner}/{name}"),
            owner: owner.to_owned(),
            site,
            quota,
        })
    }

    fn http(&self) -> Result<reqwest::Client> {
        // A renamed repository redirects within its forge. Nothing else is followed.
        let within_the_forge = Policy::custom(|attempt| match attempt.previous() {
            [first, rest @ ..] if rest.len() < 4 && first.origin() == attempt.url().origin() => {
                attempt.follow()
            }
            _ => attempt.stop(),
        });
        let client =
            reqwest::Client::builder().user_agent(concat!("nightmend/", env!("CARGO_PKG_VERSION")));
        client
            .redirect(within_the_forge)
            .timeout(self.timeout)
            .build()
            .map_err(|error| ForgeError::Settings(error.to_string()))
    }
}

/// The site, the owner and the name. The site of an SSH address is its host, over HTTPS.
fn split(url: &str) -> Option<(String, &str, &str)> {
    let (rest, name) = url.trim_end_matches('/').rsplit_once('/')?;
    let (site, owner) = rest.rsplit_once(['/', ':'])?;
    let site = match site.trim_start_matches("ssh://").strip_prefix("git@") {
        Some(host) => format!("https://{}", host.split(':').next()?),
        None => site.to_owned(),
    };
    site.contains("://").then_some((site, owner, name.strip_suffix(".git").unwrap_or(name)))
}

#[cfg(test)]
mod tests {
    #[test]
    fn every_form_of_address_names_the_same_repository() {
        for url in [
            "https://h.example/o/r.git",
            "https://h.example/o/r",
            "git@h.example:o/r.git",
            "ssh://git@h.example:2222/o/r",
        ] {
            assert_eq!(
                super::split(url),
                Some(("https://h.example".to_owned(), "o", "r")),
                "{url}"
            );
        }
        assert_eq!(
            super::split("http://h.example:3000/git/o/r").unwrap().0,
            "http://h.example:3000/git"
        );
        assert_eq!(super::split("https://h.example/r"), None);
    }
}
