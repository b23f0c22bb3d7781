//! Who is calling, and whether they may. Each route's least role is read from the OpenAPI document,
//! so the two cannot disagree, and a route that names no role is closed to every token.

use std::collections::HashMap;
use std::sync::Arc;

use axum::extract::{FromRequestParts, MatchedPath, Path, Request, State};
use axum::http::header::AUTHORIZATION;
use axum::http::request::Parts;
use axum::http::{HeaderMap, Method, StatusCode};
use axum::middleware::Next;
use axum::response::Response;
use axum::{Extension, RequestExt};
use nightmend_core::text::one_line;
use nightmend_core::{Grant, Identity, ProjectId, Role, SessionKind};
use nightmend_store::Store;
use serde::de::DeserializeOwned;
use utoipa::openapi::OpenApi;

use crate::Api;
use crate::browser::{Browser, SIGNED_IN};
use crate::document::SCHEME;
use crate::error::{ApiError, Result};

/// Marks a request made within the process, by someone who has the database itself. Holds their name.
#[derive(Clone)]
pub struct Operator(pub String);

#[derive(Clone)]
pub(crate) struct Caller {
    pub api: Api,
    /// Audits under the caller's name.
    pub store: Store,
    pub actor: String,
    /// Absent for an operator.
    pub identity: Option<Identity>,
}

impl Caller {
    pub fn of(api: &Api, identity: Identity) -> Self {
        Self {
            api: api.clone(),
            store: api.store.acting_as(&identity.actor),
            actor: identity.actor.clone(),
            identity: Some(identity),
        }
    }

    /// Whether the caller is an admin of all of these. `None` stands for every project.
    pub fn governs(&self, projects: Option<&[ProjectId]>) -> bool {
        let governs = |grant: &Grant| grant.role == Role::Admin && grant.covers(projects);
        self.identity.as_ref().is_none_or(|identity| identity.grants.iter().any(governs))
    }

    pub fn sees_every_project(&self) -> bool {
        self.identity
            .as_ref()
            .is_none_or(|identity| identity.grants.iter().any(|grant| grant.covers(None)))
    }

    /// Returns the caller's role in the project. Another's must look like one that does not exist.
    pub async fn enter(&self, project: &ProjectId, least: Role) -> Result<Role> {
        let Some(role) = self.role(Some(project)).filter(|_| project.as_str().len() <= 64) else {
            return Err(no_project(project));
        };
        if self.store.has_project(project).await? {
            require(role, least)
        } else {
            Err(no_project(project))
        }
    }

    fn role(&self, project: Option<&ProjectId>) -> Option<Role> {
        self.identity
            .as_ref()
            .map_or(Some(Role::Admin), |identity| Some(identity.grant(project)?.role))
    }
}

/// The caller of a route under `/projects/{project}`, and that project, which [`check`] let them enter.
pub(crate) struct InProject(pub Caller, pub ProjectId);

/// The same, with the one thing in the project that the path goes on to name.
pub(crate) struct Named<Id>(pub Caller, pub ProjectId, pub Id);

impl FromRequestParts<Api> for InProject {
    type Rejection = Response;

    async fn from_request_parts(parts: &mut Parts, api: &Api) -> Result<Self, Response> {
        let (Extension(caller), Path(project)) = <(_, _)>::from_request_parts(parts, api).await?;
        Ok(Self(caller, project))
    }
}

impl<Id: DeserializeOwned + Send> FromRequestParts<Api> for Named<Id> {
    type Rejection = Response;

    async fn from_request_parts(parts: &mut Parts, api: &Api) -> Result<Self, Response> {
        let (Extension(caller), Path((project, id))) =
            <(_, _)>::from_request_parts(parts, api).await?;
        Ok(Self(caller, project, id))
    }
}

fn no_project(project: &ProjectId) -> ApiError {
    ApiError::new(
        StatusCode::NOT_FOUND,
        format!("there is no project `{}` for this token", one_line(project.as_str(), 80)),
    )
}

pub(crate) fn require(role: Role, least: Role) -> Result<Role> {
    if role >= least {
        return Ok(role);
    }
    Err(ApiError::new(
        StatusCode::FORBIDDEN,
        format!("this needs the {least} role, and the token's is {role}"),
    ))
}

