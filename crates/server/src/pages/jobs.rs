//! Jobs, a job as it runs, and the fleet that runs them.

use std::sync::Arc;
use std::time::Duration;

use axum::Json;
use axum::response::IntoResponse;
use nightmend_core::{EventKind, Job, JobState, RepositoryId, StoredEvent};
use nightmend_store::JobFilter;
use serde::Deserialize;
use serde_json::{Value, json};

use super::diff;
use super::visit::{Result, Visit};

/// Shorter than a proxy's usual patience.
const MAX_WAIT: Duration = Duration::from_secs(20);

#[derive(Deserialize)]
struct Wanted {
    state: Option<JobState>,
    kind: Option<String>,
    repository: Option<RepositoryId>,
    after: Option<u32>,
}

pub(super) async fn jobs(visit: Visit) -> Result {
    let Wanted { state, kind, repository, .. } = visit.query()?;
    let page = visit
        .store()
        .jobs(&visit.project, &JobFilter { state, kind, repository }, &visit.paging()?)
        .await?;
    let content = json!({"jobs": Value::from_iter(page.items.iter().map(brief)), "more": visit.more(&page), "states": JobState::ALL});
    visit.show("jobs.html", content).await
}

/// A job's result may hold a whole scan.
fn brief(job: &Job) -> Value {
    let result = |name| job.result.as_ref().and_then(|result| result.get(name));
    json!({
        "id": job.id, "kind": job.kind, "state": job.state, "lane": job.lane, "target": job.target, "repository": job.repository,
        "attempts": job.attempts, "max_attempts": job.max_attempts, "worker": job.worker, "error": job.error,
        "created_at": job.created_at, "finished_at": job.finished_at, "work": job.payload.get("work"),
        "candidate": result("candidate"), "skipped": result("skipped"), "followers": result("jobs"),
    })
}

/// The job, with what it waits to be told.
async fn status(visit: &Visit) -> Result<Value> {
    let job = visit.store().job(&visit.project, &visit.id.as_str().into()).await?;
    let (requests, is_agents) = (visit.store().requests_of(&job.id).await?, job.is_agents());
    Ok(
        json!({"job": brief(&job), "requests": requests, "is_agents": is_agents, "is_finished": job.state.is_finished()}),
    )
}

/// Its script fetches the events, from the first.
pub(super) async fn job(visit: Visit) -> Result {
    visit.show("job.html", status(&visit).await?).await
}

/// What has happened since the event `after`, or since the job was in `state`. It waits a while for something.
pub(super) async fn feed(visit: Visit) -> Result {
    let (wanted, job) = (
        visit.query::<Wanted>()?,
        visit.store().job(&visit.project, &visit.id.as_str().into()).await?,
    );
    let mut follower =
        visit.api().feeds.follow(&visit.project, &job.id, wanted.after.unwrap_or(0).into());
    follower.state = wanted.state.filter(|state| !state.is_finished());
    let events = tokio::time::timeout(MAX_WAIT, follower.next()).await.unwrap_or(Ok(Vec::new()))?;
    let shown = events.iter().map(Arc::as_ref).filter(|one| one.event.kind != EventKind::ThinkingChunk).map(|one: &StoredEvent| {
        json!({"event": one, "diff": (one.event.kind == EventKind::DiffBlock).then(|| diff::of_block(&one.event.payload))})
    });
    let progress = events.iter().rev().find_map(|one| match one.event.kind {
        EventKind::TriageComplete => Some(100),
        _ => one.event.payload["progress"].as_u64(),
    });
    let status = status(&visit).await?;
    let answer = json!({
        "events": visit.fragment("job-events.html", json!({"events": Value::from_iter(shown)}))?,
        "after": follower.after,
        "state": follower.state,
        "has_ended": follower.has_ended(),
        "progress": progress,
        "status": visit.fragment("job-status.html", status)?,
    });
    Ok(Json(answer).into_response())
}

pub(super) async fn fleet(visit: Visit) -> Result {
    let (store, failed) =
        (visit.store(), JobFilter { state: Some(JobState::Failed), ..JobFilter::default() });
    let dead = store.jobs(&visit.project, &failed, &visit.paging()?).await?;
    let queues = store.queue_depths().await?.into_iter().map(|queue| {
        json!({"kind": queue.kind, "lane": queue.lane, "state": queue.state, "jobs": queue.jobs, "wait": queue.longest_wait.as_secs()})
    });
    let content = json!({
        "workers": store.workers().await?,
        "queues": Value::from_iter(queues),
        "dead": Value::from_iter(dead.items.iter().map(brief)),
        "more": visit.more(&dead),
    });
    visit.show("fleet.html", content).await
}
