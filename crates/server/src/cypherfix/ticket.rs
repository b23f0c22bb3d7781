//! Tickets, by which a browser opens a socket without holding the token.

use axum::{Extension, Json};
use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use josekit::jws::{HS256, JwsHeader};
use nightmend_core::text::one_line;
use nightmend_core::{Grant, Identity, ProjectId, Role, SessionKind, new_secret, time};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::error::{ApiError, Result};
use crate::guard::Caller;

#[derive(Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub(super) struct TicketRequest {
    project_id: ProjectId,
    session_id: Option<String>,
}

#[derive(Serialize, ToSchema)]
pub(super) struct Ticket {
    ticket: String,
}

#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Claims {
    sub: String,
    pub pid: ProjectId,
    pub sid: Option<String>,
    iat: i64,
    exp: i64,
}

impl Claims {
    /// To be believed only of a ticket that the store knows.
    pub fn of(ticket: &str) -> Option<Self> {
        serde_json::from_slice(&URL_SAFE_NO_PAD.decode(ticket.split('.').nth(1)?).ok()?).ok()
    }

    /// It is looked up and not verified, so no key need outlive this.
    fn signed(&self) -> Result<String, josekit::JoseError> {
        let mut header = JwsHeader::new();
        header.set_token_type("JWT");
        let payload = serde_json::json!(self).to_string();
        josekit::jws::serialize_compact(
            payload.as_bytes(),
            &header,
            &HS256.signer_from_bytes(new_secret())?,
        )
    }
}

/// A ticket that opens one project's sockets for 60 seconds, with the token's role
#[utoipa::path(post, path = "/api/agent/ws-ticket", security(("token" = ["viewer"])), request_body = TicketRequest,
    responses((status = OK, description = "The ticket", body = Ticket)))]
pub(super) async fn issue_ticket(
    Extension(caller): Extension<Caller>,
    Json(request): Json<TicketRequest>,
) -> Result<Json<Ticket>> {
    let (role, pid) = (caller.enter(&request.project_id, Role::Viewer).await?, request.project_id);
    // Only a token can be revoked while a socket is open.
    let holder = caller.identity.filter(|identity| identity.token.is_some());
    let holder =
        holder.ok_or_else(|| ApiError::invalid("a ticket stands for a token; ask with one"))?;
    let (iat, sid) = (time::now() / 1_000, request.session_id.map(|id| one_line(&id, 200)));
    let claims = Claims {
        sub: holder.name.clone(),
        pid: pid.clone(),
        sid,
        iat,
        exp: iat + SessionKind::Ticket.lifetime().as_secs() as i64,
    };
    let ticket = claims.signed().map_err(ApiError::invalid)?;
    let identity = Identity { grants: vec![Grant { role, projects: Some(vec![pid]) }], ..holder };
    caller.store.add_session(SessionKind::Ticket, &ticket, &identity).await?;
    Ok(Json(Ticket { ticket }))
}
