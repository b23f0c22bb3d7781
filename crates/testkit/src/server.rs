//! An HTTP server on loopback whose pages a test sets.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use axum::Router;
use axum::extract::Request;
use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};
use sha2::{Digest, Sha256};

#[derive(Default)]
struct State {
    pages: HashMap<String, Vec<u8>>,
    /// Requests under this path get 503.
    outage: Option<String>,
    /// Requests without this `Authorization` get 401.
    demanded: Option<String>,
    log: Vec<(String, u16)>,
}

pub struct Server {
    pub url: String,
    pub port: u16,
    state: Arc<Mutex<State>>,
    _stop: tokio::sync::oneshot::Sender<()>,
}

impl Server {
    /// Paths that the test has not set go to `fallback`.
    pub fn start(
        fallback: impl Fn(&axum::http::request::Parts, &[u8]) -> Response + Send + Sync + 'static,
    ) -> Self {
        let listener = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
        listener.set_nonblocking(true).unwrap();
        let port = listener.local_addr().unwrap().port();
        let (state, fallback) = (Arc::new(Mutex::new(State::default())), Arc::new(fallback));
        let shared = Arc::clone(&state);
        let app = Router::new().fallback(move |request: Request| async move {
            let (parts, body) = request.into_parts();
            let body = axum::body::to_bytes(body, usize::MAX).await.unwrap_or_default();
            let page = shared.lock().unwrap().answer(&parts);
            let response = page.unwrap_or_else(|| fallback(&parts, &body));
            shared
                .lock()
                .unwrap()
                .log
                .push((parts.uri.path().to_owned(), response.status().as_u16()));
            response
        });
        let (stop, stopped) = tokio::sync::oneshot::channel();
        std::thread::spawn(move || {
            tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap().block_on(
                async {
                    let serving =
                        axum::serve(tokio::net::TcpListener::from_std(listener).unwrap(), app)
                            .into_future();
                    tokio::select! { _ = serving => {}, _ = stopped => {} }
                },
            );
        });
        Self { url: format!("http://127.0.0.1:{port}"), port, state, _stop: stop }
    }

    pub fn plain() -> Self {
        Self::start(|_, _| StatusCode::NOT_FOUND.into_response())
    }

    pub fn put(&self, path: &str, content: impl Into<Vec<u8>>) {
        self.state.lock().unwrap().pages.insert(path.to_owned(), content.into());
    }

    pub fn text(&self, path: &str) -> String {
        String::from_utf8(self.state.lock().unwrap().pages.get(path).cloned().unwrap_or_default())
            .unwrap()
    }

    pub fn demand(&self, authorization: &str) {
        self.state.lock().unwrap().demanded = Some(authorization.to_owned());
    }

    pub fn set_outage(&self, under: Option<&str>) {
        self.state.lock().unwrap().outage = under.map(str::to_owned);
    }

    /// Each request's path and status since the last call.
    pub fn take_log(&self) -> Vec<(String, u16)> {
        std::mem::take(&mut self.state.lock().unwrap().log)
    }
}

impl State {
    fn answer(&self, request: &axum::http::request::Parts) -> Option<Response> {
        let path = request.uri.path();
        if self.outage.as_ref().is_some_and(|under| path.starts_with(under)) {
            return Some(StatusCode::SERVICE_UNAVAILABLE.into_response());
        }
        if self.demanded.as_ref().is_some_and(|wanted| {
            request.headers.get("authorization").is_none_or(|given| *given != **wanted)
        }) {
            return Some(StatusCode::UNAUTHORIZED.into_response());
        }
        let page = self.pages.get(path)?;
        let tag = format!("\"{}\"", hex::encode(Sha256::digest(page)));
        if request.headers.get("if-none-match").is_some_and(|known| *known == *tag) {
            return Some(StatusCode::NOT_MODIFIED.into_response());
        }
        let kind = if path.ends_with('/') { "text/html" } else { "application/octet-stream" };
        Some(([("etag", tag.as_str()), ("content-type", kind)], page.clone()).into_response())
    }
}
