//! `/api/remediations`

use axum::extract::Path;
use axum::http::header::LINK;
use axum::http::{StatusCode, Uri};
use axum::response::{IntoResponse, Response};
use axum::{Extension, Json};
use nightmend_config::Policy;
use nightmend_core::digest::short_key;
use nightmend_core::{
    Act, Approval, CandidateState, Decision, ProjectId, Remediation, RemediationId,
    RemediationStatus, Repository, Role, Severity, time,
};
use nightmend_store::{
    MAX_PAGE_SIZE, Paging, RemediationFilter, RemediationOrder, StoreError, StoredRemediation,
};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};
use utoipa::{IntoParams, ToSchema};
use utoipa_axum::router::OpenApiRouter;
use utoipa_axum::routes;

use super::record::{Fields, Home, Record};
use crate::Api;
use crate::error::{ApiError, Result};
use crate::guard::Caller;
use crate::paging::{parse_query, with_cursor};
use crate::routes::fixes::{Fix, repository_named};

/// In one list or batch.
const MAX_RECORDS: usize = 2_000;

nightmend_core::word_enum! {
    RecordSort { Priority = "priority", Severity = "severity", Status = "status", CreatedAt = "createdAt", UpdatedAt = "updatedAt" }
}

nightmend_core::word_enum! { Direction { Asc = "asc", Desc = "desc" } }

#[derive(Deserialize, IntoParams)]
#[serde(rename_all = "camelCase")]
#[into_params(parameter_in = Query)]
struct RecordQuery {
    #[param(value_type = String)]
    project_id: ProjectId,
    #[param(inline)]
    status: Option<RemediationStatus>,
    #[param(inline)]
    severity: Option<Severity>,
    #[param(inline)]
    sort: Option<RecordSort>,
    #[param(inline)]
    order: Option<Direction>,
    /// From the `Link` header of a list that has over 2,000.
    cursor: Option<String>,
}

#[derive(Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
#[schema(example = json!({"projectId": "default", "title": "SQL injection in /search", "description": "`q` is not escaped"}))]
struct NewRecord {
    project_id: ProjectId,
    #[serde(flatten)]
    #[schema(value_type = Fields)]
    fields: Map<String, Value>,
}

#[derive(Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
#[schema(example = json!({"projectId": "default", "remediations": [{"title": "SQL injection in /search"}]}))]
struct Batch {
    project_id: ProjectId,
    #[schema(value_type = Vec<Fields>)]
    remediations: Vec<Map<String, Value>>,
}

#[derive(Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
struct Blocks {
    file_changes: Vec<Value>,
}

#[derive(Serialize, ToSchema)]
struct Success {
    success: bool,
}

pub(super) fn routes() -> OpenApiRouter<Api> {
    OpenApiRouter::new()
        .routes(routes!(list_records, post_record))
        .routes(routes!(post_batch))
        .routes(routes!(show_record, change_record, delete_record))
        .routes(routes!(change_blocks))
}

/// CypherFix: a project's remediations, in any status
#[utoipa::path(get, path = "/api/remediations", security(("token" = ["viewer"])), params(RecordQuery),
    responses((status = OK, description = "The first 2,000", body = Vec<Record>)))]
async fn list_records(Extension(caller): Extension<Caller>, uri: Uri) -> Result<Response> {
    let query: RecordQuery = parse_query(&uri)?;
    caller.enter(&query.project_id, Role::Viewer).await?;
    let policy = caller.store.policy(&query.project_id).await?;
    let order = match query.sort {
        None | Some(RecordSort::Priority) => RemediationOrder::Urgency,
        Some(RecordSort::Severity) => RemediationOrder::Severity,
        Some(RecordSort::Status) => RemediationOrder::Status,
        Some(RecordSort::CreatedAt) => RemediationOrder::Created,
        Some(RecordSort::UpdatedAt) => RemediationOrder::Updated,
    };
    let filter = RemediationFilter {
        status: query.status,
        severity: query.severity,
        order,
        descending: query.order == Some(Direction::Desc),
        with_closed: true,
        ..RemediationFilter::default()
    };
    let (mut paging, mut records) =
        (Paging { after: query.cursor, limit: MAX_PAGE_SIZE }, Vec::new());
    loop {
        let page = caller.store.list_remediations(&query.project_id, &filter, &paging).await?;
        records.extend(page.items.into_iter().map(|one| Record::of(one, &policy)));
        paging.after = page.next;
        if paging.after.is_none() || records.len() >= MAX_RECORDS {
            break;
        }
    }
    let more = paging
        .after
        .map(|cursor| [(LINK, format!("<{}>; rel=\"next\"", with_cursor(&uri, &cursor)))]);
    Ok((more, Json(records)).into_response())
}

