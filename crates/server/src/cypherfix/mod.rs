//! CypherFix's REST routes and sockets, in its own names and shapes.

mod conversation;
mod record;
mod relay;
mod rest;
mod socket;
mod ticket;

use axum::Router;
use axum::http::StatusCode;
use axum::middleware::map_response;
use axum::response::Response;
use axum::routing::get;
use utoipa_axum::router::OpenApiRouter;
use utoipa_axum::routes;

use crate::Api;

#[derive(Clone, Copy, PartialEq, Eq)]
enum Protocol {
    Triage,
    Codefix,
}

pub(crate) fn routes() -> OpenApiRouter<Api> {
    rest::routes().routes(routes!(ticket::issue_ticket)).route_layer(map_response(as_bad_request))
}

/// They check tokens themselves, since a refusal is a frame and not a status.
pub(crate) fn sockets() -> Router<Api> {
    Router::new()
        .route(
            "/ws/cypherfix-triage",
            get(|state, request| socket::open(Protocol::Triage, state, request)),
        )
        .route(
            "/ws/cypherfix-codefix",
            get(|state, request| socket::open(Protocol::Codefix, state, request)),
        )
}

/// CypherFix's clients know one status for every mistake of their own.
async fn as_bad_request(mut response: Response) -> Response {
    if matches!(response.status().as_u16(), 409 | 415 | 422) {
        *response.status_mut() = StatusCode::BAD_REQUEST;
    }
    response
}
