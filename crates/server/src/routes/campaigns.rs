//! Campaigns: previews, plans, reviews by group, and progress.

use axum::Json;
use axum::extract::Query;
use axum::http::StatusCode;
use axum::response::Response;
use nightmend_core::campaign::{
    Action, Group, GroupDecided, Member, MemberState, Plan, Preview, Progress,
};
use nightmend_core::text::one_line;
use nightmend_core::{Decision, ProjectId};
use nightmend_store::Page;
use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};

use super::List;
use super::reports::{ReportFormat, written};
use crate::Api;
use crate::error::{ApiError, Result};
use crate::guard::{Caller, InProject, Named};
use crate::paging::PageQuery;

#[derive(Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct CampaignAction {
    pub action: Action,
    #[serde(default)]
    pub note: String,
}

#[derive(Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct GroupDecision {
    /// The `id` under which the group was listed.
    pub group: String,
    pub decision: Decision,
    #[serde(default)]
    pub note: String,
    #[serde(default)]
    pub accept_unverifiable: bool,
}

#[derive(Serialize, Deserialize, ToSchema)]
pub struct CampaignReport {
    #[serde(flatten)]
    pub progress: Progress,
    pub repositories: Vec<Member>,
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub(crate) struct MemberQuery {
    #[param(inline)]
    pub state: Option<MemberState>,
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub(super) struct FormatQuery {
    #[param(inline)]
    format: Option<ReportFormat>,
}

pub(crate) async fn checked(api: &Api, plan: Plan) -> Result<Plan> {
    let plan = plan.checked().map_err(ApiError::invalid)?;
    if !plan.remedy.rule.is_empty() {
        let (check, rule) = (api.readers.rewrite, plan.remedy.rule.clone());
        let outcome = tokio::task::spawn_blocking(move || check(&rule)).await;
        outcome
            .unwrap_or(Err("the rule is not one of ast-grep's".to_owned()))
            .map_err(ApiError::invalid)?;
    }
    Ok(plan)
}

async fn put(
    caller: &Caller,
    project: &ProjectId,
    plan: Plan,
    may_replace: bool,
) -> Result<(StatusCode, Json<Progress>)> {
    let plan = checked(&caller.api, plan).await?;
    let name = plan.name.clone();
    let is_new = caller.store.put_campaign(project, plan, may_replace).await?;
    caller.api.links.jobs.notify();
    let status = if is_new { StatusCode::CREATED } else { StatusCode::OK };
    Ok((status, Json(caller.store.campaign_progress(project, &name).await?.0)))
}

/// What a plan would select and could cost, from stored findings; it starts nothing
#[utoipa::path(post, path = "/campaign-previews", security(("token" = ["approver"])), request_body = Plan,
    responses((status = OK, description = "The repositories, their owners and a ceiling on cost", body = Preview)))]
pub(super) async fn preview_campaign(
    InProject(caller, project): InProject,
    Json(plan): Json<Plan>,
) -> Result<Json<Preview>> {
    Ok(Json(caller.store.preview_campaign(&project, checked(&caller.api, plan).await?).await?))
}

/// The campaigns, newest first
#[utoipa::path(get, path = "/campaigns", security(("token" = ["viewer"])), params(PageQuery),
    responses((status = OK, description = "A page", body = Page<Progress>)))]
pub(super) async fn list_campaigns(
    InProject(caller, project): InProject,
    Query(page): Query<PageQuery>,
) -> Result<Json<Page<Progress>>> {
    Ok(Json(caller.store.campaigns(&project, &page.into()).await?))
}

/// Start a campaign
#[utoipa::path(post, path = "/campaigns", security(("token" = ["admin"])), request_body = Plan,
    responses((status = CREATED, description = "The campaign", body = Progress), (status = OK, description = "The very same one was there", body = Progress)))]
pub(super) async fn create_campaign(
    InProject(caller, project): InProject,
    Json(plan): Json<Plan>,
) -> Result<(StatusCode, Json<Progress>)> {
    put(&caller, &project, plan, false).await
}

/// Start a campaign, or replace the plan of the one of this name
#[utoipa::path(put, path = "/campaigns/{campaign}", security(("token" = ["admin"])), request_body = Plan,
    responses((status = CREATED, description = "It is new", body = Progress), (status = OK, description = "It was there", body = Progress)))]
