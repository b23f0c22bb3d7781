//! The pages. They only read: their forms call the API, so its guard and its audit log cover them too.

mod admin;
mod campaigns;
mod diff;
mod id_token;
mod jobs;
mod oidc;
mod overview;
mod render;
mod review;
mod sign_in;
mod visit;
mod work;

use axum::Router;
use axum::http::header::ACCEPT;
use axum::http::{HeaderMap, StatusCode};
use axum::response::{IntoResponse, Response};
use axum::routing::{get, post};

use crate::Api;
use crate::error::ApiError;
use visit::PageError;

pub use sign_in::first_link;

/// Rows on one page.
const ROWS: u32 = 50;

pub(crate) fn routes() -> Router<Api> {
    let in_project = Router::new()
        .route("/", get(overview::overview))
        .route("/inbox", get(review::inbox))
        .route("/candidates/{id}", get(review::candidate))
        .route("/candidates/{id}/pane", get(review::pane))
        .route("/candidates/{id}/patch", get(review::patch))
        .route("/campaigns", get(campaigns::campaigns))
        .route("/campaigns/{id}", get(campaigns::campaign))
        .route("/pull-requests", get(review::pull_requests))
        .route("/remediations", get(work::remediations))
        .route("/remediations/{id}", get(work::remediation))
        .route("/repositories", get(work::repositories))
        .route("/jobs", get(jobs::jobs))
        .route("/jobs/{id}", get(jobs::job))
        .route("/jobs/{id}/feed", get(jobs::feed))
        .route("/fleet", get(jobs::fleet))
        .route("/settings", get(admin::settings))
        .route("/tokens", get(admin::tokens))
        .route("/audit", get(admin::audit));
    Router::new()
        .route("/", get(overview::home))
        .nest("/p/{project}", in_project)
        .route("/sign-in", get(sign_in::form).post(sign_in::by_token))
        .route("/sign-in/link", get(sign_in::by_link).head(StatusCode::NO_CONTENT))
        .route("/sign-in/oidc", get(oidc::begin))
        .route("/sign-in/oidc/callback", get(oidc::finish))
        .route("/sign-out", post(sign_in::sign_out))
        .route("/assets/{name}", get(render::asset))
}

pub(crate) async fn not_found(headers: HeaderMap) -> Response {
    if headers
        .get(ACCEPT)
        .and_then(|kinds| kinds.to_str().ok())
        .is_some_and(|kinds| kinds.contains("text/html"))
    {
        PageError::from(ApiError::new(StatusCode::NOT_FOUND, "there is no such page"))
            .into_response()
    } else {
        StatusCode::NOT_FOUND.into_response()
    }
}
