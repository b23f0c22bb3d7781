//! Projects, workers and the audit log.

use axum::extract::Query;
use axum::http::StatusCode;
use axum::{Extension, Json};
use nightmend_core::{AuditEntry, Identity, ProjectId};
use nightmend_store::{Page, WorkerStatus};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::List;
use crate::error::{ApiError, Result};
use crate::guard::{Caller, InProject};
use crate::paging::PageQuery;

#[derive(Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Project {
    pub id: ProjectId,
}

/// The token's projects
#[utoipa::path(get, path = "/projects", security(("token" = ["viewer"])), params(PageQuery),
    responses((status = OK, description = "A page", body = Page<Project>)))]
pub(super) async fn list_projects(
    Extension(caller): Extension<Caller>,
    Query(page): Query<PageQuery>,
) -> Result<Json<Page<Project>>> {
    let among = caller.identity.as_ref().and_then(Identity::projects);
    Ok(Json(caller.store.projects(among.as_deref(), &page.into()).await?.map(|id| Project { id })))
}

/// Create a project, unless it exists
#[utoipa::path(post, path = "/projects", security(("token" = ["admin"])), request_body = Project,
    responses((status = CREATED, description = "The project", body = Project)))]
pub(super) async fn create_project(
    Extension(caller): Extension<Caller>,
    Json(project): Json<Project>,
) -> Result<(StatusCode, Json<Project>)> {
    project.id.as_str().parse::<ProjectId>().map_err(ApiError::invalid)?;
    if !caller.governs(None) {
        return Err(ApiError::new(StatusCode::FORBIDDEN, "this needs a token for every project"));
    }
    caller.store.add_project(&project.id).await?;
    Ok((StatusCode::CREATED, Json(project)))
}

/// The workers, which all projects share
#[utoipa::path(get, path = "/workers", security(("token" = ["viewer"])),
    responses((status = OK, description = "Those heard from lately", body = List<WorkerStatus>)))]
pub(super) async fn list_workers(
    Extension(caller): Extension<Caller>,
) -> Result<Json<List<WorkerStatus>>> {
    Ok(Json(List { items: caller.store.workers().await? }))
}

/// Who did what, newest first
#[utoipa::path(get, path = "/audit", security(("token" = ["admin"])), params(PageQuery),
    responses((status = OK, description = "A page", body = Page<AuditEntry>)))]
pub(super) async fn audit_log(
    InProject(caller, project): InProject,
    Query(page): Query<PageQuery>,
) -> Result<Json<Page<AuditEntry>>> {
    Ok(Json(caller.store.audit_log(&project, caller.governs(None), &page.into()).await?))
}