pub(super) async fn apply_campaign(
    Named(caller, project, name): Named<String>,
    Json(plan): Json<Plan>,
) -> Result<(StatusCode, Json<Progress>)> {
    if !plan.name.is_empty() && !plan.name.trim().eq_ignore_ascii_case(&name) {
        return Err(ApiError::invalid("the plan has another `name` than the path"));
    }
    put(&caller, &project, Plan { name, ..plan }, true).await
}

/// A campaign's plan, funnel, burndown and cost
#[utoipa::path(get, path = "/campaigns/{campaign}", security(("token" = ["viewer"])),
    responses((status = OK, description = "The campaign", body = Progress)))]
pub(super) async fn show_campaign(
    Named(caller, project, name): Named<String>,
) -> Result<Json<Progress>> {
    Ok(Json(caller.store.campaign_progress(&project, &name).await?.0))
}

/// Each of a campaign's repositories, with its state
#[utoipa::path(get, path = "/campaigns/{campaign}/repositories", security(("token" = ["viewer"])), params(MemberQuery, PageQuery),
    responses((status = OK, description = "A page", body = Page<Member>)))]
pub(super) async fn list_campaign_repositories(
    Named(Caller { store, .. }, project, name): Named<String>,
    Query(only): Query<MemberQuery>,
    Query(page): Query<PageQuery>,
) -> Result<Json<Page<Member>>> {
    Ok(Json(
        store
            .campaign_members(&store.campaign(&project, &name).await?, only.state, &page.into())
            .await?,
    ))
}

/// What waits for review, by the shape of its change; and what is unverifiable or failed, by cause
#[utoipa::path(get, path = "/campaigns/{campaign}/groups", security(("token" = ["viewer"])),
    responses((status = OK, description = "All of them", body = List<Group>)))]
pub(super) async fn list_groups(
    Named(caller, project, name): Named<String>,
) -> Result<Json<List<Group>>> {
    Ok(Json(List { items: caller.store.campaign_groups(&project, &name).await? }))
}

/// Approve or reject each candidate that a group listed, and none that came later
#[utoipa::path(post, path = "/campaigns/{campaign}/approvals", security(("token" = ["approver"])), request_body = GroupDecision,
    responses((status = CREATED, description = "The candidates that it covered", body = GroupDecided)))]
pub(super) async fn decide_group(
    Named(caller, project, name): Named<String>,
    Json(new): Json<GroupDecision>,
) -> Result<(StatusCode, Json<GroupDecided>)> {
    let note = one_line(&new.note, 500);
    let decided = caller
        .store
        .decide_group(&project, &name, &new.group, new.decision, &note, new.accept_unverifiable)
        .await?;
    caller.api.links.jobs.notify();
    Ok((StatusCode::CREATED, Json(decided)))
}

/// Pause, resume, retry, refresh, close, cancel or revert a campaign
#[utoipa::path(post, path = "/campaigns/{campaign}/actions", security(("token" = ["approver"])), request_body = CampaignAction,
    responses((status = OK, description = "The campaign after it", body = Progress)))]
pub(super) async fn act_on_campaign(
    Named(Caller { api, store, .. }, project, name): Named<String>,
    Json(new): Json<CampaignAction>,
) -> Result<Json<Progress>> {
    store.act_on_campaign(&project, &name, new.action, &one_line(&new.note, 500)).await?;
    api.links.jobs.notify();
    Ok(Json(store.campaign_progress(&project, &name).await?.0))
}

/// A campaign's progress with all of its repositories, for export
#[utoipa::path(get, path = "/campaigns/{campaign}/report", security(("token" = ["viewer"])), params(FormatQuery),
    responses((status = OK, description = "The report", content((CampaignReport = "application/json"), (String = "text/markdown"), (String = "text/html"), (String = "text/csv")))))]
pub(super) async fn campaign_report(
    Named(caller, project, name): Named<String>,
    Query(query): Query<FormatQuery>,
) -> Result<Response> {
    let (progress, repositories) = caller.store.campaign_progress(&project, &name).await?;
    Ok(written(CampaignReport { progress, repositories }, CampaignReport::document, query.format))
}

impl CampaignReport {
    pub fn document(&self) -> nightmend_core::Document {
        self.progress.document(&self.repositories)
    }
}
