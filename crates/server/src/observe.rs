//! Health checks, metrics and the start of each trace, which every role serves.

use std::time::{Duration, Instant};

use axum::extract::{MatchedPath, Request, State};
use axum::http::StatusCode;
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};
use axum::routing::get;
use axum::{Extension, Router};
use nightmend_core::TraceParent;
use nightmend_core::metrics::process::REQUESTS;
use nightmend_core::metrics::{self};
use nightmend_queue::Liveness;
use nightmend_store::Store;
use tracing::Instrument;
use tracing::field::Empty;

use crate::guard::Caller;

#[derive(Clone)]
pub struct Health {
    pub store: Store,
    /// Those of the process's scheduler and worker.
    pub roles: Vec<Liveness>,
}

impl Health {
    pub fn router(self) -> Router {
        Router::new().route("/healthz", get("ok\n")).route("/readyz", get(ready)).with_state(self)
    }

    /// For a port that has no API, and so no tokens.
    pub fn router_with_metrics(self) -> Router {
        self.router().route("/metrics", get(async || exposition(true)))
    }
}

async fn ready(State(health): State<Health>) -> (StatusCode, &'static str) {
    if !matches!(
        tokio::time::timeout(Duration::from_secs(3), health.store.ping()).await,
        Ok(Ok(()))
    ) {
        (StatusCode::SERVICE_UNAVAILABLE, "the database does not answer\n")
    } else if !health.roles.iter().all(Liveness::is_alive) {
        (StatusCode::SERVICE_UNAVAILABLE, "starting, stopping, or not making progress\n")
    } else {
        (StatusCode::OK, "ready\n")
    }
}

/// This process's metrics, for Prometheus; the fleet's figures need a token for every project
#[utoipa::path(get, path = "/metrics", security(("token" = ["viewer"])),
    responses((status = OK, description = "The text format", content_type = "text/plain")))]
pub(crate) async fn metrics(Extension(caller): Extension<Caller>) -> Response {
    exposition(caller.sees_every_project())
}

fn exposition(with_fleet: bool) -> Response {
    ([("content-type", metrics::TEXT_FORMAT)], metrics::render(with_fleet)).into_response()
}

/// Times a request, and puts it and the jobs that it causes in its caller's trace or a new one.
pub(crate) async fn watch(route: MatchedPath, mut request: Request, next: Next) -> Response {
    let (started, method, route) = (Instant::now(), request.method().clone(), route.as_str());
    let header = request.headers().get("traceparent");
    let given = header.and_then(|value| TraceParent::parse(value.to_str().ok()?));
    let (cause, trace) = match given {
        Some(given) => ("traceparent", given),
        None => ("begins", TraceParent::generate()),
    };
    let span = tracing::info_span!(
        "request", %method, route, traceparent = Empty, begins = Empty, status = Empty
    );
    span.record(cause, trace.as_str());
    request.extensions_mut().insert(trace);
    let response = next.run(request).instrument(span.clone()).await;
    let (status, seconds) = (response.status(), started.elapsed().as_secs_f64());
    span.record("status", status.as_u16());
    if !method.is_safe() {
        span.in_scope(|| tracing::info!(seconds, "answered"));
    }
    REQUESTS.of([route, status.as_str()]).observe(seconds);
    response
}
