//! Where Gitea differs.

use async_trait::async_trait;
use http::Method;
use nightmend_config::settings::HostCredential;
use nightmend_core::text::root_cause;
use serde_json::{Value, json};

use crate::reply::{Reply, all_pages};
use crate::{Forge, ForgeError, NewPull, Pull, Remote, Result, Syntax};

const DRAFT: &str = "WIP: ";

pub(crate) struct Gitea {
    pub api: String,
    pub credential: HostCredential,
    pub client: reqwest::Client,
}

#[async_trait]
impl Forge for Gitea {
    async fn call(&self, method: Method, path: &str, body: Option<Value>) -> Result<Reply> {
        let unreachable = |error: reqwest::Error| ForgeError::Unreachable(root_cause(&error));
        let mut request = self.client.request(method, format!("{}/{path}", self.api));
        request = request.bearer_auth(crate::github::plain_token(&self.credential)?.expose());
        if let Some(body) = body {
            request = request.header("content-type", "application/json").body(body.to_string());
        }
        let response = request.send().await.map_err(unreachable)?;
        let (status, headers) = (response.status().as_u16(), response.headers().clone());
        Reply::received(&self.api, status, headers, response.text().await.map_err(unreachable)?)
    }

    fn page_size(&self) -> &'static str {
        "limit=50"
    }

    fn codeowners_syntax(&self) -> Syntax {
        Syntax::Regex
    }

    async fn is_empty(&self, remote: &Remote) -> Result<bool> {
        Ok(remote.empty)
    }

    /// Its lists cannot be narrowed to a branch. So this reads every open one and the latest closed.
    async fn pulls_of_branch(&self, repository: &str, branch: &str) -> Result<Vec<Pull>> {
        let mut pulls: Vec<Pull> =
            all_pages(self, &format!("repos/{repository}/pulls?state=open&")).await?;
        let closed = format!("repos/{repository}/pulls?state=closed&sort=recentupdate&limit=50");
        pulls.extend(self.call(Method::GET, &closed, None).await?.json::<Vec<Pull>>()?);
        pulls.retain(|pull| {
            pull.head.label.as_deref() == Some(branch) && pull.head.repo_id == pull.base.repo_id
        });
        Ok(pulls)
    }

    async fn open_pull(&self, repository: &str, new: &NewPull) -> Result<Pull> {
        let title = format!("{}{}", if new.draft { DRAFT } else { "" }, new.title);
        let body = json!({"title": title, "body": new.body, "head": new.branch, "base": new.base});
        self.call(Method::POST, &format!("repos/{repository}/pulls"), Some(body)).await?.json()
    }

    /// A draft stays one, and one that a person has marked ready stays ready.
    fn retitle(&self, pull: &Pull, title: &str) -> String {
        format!("{}{title}", if pull.title.starts_with(DRAFT) { DRAFT } else { "" })
    }

    /// It takes labels by number, and makes none by itself.
    async fn add_labels(&self, repository: &str, number: u64, labels: &[String]) -> Result<()> {
        let (path, mut ids) = (format!("repos/{repository}/labels"), Vec::new());
        let known: Vec<Value> = all_pages(self, &format!("{path}?")).await?;
        for name in labels {
            let label: Value = match known.iter().find(|label| label["name"] == *name) {
                Some(label) => label.clone(),
                None => self
                    .call(Method::POST, &path, Some(json!({"name": name, "color": "#ededed"})))
                    .await?
                    .json()?,
            };
            ids.push(label["id"].clone());
        }
        let path = format!("repos/{repository}/issues/{number}/labels");
        self.call(Method::POST, &path, Some(json!({"labels": ids}))).await.map(drop)
    }
}
