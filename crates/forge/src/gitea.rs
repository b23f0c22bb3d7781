//! Gitea, whose API is mostly GitHub's.

use std::sync::Arc;

use async_trait::async_trait;
use http::{HeaderMap, Method};
use nightmend_config::HostCredential;
use regex::RegexBuilder;
use serde_json::{Value, json};

use crate::address::Layout;
use crate::api::{Api, Client, Conventions, Reply, plain_token};
use crate::codeowners::CodeOwners;
use crate::forge::{Account, Forge, Provider};
use crate::github::rest::{self, PullJson, Variant};
use crate::model::{Hint, Result};

pub(crate) struct Gitea;

impl Provider for Gitea {
    fn layout(&self) -> Layout {
        Layout { api_path: "/api/v1", hosted: None, has_subgroups: false }
    }

    fn connect(&self, account: Account) -> Result<Arc<dyn Forge>> {
        let Account { api_root: root, credential, http, .. } = account;
        let conventions = Conventions { page_size: "limit=50", ..rest::CONVENTIONS };
        Ok(Arc::new(GiteaClient {
            api: Api { root, transport: Box::new(http), conventions },
            credential,
        }))
    }

    fn codeowners_paths(&self) -> &'static [&'static str] {
        &["CODEOWNERS", "docs/CODEOWNERS", ".gitea/CODEOWNERS"]
    }

    /// Patterns are regular expressions, negated by `!`, and every rule that fits counts.
    fn codeowners(&self, text: &str) -> CodeOwners {
        CodeOwners::new(text.lines().enumerate(), |pattern| {
            let bare = pattern.strip_prefix('!').unwrap_or(pattern).replace(r"\\", r"\");
            let rule = RegexBuilder::new(&format!("^{bare}$")).size_limit(1 << 18).build().ok()?;
            let is_negated = pattern.starts_with('!');
            Some(Box::new(move |path| rule.is_match(path) != is_negated))
        })
    }

    fn is_signed(&self, secret: &str, headers: &HeaderMap, body: &[u8]) -> bool {
        rest::is_signature(headers.get("x-gitea-signature"), secret, body)
    }

    fn hint(&self, headers: &HeaderMap, payload: &Value) -> Option<Hint> {
        rest::hint(headers.get("x-gitea-event")?, payload)
    }
}

struct GiteaClient {
    api: Api,
    credential: HostCredential,
}

#[async_trait]
impl Client for GiteaClient {
    fn api(&self) -> &Api {
        &self.api
    }

    async fn call(&self, method: Method, path: &str, body: Option<&Value>) -> Result<Reply> {
        self.api.send(&plain_token(&self.credential)?, method, path, body).await
    }
}

#[async_trait]
impl Variant for GiteaClient {
    const DRAFT_PREFIX: &str = "WIP: ";

    /// Its lists cannot be narrowed to a branch. So this reads every open one and the latest closed.
    async fn branch_pulls(&self, repository: &str, branch: &str) -> Result<Vec<PullJson>> {
        let mut pulls = self.list(&format!("repos/{repository}/pulls?state=open&")).await?;
        let closed = format!("repos/{repository}/pulls?state=closed&sort=recentupdate&limit=50");
        pulls.extend(self.get::<Vec<PullJson>>(&closed).await?);
        pulls.retain(|pull: &PullJson| {
            pull.head.label.as_deref() == Some(branch) && pull.head.repo_id == pull.base.repo_id
        });
        Ok(pulls)
    }

    /// It takes labels by number, and makes none by itself.
    async fn label_keys(&self, repository: &str, labels: &[String]) -> Result<Value> {
        let (path, mut ids) = (format!("repos/{repository}/labels"), Vec::new());
        let known: Vec<Value> = self.list(&format!("{path}?")).await?;
        for name in labels {
            let new = json!({"name": name, "color": "#ededed"});
            let label: Value = match known.iter().find(|label| label["name"] == *name) {
                Some(label) => label.clone(),
                None => self.write(Method::POST, &path, new).await?.json()?,
            };
            ids.push(label["id"].clone());
        }
        Ok(ids.into())
    }
}
