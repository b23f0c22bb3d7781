//! Candidates and the decisions on them.

use std::collections::BTreeMap;

use axum::Json;
use axum::extract::Query;
use axum::http::StatusCode;
use nightmend_core::text::one_line;
use nightmend_core::{
    Approval, Candidate, CandidateState, CandidateSummary, Decision, Refusal, RepositoryId,
    TargetKind, TreeId,
};
use nightmend_store::{Page, StoreError};
use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};

use super::List;
use crate::error::{ApiError, Result};
use crate::guard::{Caller, InProject, Named};
use crate::paging::PageQuery;

#[derive(Serialize, Deserialize, ToSchema)]
pub struct CandidateDetail {
    #[serde(flatten)]
    pub candidate: Candidate,
    /// The repository's URL or folder.
    pub target: String,
    pub target_kind: TargetKind,
    pub approvals: Vec<Approval>,
}

/// A decision names the exact base and patch that its maker saw.
#[derive(Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct NewApproval {
    pub decision: Decision,
    pub base: TreeId,
    pub patch_sha256: String,
    #[serde(default)]
    pub note: String,
    #[serde(default)]
    pub accept_unverifiable: bool,
    /// If given, the candidate must still be in it, so that nobody undoes a decision that they did not see.
    pub state: Option<CandidateState>,
}

#[derive(Serialize, Deserialize, ToSchema)]
pub struct Package {
    /// Each file's text, by name.
    pub files: BTreeMap<String, String>,
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub(super) struct CandidateQuery {
    #[param(inline)]
    state: Option<CandidateState>,
    #[param(value_type = Option<String>)]
    repository: Option<RepositoryId>,
}

/// The candidates, newest first
#[utoipa::path(get, path = "/candidates", security(("token" = ["viewer"])), params(CandidateQuery, PageQuery),
    responses((status = OK, description = "A page", body = Page<CandidateSummary>)))]
pub(super) async fn list_candidates(
    InProject(caller, project): InProject,
    Query(only): Query<CandidateQuery>,
    Query(page): Query<PageQuery>,
) -> Result<Json<Page<CandidateSummary>>> {
    Ok(Json(
        caller
            .store
            .candidates(&project, only.state, only.repository.as_ref(), &page.into())
            .await?,
    ))
}

/// One candidate, by its id or the beginning of it, with its diff and gates
#[utoipa::path(get, path = "/candidates/{candidate}", security(("token" = ["viewer"])),
    responses((status = OK, description = "The candidate", body = CandidateDetail)))]
pub(super) async fn show_candidate(
    Named(Caller { store, .. }, project, id): Named<String>,
) -> Result<Json<CandidateDetail>> {
    let candidate = store.candidate(&project, &id).await?;
    let target = store.repository(&project, &candidate.repository).await?.target;
    let approvals = store.approvals(&candidate).await?;
    Ok(Json(CandidateDetail {
        candidate,
        target: target.location,
        target_kind: target.kind,
        approvals,
    }))
}

/// A candidate's approval package, which has the patch and the gates' logs
#[utoipa::path(get, path = "/candidates/{candidate}/package", security(("token" = ["viewer"])),
    responses((status = OK, description = "The package, checked against its manifest", body = Package)))]
pub(super) async fn show_package(
    Named(Caller { store, .. }, project, id): Named<String>,
) -> Result<Json<Package>> {
    let files = store.package(&store.candidate(&project, &id).await?).await?.into_iter();
    Ok(Json(Package {
        files: files
            .map(|(name, bytes)| (name, String::from_utf8_lossy(&bytes).into_owned()))
            .collect(),
    }))
}

/// The decisions on a candidate, oldest first
#[utoipa::path(get, path = "/candidates/{candidate}/approvals", security(("token" = ["viewer"])),
    responses((status = OK, description = "All of them", body = List<Approval>)))]
pub(super) async fn list_approvals(
    Named(Caller { store, .. }, project, id): Named<String>,
) -> Result<Json<List<Approval>>> {
    Ok(Json(List { items: store.approvals(&store.candidate(&project, &id).await?).await? }))
}

/// Approve, reject or roll back a candidate, in the token's name
#[utoipa::path(post, path = "/candidates/{candidate}/approvals", security(("token" = ["approver"])), request_body = NewApproval,
    responses((status = CREATED, description = "The candidate after the decision", body = CandidateSummary)))]
pub(super) async fn decide(
    Named(Caller { api, store, actor, .. }, project, id): Named<String>,
    Json(new): Json<NewApproval>,
) -> Result<(StatusCode, Json<CandidateSummary>)> {
    let candidate = store.candidate(&project, &id).await?;
    let target = store.repository(&project, &candidate.repository).await?.target;
    if target.kind == TargetKind::Folder && new.decision != Decision::Reject {
        return Err(ApiError::invalid(
            "the API writes to no folder; run `nightmend approve` or `rollback` on the machine that has it",
        ));
    }
    // An API may hold no advisories. The worker that publishes does, and asks again.
    if new.decision == Decision::Approve
        && let Ok(Some(objection)) = api.advisories.objection(&candidate).await
    {
        store.withdraw_candidate(&candidate).await?;
        return Err(StoreError::from(Refusal::Outdated(objection)).into());
    }
    let approval = Approval {
        candidate: candidate.id,
        decision: new.decision,
        actor,
        note: one_line(&new.note, 500),
        base: new.base,
        patch_sha256: new.patch_sha256.to_ascii_lowercase(),
        accept_unverifiable: new.accept_unverifiable,
    };
    let decided = store.decide(&project, &approval, new.state).await?;
    api.links.jobs.notify();
    Ok((StatusCode::CREATED, Json(decided.summary(target.location))))
}
