//! The REST API, health checks and metrics. It is thin: it reads the store and enqueues.

mod document;
mod error;
mod guard;
mod hooks;
mod observe;
mod paging;
pub mod routes;

use std::sync::Arc;

use axum::Router;
use axum::extract::DefaultBodyLimit;
use axum::middleware::{from_fn, from_fn_with_state, map_response};
use axum::routing::{get, post};
use nightmend_core::import::Readers;
use nightmend_core::settings::{Git, MB};
use nightmend_queue::Links;
use nightmend_store::Store;

pub use error::{Cause, ErrorBody};
pub use guard::Operator;
pub use observe::Health;

const LARGEST_BODY: usize = 5 * MB as usize;

#[derive(Clone)]
pub struct Api {
    pub store: Store,
    pub links: Links,
    pub git: Arc<Git>,
    pub readers: Readers,
}

impl Api {
    pub fn router(self) -> Router {
        let (routes, mut document) = routes::all().split_for_parts();
        document::complete(&mut document);
        let guard = guard::Guard::new(&self.store, &document);
        let document = axum::Json(serde_json::json!(document));
        routes
            .route_layer(from_fn_with_state(guard, guard::check))
            .route("/hooks/forge", post(hooks::receive))
            .route_layer(from_fn(observe::count))
            .with_state(self)
            .route("/api/v1/openapi.json", get(async || document))
            .layer(DefaultBodyLimit::max(LARGEST_BODY))
            .layer(map_response(error::as_json))
    }
}
