//! The part of GitHub's REST API and webhooks that Gitea has copied.

use std::time::Duration;

use async_trait::async_trait;
use hmac::{Hmac, KeyInit, Mac};
use http::{HeaderValue, Method};
use nightmend_config::Secret;
use nightmend_core::CiResult;
use nightmend_core::text::one_line;
use serde::Deserialize;
use serde_json::{Value, json};
use sha2::Sha256;

use crate::api::{Client, Conventions, Reply};
use crate::codeowners::Reviewers;
use crate::forge::Forge;
use crate::model::{ForgeError, Hint, NewPull, Pull, PullStatus, RemoteRepository, Result};

const MAX_WAIT: u64 = 2 * 3600;

pub(crate) const CONVENTIONS: Conventions = Conventions {
    headers: &[],
    page_size: "per_page=100",
    quota_header: "x-ratelimit-remaining",
    error,
};

/// Where the two differ. The defaults are those of a forge that lacks the feature.
#[async_trait]
pub(crate) trait Variant: Client {
    /// What starts a draft's title, where no field says so.
    const DRAFT_PREFIX: &str = "";

    async fn branch_pulls(&self, repository: &str, branch: &str) -> Result<Vec<PullJson>>;

    /// Labels as its API names them.
    async fn label_keys(&self, repository: &str, labels: &[String]) -> Result<Value>;

    /// Of a repository that seems to have no commit.
    async fn is_truly_empty(&self, _repository: &str) -> Result<bool> {
        Ok(true)
    }

    async fn app_token(&self, _fresh: bool) -> Result<Option<Secret>> {
        Ok(None)
    }

    async fn check_runs(&self, _repository: &str, _commit: &str) -> Result<CiResult> {
        Ok(CiResult::None)
    }

    async fn open_alerts(&self, _repository: &str, _kind: &str) -> Result<Option<Vec<Value>>> {
        Ok(None)
    }
}

#[async_trait]
impl<V: Variant> Forge for V {
    async fn git_token(&self, fresh: bool) -> Result<Option<Secret>> {
        self.app_token(fresh).await
    }

    async fn repository(&self, repository: &str) -> Result<RemoteRepository> {
        self.get::<RepositoryJson>(&format!("repos/{repository}")).await.map(Into::into)
    }

    async fn repositories(&self, owner: &str) -> Result<Vec<RemoteRepository>> {
        let all: Vec<RepositoryJson> = match self.list(&format!("orgs/{owner}/repos?")).await {
            Err(ForgeError::NotFound) => self.list(&format!("users/{owner}/repos?")).await?,
            other => other?,
        };
        Ok(all.into_iter().map(Into::into).collect())
    }

    async fn is_empty(&self, repository: &RemoteRepository) -> Result<bool> {
        Ok(repository.seems_empty && self.is_truly_empty(&repository.path).await?)
    }

    async fn alerts(&self, repository: &str, kind: &str) -> Result<Option<Vec<u8>>> {
        let alerts = self.open_alerts(repository, kind).await?;
        Ok(alerts.map(|alerts| Value::from(alerts).to_string().into_bytes()))
    }

    async fn ci(&self, repository: &str, commit: &str) -> Result<CiResult> {
        let all: Value = self.get(&format!("repos/{repository}/commits/{commit}/status")).await?;
        let statuses = match all["state"].as_str() {
            // Both call a commit with no status at all pending.
            _ if all["total_count"] == 0 => CiResult::None,
            Some("success" | "warning" | "skipped") => CiResult::Passed,
            Some("failure" | "error") => CiResult::Failed,
            _ => CiResult::Pending,
        };
        Ok(statuses.max(self.check_runs(repository, commit).await?))
    }

    async fn pull(&self, repository: &str, number: u64) -> Result<Pull> {
        self.get::<PullJson>(&format!("repos/{repository}/pulls/{number}")).await.map(Into::into)
    }

    async fn pulls_of_branch(&self, repository: &str, branch: &str) -> Result<Vec<Pull>> {
        Ok(self.branch_pulls(repository, branch).await?.into_iter().map(Into::into).collect())
    }

    async fn open_pull(&self, repository: &str, new: &NewPull) -> Result<Pull> {
        let title = format!("{}{}", if new.draft { V::DRAFT_PREFIX } else { "" }, new.title);
        let mut body =
            json!({"title": title, "body": new.body, "head": new.branch, "base": new.base_branch});
        if V::DRAFT_PREFIX.is_empty() {
            body["draft"] = new.draft.into();
        }
        let reply = self.write(Method::POST, &format!("repos/{repository}/pulls"), body).await?;
        reply.json::<PullJson>().map(Into::into)
    }

    async fn edit_pull(
        &self,
        repository: &str,
        pull: &Pull,
        title: &str,
        body: &str,
    ) -> Result<()> {
        let prefix = if pull.title.starts_with(V::DRAFT_PREFIX) { V::DRAFT_PREFIX } else { "" };
        let change = json!({"title": format!("{prefix}{title}"), "body": body});
        let path = format!("repos/{repository}/pulls/{}", pull.number);
        self.write(Method::PATCH, &path, change).await.map(drop)
    }

    async fn close_pull(&self, repository: &str, number: u64) -> Result<()> {
        let path = format!("repos/{repository}/pulls/{number}");
        self.write(Method::PATCH, &path, json!({"state": "closed"})).await.map(drop)
    }

    async fn add_labels(&self, repository: &str, number: u64, labels: &[String]) -> Result<()> {
        let labels = self.label_keys(repository, labels).await?;
        let path = format!("repos/{repository}/issues/{number}/labels");
        self.write(Method::POST, &path, json!({"labels": labels})).await.map(drop)
    }

