//! One connection: who opened it, and its frames in and out.

use std::time::Duration;

use axum::RequestExt;
use axum::extract::ws::{CloseFrame, Message, WebSocket, WebSocketUpgrade, close_code};
use axum::extract::{Request, State};
use axum::http::{HeaderMap, StatusCode, Uri};
use axum::response::{IntoResponse, Response};
use nightmend_config::MB;
use nightmend_core::SessionKind;
use serde::Deserialize;
use serde_json::Value;
use tokio::time::{interval, timeout};

use super::Protocol;
use super::conversation::Conversation;
use super::relay::error_frame;
use super::ticket::Claims;
use crate::Api;
use crate::error::{ApiError, Result};
use crate::guard::{Caller, token_in};
use crate::paging::parse_query;

/// A client that takes nothing for this long is dropped. It can attach again.
const TIMEOUT: Duration = Duration::from_secs(30);
const CHECK_EVERY: Duration = Duration::from_secs(20);
const REVOKED: (u16, &str) = (close_code::POLICY, "the token is revoked");

#[derive(Deserialize)]
struct Opening {
    ticket: Option<String>,
}

pub(super) async fn open(
    protocol: Protocol,
    State(api): State<Api>,
    mut request: Request,
) -> Response {
    let upgrade = match request.extract_parts::<WebSocketUpgrade>().await {
        Ok(upgrade) => upgrade
            .max_message_size(MB as usize)
            .max_frame_size(MB as usize)
            .read_buffer_size(4_096),
        Err(refusal) => return refusal.into_response(),
    };
    let (head, _) = request.into_parts();
    let admitted = admit(&api, &head.headers, &head.uri).await;
    upgrade.on_upgrade(async move |mut socket| {
        let (code, reason) = match admitted {
            Ok((caller, claims)) => {
                converse(&mut socket, Conversation::new(protocol, caller, claims)).await
            }
            Err(error) if error.status.is_server_error() => {
                (close_code::AGAIN, "the database failed; try again")
            }
            Err(error) if error.status == StatusCode::FORBIDDEN => {
                (close_code::POLICY, "the origin is not among `server.origins`")
            }
            Err(_) => (
                close_code::POLICY,
                "this needs a valid token, or a ticket from /api/agent/ws-ticket",
            ),
        };
        if send(&mut socket, Message::Close(Some(CloseFrame { code, reason: reason.into() }))).await
        {
            // Hanging up on unread frames resets the connection, and the client would not learn why.
            let _ = timeout(Duration::from_secs(2), async {
                while let Some(Ok(_)) = socket.recv().await {}
            })
            .await;
        }
    })
}

async fn admit(api: &Api, headers: &HeaderMap, uri: &Uri) -> Result<(Caller, Option<Claims>)> {
    let refusal = |status| ApiError::new(status, "");
    if !api.browser(headers).may_open_socket() {
        return Err(refusal(StatusCode::FORBIDDEN));
    }
    let (identity, claims) = match (parse_query::<Opening>(uri)?.ticket, token_in(headers)) {
        (Some(ticket), _) => {
            (api.store.session(SessionKind::Ticket, &ticket).await?, Claims::of(&ticket))
        }
        (None, Some(secret)) => (Some(api.holder_of(secret).await?), None),
        (None, None) => (None, None),
    };
    Ok((Caller::of(api, identity.ok_or(refusal(StatusCode::UNAUTHORIZED))?), claims))
}

/// Returns the code and reason to close with. The job goes on.
async fn converse(socket: &mut WebSocket, mut conversation: Conversation) -> (u16, &'static str) {
    let mut check = interval(CHECK_EVERY);
    check.reset();
    loop {
        let outgoing = tokio::select! {
            Some(frame) = conversation.relayed.recv() => Message::text(frame),
            _ = check.tick() => match conversation.is_revoked().await {
                true => return REVOKED,
                false => Message::Ping(Default::default()),
            },
            incoming = socket.recv() => {
                let text = match incoming {
                    Some(Ok(Message::Text(text))) => text,
                    Some(Ok(Message::Ping(_) | Message::Pong(_))) => continue,
                    Some(Ok(Message::Binary(_))) => return (close_code::UNSUPPORTED, "frames are JSON text"),
                    Some(Err(_)) => return (close_code::SIZE, "the frame is broken, or past the limit of 1 MB"),
                    Some(Ok(Message::Close(_))) | None => return (close_code::NORMAL, ""),
                };
                let Ok(message @ Value::Object(_)) = serde_json::from_str(&text) else {
                    return (close_code::INVALID, "the frame is not a JSON object");
                };
                if conversation.is_revoked().await {
                    return REVOKED;
                }
                match conversation.hear(&message).await {
                    Ok(None) => continue,
                    Ok(Some(reply)) => Message::text(reply.to_string()),
                    Err(error) if message["type"] == "init" && error.status == StatusCode::NOT_FOUND => {
                        send(socket, Message::text(error_frame(&error.message, false).to_string())).await;
                        return (close_code::POLICY, "the project is not the token's");
                    }
                    Err(error) => Message::text(error_frame(&error.message, true).to_string()),
                }
            }
        };
        if !send(socket, outgoing).await {
            return (close_code::AGAIN, "too slow; attach again");
        }
    }
}

async fn send(socket: &mut WebSocket, message: Message) -> bool {
    matches!(timeout(TIMEOUT, socket.send(message)).await, Ok(Ok(())))
}