/// CypherFix: add a remediation
#[utoipa::path(post, path = "/api/remediations", security(("token" = ["approver"])), request_body = NewRecord,
    responses((status = CREATED, description = "The record", body = Record)))]
async fn post_record(
    Extension(caller): Extension<Caller>,
    Json(new): Json<NewRecord>,
) -> Result<Response> {
    caller.enter(&new.project_id, Role::Approver).await?;
    let posted = posted(&caller.api, &new.project_id, &new.fields).await?;
    if posted.1.description.trim().is_empty() {
        return Err(ApiError::invalid("`description` is required"));
    }
    let stored = caller.store.post(&new.project_id, &[posted], false).await?.pop();
    Ok((StatusCode::CREATED, Json(stored.map(as_posted))).into_response())
}

/// CypherFix: add remediations in place of the pending ones that came this way, all or none
#[utoipa::path(post, path = "/api/remediations/batch", security(("token" = ["approver"])), request_body = Batch,
    responses((status = CREATED, description = "The records", body = Vec<Record>)))]
async fn post_batch(
    Extension(caller): Extension<Caller>,
    Json(batch): Json<Batch>,
) -> Result<Response> {
    caller.enter(&batch.project_id, Role::Approver).await?;
    if !(1..=MAX_RECORDS).contains(&batch.remediations.len()) {
        return Err(ApiError::invalid("`remediations` takes 1 to 2,000 items"));
    }
    let mut all = Vec::new();
    for (index, fields) in batch.remediations.iter().enumerate() {
        let read = posted(&caller.api, &batch.project_id, fields).await;
        all.push(read.map_err(|error| {
            ApiError::new(error.status, format!("remediations[{index}]: {}", error.message))
        })?);
    }
    let stored = caller.store.post(&batch.project_id, &all, true).await?;
    Ok((StatusCode::CREATED, Json(Vec::from_iter(stored.into_iter().map(as_posted))))
        .into_response())
}

/// No policy bears on it.
fn as_posted(record: StoredRemediation) -> Record {
    Record::of(record, &Policy::default())
}

async fn posted(
    api: &Api,
    project: &ProjectId,
    given: &Map<String, Value>,
) -> Result<(Repository, Remediation)> {
    let fields = Fields::default().with(given, api.readers.mask).map_err(ApiError::invalid)?;
    let repository = repository_named(api, project, &fields.target_repo).await?;
    let mut remediation =
        Remediation::new(format!("c{}", short_key([uuid::Uuid::new_v4()])).into(), time::now());
    fields.write_to(&mut remediation);
    Ok((repository.unwrap_or_else(|| Repository::graph_of(project)), remediation))
}

/// Another project's must look like one that does not exist.
async fn own(caller: &Caller, id: &RemediationId, least: Role) -> Result<StoredRemediation> {
    let record = caller.store.stored_remediation(id).await?;
    match caller.enter(&record.project, least).await {
        Err(error) if error.status == StatusCode::NOT_FOUND => {
            Err(StoreError::NotFound { kind: "remediation", id: id.to_string() }.into())
        }
        entered => entered.map(|_| record),
    }
}

/// CypherFix: one remediation
#[utoipa::path(get, path = "/api/remediations/{id}", security(("token" = ["viewer"])),
    responses((status = OK, description = "The record", body = Record)))]
