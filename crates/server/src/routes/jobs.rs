//! Jobs and their events.

use std::time::{Duration, Instant};

use axum::Json;
use axum::extract::Query;
use axum::http::{HeaderMap, StatusCode};
use nightmend_core::text::printable;
use nightmend_core::{
    Job, JobId, JobState, Lane, NewJob, ProjectId, Publish, RemediationId, RepairRequest,
    RepositoryId, StoredEvent, Subject, ToolSet, Triage,
};
use nightmend_store::{JobFilter, Page};

use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};

use super::repositories::require_reachable;
use crate::error::{ApiError, Result};
use crate::guard::{Caller, InProject, Named};
use crate::paging::PageQuery;

const MAX_WAIT_SECONDS: u32 = 30;

/// A triage enqueues the fixes that it calls for.
#[derive(Serialize, Deserialize, ToSchema)]
#[serde(tag = "kind", rename_all = "snake_case", deny_unknown_fields)]
pub enum JobRequest {
    Triage {
        repository: RepositoryId,
        /// Redo work that failed, could not be verified or was rejected.
        #[serde(default)]
        retry: bool,
        /// Interactive unless given.
        lane: Option<Lane>,
    },
    /// Look at a repository's pull requests now, and send what is approved if the policy publishes.
    Publish { repository: RepositoryId },
    /// Have the agent repair a remediation, or else the defect that `issue` describes.
    Repair {
        repository: RepositoryId,
        remediation: Option<RemediationId>,
        issue: Option<String>,
        /// Tests that the defect makes fail.
        #[serde(default)]
        tests: Vec<String>,
        /// Only read, and explain the defect.
        #[serde(default)]
        diagnose: bool,
        tools: Option<ToolSet>,
        /// Ask a person about each edit.
        #[serde(default)]
        review: bool,
    },
}

#[derive(Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Guidance {
    /// At most 4,000 bytes.
    pub message: String,
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub(super) struct JobQuery {
    #[param(inline)]
    state: Option<JobState>,
    kind: Option<String>,
    #[param(value_type = Option<String>)]
    repository: Option<RepositoryId>,
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub(super) struct EventQuery {
    /// The number of the last event that was read.
    after: Option<u32>,
    /// How many seconds to wait, up to 30, if an unfinished job has nothing new.
    wait: Option<u32>,
}

#[derive(Serialize, Deserialize, ToSchema)]
pub struct Events {
    /// At most 500. When there are none and the job has finished, there will be no more.
    pub items: Vec<StoredEvent>,
    pub state: JobState,
}

/// The jobs, newest first
#[utoipa::path(get, path = "/jobs", security(("token" = ["viewer"])), params(JobQuery, PageQuery),
    responses((status = OK, description = "A page", body = Page<Job>)))]
pub(super) async fn list_jobs(
    InProject(caller, project): InProject,
    Query(JobQuery { state, kind, repository }): Query<JobQuery>,
    Query(page): Query<PageQuery>,
) -> Result<Json<Page<Job>>> {
    Ok(Json(
        caller.store.jobs(&project, &JobFilter { state, kind, repository }, &page.into()).await?,
    ))
}

/// Enqueue a job, or join the same one that already waits
#[utoipa::path(post, path = "/jobs", security(("token" = ["approver"])), request_body = JobRequest,
    params(
        ("Idempotency-Key" = Option<String>, Header, description = "Repeating a request with its key enqueues nothing more"),
        ("traceparent" = Option<String>, Header, description = "W3C trace context, which the job and its followers carry"),
    ),
    responses(
        (status = ACCEPTED, description = "The job", body = Job),
        (status = OK, description = "The job that this key already enqueued", body = Job),
    ))]
