//! Tokens. An admin sees and makes only those that reach no further than their own.

use axum::extract::Path;
use axum::http::StatusCode;
use axum::{Extension, Json};
use nightmend_core::{ProjectId, Role, Token, TokenId};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::List;
use crate::error::{ApiError, Result};
use crate::guard::Caller;

#[derive(Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct NewToken {
    pub name: String,
    pub role: Role,
    /// Null for every project.
    pub projects: Option<Vec<ProjectId>>,
}

#[derive(Serialize, Deserialize, ToSchema)]
pub struct CreatedToken {
    #[serde(flatten)]
    pub token: Token,
    /// Shown only this once.
    pub secret: String,
}

pub(crate) async fn visible(caller: &Caller) -> Result<Vec<Token>> {
    let tokens = caller.store.tokens().await?;
    Ok(tokens.into_iter().filter(|token| caller.governs(token.projects.as_deref())).collect())
}

/// The tokens, without their secrets
#[utoipa::path(get, path = "/tokens", security(("token" = ["admin"])),
    responses((status = OK, description = "All of them", body = List<Token>)))]
pub(super) async fn list_tokens(Extension(caller): Extension<Caller>) -> Result<Json<List<Token>>> {
    Ok(Json(List { items: visible(&caller).await? }))
}

/// Make a token
#[utoipa::path(post, path = "/tokens", security(("token" = ["admin"])), request_body = NewToken,
    responses((status = CREATED, description = "The token and its secret", body = CreatedToken)))]
pub(super) async fn create_token(
    Extension(caller): Extension<Caller>,
    Json(new): Json<NewToken>,
) -> Result<(StatusCode, Json<CreatedToken>)> {
    let token = Token::new(&new.name, new.role, new.projects);
    if token.name.is_empty() || token.projects.as_ref().is_some_and(Vec::is_empty) {
        return Err(ApiError::invalid(
            "a token needs a name, and at least one project or else null for all",
        ));
    }
    if !caller.governs(token.projects.as_deref()) {
        return Err(ApiError::new(
            StatusCode::FORBIDDEN,
            "a token can make tokens only for its own projects; name those",
        ));
    }
    for project in token.projects.iter().flatten() {
        if !caller.store.has_project(project).await? {
            return Err(ApiError::invalid(format!(
                "there is no project `{project}`; create it first"
            )));
        }
    }
    let secret = caller.store.add_token(&token).await?;
    Ok((StatusCode::CREATED, Json(CreatedToken { token, secret })))
}

/// Revoke a token at once
#[utoipa::path(delete, path = "/tokens/{token}", security(("token" = ["admin"])),
    responses((status = OK, description = "The token that was", body = Token)))]
pub(super) async fn revoke_token(
    Extension(caller): Extension<Caller>,
    Path(id): Path<TokenId>,
) -> Result<Json<Token>> {
    if !visible(&caller).await?.iter().any(|token| token.id == id) {
        return Err(ApiError::new(
            StatusCode::NOT_FOUND,
            "there is no token with that id; `nightmend token list` shows them",
        ));
    }
    Ok(Json(caller.store.revoke_token(&id).await?))
}
