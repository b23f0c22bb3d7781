//! Decision requests.

use axum::Json;
use axum::extract::Query;
use nightmend_core::text::one_line;
use nightmend_core::{Answer, DecisionRequest, RequestId};
use nightmend_store::Page;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::error::Result;
use crate::guard::{Caller, InProject, Named};
use crate::paging::PageQuery;

#[derive(Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct NewAnswer {
    /// One of the question's `choices`.
    pub choice: String,
    #[serde(default)]
    pub note: String,
}

/// The questions that parked jobs wait on
#[utoipa::path(get, path = "/requests", security(("token" = ["viewer"])), params(PageQuery),
    responses((status = OK, description = "A page", body = Page<DecisionRequest>)))]
pub(super) async fn list_requests(
    InProject(caller, project): InProject,
    Query(page): Query<PageQuery>,
) -> Result<Json<Page<DecisionRequest>>> {
    Ok(Json(caller.store.open_requests(&project, &page.into()).await?))
}

/// Answer a question, which resumes its job
#[utoipa::path(post, path = "/requests/{request}/answer", security(("token" = ["approver"])), request_body = NewAnswer,
    responses((status = OK, description = "The request with its answer", body = DecisionRequest)))]
pub(super) async fn answer_request(
    Named(Caller { api, store, actor, .. }, project, id): Named<RequestId>,
    Json(new): Json<NewAnswer>,
) -> Result<Json<DecisionRequest>> {
    let answered = store
        .answer(
            &project,
            &id,
            &Answer { choice: new.choice, note: one_line(&new.note, 500), actor },
        )
        .await?;
    api.links.notify_all();
    Ok(Json(answered))
}
