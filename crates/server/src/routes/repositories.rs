//! Repositories and their findings.

use axum::extract::{Path, Query, State};
use axum::http::StatusCode;
use axum::{Extension, Json};
use nightmend_core::address;
use nightmend_core::finding::{Finding, Severity};
use nightmend_core::ids::{ProjectId, RepositoryId};
use nightmend_core::target::{Repository, Target, TargetKind};
use nightmend_core::text::one_line;
use nightmend_store::Page;
use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};
use utoipa_axum::router::OpenApiRouter;
use utoipa_axum::routes;

use crate::Api;
use crate::error::{ApiError, Result};
use crate::guard::Caller;
use crate::paging::PageQuery;

const MAX_URL_LEN: usize = 1_000;

#[derive(Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct NewRepositories {
    pub urls: Vec<String>,
}

#[derive(Serialize, Deserialize, ToSchema)]
pub struct Added {
    /// How many were not there already.
    pub added: usize,
    pub repositories: Vec<Repository>,
}

#[derive(Serialize, ToSchema)]
struct PlacedFinding {
    repository: RepositoryId,
    #[serde(flatten)]
    finding: Finding,
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
struct FindingQuery {
    #[param(value_type = Option<String>)]
    repository: Option<RepositoryId>,
    #[param(inline)]
    severity: Option<Severity>,
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
struct RepositoryQuery {
    /// Only the one at this address, even if it was taken off the schedules.
    url: Option<String>,
}

pub(super) fn routes() -> OpenApiRouter<Api> {
    OpenApiRouter::new()
        .routes(routes!(list_repositories, add_repositories))
        .routes(routes!(show_repository, remove_repository))
        .routes(routes!(list_findings))
}

/// Keeps a caller from having a worker read its own disk, or fetch from any address at all.
/// An operator who has configured no hosts may name any.
pub(super) fn require_configured_host(api: &Api, caller: &Caller, location: &str) -> Result<()> {
    let exempt = caller.identity.is_none() && api.settings.git.hosts.is_empty();
    if location.len() <= MAX_URL_LEN && (exempt || api.settings.git.host_of(location).is_some()) {
        return Ok(());
    }
    Err(ApiError::invalid(format!(
        "{} is not a plain git URL on one of the fleet's hosts; an operator lists those in `git.hosts`",
        one_line(location, 200)
    )))
}

/// The same, for a repository that a job is to be enqueued for.
pub(crate) fn require_reachable(api: &Api, caller: &Caller, repository: &Repository) -> Result<()> {
    if repository.target.kind == TargetKind::Graph {
        Ok(())
    } else {
        require_configured_host(api, caller, &repository.target.location)
    }
}

/// The repositories that the schedules triage
#[utoipa::path(get, path = "/repositories", security(("token" = ["viewer"])), params(RepositoryQuery, PageQuery),
    responses((status = OK, description = "A page", body = Page<Repository>)))]
async fn list_repositories(
    Extension(caller): Extension<Caller>,
    Path(project): Path<ProjectId>,
    Query(page): Query<PageQuery>,
    Query(only): Query<RepositoryQuery>,
) -> Result<Json<Page<Repository>>> {
    if let Some(url) = only.url {
        let found = caller.store.repository_at(&project, url.trim_end_matches('/')).await?;
        return Ok(Json(Page { items: Vec::from_iter(found), next: None }));
    }
    Ok(Json(caller.store.enrolled_page(&project, &page.into()).await?))
}

/// Add repositories, all or none
#[utoipa::path(post, path = "/repositories", security(("token" = ["admin"])), request_body = NewRepositories,
    responses((status = OK, description = "Each distinct one", body = Added)))]
async fn add_repositories(
    State(api): State<Api>,
    Extension(caller): Extension<Caller>,
    Path(project): Path<ProjectId>,
    Json(new): Json<NewRepositories>,
) -> Result<Json<Added>> {
    let mut locations = std::collections::BTreeSet::new();
    for line in &new.urls {
        let urls = address::urls_in(line.trim()).map_err(ApiError::invalid)?;
        locations.extend(urls.into_iter().map(|url| url.trim_end_matches('/')));
    }
    let mut repositories = Vec::new();
    for location in locations {
        require_configured_host(&api, &caller, location)?;
        repositories.push(Repository::new(
            &project,
            Target { kind: TargetKind::Url, location: location.to_owned() },
        ));
    }
    let (added, repositories) = caller.store.enrol(&repositories).await?;
    Ok(Json(Added { added, repositories }))
}

/// One repository
#[utoipa::path(get, path = "/repositories/{repository}", security(("token" = ["viewer"])),
    responses((status = OK, description = "The repository", body = Repository)))]
async fn show_repository(
    Extension(caller): Extension<Caller>,
    Path((project, id)): Path<(ProjectId, RepositoryId)>,
) -> Result<Json<Repository>> {
    Ok(Json(caller.store.repository(&project, &id).await?))
}

/// Take a repository off the schedules; its findings and approvals stay
#[utoipa::path(delete, path = "/repositories/{repository}", security(("token" = ["admin"])),
    responses((status = NO_CONTENT, description = "Done")))]
async fn remove_repository(
    Extension(caller): Extension<Caller>,
    Path((project, id)): Path<(ProjectId, RepositoryId)>,
) -> Result<StatusCode> {
    caller.store.withdraw(&caller.store.repository(&project, &id).await?).await?;
    Ok(StatusCode::NO_CONTENT)
}

/// What the newest triages found
#[utoipa::path(get, path = "/findings", security(("token" = ["viewer"])), params(FindingQuery, PageQuery),
    responses((status = OK, description = "A page", body = Page<PlacedFinding>)))]
async fn list_findings(
    Extension(caller): Extension<Caller>,
    Path(project): Path<ProjectId>,
    Query(only): Query<FindingQuery>,
    Query(page): Query<PageQuery>,
) -> Result<Json<Page<PlacedFinding>>> {
    let findings = caller
        .store
        .project_findings(&project, only.repository.as_ref(), only.severity, &page.into())
        .await?;
    Ok(Json(findings.map(|(repository, finding)| PlacedFinding { repository, finding })))
}
