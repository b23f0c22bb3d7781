//! A host's configured credential or else the user's own: helpers for HTTPS, the agent and key
//! files for SSH.

use std::collections::VecDeque;
use std::path::PathBuf;

use git2::{Cred, CredentialType, ErrorClass, ErrorCode, RemoteCallbacks};
use nightmend_config::{Git, HostCredential, Secret, WITHHELD};
use nightmend_core::Fault;

/// GitHub, GitLab and Gitea all take a token under this name.
const TOKEN_USER: &str = "x-access-token";

enum Offer {
    Token { user: String, token: Secret },
    Helper,
    Agent,
    KeyFile(PathBuf),
}

fn configured(credential: &HostCredential) -> Result<VecDeque<Offer>, Fault> {
    let user = credential.username.as_deref().unwrap_or(TOKEN_USER).to_owned();
    let token = credential.token()?.map(|token| Offer::Token { user, token });
    Ok(token.into_iter().chain(credential.ssh_key_file.clone().map(Offer::KeyFile)).collect())
}

fn users_own() -> VecDeque<Offer> {
    let mut offers = VecDeque::from([Offer::Helper]);
    offers.extend(std::env::var_os("SSH_AUTH_SOCK").map(|_| Offer::Agent));
    if let Some(home) = std::env::home_dir() {
        let keys = ["id_ed25519", "id_ecdsa", "id_rsa"].map(|name| home.join(".ssh").join(name));
        offers.extend(keys.into_iter().filter(|key| key.is_file()).map(Offer::KeyFile));
    }
    offers
}

/// Offers each credential once: libgit2 would otherwise replay a rejected one many times.
pub(crate) fn callbacks(remote: &str, git: &Git) -> Result<RemoteCallbacks<'static>, Fault> {
    let refused = "none of your git credentials was accepted";
    let (mut offers, last_word) = match git.credential_entry(remote) {
        Some((_, own)) => (configured(own)?, refused),
        None if git.is_withheld => (VecDeque::new(), WITHHELD),
        None => (users_own(), refused),
    };
    let expected_origin = origin(remote);
    let mut callbacks = RemoteCallbacks::new();
    callbacks.credentials(move |url, user, allowed| {
        let refuse = |why| git2::Error::new(ErrorCode::Auth, ErrorClass::Callback, why);
        if origin(url) != expected_origin {
            return Err(refuse("it redirects to another host that wants credentials"));
        }
        if allowed == CredentialType::USERNAME {
            return Cred::username("git");
        }
        let ssh = allowed.contains(CredentialType::SSH_KEY);
        while let Some(offer) = offers.pop_front() {
            let credential = match offer {
                Offer::Token { user, token } if !ssh => {
                    Cred::userpass_plaintext(&user, token.expose())
                }
                Offer::Helper if !ssh => git2::Config::open_default()
                    .and_then(|config| Cred::credential_helper(&config, url, user)),
                Offer::Agent if ssh => Cred::ssh_key_from_agent(user.unwrap_or("git")),
                Offer::KeyFile(key) if ssh => {
                    Cred::ssh_key(user.unwrap_or("git"), None, &key, None)
                }
                _ => continue,
            };
            if credential.is_ok() {
                return credential;
            }
        }
        Err(refuse(last_word))
    });
    Ok(callbacks)
}

fn origin(url: &str) -> Option<(String, Option<u16>)> {
    let url = url::Url::parse(url).ok()?;
    Some((url.host_str()?.to_owned(), url.port_or_known_default()))
}
