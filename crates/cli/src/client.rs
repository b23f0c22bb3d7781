//! The one way in which commands reach a fleet's records: its API, either over HTTP with
//! `--server`, or within this process on the database itself.

use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail, ensure};
use axum::Router;
use axum::body::{Body, Bytes};
use axum::http::{Method, Request, StatusCode};
use nightmend_core::text::root_cause;
use nightmend_core::{ProjectId, Repository};
use nightmend_server::{Api, Cause, ErrorBody, Operator};
use nightmend_store::{MAX_PAGE_SIZE, Page};
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use serde::Serialize;
use serde::de::DeserializeOwned;
use tower::ServiceExt;
use url::Url;

const JSON: &str = "application/json";

pub struct Client {
    project: ProjectId,
    transport: Transport,
}

enum Transport {
    Http { server: Url, token: String, client: reqwest::Client },
    InProcess(Router, Operator),
}

/// What the API said when it would not do something.
#[derive(Debug, thiserror::Error)]
#[error("{1}")]
pub struct Refused(pub StatusCode, pub String);

/// As one part of a path.
pub fn escaped(text: &str) -> String {
    utf8_percent_encode(text.trim(), NON_ALPHANUMERIC).to_string()
}

impl Client {
    pub fn in_process(api: Api, actor: &str, project: &ProjectId) -> Self {
        Self {
            project: project.clone(),
            transport: Transport::InProcess(api.router(), Operator(actor.to_owned())),
        }
    }

    pub fn over_http(server: &str, project: &ProjectId) -> Result<Self> {
        let server = Url::parse(&format!("{}/", server.trim().trim_end_matches('/'))).ok();
        let server = server
            .filter(|url| matches!(url.scheme(), "http" | "https") && url.password().is_none());
        let server = server
            .context("--server must be an http:// or https:// URL, with no password in it")?;
        let token = std::env::var("NIGHTMEND_TOKEN").unwrap_or_default().trim().to_owned();
        ensure!(
            !token.is_empty() && token.bytes().all(|byte| byte.is_ascii_graphic()),
            "--server needs a token in NIGHTMEND_TOKEN; an operator makes one with `nightmend token create`"
        );
        let client = reqwest::Client::builder()
            .user_agent(concat!("nightmend/", env!("CARGO_PKG_VERSION")))
            .redirect(reqwest::redirect::Policy::none())
            .connect_timeout(Duration::from_secs(15))
            .read_timeout(Duration::from_secs(120))
            .build()?;
        Ok(Self { project: project.clone(), transport: Transport::Http { server, token, client } })
    }

    /// A path lies within the project, unless it starts with a slash.
    pub async fn get<T: DeserializeOwned>(&self, path: &str) -> Result<T> {
        self.call(Method::GET, path, Vec::new()).await
    }

    pub async fn send<T: DeserializeOwned>(
        &self,
        method: Method,
        path: &str,
        body: &impl Serialize,
    ) -> Result<T> {
        self.call(method, path, serde_json::to_vec(body)?).await
    }

    pub async fn post<T: DeserializeOwned>(&self, path: &str, body: &impl Serialize) -> Result<T> {
        self.send(Method::POST, path, body).await
    }

    /// Posts a file as it is.
    pub async fn upload<T: DeserializeOwned>(&self, path: &str, content: Vec<u8>) -> Result<T> {
        self.call(Method::POST, path, content).await
    }

    pub async fn delete<T: DeserializeOwned>(&self, path: &str) -> Result<T> {
        self.call(Method::DELETE, path, Vec::new()).await
    }

    /// One that is stored, by its URL or folder, or the project's `infrastructure`.
    pub async fn repository(&self, given: &str) -> Result<Repository> {
        let place = Repository::graph_of(&self.project).target.location;
        let location = if given == place {
            place
        } else {
            nightmend_git::parse_target(given).map_or(given.to_owned(), |target| target.location)
        };
        self.repository_at(&location).await?.with_context(|| {
            format!("nothing is stored of {given}; `run` it, or add it with `repo add`")
        })
    }

    pub async fn repository_at(&self, location: &str) -> Result<Option<Repository>> {
        Ok(self.list("repositories", [("url", location)], 1).await?.pop())
    }

    /// Follows the cursor until it has `most` items, or all of them.
    pub async fn list<T: DeserializeOwned>(
        &self,
        path: &str,
        filters: impl IntoIterator<Item = (&str, &str)>,
        most: usize,
    ) -> Result<Vec<T>> {
        let filter: String = filters
            .into_iter()
            .map(|(name, value)| format!("&{name}={}", escaped(value)))
            .collect();
        let (mut items, mut next) = (Vec::new(), Some(String::new()));
        while let Some(cursor) = next.filter(|_| items.len() < most) {
            let limit = (most - items.len()).min(MAX_PAGE_SIZE as usize);
            let page: Page<T> = self
                .get(&format!("{path}?limit={limit}&cursor={}{filter}", escaped(&cursor)))
                .await?;
            items.extend(page.items);
            next = page.next;
        }
        Ok(items)
    }

    async fn call<T: DeserializeOwned>(
        &self,
        method: Method,
        path: &str,
        body: Vec<u8>,
    ) -> Result<T> {
        let path = match path.strip_prefix('/') {
            Some(path) => format!("api/v1/{path}"),
            None => format!("api/v1/projects/{}/{path}", self.project),
        };
        let (status, body) = self.transport.exchange(method, &path, body).await?;
        let foreign = || {
            anyhow!("the answer ({status}) is not nightmend's; check the address given to --server")
        };
        if !status.is_success() {
            let ErrorBody { error } = serde_json::from_slice(&body).map_err(|_| foreign())?;
            bail!(Refused(status, error));
        }
        serde_json::from_slice(if body.is_empty() { b"null" } else { &body }).map_err(|_| foreign())
    }
}

impl Transport {
    async fn exchange(
        &self,
        method: Method,
        path: &str,
        body: Vec<u8>,
    ) -> Result<(StatusCode, Bytes)> {
        match self {
            Self::Http { server, token, client } => {
                let unreachable = |error: reqwest::Error| {
                    anyhow!(
                        "cannot reach {server}: {}; check the address and that the API runs",
                        root_cause(&error)
                    )
                };
                let request = client.request(method, format!("{server}{path}")).bearer_auth(token);
                let response = request
                    .header("content-type", JSON)
                    .body(body)
                    .send()
                    .await
                    .map_err(unreachable)?;
                Ok((response.status(), response.bytes().await.map_err(unreachable)?))
            }
            Self::InProcess(router, operator) => {
                let request = Request::builder()
                    .method(method)
                    .uri(format!("/{path}"))
                    .header("content-type", JSON);
                let response = router
                    .clone()
                    .oneshot(request.extension(operator.clone()).body(Body::from(body))?)
                    .await?;
                if let Some(Cause(cause)) = response.extensions().get() {
                    bail!("{cause}");
                }
                Ok((
                    response.status(),
                    axum::body::to_bytes(response.into_body(), usize::MAX).await?,
                ))
            }
        }
    }
}