    async fn request_reviews(&self, repository: &str, number: u64, from: &Reviewers) -> Result<()> {
        let teams =
            Vec::from_iter(from.teams.iter().filter_map(|team| Some(team.split_once('/')?.1)));
        let path = format!("repos/{repository}/pulls/{number}/requested_reviewers");
        let asked = json!({"reviewers": from.users, "team_reviewers": teams});
        self.write(Method::POST, &path, asked).await.map(drop)
    }

    async fn has_comment(&self, repository: &str, number: u64, text: &str) -> Result<bool> {
        let path = format!("repos/{repository}/issues/{number}/comments?");
        Ok(self.list::<Value>(&path).await?.iter().any(|comment| comment["body"] == text))
    }

    async fn comment(&self, repository: &str, number: u64, text: &str) -> Result<()> {
        let path = format!("repos/{repository}/issues/{number}/comments");
        self.write(Method::POST, &path, json!({"body": text})).await.map(drop)
    }

    fn reference(&self, number: u64) -> String {
        format!("#{number}")
    }
}

#[derive(Deserialize)]
struct RepositoryJson {
    id: u64,
    name: String,
    full_name: String,
    #[serde(default)]
    default_branch: String,
    #[serde(default)]
    archived: bool,
    #[serde(default)]
    fork: bool,
    topics: Option<Vec<String>>,
    /// Only Gitea has it.
    empty: Option<bool>,
    size: Option<u64>,
}

impl From<RepositoryJson> for RemoteRepository {
    fn from(json: RepositoryJson) -> Self {
        Self {
            id: json.id,
            name: json.name,
            path: json.full_name,
            default_branch: json.default_branch,
            topics: json.topics.unwrap_or_default(),
            is_archived: json.archived,
            is_fork: json.fork,
            seems_empty: json.empty.unwrap_or(json.size == Some(0)),
        }
    }
}

#[derive(Deserialize)]
pub(crate) struct PullJson {
    number: u64,
    html_url: String,
    title: String,
    body: Option<String>,
    pub head: BranchJson,
    pub base: BranchJson,
    state: String,
    merged_at: Option<String>,
}

#[derive(Deserialize)]
pub(crate) struct BranchJson {
    r#ref: String,
    sha: String,
    /// Gitea keeps the branch's name only here once the branch is deleted.
    pub label: Option<String>,
    pub repo_id: Option<i64>,
}

impl From<PullJson> for Pull {
    fn from(json: PullJson) -> Self {
        Self {
            number: json.number,
            url: json.html_url,
            title: json.title,
            body: json.body.unwrap_or_default(),
            status: match json.merged_at {
                _ if json.state == "open" => PullStatus::Open,
                Some(_) => PullStatus::Merged,
                None => PullStatus::Closed,
            },
            branch: json.head.r#ref,
            commit: json.head.sha,
            base_branch: json.base.r#ref,
        }
    }
}

fn error(reply: &Reply) -> ForgeError {
    let status = reply.status.as_u16();
    let error: Value = serde_json::from_str(&reply.body).unwrap_or_default();
    let details = error["errors"].as_array().into_iter().flatten().map(|detail| &detail["message"]);
    let texts: Vec<&str> =
        [&error["message"]].into_iter().chain(details).filter_map(Value::as_str).collect();
    let message = one_line(&texts.join(": "), 300);
    let number = |name| reply.number::<u64>(name);
    let until_reset = || {
        let now = nightmend_core::time::now().unsigned_abs() / 1000;
        Some(
            number("x-ratelimit-reset")
                .filter(|_| number("x-ratelimit-remaining") == Some(0))?
                .saturating_sub(now)
                + 1,
        )
    };
    // Only its words tell a secondary limit that has no header from a lack of permission.
    let said = (status == 429 || message.to_lowercase().contains("rate limit")).then_some(60);
    match (status, number("retry-after").or_else(until_reset).or(said)) {
        (403 | 429, Some(seconds)) => {
            ForgeError::RateLimited(Duration::from_secs(seconds.clamp(1, MAX_WAIT)))
        }
        (404, _) => ForgeError::NotFound,
        (409 | 422, _) if message.contains("pull request already exists") => ForgeError::Exists,
        (408 | 500.., _) => ForgeError::Unreachable(format!("status {status}")),
        _ => ForgeError::Refused { status, message },
    }
}

/// Whether a header holds the body's HMAC, in hex.
pub(crate) fn is_signature(header: Option<&HeaderValue>, secret: &str, body: &[u8]) -> bool {
    let signature = header
        .and_then(|header| hex::decode(header.to_str().ok()?.trim_start_matches("sha256=")).ok());
    let signer = Hmac::<Sha256>::new_from_slice(secret.as_bytes()).ok();
    signer.zip(signature).is_some_and(|(signer, signature)| {
        signer.chain_update(body).verify_slice(&signature).is_ok()
    })
}

pub(crate) fn hint(event: &HeaderValue, payload: &Value) -> Option<Hint> {
    let repository = &payload["repository"];
    let default_branch_moved = match event.to_str().ok()? {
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_limit_is_told_from_a_refusal() {
        let judge = |message: &str| {
            let body = json!({"message": message}).to_string();
            error(&Reply { status: http::StatusCode::FORBIDDEN, headers: Default::default(), body })
        };
        let limited = judge("You have exceeded a secondary rate limit.");
        assert!(matches!(limited, ForgeError::RateLimited(wait) if wait.as_secs() == 60));
        let refused = judge("Resource not accessible by integration");
        assert!(matches!(refused, ForgeError::Refused { .. }));
    }
}
