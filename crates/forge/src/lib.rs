//! GitHub and Gitea behind one trait, and the text of pull requests.

mod address;
pub mod body;
mod codeowners;
mod gitea;
mod github;
mod markup;
mod model;
mod reply;
pub mod webhook;

use std::time::Duration;

use async_trait::async_trait;
use http::Method;
use nightmend_config::settings::Secret;
use nightmend_core::pull_request::CiResult;
use serde_json::{Value, json};

pub use address::{Forges, Place};
pub use codeowners::{CodeOwners, Reviewers, Syntax};
pub use model::{NewPull, Pull, Remote};
use reply::Reply;

#[derive(Debug, thiserror::Error)]
pub enum ForgeError {
    #[error("{0}")]
    Settings(String),
    #[error("the forge's rate limit is reached for {} s", .0.as_secs())]
    RateLimited(Duration),
    /// The request may have been carried out all the same.
    #[error("the forge does not answer: {0}")]
    Unreachable(String),
    #[error("the forge has no such repository or owner, or hides it from the credential")]
    NotFound,
    #[error("the branch already has a pull request")]
    Exists,
    #[error("the forge refused ({status}): {message}; check the credential and its permissions")]
    Refused { status: u16, message: String },
}

pub type Result<T, E = ForgeError> = std::result::Result<T, E>;

/// One owner's view of a forge. A `repository` is `owner/name`.
/// What both forges do alike is written here, once.
#[async_trait]
pub trait Forge: Send + Sync {
    /// `path` lies under the API's root. It is never sent twice, but to renew a credential.
    async fn call(&self, method: Method, path: &str, body: Option<Value>) -> Result<Reply>;

    /// The query that asks for the largest page.
    fn page_size(&self) -> &'static str;

    fn codeowners_syntax(&self) -> Syntax;

    /// For git over HTTP, where the credential is not a plain token. A `fresh` one is newly made.
    async fn git_token(&self, _fresh: bool) -> Result<Option<Secret>> {
        Ok(None)
    }

    async fn is_empty(&self, remote: &Remote) -> Result<bool>;

    /// In any state.
    async fn pulls_of_branch(&self, repository: &str, branch: &str) -> Result<Vec<Pull>>;

    async fn open_pull(&self, repository: &str, new: &NewPull) -> Result<Pull>;

    async fn add_labels(&self, repository: &str, number: u64, labels: &[String]) -> Result<()>;

    async fn ci(&self, repository: &str, commit: &str) -> Result<CiResult> {
        statuses(self, repository, commit).await
    }

    /// The open alerts of `dependabot` or `code-scanning`. `None` from a forge that has no such thing.
    async fn alerts(&self, _repository: &str, _kind: &str) -> Result<Option<Vec<Value>>> {
        Ok(None)
    }

    /// Follows a rename.
    async fn remote(&self, repository: &str) -> Result<Remote> {
        self.call(Method::GET, &format!("repos/{repository}"), None).await?.json()
    }

    async fn remotes(&self, owner: &str) -> Result<Vec<Remote>> {
        match reply::all_pages(self, &format!("orgs/{owner}/repos?")).await {
            Err(ForgeError::NotFound) => {
                reply::all_pages(self, &format!("users/{owner}/repos?")).await
            }
            other => other,
        }
    }

    async fn pull(&self, repository: &str, number: u64) -> Result<Pull> {
        self.call(Method::GET, &format!("repos/{repository}/pulls/{number}"), None).await?.json()
    }

    fn retitle(&self, _pull: &Pull, title: &str) -> String {
        title.to_owned()
    }

    async fn edit_pull(
        &self,
        repository: &str,
        pull: &Pull,
        title: &str,
        body: &str,
    ) -> Result<()> {
        let change = json!({"title": self.retitle(pull, title), "body": body});
        self.call(Method::PATCH, &format!("repos/{repository}/pulls/{}", pull.number), Some(change))
            .await
            .map(drop)
    }

    async fn close_pull(&self, repository: &str, number: u64) -> Result<()> {
        let change = json!({"state": "closed"});
        self.call(Method::PATCH, &format!("repos/{repository}/pulls/{number}"), Some(change))
            .await
            .map(drop)
    }

    async fn has_comment(&self, repository: &str, number: u64, text: &str) -> Result<bool> {
        let comments: Vec<Value> =
            reply::all_pages(self, &format!("repos/{repository}/issues/{number}/comments?"))
                .await?;
        Ok(comments.iter().any(|comment| comment["body"] == text))
    }

    async fn comment(&self, repository: &str, number: u64, text: &str) -> Result<()> {
        let path = format!("repos/{repository}/issues/{number}/comments");
        self.call(Method::POST, &path, Some(json!({"body": text}))).await.map(drop)
    }

    async fn request_reviews(
        &self,
        repository: &str,
        number: u64,
        reviewers: &Reviewers,
    ) -> Result<()> {
        let path = format!("repos/{repository}/pulls/{number}/requested_reviewers");
        let asked = json!({"reviewers": reviewers.users, "team_reviewers": reviewers.teams});
        self.call(Method::POST, &path, Some(asked)).await.map(drop)
    }
}

async fn statuses(
    forge: &(impl Forge + ?Sized),
    repository: &str,
    commit: &str,
) -> Result<CiResult> {
    let combined: Value = forge
        .call(Method::GET, &format!("repos/{repository}/commits/{commit}/status"), None)
        .await?
        .json()?;
    Ok(match combined["state"].as_str() {
        // Both call a commit with no status at all pending.
        _ if combined["total_count"] == 0 => CiResult::None,
        Some("success" | "warning" | "skipped") => CiResult::Passed,
        Some("failure" | "error") => CiResult::Failed,
        _ => CiResult::Pending,
    })
}