fn unknown(message: &str) -> ApiError {
    ApiError::new(StatusCode::UNAUTHORIZED, message)
}

impl Api {
    pub(crate) fn browser<'a>(&'a self, headers: &'a HeaderMap) -> Browser<'a> {
        Browser { headers, server: &self.settings.server }
    }

    pub(crate) async fn holder_of(&self, secret: &str) -> Result<Identity> {
        let token = self.store.token_with_secret(secret.trim()).await?;
        token.map(Identity::from).ok_or_else(|| {
            unknown("the token is unknown or revoked; `nightmend token create` makes another")
        })
    }

    /// By a token, or else by a browser's cookie.
    pub(crate) async fn identify(&self, method: &Method, headers: &HeaderMap) -> Result<Identity> {
        if let Some(secret) = token_in(headers) {
            return self.holder_of(secret).await;
        }
        let browser = self.browser(headers);
        let cookie = browser.cookie(SIGNED_IN).ok_or_else(|| {
            unknown(
                "this needs `Authorization: Bearer TOKEN`; `nightmend token create` makes a token",
            )
        })?;
        let identity = self.store.session(SessionKind::Cookie, &cookie).await?;
        let identity = identity.ok_or_else(|| {
            unknown("you are no longer signed in; reload the page to sign in again")
        })?;
        if !method.is_safe() {
            browser.require_own_page(
                &cookie,
                headers.get("x-csrf-token").and_then(|value| value.to_str().ok()),
            )?;
        }
        Ok(identity)
    }
}

pub(crate) fn token_in(headers: &HeaderMap) -> Option<&str> {
    let header = headers.get(AUTHORIZATION).and_then(|value| value.to_str().ok()?.split_once(' '));
    let bearer = header
        .filter(|(scheme, _)| scheme.eq_ignore_ascii_case("bearer"))
        .map(|(_, secret)| secret);
    bearer.or_else(|| headers.get("x-internal-key")?.to_str().ok())
}

#[derive(Clone)]
pub(crate) struct Guard {
    api: Api,
    /// By method and route.
    roles: Arc<HashMap<(String, String), Role>>,
}

impl Guard {
    pub fn new(api: &Api, document: &OpenApi) -> Self {
        let mut roles = HashMap::new();
        for (path, item) in &document.paths.paths {
            for (method, operation) in serde_json::json!(item).as_object().into_iter().flatten() {
                let role =
                    operation["security"][0][SCHEME][0].as_str().and_then(|role| role.parse().ok());
                roles.extend(role.map(|role: Role| ((method.to_uppercase(), path.clone()), role)));
            }
        }
        Self { api: api.clone(), roles: Arc::new(roles) }
    }
}

/// A route that names its project anywhere but in its path must [`Caller::enter`] it itself.
pub(crate) async fn check(
    State(Guard { api, roles }): State<Guard>,
    route: MatchedPath,
    mut request: Request,
    next: Next,
) -> Result<Response> {
    let method =
        if request.method() == Method::HEAD { Method::GET } else { request.method().clone() };
    let mut caller = match request.extensions().get::<Operator>() {
        Some(Operator(name)) => {
            Caller { store: api.store.acting_as(name), actor: name.clone(), identity: None, api }
        }
        None => Caller::of(&api, api.identify(&method, request.headers()).await?),
    };
    let parameters = request.extract_parts::<Path<HashMap<String, String>>>().await;
    let Path(parameters) = parameters
        .map_err(|refusal| ApiError::new(StatusCode::BAD_REQUEST, refusal.body_text()))?;
    let Some(&least) = roles.get(&(method.to_string(), route.as_str().to_owned())) else {
        return Err(ApiError::new(
            StatusCode::METHOD_NOT_ALLOWED,
            "the route does not take this method",
        ));
    };
    match parameters.get("project") {
        Some(project) => caller.enter(&project.as_str().into(), least).await?,
        None => require(caller.role(None).unwrap_or(Role::Viewer), least)?,
    };
    caller.store = caller.store.within(request.extensions().get().cloned());
    request.extensions_mut().insert(caller);
    Ok(next.run(request).await)
}
