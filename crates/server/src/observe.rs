//! Health checks and metrics, which every role serves.

use std::sync::LazyLock;
use std::time::{Duration, Instant};

use axum::Router;
use axum::extract::{MatchedPath, Request, State};
use axum::http::StatusCode;
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};
use axum::routing::get;
use nightmend_queue::Pulse;
use nightmend_store::Store;
use prometheus::{HistogramVec, TextEncoder, register_histogram_vec};

static REQUESTS: LazyLock<HistogramVec> = LazyLock::new(|| {
    let (name, help) =
        ("nightmend_http_request_duration_seconds", "How long the API took to answer.");
    register_histogram_vec!(name, help, &["route", "status"]).expect("the name is fixed and valid")
});

#[derive(Clone)]
pub struct Health {
    pub store: Store,
    /// Those of the process's scheduler and worker.
    pub pulses: Vec<Pulse>,
}

impl Health {
    pub fn router(self) -> Router {
        Router::new().route("/healthz", get("ok\n")).route("/readyz", get(ready)).with_state(self)
    }

    /// For a port that has no API, and so no tokens.
    pub fn router_with_metrics(self) -> Router {
        self.router().route("/metrics", get(metrics))
    }
}

async fn ready(State(health): State<Health>) -> (StatusCode, &'static str) {
    if !matches!(
        tokio::time::timeout(Duration::from_secs(3), health.store.ping()).await,
        Ok(Ok(()))
    ) {
        (StatusCode::SERVICE_UNAVAILABLE, "the database does not answer\n")
    } else if !health.pulses.iter().all(Pulse::is_beating) {
        (StatusCode::SERVICE_UNAVAILABLE, "starting, stopping, or not making progress\n")
    } else {
        (StatusCode::OK, "ready\n")
    }
}

/// This process's metrics, for Prometheus
#[utoipa::path(get, path = "/metrics", security(("token" = ["viewer"])),
    responses((status = OK, description = "The text format", content_type = "text/plain")))]
pub(crate) async fn metrics() -> Response {
    let text = TextEncoder::new().encode_to_string(&prometheus::gather()).unwrap_or_default();
    ([("content-type", prometheus::TEXT_FORMAT)], text).into_response()
}

pub(crate) async fn count(route: MatchedPath, request: Request, next: Next) -> Response {
    let started = Instant::now();
    let response = next.run(request).await;
    REQUESTS
        .with_label_values(&[route.as_str(), response.status().as_str()])
        .observe(started.elapsed().as_secs_f64());
    response
}
