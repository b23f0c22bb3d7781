//! Calling any forge's JSON API: one request, its metrics, and reading a list to its end.

use std::time::Duration;

use async_trait::async_trait;
use http::{HeaderMap, Method};
use nightmend_config::{HostCredential, Secret};
use nightmend_core::metrics::process::{FORGE_QUOTA, FORGE_REQUESTS};
use nightmend_core::text::root_cause;
use reqwest::redirect::Policy;
use serde::de::DeserializeOwned;
use serde_json::Value;
use url::Url;

use crate::model::{ForgeError, Result};

const MAX_PAGES: usize = 5_000;

/// How one kind of forge's API differs from the next.
pub(crate) struct Conventions {
    /// Sent with each request.
    pub headers: &'static [(&'static str, &'static str)],
    /// The query that asks for the largest page.
    pub page_size: &'static str,
    /// Says how many more requests are allowed.
    pub quota_header: &'static str,
    /// What an answer that is no success means.
    pub error: fn(&Reply) -> ForgeError,
}

pub(crate) struct Api {
    pub root: String,
    pub transport: Box<dyn Transport>,
    pub conventions: Conventions,
}

/// Carries one request, and never repeats it.
#[async_trait]
pub(crate) trait Transport: Send + Sync {
    async fn exchange(
        &self,
        request: http::request::Builder,
        body: Option<&Value>,
    ) -> Result<Reply>;
}

pub(crate) fn unreachable(error: impl std::error::Error + 'static) -> ForgeError {
    ForgeError::Unreachable(root_cause(&error))
}

#[async_trait]
impl Transport for reqwest::Client {
    async fn exchange(
        &self,
        request: http::request::Builder,
        body: Option<&Value>,
    ) -> Result<Reply> {
        let request = match body {
            Some(body) => request.header("content-type", "application/json").body(body.to_string()),
            None => request.body(String::new()),
        };
        let request = request.map_err(unreachable)?.try_into().map_err(unreachable)?;
        let response = self.execute(request).await.map_err(unreachable)?;
        let (status, headers) = (response.status(), response.headers().clone());
        Ok(Reply { status, headers, body: response.text().await.map_err(unreachable)? })
    }
}

pub(crate) struct Reply {
    pub status: http::StatusCode,
    pub headers: HeaderMap,
    pub body: String,
}

pub(crate) fn http_client(timeout: Duration) -> Result<reqwest::Client> {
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
        .timeout(timeout)
        .build()
        .map_err(|error| ForgeError::Settings(error.to_string()))
}

pub(crate) fn plain_token(credential: &HostCredential) -> Result<Secret> {
    let token = credential.token().map_err(|fault| ForgeError::Settings(fault.message))?;
    token.ok_or(ForgeError::Settings(
        "the forge's entry in `git.credentials` has no `token_file` or `token_variable`".to_owned(),
    ))
}

impl Api {
    /// `path` lies under the root.
    pub async fn send(
        &self,
        bearer: &Secret,
        method: Method,
        path: &str,
        body: Option<&Value>,
    ) -> Result<Reply> {
        let url = Url::parse(&format!("{}/{path}", self.root))
            .map_err(|_| ForgeError::Settings("a forge's `api_url` is not a URL".to_owned()))?;
        let host = url.host_str().unwrap_or_default();
        let request = http::Request::builder().method(method).uri(url.as_str());
        let mut request = request.header("authorization", format!("Bearer {}", bearer.expose()));
        for (name, value) in self.conventions.headers {
            request = request.header(*name, *value);
        }
        let reply = self.transport.exchange(request, body).await?;
        if let Some(left) = reply.number::<u32>(self.conventions.quota_header) {
            FORGE_QUOTA.set([host], left.into());
        }
        let error = (!reply.status.is_success()).then(|| (self.conventions.error)(&reply));
        let outcome = match error {
            Some(ForgeError::RateLimited(_)) => "limited",
            Some(ForgeError::Unreachable(_) | ForgeError::Refused { .. }) => "failed",
            _ => "answered",
        };
        for each in ["answered", "limited", "failed"] {
            FORGE_REQUESTS.add([host, each], (each == outcome).into());
        }
        error.map_or(Ok(reply), Err)
    }
}

impl Reply {
    pub fn number<T: std::str::FromStr>(&self, header: &str) -> Option<T> {
        self.headers.get(header)?.to_str().ok()?.trim().parse().ok()
    }

    pub fn json<T: DeserializeOwned>(&self) -> Result<T> {
        serde_json::from_str(&self.body).map_err(|error| {
            ForgeError::Unreachable(format!(
                "what came is not its API's answer ({error}); check `forge` and `api_url`"
            ))
        })
    }

    /// Only the query of the next page's link is used, so a link cannot lead a credential elsewhere.
    fn next_query(&self) -> Option<String> {
        let links = self.headers.get("link")?.to_str().ok()?;
        let next = links.split('<').find(|link| link.contains("rel=\"next\""))?;
        Some(Url::parse(next.split('>').next()?).ok()?.query()?.to_owned())
    }
}

/// An API with its credential.
#[async_trait]
pub(crate) trait Client: Send + Sync {
    fn api(&self) -> &Api;

    async fn call(&self, method: Method, path: &str, body: Option<&Value>) -> Result<Reply>;

    async fn get<T: DeserializeOwned>(&self, path: &str) -> Result<T> {
        self.call(Method::GET, path, None).await?.json()
    }

    async fn write(&self, method: Method, path: &str, body: Value) -> Result<Reply> {
        self.call(method, path, Some(&body)).await
    }

    async fn list<T: DeserializeOwned + Send>(&self, first: &str) -> Result<Vec<T>> {
        let mut items = Vec::new();
        for page in self.pages(first).await? {
            items.extend(page.json::<Vec<T>>()?);
        }
        Ok(items)
    }

    /// `first` ends in `?` or `&`. A short page is no sign of the last.
    async fn pages(&self, first: &str) -> Result<Vec<Reply>> {
        let route = first.split('?').next().unwrap_or(first);
        let mut path = format!("{first}{}", self.api().conventions.page_size);
        let mut pages = Vec::new();
        while pages.len() < MAX_PAGES {
            let page = self.call(Method::GET, &path, None).await?;
            let next = page.next_query();
            pages.push(page);
            let Some(query) = next else { return Ok(pages) };
            path = format!("{route}?{query}");
        }
        Err(ForgeError::Unreachable(format!("a list has more than {MAX_PAGES} pages")))
    }
}
