//! Every route, with the layers around it.

use axum::Router;
use axum::extract::DefaultBodyLimit;
use axum::middleware::{from_fn, from_fn_with_state, map_response};
use axum::routing::{get, post};

use crate::error::MAX_BODY_BYTES;
use crate::{Api, browser, cypherfix, document, error, guard, hooks, observe, pages, routes};

impl Api {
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
