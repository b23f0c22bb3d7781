//! The git hosts that the operator has configured, and the credentials that go to each.

use std::path::PathBuf;

use nightmend_core::text::Text;
use nightmend_core::{Fault, ProjectId, word_enum};
use serde::{Deserialize, Serialize};

use super::Git;

/// Why a project has no credential.
pub const WITHHELD: &str = "the workers' `git.projects` does not name this project, so it may not use their git credentials";

word_enum! { ForgeKind { GitHub = "github", Gitea = "gitea" } }

/// It cannot be printed or stored by accident.
#[derive(Clone, PartialEq)]
pub struct Secret(String);

impl Secret {
    pub fn new(text: &str) -> Self {
        Self(text.trim().to_owned())
    }

    pub fn expose(&self) -> &str {
        &self.0
    }
}

impl std::fmt::Debug for Secret {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("Secret")
    }
}

/// Secrets are named, not held, and are read anew for each fetch.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct HostCredential {
    pub username: Option<String>,
    pub token_file: Option<PathBuf>,
    pub token_variable: Option<String>,
    pub ssh_key_file: Option<PathBuf>,
    /// Needed for publishing, except on github.com.
    #[serde(deserialize_with = "super::any_case")]
    pub forge: Option<ForgeKind>,
    pub api_url: Option<String>,
    pub app_id: Option<u64>,
    pub app_key_file: Option<PathBuf>,
    /// An App's token, for one fetch or push.
    #[serde(skip)]
    pub minted: Option<Secret>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct NamedCredential {
    /// In the form of an entry of `hosts`. It is sent nowhere else.
    pub host: String,
    /// Those that may use it.
    pub projects: Vec<String>,
    pub credential: HostCredential,
}

impl HostCredential {
    /// For git and for the forge's API alike.
    pub fn token(&self) -> Result<Option<Secret>, Fault> {
        let text = match (&self.minted, &self.token_file, &self.token_variable) {
            (None, Some(path), _) => {
                let bytes = std::fs::read(path).map_err(|error| {
                    Fault::io(format!("read the token in {}", path.display()), &error)
                })?;
                Text::decode(&bytes)
                    .map_err(|error| Fault::new(format!("{} {error}", path.display())))?
                    .content
            }
            (None, None, Some(name)) => std::env::var(name).map_err(|_| {
                Fault::new("the variable that `token_variable` names for this host is not set")
            })?,
            (minted, ..) => return Ok(minted.clone()),
        };
        Ok(Some(Secret::new(&text)))
    }
}

impl Git {
    /// The entry of `hosts` that a URL lies under.
    pub fn host_of(&self, url: &str) -> Option<&str> {
        self.hosts.iter().map(String::as_str).find(|entry| lies_under(url, entry))
    }

    /// The most specific entry of `credentials` that a URL lies under.
    pub fn credential_entry(&self, url: &str) -> Option<(&str, &HostCredential)> {
        let fitting = self.credentials.iter().filter(|(entry, _)| lies_under(url, entry));
        let best = fitting.max_by_key(|(entry, _)| {
            entry.rsplit("://").next().map(|rest| rest.trim_end_matches('/').len())
        });
        best.map(|(entry, credential)| (entry.as_str(), credential))
    }

    pub fn is_for(&self, project: &ProjectId) -> bool {
        self.projects
            .iter()
            .any(|pattern| nightmend_core::wildcard::matches(pattern, project.as_str()))
    }

    pub fn branch_of(&self, url: &str) -> Option<&str> {
        let (repository, branch) = self.branch.as_ref()?;
        nightmend_core::is_named(url, repository).then_some(branch)
    }

    /// The distinct sites, such as `https://github.com`, of all configured hosts.
    pub fn sites(&self) -> Vec<String> {
        let site = |entry: &String| {
            let (scheme, rest) = entry.split_once("://").unwrap_or(("https", entry));
            format!("{scheme}://{}", rest.split('/').next().unwrap_or(rest))
        };
        let sites: std::collections::BTreeSet<String> =
            self.hosts.iter().chain(self.credentials.keys()).map(site).collect();
        sites.into_iter().collect()
    }
}

/// Compares beginnings and parses nothing, so libgit2 cannot read another host out of the same text.
fn lies_under(url: &str, entry: &str) -> bool {
    let entry = entry.trim_end_matches('/');
    let (host, folder) = entry.split_at(entry.find('/').unwrap_or(entry.len()));
    let beginnings = if entry.contains("://") {
        vec![format!("{entry}/")]
    } else {
        let short = format!("git@{host}:{}", format!("{folder}/").trim_start_matches('/'));
        vec![format!("https://{entry}/"), format!("ssh://git@{entry}/"), short]
    };
    let plain = |part: &str| {
        !matches!(part, "" | "." | "..")
            && !part.starts_with('-')
            && part.replace("%20", "").chars().all(|c| c.is_alphanumeric() || "._~+-".contains(c))
    };
    beginnings.iter().any(|beginning| {
        url.split_at_checked(beginning.len()).is_some_and(|(start, path)| {
            start.eq_ignore_ascii_case(beginning) && path.split('/').all(plain)
        })
    })
}

#[cfg(test)]
mod tests {
    use super::lies_under;

    #[test]
    fn only_plain_urls_on_the_host_lie_under_it() {
        for url in
            ["https://Git.Example/a/b.git", "git@git.example:a/b", "ssh://git@git.example/a/b%20c"]
        {
            assert!(lies_under(url, "git.example") && lies_under(url, "git.example/a/"), "{url}");
            assert!(!lies_under(url, "git.example/other"), "{url}");
        }
        for url in [
            "http://git.example/a",
            "https://git.example.other.example/a",
            "https://git.example:8443/a",
            "https://git.example@other.example/a",
            "https://git.example/a/../b",
            "https://git.example/a/%2e%2e/b",
            "https://git.example/a?b",
            "git@git.example:x@other.example:a",
            "git@git.example:/etc",
            "file:///git.example/a",
            "/git.example/a",
        ] {
            assert!(!lies_under(url, "git.example"), "{url}");
        }
        assert!(lies_under("http://127.0.0.1:3000/a", "http://127.0.0.1:3000"));
        assert!(!lies_under("http://127.0.0.1:30001/a", "http://127.0.0.1:3000"));
    }
}
