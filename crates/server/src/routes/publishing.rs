//! Pull requests, the policy that governs them, and the organisations that a project follows.

use axum::Json;
use axum::extract::Query;
use axum::http::StatusCode;
use nightmend_config::Policy;
use nightmend_core::{Job, PullRequest, PullState, RepositoryId, Source};
use nightmend_store::Page;
use serde::Deserialize;
use utoipa::IntoParams;

use super::List;
use super::repositories::require_configured_host;
use crate::Api;
use crate::error::{ApiError, Result};
use crate::guard::InProject;
use crate::paging::PageQuery;

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub(super) struct PullQuery {
    #[param(inline)]
    state: Option<PullState>,
    #[param(value_type = Option<String>)]
    repository: Option<RepositoryId>,
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub(super) struct SourceQuery {
    url: String,
}

/// The pull requests, newest first, as nightmend last saw them
#[utoipa::path(get, path = "/pull-requests", security(("token" = ["viewer"])), params(PullQuery, PageQuery),
    responses((status = OK, description = "A page", body = Page<PullRequest>)))]
pub(super) async fn list_pull_requests(
    InProject(caller, project): InProject,
    Query(only): Query<PullQuery>,
    Query(page): Query<PageQuery>,
) -> Result<Json<Page<PullRequest>>> {
    Ok(Json(
        caller
            .store
            .pull_requests(&project, only.state, only.repository.as_ref(), &page.into())
            .await?,
    ))
}

/// The project's policy
#[utoipa::path(get, path = "/policy", security(("token" = ["viewer"])),
    responses((status = OK, description = "The policy", body = Policy)))]
pub(super) async fn show_policy(InProject(caller, project): InProject) -> Result<Json<Policy>> {
    Ok(Json(caller.store.policy(&project).await?))
}

/// Change the keys of the policy that the body has
#[utoipa::path(patch, path = "/policy", security(("token" = ["admin"])), request_body = Policy,
    responses((status = OK, description = "The whole policy", body = Policy)))]
pub(super) async fn change_policy(
    InProject(caller, project): InProject,
    Json(changes): Json<serde_json::Map<String, serde_json::Value>>,
) -> Result<Json<Policy>> {
    Ok(Json(caller.store.change_policy(&project, &changes).await?))
}

/// The organisations that are looked at again with each schedule's slot
#[utoipa::path(get, path = "/sources", security(("token" = ["viewer"])),
    responses((status = OK, description = "All of them", body = List<Source>)))]
pub(super) async fn list_sources(
    InProject(caller, project): InProject,
) -> Result<Json<List<Source>>> {
    Ok(Json(List { items: caller.store.sources(&project).await? }))
}

/// Follow an organisation, or change what is selected from it
#[utoipa::path(post, path = "/sources", security(("token" = ["admin"])), request_body = Source,
    responses((status = ACCEPTED, description = "The job that looks at it", body = Job)))]
pub(super) async fn follow_source(
    InProject(caller, project): InProject,
    Json(source): Json<Source>,
) -> Result<(StatusCode, Json<Job>)> {
    let source = Source { url: whole_url(&caller.api, &source.url)?, ..source };
    require_configured_host(&caller, &format!("{}/any", source.url))?;
    let lists = [&source.include, &source.exclude, &source.topics];
    if lists.iter().any(|list| list.len() > 200 || list.iter().any(|item| item.len() > 200)) {
        return Err(ApiError::invalid(
            "a source has at most 200 patterns or topics of a kind, of 200 characters each",
        ));
    }
    let job = caller.store.follow(&project, &source).await?;
    caller.api.links.jobs.notify();
    Ok((StatusCode::ACCEPTED, Json(job)))
}

/// Stop following an organisation; its repositories stay
#[utoipa::path(delete, path = "/sources", security(("token" = ["admin"])), params(SourceQuery),
    responses((status = NO_CONTENT, description = "Done")))]
pub(super) async fn unfollow_source(
    InProject(caller, project): InProject,
    Query(source): Query<SourceQuery>,
) -> Result<StatusCode> {
    caller.store.unfollow(&project, &whole_url(&caller.api, &source.url)?).await?;
    Ok(StatusCode::NO_CONTENT)
}

fn whole_url(api: &Api, given: &str) -> Result<String> {
    let given = given.trim().trim_end_matches('/');
    if given.contains("://") && !given.contains('@') {
        return Ok(given.to_owned());
    }
    match api.settings.git.sites()[..] {
        [ref only] if !given.contains(['/', ':', '@']) => Ok(format!("{only}/{given}")),
        _ => Err(ApiError::invalid(
            "give the organisation's whole address, such as https://github.com/acme",
        )),
    }
}
