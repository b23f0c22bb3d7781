//! GitHub, hosted or Enterprise Server.

mod app;
pub(crate) mod rest;

use std::sync::Arc;

use async_trait::async_trait;
use http::{HeaderMap, Method};
use ignore::gitignore::GitignoreBuilder;
use nightmend_config::{HostCredential, Secret};
use nightmend_core::CiResult;
use octocrab::Octocrab;
use serde_json::{Value, json};

use self::app::App;
use self::rest::{PullJson, Variant};
use crate::address::Layout;
use crate::api::{Api, Client, Conventions, Reply, Transport, plain_token, unreachable};
use crate::codeowners::CodeOwners;
use crate::forge::{Account, Forge, Provider};
use crate::model::{ForgeError, Hint, Result};

const ALERT_KINDS: &[&str] = &["dependabot", "code-scanning"];

pub(crate) struct GitHub;

impl Provider for GitHub {
    fn layout(&self) -> Layout {
        let hosted = Some(("https://github.com", "https://api.github.com"));
        Layout { api_path: "/api/v3", hosted, has_subgroups: false }
    }

    fn connect(&self, account: Account) -> Result<Arc<dyn Forge>> {
        let Account { api_root: root, owner, credential, http } = account;
        let headers =
            &[("accept", "application/vnd.github+json"), ("x-github-api-version", "2022-11-28")];
        let unusable = || ForgeError::Settings("a forge's `api_url` is not a URL".to_owned());
        // Our paths are whole, so octocrab must add none of its own.
        let origin = url::Url::parse(&root).map_err(|_| unusable())?.origin().ascii_serialization();
        let octocrab =
            Octocrab::builder().base_uri(origin).and_then(|one| one.build_with_reqwest(http));
        let transport = Box::new(octocrab.map_err(|_| unusable())?);
        let api =
            Api { root, transport, conventions: Conventions { headers, ..rest::CONVENTIONS } };
        Ok(Arc::new(GitHubClient { api, app: App::new(&credential, &owner)?, credential }))
    }

    fn codeowners_paths(&self) -> &'static [&'static str] {
        &[".github/CODEOWNERS", "CODEOWNERS", "docs/CODEOWNERS"]
    }

    /// Patterns are as in `.gitignore`, except that `docs/*` does not reach into the folders below.
    fn codeowners(&self, text: &str) -> CodeOwners {
        CodeOwners::new(text.lines().map(|line| (0, line)), |pattern| {
            let rule = GitignoreBuilder::new("").add_line(None, pattern).ok()?.build().ok()?;
            let is_shallow = pattern.ends_with("/*");
            Some(Box::new(move |path| match is_shallow {
                true => rule.matched(path, false).is_ignore(),
                false => rule
                    .matched_path_or_any_parents(path.trim_start_matches('/'), false)
                    .is_ignore(),
            }))
        })
    }

    fn alert_kinds(&self) -> &'static [&'static str] {
        ALERT_KINDS
    }

    fn is_signed(&self, secret: &str, headers: &HeaderMap, body: &[u8]) -> bool {
        rest::is_signature(headers.get("x-hub-signature-256"), secret, body)
    }

    fn hint(&self, headers: &HeaderMap, payload: &Value) -> Option<Hint> {
        rest::hint(headers.get("x-github-event")?, payload)
    }
}

/// Without its own retries, which would repeat a write and ignore the wait that a rate limit asks for.
#[async_trait]
impl Transport for Octocrab {
    async fn exchange(
        &self,
        request: http::request::Builder,
        body: Option<&Value>,
    ) -> Result<Reply> {
        let request = self.build_request(request, body).map_err(unreachable)?;
        let response = self.execute(request).await.map_err(unreachable)?;
        let (status, headers) = (response.status(), response.headers().clone());
        Ok(Reply {
            status,
            headers,
            body: self.body_to_string(response).await.map_err(unreachable)?,
        })
    }
}

struct GitHubClient {
    api: Api,
    credential: HostCredential,
    app: Option<App>,
}

#[async_trait]
impl Client for GitHubClient {
    fn api(&self) -> &Api {
        &self.api
    }

    async fn call(&self, method: Method, path: &str, body: Option<&Value>) -> Result<Reply> {
        let api = &self.api;
        let Some(app) = &self.app else {
            return api.send(&plain_token(&self.credential)?, method, path, body).await;
        };
        match api.send(&app.token(api, false).await?, method.clone(), path, body).await {
            Err(ForgeError::Refused { status: 401, .. }) => {
                api.send(&app.token(api, true).await?, method, path, body).await
            }
            other => other,
        }
    }
}

#[async_trait]
impl Variant for GitHubClient {
    async fn branch_pulls(&self, repository: &str, branch: &str) -> Result<Vec<PullJson>> {
        let owner = repository.split('/').next().unwrap_or_default();
        self.list(&format!("repos/{repository}/pulls?state=all&head={owner}:{branch}&")).await
    }

    async fn label_keys(&self, _repository: &str, labels: &[String]) -> Result<Value> {
        Ok(json!(labels))
    }

    /// Its size lags behind a first push, and rounds a small repository down to nothing.
    async fn is_truly_empty(&self, repository: &str) -> Result<bool> {
        let path = format!("repos/{repository}/branches?per_page=1");
        Ok(self.get::<Vec<Value>>(&path).await?.is_empty())
    }

    async fn app_token(&self, fresh: bool) -> Result<Option<Secret>> {
        let Some(app) = &self.app else { return Ok(None) };
        app.token(&self.api, fresh).await.map(Some)
    }

    /// Actions report as check runs, and other systems as statuses.
    async fn check_runs(&self, repository: &str, commit: &str) -> Result<CiResult> {
        let path = format!("repos/{repository}/commits/{commit}/check-runs?");
        let pages = match self.pages(&path).await {
            // A fine-grained token cannot be allowed to read them.
            Err(ForgeError::Refused { status: 403, .. }) => return Ok(CiResult::Unknown),
            other => other?,
        };
        let mut worst = CiResult::None;
        for page in pages {
            for run in page.json::<Value>()?["check_runs"].as_array().into_iter().flatten() {
                worst = worst.max(match run["conclusion"].as_str() {
                    None => CiResult::Pending,
                    Some("success" | "neutral" | "skipped") => CiResult::Passed,
                    Some(_) => CiResult::Failed,
                });
            }
        }
        Ok(worst)
    }

    async fn open_alerts(&self, repository: &str, kind: &str) -> Result<Option<Vec<Value>>> {
        if !ALERT_KINDS.contains(&kind) {
            return Ok(None);
        }
        self.list(&format!("repos/{repository}/{kind}/alerts?state=open&")).await.map(Some)
    }
}
