//! Where GitHub differs. octocrab carries the requests, with its own retries left out: they would
//! repeat a write, and ignore the wait that a rate limit asks for.

mod app;

use async_trait::async_trait;
use http::Method;
use nightmend_config::settings::{HostCredential, Secret};
use nightmend_core::pull_request::CiResult;
use nightmend_core::text::root_cause;
use octocrab::Octocrab;
use serde_json::{Value, json};

use app::App;

use crate::reply::{Reply, all_pages, pages};
use crate::{Forge, ForgeError, NewPull, Pull, Remote, Result, Syntax, statuses};

pub(crate) struct GitHub {
    api: Api,
    credential: HostCredential,
    app: Option<App>,
}

struct Api {
    root: String,
    octocrab: Octocrab,
}

pub(crate) fn plain_token(credential: &HostCredential) -> Result<Secret> {
    let token = credential.token().map_err(|fault| ForgeError::Settings(fault.0))?;
    token.ok_or(ForgeError::Settings(
        "the forge's entry in `git.credentials` has no `token_file` or `token_variable`".to_owned(),
    ))
}

impl Api {
    async fn send(
        &self,
        bearer: &Secret,
        method: Method,
        path: &str,
        body: Option<&Value>,
    ) -> Result<Reply> {
        let unreachable = |error: octocrab::Error| ForgeError::Unreachable(root_cause(&error));
        let request = http::Request::builder()
            .method(method)
            .uri(format!("{}/{path}", self.root))
            .header("authorization", format!("Bearer {}", bearer.expose()))
            .header("accept", "application/vnd.github+json")
            .header("x-github-api-version", "2022-11-28");
        let response = self
            .octocrab
            .execute(self.octocrab.build_request(request, body).map_err(unreachable)?)
            .await
            .map_err(unreachable)?;
        let (status, headers) = (response.status().as_u16(), response.headers().clone());
        Reply::received(
            &self.root,
            status,
            headers,
            self.octocrab.body_to_string(response).await.map_err(unreachable)?,
        )
    }
}

impl GitHub {
    pub fn new(
        api: &str,
        owner: &str,
        credential: &HostCredential,
        client: reqwest::Client,
    ) -> Result<Self> {
        let unusable = |_| ForgeError::Settings("a forge's `api_url` is not a URL".to_owned());
        // The paths above are whole, so octocrab must add none of its own.
        let origin =
            url::Url::parse(api).map(|url| url.origin().ascii_serialization()).unwrap_or_default();
        let octocrab = Octocrab::builder()
            .base_uri(origin)
            .and_then(|builder| builder.build_with_reqwest(client))
            .map_err(unusable)?;
        Ok(Self {
            api: Api { root: api.to_owned(), octocrab },
            credential: credential.clone(),
            app: App::new(credential, owner)?,
        })
    }
}

#[async_trait]
impl Forge for GitHub {
    async fn call(&self, method: Method, path: &str, body: Option<Value>) -> Result<Reply> {
        let Some(app) = &self.app else {
            return self
                .api
                .send(&plain_token(&self.credential)?, method, path, body.as_ref())
                .await;
        };
        match self
            .api
            .send(&app.token(&self.api, false).await?, method.clone(), path, body.as_ref())
            .await
        {
            Err(ForgeError::Refused { status: 401, .. }) => {
                self.api.send(&app.token(&self.api, true).await?, method, path, body.as_ref()).await
            }
            other => other,
        }
    }

    fn page_size(&self) -> &'static str {
        "per_page=100"
    }

    fn codeowners_syntax(&self) -> Syntax {
        Syntax::Glob
    }

    async fn git_token(&self, fresh: bool) -> Result<Option<Secret>> {
        let Some(app) = &self.app else { return Ok(None) };
        app.token(&self.api, fresh).await.map(Some)
    }

    /// Its size lags behind a first push, and rounds a small repository down to nothing.
    async fn is_empty(&self, remote: &Remote) -> Result<bool> {
        if remote.size != Some(0) {
            return Ok(false);
        }
        let path = format!("repos/{}/branches?per_page=1", remote.full_name);
        Ok(self.call(Method::GET, &path, None).await?.json::<Vec<Value>>()?.is_empty())
    }

    async fn pulls_of_branch(&self, repository: &str, branch: &str) -> Result<Vec<Pull>> {
        let owner = repository.split('/').next().unwrap_or_default();
        all_pages(self, &format!("repos/{repository}/pulls?state=all&head={owner}:{branch}&")).await
    }

    async fn open_pull(&self, repository: &str, new: &NewPull) -> Result<Pull> {
        let body = json!({"title": new.title, "body": new.body, "head": new.branch, "base": new.base, "draft": new.draft});
        self.call(Method::POST, &format!("repos/{repository}/pulls"), Some(body)).await?.json()
    }

    async fn add_labels(&self, repository: &str, number: u64, labels: &[String]) -> Result<()> {
        let path = format!("repos/{repository}/issues/{number}/labels");
        self.call(Method::POST, &path, Some(json!({"labels": labels}))).await.map(drop)
    }

    async fn alerts(&self, repository: &str, kind: &str) -> Result<Option<Vec<Value>>> {
        all_pages(self, &format!("repos/{repository}/{kind}/alerts?state=open&")).await.map(Some)
    }

    /// Actions report as check runs, and other systems as statuses. The worst of all counts.
    async fn ci(&self, repository: &str, commit: &str) -> Result<CiResult> {
        let mut worst = statuses(self, repository, commit).await?;
        let checks = match pages(self, &format!("repos/{repository}/commits/{commit}/check-runs?"))
            .await
        {
            // A fine-grained token cannot be allowed to read them.
            Err(ForgeError::Refused { status: 403, .. }) => return Ok(worst.max(CiResult::Unknown)),
            other => other?,
        };
        for page in checks {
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
}
