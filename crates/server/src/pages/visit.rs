//! Who is looking at which project, and the frame that each page has around it.

use std::collections::HashMap;

use axum::RequestPartsExt;
use axum::extract::{FromRequestParts, OriginalUri, Path};
use axum::http::request::Parts;
use axum::http::{StatusCode, Uri};
use axum::response::{Html, IntoResponse, Redirect, Response};
use nightmend_core::{CandidateState, Identity, ProjectId, Role};
use nightmend_store::{Page, Paging, Store, StoreError};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use super::ROWS;
use super::render::render;
use crate::Api;
use crate::browser::{SIGNED_IN, csrf_token};
use crate::error::ApiError;
use crate::guard::Caller;
use crate::paging::{parse_query, with_cursor};

/// Why a page is not shown.
pub(super) enum PageError {
    /// With the address to come back to.
    SignedOut(String),
    Refused(ApiError),
}

pub(super) type Result<T = Response> = std::result::Result<T, PageError>;

impl From<ApiError> for PageError {
    fn from(error: ApiError) -> Self {
        Self::Refused(error)
    }
}

impl From<StoreError> for PageError {
    fn from(error: StoreError) -> Self {
        Self::Refused(error.into())
    }
}

impl IntoResponse for PageError {
    fn into_response(self) -> Response {
        match self {
            Self::SignedOut(next) => {
                let query = serde_urlencoded::to_string([("next", next)]).unwrap_or_default();
                Redirect::to(&format!("/sign-in?{query}")).into_response()
            }
            Self::Refused(error) => {
                let page = render(
                    "error.html",
                    &json!({"title": error.status.canonical_reason(), "message": error.message}),
                );
                page.map(|page| (error.status, Html(page))).into_response()
            }
        }
    }
}

/// Someone who has signed in.
pub(super) struct Visitor {
    pub api: Api,
    pub identity: Identity,
    uri: Uri,
    csrf: String,
}

impl FromRequestParts<Api> for Visitor {
    type Rejection = PageError;

    async fn from_request_parts(parts: &mut Parts, api: &Api) -> Result<Self> {
        let uri = parts
            .extensions
            .get::<OriginalUri>()
            .map_or(&parts.uri, |original| &original.0)
            .clone();
        let identity = match api.identify(&parts.method, &parts.headers).await {
            Err(error) if error.status == StatusCode::UNAUTHORIZED => {
                return Err(PageError::SignedOut(uri.to_string()));
            }
            other => other?,
        };
        let csrf = api
            .browser(&parts.headers)
            .cookie(SIGNED_IN)
            .as_deref()
            .map(csrf_token)
            .unwrap_or_default();
        Ok(Self { api: api.clone(), identity, uri, csrf })
    }
}

impl Visitor {
    pub async fn projects(&self) -> Result<Vec<ProjectId>> {
        Ok(self
            .api
            .store
            .projects(self.identity.projects().as_deref(), &Paging::first(200))
            .await?
            .items)
    }
}

pub(super) struct Visit {
    pub visitor: Visitor,
    pub caller: Caller,
    pub project: ProjectId,
    pub role: Role,
    /// Of the thing that the page is about, if it is about one.
    pub id: String,
}

impl FromRequestParts<Api> for Visit {
    type Rejection = PageError;

    async fn from_request_parts(parts: &mut Parts, api: &Api) -> Result<Self> {
        let visitor = Visitor::from_request_parts(parts, api).await?;
        let named = parts.extract::<Path<HashMap<String, String>>>().await;
        let Path(mut named) =
            named.map_err(|refusal| ApiError::new(StatusCode::BAD_REQUEST, refusal.body_text()))?;
        let (caller, project) = (
            Caller::of(api, visitor.identity.clone()),
            named.remove("project").unwrap_or_default().into(),
        );
        let role = caller.enter(&project, Role::Viewer).await?;
        Ok(Self { visitor, caller, project, role, id: named.remove("id").unwrap_or_default() })
    }
}

#[derive(Deserialize)]
struct Place {
    cursor: Option<String>,
}

impl Visit {
    pub fn store(&self) -> &Store {
        &self.caller.store
    }

    pub fn api(&self) -> &Api {
        &self.visitor.api
    }

    pub fn query<T: DeserializeOwned>(&self) -> Result<T> {
        Ok(parse_query(&self.visitor.uri)?)
    }

    pub fn paging(&self) -> Result<Paging> {
        Ok(Paging { after: self.query::<Place>()?.cursor, limit: ROWS })
    }

    /// The address of a list's next page.
    pub fn more<T>(&self, page: &Page<T>) -> Option<String> {
        page.next.as_ref().map(|cursor| with_cursor(&self.visitor.uri, cursor))
    }

    /// Part of a page, for its script to put in.
    pub fn fragment(&self, template: &str, mut content: Value) -> Result<String> {
        content["home"] = format!("/p/{}", self.project).into();
        content["api"] = format!("/api/v1/projects/{}", self.project).into();
        content["may_decide"] = (self.role >= Role::Approver).into();
        content["is_admin"] = (self.role >= Role::Admin).into();
        Ok(render(template, &content)?)
    }

    pub async fn show(&self, template: &str, mut content: Value) -> Result {
        let candidates = self
            .store()
            .tallies(&self.project)
            .await?
            .candidates(&[CandidateState::AwaitingApproval], None);
        let (requests, in_campaigns) = self.store().waiting_counts(&self.project).await?;
        content["frame"] = json!({
            "project": self.project,
            "projects": self.visitor.projects().await?,
            "name": self.visitor.identity.name,
            "role": self.role,
            "csrf": self.visitor.csrf,
            "in_campaigns": in_campaigns,
            "waiting": (candidates as usize).saturating_sub(in_campaigns) + requests,
        });
        content["query"] = self.query()?;
        Ok(Html(self.fragment(template, content)?).into_response())
    }
}
