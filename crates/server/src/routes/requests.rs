//! Decision requests.

use axum::extract::{Path, Query, State};
use axum::{Extension, Json};
use nightmend_core::ids::{ProjectId, RequestId};
use nightmend_core::question::{Answer, DecisionRequest};
use nightmend_core::text::one_line;
use nightmend_store::Page;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;
use utoipa_axum::router::OpenApiRouter;
use utoipa_axum::routes;

use crate::Api;
use crate::error::Result;
use crate::guard::Caller;
use crate::paging::PageQuery;

#[derive(Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct NewAnswer {
    /// One of the question's `choices`.
    pub choice: String,
    #[serde(default)]
    pub note: String,
}

pub(super) fn routes() -> OpenApiRouter<Api> {
    OpenApiRouter::new().routes(routes!(list_requests)).routes(routes!(answer_request))
}

/// The questions that parked jobs wait on
#[utoipa::path(get, path = "/requests", security(("token" = ["viewer"])), params(PageQuery),
    responses((status = OK, description = "A page", body = Page<DecisionRequest>)))]
async fn list_requests(
    Extension(caller): Extension<Caller>,
    Path(project): Path<ProjectId>,
    Query(page): Query<PageQuery>,
) -> Result<Json<Page<DecisionRequest>>> {
    Ok(Json(caller.store.open_requests(&project, &page.into()).await?))
}

/// Answer a question, which resumes its job
#[utoipa::path(post, path = "/requests/{request}/answer", security(("token" = ["approver"])), request_body = NewAnswer,
    responses((status = OK, description = "The request with its answer", body = DecisionRequest)))]
async fn answer_request(
    State(api): State<Api>,
    Extension(Caller { store, actor, .. }): Extension<Caller>,
    Path((project, id)): Path<(ProjectId, RequestId)>,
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
