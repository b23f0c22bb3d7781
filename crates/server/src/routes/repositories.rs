//! Repositories and their findings.

use axum::Json;
use axum::extract::Query;
use axum::http::StatusCode;
use nightmend_core::text::one_line;
use nightmend_core::{Finding, Repository, RepositoryId, Severity, Target, TargetKind, address};
use nightmend_store::Page;
use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};

use crate::error::{ApiError, Result};
use crate::guard::{Caller, InProject, Named};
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
pub(super) struct PlacedFinding {
    repository: RepositoryId,
    #[serde(flatten)]
    finding: Finding,
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub(super) struct FindingQuery {
    #[param(value_type = Option<String>)]
    repository: Option<RepositoryId>,
    #[param(inline)]
    severity: Option<Severity>,
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub(super) struct RepositoryQuery {
    /// Only the one at this address, even if it was taken off the schedules.
    url: Option<String>,
}

/// Keeps a caller from having a worker read its own disk, or fetch from any address at all.
/// An operator who has configured no hosts may name any.
pub(super) fn require_configured_host(caller: &Caller, location: &str) -> Result<()> {
    let git = &caller.api.settings.git;
    let exempt = caller.identity.is_none() && git.hosts.is_empty();
    if location.len() <= MAX_URL_LEN && (exempt || git.host_of(location).is_some()) {
        return Ok(());
    }
    Err(ApiError::invalid(format!(
        "{} is not a plain git URL on one of the fleet's hosts; an operator lists those in `git.hosts`",
        one_line(location, 200)
    )))
}

/// The same, for a repository that a job is to be enqueued for.
pub(crate) fn require_reachable(caller: &Caller, repository: &Repository) -> Result<()> {
    if repository.target.kind == TargetKind::Graph {
        Ok(())
    } else {
        require_configured_host(caller, &repository.target.location)
    }
}

/// The repositories that the schedules triage
#[utoipa::path(get, path = "/repositories", security(("token" = ["viewer"])), params(RepositoryQuery, PageQuery),
    responses((status = OK, description = "A page", body = Page<Repository>)))]
pub(super) async fn list_repositories(
    InProject(caller, project): InProject,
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
pub(super) async fn add_repositories(
    InProject(caller, project): InProject,
    Json(new): Json<NewRepositories>,
) -> Result<Json<Added>> {
    let mut locations = std::collections::BTreeSet::new();
    for line in &new.urls {
        let urls = address::urls_in(line.trim()).map_err(ApiError::invalid)?;
        locations.extend(urls.into_iter().map(|url| url.trim_end_matches('/')));
    }
    let mut repositories = Vec::new();
    for location in locations {
        require_configured_host(&caller, location)?;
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
pub(super) async fn show_repository(
    Named(caller, project, id): Named<RepositoryId>,
) -> Result<Json<Repository>> {
    Ok(Json(caller.store.repository(&project, &id).await?))
}

/// Take a repository off the schedules; its findings and approvals stay
#[utoipa::path(delete, path = "/repositories/{repository}", security(("token" = ["admin"])),
    responses((status = NO_CONTENT, description = "Done")))]
pub(super) async fn remove_repository(
    Named(caller, project, id): Named<RepositoryId>,
) -> Result<StatusCode> {
    caller.store.withdraw(&caller.store.repository(&project, &id).await?).await?;
    Ok(StatusCode::NO_CONTENT)
}

/// What the newest triages found
#[utoipa::path(get, path = "/findings", security(("token" = ["viewer"])), params(FindingQuery, PageQuery),
    responses((status = OK, description = "A page", body = Page<PlacedFinding>)))]
pub(super) async fn list_findings(
    InProject(caller, project): InProject,
    Query(only): Query<FindingQuery>,
    Query(page): Query<PageQuery>,
) -> Result<Json<Page<PlacedFinding>>> {
    let findings = caller
        .store
        .project_findings(&project, only.repository.as_ref(), only.severity, &page.into())
        .await?;
    Ok(Json(findings.map(|(repository, finding)| PlacedFinding { repository, finding })))
}