async fn show_record(
    Extension(caller): Extension<Caller>,
    Path(id): Path<RemediationId>,
) -> Result<Json<Record>> {
    let record = own(&caller, &id, Role::Viewer).await?;
    let policy = caller.store.policy(&record.project).await?;
    Ok(Json(Record::of(record, &policy)))
}

/// CypherFix: change the fields that the body has. This approves nothing.
#[utoipa::path(put, path = "/api/remediations/{id}", security(("token" = ["approver"])), request_body = Fields,
    responses((status = OK, description = "The record", body = Record)))]
async fn change_record(
    Extension(caller): Extension<Caller>,
    Path(id): Path<RemediationId>,
    Json(changes): Json<Map<String, Value>>,
) -> Result<Json<Record>> {
    let StoredRemediation { project, placed, .. } = own(&caller, &id, Role::Approver).await?;
    let fix = Fix::of(&caller, &project, &placed).await.ok();
    let has_fix = matches!(fix, Some(Fix::UnderWay(_) | Fix::OnOffer(_)));
    let policy = caller.store.policy(&project).await?;
    let home = Home::of(&placed.target, &policy);
    let change = |one: &mut Remediation| {
        Fields::of(one.clone(), &home).with(&changes, caller.api.readers.mask)?.change(
            one,
            &home,
            &caller.actor,
            has_fix,
        )
    };
    let revised = caller.store.revise(&id, change).await?;
    if placed.remediation.is_open() && !revised.placed.remediation.is_open() {
        call_off(&caller, &project, fix).await?;
    }
    Ok(Json(Record::of(revised, &policy)))
}

/// Ends the fix of work that is no longer wanted. One that fixes other work too, or is already approved, stays.
async fn call_off(caller: &Caller, project: &ProjectId, fix: Option<Fix>) -> Result<()> {
    let waiting = CandidateState::AwaitingApproval;
    let outcome = match fix {
        Some(Fix::UnderWay(job)) => caller.store.cancel(project, &job).await,
        Some(Fix::OnOffer(candidate)) if candidate.remediations.len() == 1 => {
            let rejection = Approval::of(&candidate, Decision::Reject, &caller.actor, "");
            caller.store.decide(project, &rejection, Some(waiting)).await.map(drop)
        }
        _ => Ok(()),
    };
    caller.api.links.notify_all();
    match outcome {
        Err(StoreError::Conflict(_) | StoreError::Refused(_)) => Ok(()),
        other => Ok(other?),
    }
}

/// CypherFix: store a remediation's diff blocks. This decides on none of them.
#[utoipa::path(put, path = "/api/remediations/{id}/blocks", security(("token" = ["approver"])), request_body = Blocks,
    responses((status = OK, description = "The record", body = Record)))]
async fn change_blocks(
    caller: Extension<Caller>,
    id: Path<RemediationId>,
    Json(blocks): Json<Blocks>,
) -> Result<Json<Record>> {
    let changes = Map::from_iter([("fileChanges".to_owned(), blocks.file_changes.into())]);
    change_record(caller, id, Json(changes)).await
}

/// CypherFix: delete a posted remediation. One that a triage made is dismissed, since it would come back.
#[utoipa::path(delete, path = "/api/remediations/{id}", security(("token" = ["approver"])),
    responses((status = OK, description = "Done", body = Success)))]
async fn delete_record(
    Extension(caller): Extension<Caller>,
    Path(id): Path<RemediationId>,
) -> Result<Json<Success>> {
    let StoredRemediation { project, placed, .. } = own(&caller, &id, Role::Approver).await?;
    call_off(&caller, &project, Fix::of(&caller, &project, &placed).await.ok()).await?;
    if placed.remediation.posted.is_some() {
        caller.store.delete_posted(&project, &id).await?;
    } else if placed.remediation.is_open() {
        caller
            .store
            .act_on(&project, id.as_str(), &Act::Dismiss { note: "deleted".to_owned() })
            .await?;
    }
    Ok(Json(Success { success: true }))
}
