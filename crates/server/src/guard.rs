//! Who is calling, and whether they may. Each route's least role is read from the OpenAPI document,
//! so the two cannot disagree, and a route that names no role is closed to every token.

use std::collections::HashMap;
use std::sync::Arc;

use axum::RequestExt;
use axum::extract::{MatchedPath, Path, Request, State};
use axum::http::header::AUTHORIZATION;
use axum::http::{HeaderMap, Method, StatusCode};
use axum::middleware::Next;
use axum::response::Response;
use nightmend_core::access::{Role, Token};
use nightmend_core::ids::ProjectId;
use nightmend_store::Store;
use utoipa::openapi::OpenApi;

use crate::document::SCHEME;
use crate::error::{ApiError, Result};

/// Marks a request made within the process, by someone who has the database itself. Holds their name.
#[derive(Clone)]
pub struct Operator(pub String);

#[derive(Clone)]
pub(crate) struct Caller {
    /// Audits under the caller's name.
    pub store: Store,
    pub actor: String,
    /// Absent for an operator.
    pub token: Option<Token>,
}

impl Caller {
    /// Whether the caller's projects include all of these. `None` stands for every project.
    pub fn covers(&self, projects: Option<&[ProjectId]>) -> bool {
        match self.token.as_ref().and_then(|token| token.projects.as_ref()) {
            None => true,
            Some(own) => projects
                .is_some_and(|projects| projects.iter().all(|project| own.contains(project))),
        }
    }
}

#[derive(Clone)]
pub(crate) struct Guard {
    store: Store,
    /// By method and route.
    roles: Arc<HashMap<(String, String), Role>>,
}

impl Guard {
    pub fn new(store: &Store, document: &OpenApi) -> Self {
        let mut roles = HashMap::new();
        for (path, item) in &document.paths.paths {
            for (method, operation) in serde_json::json!(item).as_object().into_iter().flatten() {
                let role =
                    operation["security"][0][SCHEME][0].as_str().and_then(|role| role.parse().ok());
                roles.extend(role.map(|role: Role| ((method.to_uppercase(), path.clone()), role)));
            }
        }
        Self { store: store.clone(), roles: Arc::new(roles) }
    }

    async fn token(&self, headers: &HeaderMap) -> Result<Token> {
        let refuse = |message| ApiError::new(StatusCode::UNAUTHORIZED, message);
        let header =
            headers.get(AUTHORIZATION).and_then(|value| value.to_str().ok()?.split_once(' '));
        let (_, secret) = header
            .filter(|(scheme, _)| scheme.eq_ignore_ascii_case("bearer"))
            .ok_or_else(|| refuse("this needs `Authorization: Bearer TOKEN`; `nightmend token create` makes a token"))?;
        let token = self.store.token_with_secret(secret.trim()).await?;
        token.ok_or_else(|| {
            refuse("the token is unknown or revoked; `nightmend token create` makes another")
        })
    }
}

pub(crate) async fn check(
    State(guard): State<Guard>,
    route: MatchedPath,
    mut request: Request,
    next: Next,
) -> Result<Response> {
    let (actor, token) = match request.extensions().get::<Operator>() {
        Some(Operator(name)) => (name.clone(), None),
        None => guard.token(request.headers()).await.map(|token| (token.actor(), Some(token)))?,
    };
    let parameters = request.extract_parts::<Path<HashMap<String, String>>>().await;
    let Path(parameters) = parameters
        .map_err(|refusal| ApiError::new(StatusCode::BAD_REQUEST, refusal.body_text()))?;
    if let Some(project) = parameters.get("project").map(|id| ProjectId::from(id.as_str())) {
        // Another's project must look like one that does not exist.
        if !(token.as_ref().is_none_or(|token| token.covers(&project))
            && guard.store.has_project(&project).await?)
        {
            return Err(ApiError::new(
                StatusCode::NOT_FOUND,
                format!("there is no project `{project}` for this token"),
            ));
        }
    }
    if let Some(token) = &token {
        let method =
            if request.method() == Method::HEAD { "GET" } else { request.method().as_str() };
        match guard.roles.get(&(method.to_owned(), route.as_str().to_owned())) {
            Some(least) if token.role >= *least => {}
            Some(least) => {
                let message =
                    format!("this needs the {least} role, and the token's is {}", token.role);
                return Err(ApiError::new(StatusCode::FORBIDDEN, message));
            }
            None => {
                return Err(ApiError::new(
                    StatusCode::METHOD_NOT_ALLOWED,
                    "the route does not take this method",
                ));
            }
        }
    }
    request.extensions_mut().insert(Caller { store: guard.store.acting_as(&actor), actor, token });
    Ok(next.run(request).await)
}