pub(super) async fn enqueue_job(
    InProject(caller, project): InProject,
    headers: HeaderMap,
    Json(request): Json<JobRequest>,
) -> Result<(StatusCode, Json<Job>)> {
    let (JobRequest::Triage { repository, .. }
    | JobRequest::Publish { repository }
    | JobRequest::Repair { repository, .. }) = &request;
    let repository = caller.store.repository(&project, repository).await?;
    require_reachable(&caller, &repository)?;
    let header = |name| {
        headers
            .get(name)
            .map(|value| String::from_utf8_lossy(value.as_bytes()))
            .filter(|value| !value.is_empty())
    };
    let job = match request {
        JobRequest::Triage { retry, lane, .. } => {
            NewJob::triage(&repository, &Triage::retrying(retry), lane.unwrap_or(Lane::Interactive))
        }
        JobRequest::Publish { .. } => {
            NewJob::publish(&repository, &Publish::default(), Lane::Interactive)
        }
        JobRequest::Repair { remediation, issue, tests, diagnose, tools, review, .. } => {
            let subject = match (remediation, issue) {
                (None, Some(issue)) => {
                    Subject::defect(&issue, tests, diagnose).map_err(ApiError::invalid)?
                }
                (Some(id), None) if tests.is_empty() && !diagnose => {
                    let own = caller
                        .store
                        .remediations(&repository)
                        .await?
                        .iter()
                        .any(|one| one.id == id);
                    own.then_some(Subject::Remediation { id, retry: true }).ok_or_else(|| {
                        ApiError::invalid("the repository has no such open remediation")
                    })?
                }
                _ => {
                    return Err(ApiError::invalid(
                        "give either `remediation` alone, or `issue` with any `tests` and `diagnose`",
                    ));
                }
            };
            NewJob::repair(
                &repository,
                &RepairRequest { tools, review, ..RepairRequest::new(subject) },
                Lane::Interactive,
            )
        }
    };

    let (id, new) = match header("idempotency-key") {
        Some(key) => caller.store.enqueue_once(&job, &key).await?,
        None => (caller.store.enqueue(&job).await?, true),
    };
    caller.api.links.jobs.notify();
    Ok((
        if new { StatusCode::ACCEPTED } else { StatusCode::OK },
        Json(caller.store.job(&project, &id).await?),
    ))
}

/// One job
#[utoipa::path(get, path = "/jobs/{job}", security(("token" = ["viewer"])),
    responses((status = OK, description = "The job", body = Job)))]
pub(super) async fn show_job(Named(caller, project, id): Named<JobId>) -> Result<Json<Job>> {
    Ok(Json(caller.store.job(&project, &id).await?))
}

/// A job's events, numbered from 1 without gaps
#[utoipa::path(get, path = "/jobs/{job}/events", security(("token" = ["viewer"])), params(EventQuery),
    responses((status = OK, description = "The next events", body = Events)))]
pub(super) async fn list_events(
    Named(caller, project, id): Named<JobId>,
    Query(query): Query<EventQuery>,
) -> Result<Json<Events>> {
    let deadline =
        Instant::now() + Duration::from_secs(query.wait.unwrap_or(0).min(MAX_WAIT_SECONDS).into());
    let mut listener = caller.api.links.events.listen();
    loop {
        // The state first: read second, it could say finished while the last events were missed.
        let state = caller.store.job(&project, &id).await?.state;
        let items = caller.store.events(&project, &id, query.after.unwrap_or(0).into()).await?;
        if !items.is_empty() || state.is_finished() || Instant::now() >= deadline {
            return Ok(Json(Events { items, state }));
        }
        listener.wait().await;
    }
}

/// Say something to a job's agent, which takes it in at its next step
#[utoipa::path(post, path = "/jobs/{job}/guidance", security(("token" = ["approver"])), request_body = Guidance,
    responses((status = OK, description = "The job", body = Job)))]
pub(super) async fn guide_job(
    Named(caller, project, id): Named<JobId>,
    Json(Guidance { message }): Json<Guidance>,
) -> Result<Json<Job>> {
    guide(&caller, &project, &id, &message).await?;
    Ok(Json(caller.store.job(&project, &id).await?))
}

pub(crate) async fn guide(
    caller: &Caller,
    project: &ProjectId,
    job: &JobId,
    message: &str,
) -> Result<()> {
    if !(1..=4_000).contains(&message.trim().len()) {
        return Err(ApiError::invalid("`message` must have 1 to 4,000 bytes"));
    }
    caller.store.guide(project, job, &caller.actor, &printable(message.trim())).await?;
    caller.api.links.events.notify();
    Ok(())
}

/// Cancel an unfinished job
#[utoipa::path(post, path = "/jobs/{job}/cancel", security(("token" = ["approver"])),
    responses((status = OK, description = "The job", body = Job)))]
pub(super) async fn cancel_job(Named(caller, project, id): Named<JobId>) -> Result<Json<Job>> {
    caller.store.cancel(&project, &id).await?;
    caller.api.links.notify_all();
    Ok(Json(caller.store.job(&project, &id).await?))
}

/// Queue a failed or cancelled job again
#[utoipa::path(post, path = "/jobs/{job}/retry", security(("token" = ["approver"])),
    responses((status = OK, description = "The job, or the one that already waited to do its work", body = Job)))]
pub(super) async fn retry_job(Named(caller, project, id): Named<JobId>) -> Result<Json<Job>> {
    if let Some(repository) = caller.store.job(&project, &id).await?.repository {
        require_reachable(&caller, &caller.store.repository(&project, &repository).await?)?;
    }
    let id = caller.store.retry(&project, &id).await?;
    caller.api.links.jobs.notify();
    Ok(Json(caller.store.job(&project, &id).await?))
}
