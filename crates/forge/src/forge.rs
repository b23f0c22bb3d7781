//! The questions that each kind of forge answers.

use std::sync::Arc;

use async_trait::async_trait;
use http::HeaderMap;
use nightmend_config::{HostCredential, Secret};
use nightmend_core::CiResult;
use serde_json::Value;

use crate::address::Layout;
use crate::codeowners::{CodeOwners, Reviewers};
use crate::model::{Hint, NewPull, Pull, RemoteRepository, Result};

/// What is known of a kind of forge without calling one.
pub(crate) trait Provider: Sync {
    fn layout(&self) -> Layout;

    fn connect(&self, account: Account) -> Result<Arc<dyn Forge>>;

    /// Of these, it reads the first that exists.
    fn codeowners_paths(&self) -> &'static [&'static str];

    fn codeowners(&self, text: &str) -> CodeOwners;

    /// What [`Forge::alerts`] takes. The names are stored with the alerts.
    fn alert_kinds(&self) -> &'static [&'static str] {
        &[]
    }

    /// Whether a webhook proves that its sender has the secret, which is never empty.
    fn is_signed(&self, secret: &str, headers: &HeaderMap, body: &[u8]) -> bool;

    /// `None` for another forge's webhook, or an event that changes nothing of ours.
    fn hint(&self, headers: &HeaderMap, payload: &Value) -> Option<Hint>;
}

/// All that a client for one owner's repositories is made from.
pub(crate) struct Account {
    pub api_root: String,
    pub owner: String,
    pub credential: HostCredential,
    pub http: reqwest::Client,
}

/// One owner's view of a forge. A `repository` is its whole path there. No request is sent twice,
/// but to renew a credential, since a write that seems to have failed may have been made.
#[async_trait]
pub trait Forge: Send + Sync {
    /// For git over HTTP, where the credential is not a plain token. A `fresh` one is newly made.
    async fn git_token(&self, fresh: bool) -> Result<Option<Secret>>;

    /// Follows a rename.
    async fn repository(&self, repository: &str) -> Result<RemoteRepository>;

    /// Of a user, or of a group and its subgroups.
    async fn repositories(&self, owner: &str) -> Result<Vec<RemoteRepository>>;

    async fn is_empty(&self, repository: &RemoteRepository) -> Result<bool>;

    /// The open ones, as a report that can be imported. `None` for a kind that it does not have.
    async fn alerts(&self, repository: &str, kind: &str) -> Result<Option<Vec<u8>>>;

    /// The worst of all checks on a commit.
    async fn ci(&self, repository: &str, commit: &str) -> Result<CiResult>;

    async fn pull(&self, repository: &str, number: u64) -> Result<Pull>;

    /// In any state, and none from a fork.
    async fn pulls_of_branch(&self, repository: &str, branch: &str) -> Result<Vec<Pull>>;

    async fn open_pull(&self, repository: &str, new: &NewPull) -> Result<Pull>;

    /// A draft stays one, and one that a person has marked ready stays ready.
    async fn edit_pull(&self, repository: &str, pull: &Pull, title: &str, body: &str)
    -> Result<()>;

    async fn close_pull(&self, repository: &str, number: u64) -> Result<()>;

    async fn add_labels(&self, repository: &str, number: u64, labels: &[String]) -> Result<()>;

    async fn request_reviews(&self, repository: &str, number: u64, from: &Reviewers) -> Result<()>;

    async fn has_comment(&self, repository: &str, number: u64, text: &str) -> Result<bool>;

    async fn comment(&self, repository: &str, number: u64, text: &str) -> Result<()>;

    /// How a text links to a pull request of the same repository.
    fn reference(&self, number: u64) -> String;
}
