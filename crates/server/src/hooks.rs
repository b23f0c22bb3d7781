//! Takes webhooks from forges. Their signature stands in for a token.

use axum::Json;
use axum::body::Bytes;
use axum::extract::State;
use axum::http::{HeaderMap, StatusCode};
use nightmend_forge::{is_signed, webhook_hint};
use serde_json::{Value, json};

use crate::Api;
use crate::error::{ApiError, Result};

pub(crate) async fn receive(
    State(api): State<Api>,
    headers: HeaderMap,
    body: Bytes,
) -> Result<Json<Value>> {
    if !api
        .settings
        .git
        .webhook_secret
        .as_ref()
        .is_some_and(|secret| is_signed(secret, &headers, &body))
    {
        return Err(ApiError::new(
            StatusCode::UNAUTHORIZED,
            "the signature is not that of `git.webhook_secret`",
        ));
    }
    let payload = serde_json::from_slice(&body)
        .map_err(|_| ApiError::invalid("set the webhook's content type to application/json"))?;
    let mut repositories = 0;
    if let Some(hint) = webhook_hint(&headers, &payload) {
        repositories = api.store.take_hint(&hint.urls, hint.default_branch_moved).await?;
        api.links.jobs.notify();
    }
    Ok(Json(json!({"repositories": repositories})))
}
