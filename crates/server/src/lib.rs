//! The REST API, sockets, pages, health checks and metrics. It is thin: it reads the store and enqueues.

mod browser;
mod cypherfix;
mod document;
mod error;
mod feeds;
mod guard;
mod hooks;
mod observe;
mod pages;
mod paging;
pub mod routes;

use std::sync::Arc;

use axum::Router;
use axum::extract::DefaultBodyLimit;
use axum::middleware::{from_fn, from_fn_with_state, map_response};
use axum::routing::{get, post};
use nightmend_config::settings::{MB, Settings};
use nightmend_core::import::Readers;
use nightmend_queue::Links;
use nightmend_store::{Advisories, Store};

pub use browser::{BadSetting, check_settings};
pub use error::{Cause, ErrorBody};
pub use guard::Operator;
pub use observe::Health;
pub use pages::first_link;

const MAX_BODY_BYTES: usize = 5 * MB as usize;

#[derive(Clone)]
pub struct Api {
    store: Store,
    links: Links,
    settings: Arc<Settings>,
    readers: Readers,
    advisories: Arc<dyn Advisories>,
    feeds: feeds::Feeds,
}

impl Api {
    pub fn new(
        store: Store,
        links: Links,
        settings: &Settings,
        readers: Readers,
        advisories: Arc<dyn Advisories>,
    ) -> Self {
        Self {
            store,
            links,
            settings: Arc::new(settings.clone()),
            readers,
            advisories,
            feeds: Default::default(),
        }
    }

    pub fn router(self) -> Router {
        let (routes, mut document) = routes::all().merge(cypherfix::routes()).split_for_parts();
        document::complete(&mut document);
        let guard = guard::Guard::new(&self, &document);
        let document = axum::Json(serde_json::json!(document));
        routes
            .route_layer(from_fn_with_state(guard, guard::check))
            .route("/hooks/forge", post(hooks::receive))
            .merge(cypherfix::sockets())
            .merge(pages::routes())
            .route_layer(from_fn(observe::watch))
            .fallback(pages::not_found)
            .with_state(self)
            .route("/api/v1/openapi.json", get(async || document))
            .layer(DefaultBodyLimit::max(MAX_BODY_BYTES))
            .layer(map_response(error::as_json))
            .layer(map_response(browser::harden))
    }
}
