//! Every refusal is `{"error": "…"}`, with a status that says whose fault it is.

use axum::Json;
use axum::http::StatusCode;
use axum::http::header::{CONTENT_LENGTH, CONTENT_TYPE};
use axum::response::{IntoResponse, Response};
use nightmend_config::MB;
use nightmend_core::Refusal;
use nightmend_store::StoreError;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

pub(crate) const MAX_BODY_BYTES: usize = 5 * MB as usize;

#[derive(Serialize, Deserialize, ToSchema)]
pub struct ErrorBody {
    pub error: String,
}

/// What a response keeps back. It never goes over the wire.
#[derive(Clone)]
pub struct Cause(pub String);

pub(crate) struct ApiError {
    pub status: StatusCode,
    pub message: String,
    cause: Option<Cause>,
}

pub(crate) type Result<T, E = ApiError> = std::result::Result<T, E>;

impl ApiError {
    pub fn new(status: StatusCode, message: impl ToString) -> Self {
        Self { status, message: message.to_string(), cause: None }
    }

    pub fn invalid(message: impl ToString) -> Self {
        Self::new(StatusCode::UNPROCESSABLE_ENTITY, message)
    }
}

impl From<StoreError> for ApiError {
    fn from(error: StoreError) -> Self {
        let status = match &error {
            StoreError::NotFound { .. } => StatusCode::NOT_FOUND,
            StoreError::BadCursor | StoreError::Ambiguous(_) => StatusCode::BAD_REQUEST,
            StoreError::NoSuchChoice(_)
            | StoreError::BadAct(_)
            | StoreError::BadPolicy(_)
            | StoreError::BadChange(_) => StatusCode::UNPROCESSABLE_ENTITY,
            StoreError::Refused(Refusal::Unverifiable(_)) => {
                return Self::new(
                    StatusCode::CONFLICT,
                    format!("{error} (in the API, `accept_unverifiable`)"),
                );
            }
            StoreError::Refused(_) | StoreError::BrokenSeal(_) | StoreError::Conflict(_) => {
                StatusCode::CONFLICT
            }
            StoreError::Database(_) | StoreError::DiskFull => StatusCode::SERVICE_UNAVAILABLE,
            StoreError::LeaseLost | StoreError::SchemaTooNew { .. } | StoreError::Corrupt(_) => {
                StatusCode::INTERNAL_SERVER_ERROR
            }
        };
        if !status.is_server_error() {
            return Self::new(status, error);
        }
        let reference = uuid::Uuid::new_v4().simple().to_string();
        tracing::warn!(%error, reference, "a request failed");
        let message = format!(
            "the database failed this request; try again, or look for {reference} in the server's log"
        );
        Self { status, message, cause: Some(Cause(error.to_string())) }
    }
}

impl IntoResponse for ApiError {
    fn into_response(self) -> Response {
        let challenge =
            (self.status == StatusCode::UNAUTHORIZED).then_some([("www-authenticate", "Bearer")]);
        (
            self.status,
            challenge,
            self.cause.map(axum::Extension),
            Json(ErrorBody { error: self.message }),
        )
            .into_response()
    }
}

/// Gives axum's own refusals, which are plain text, the same shape as ours.
pub(crate) async fn as_json(response: Response) -> Response {
    let is_ours = response.headers().get(CONTENT_TYPE).is_some_and(|kind| {
        kind == "application/json" || kind.as_bytes().starts_with(b"text/html")
    });
    if is_ours || !response.status().is_client_error() {
        return response;
    }
    let (mut head, body) = response.into_parts();
    let text = axum::body::to_bytes(body, MAX_BODY_BYTES).await.unwrap_or_default();
    let error = match head.status {
        StatusCode::NOT_FOUND | StatusCode::METHOD_NOT_ALLOWED => {
            "there is no such route; /api/v1/openapi.json lists them".to_owned()
        }
        StatusCode::PAYLOAD_TOO_LARGE => {
            "the body is past the limit of 5 MB; send it in parts".to_owned()
        }
        _ => nightmend_core::text::one_line(&String::from_utf8_lossy(&text), 500),
    };
    head.headers.remove(CONTENT_TYPE);
    head.headers.remove(CONTENT_LENGTH);
    (head, Json(ErrorBody { error })).into_response()
}
