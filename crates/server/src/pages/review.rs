//! The inbox, its candidates, and the pull requests that they become.

use axum::response::{Html, IntoResponse};
use nightmend_core::manifest::VALIDATION;
use nightmend_core::{Candidate, Gate, PullState};
use nightmend_store::{Paging, StoreError};
use serde::Deserialize;
use serde_json::{Value, json};

use super::diff;
use super::visit::{Result, Visit};

const MAX_QUESTIONS: u32 = 20;

#[derive(Deserialize)]
struct Validation {
    gates: Vec<Gate>,
}

#[derive(Deserialize)]
struct PullQuery {
    state: Option<PullState>,
}

pub(super) async fn inbox(visit: Visit) -> Result {
    let (store, project) = (visit.store(), &visit.project);
    let (page, requests) = (
        store.inbox(project, &visit.paging()?).await?,
        store.open_requests(project, &Paging::first(MAX_QUESTIONS)).await?,
    );
    let questions = requests.items.iter().map(|request| {
        let detail = &request.question.detail;
        json!({"request": request, "diff": detail.get("block_id").map(|_| diff::of_block(detail))})
    });
    let content = json!({
        "candidates": page.items,
        "more": visit.more(&page),
        "questions": Value::from_iter(questions),
        "has_more_questions": requests.next.is_some(),
    });
    visit.show("inbox.html", content).await
}

pub(super) async fn candidate(visit: Visit) -> Result {
    visit.show("candidate.html", candidate_page(&visit).await?).await
}

pub(super) async fn pane(visit: Visit) -> Result {
    Ok(Html(visit.fragment("candidate-pane.html", candidate_page(&visit).await?)?).into_response())
}

/// As plain text, and whole.
pub(super) async fn patch(visit: Visit) -> Result {
    Ok(visit.store().candidate(&visit.project, &visit.id).await?.checked.diff.into_response())
}

/// All that a decision on the visit's candidate rests on.
async fn candidate_page(visit: &Visit) -> Result<Value> {
    let (store, project) = (visit.store(), &visit.project);
    let candidate = store.candidate(project, &visit.id).await?;
    let (gates, broken_seal) = match gates_with_logs(visit, &candidate).await {
        Err(StoreError::BrokenSeal(cause)) => {
            (candidate.checked.gates.clone(), Some(cause.to_string()))
        }
        other => (other?, None),
    };
    let pulls = store.pulls_of(&candidate.repository).await?;
    Ok(json!({
        "files": diff::of_patch(&candidate.checked.diff),
        "gates": gates,
        "broken_seal": broken_seal,
        "repository": store.repository(project, &candidate.repository).await?,
        "remediations": store.remediations_among(project, &candidate.remediations).await?,
        "approvals": store.approvals(&candidate).await?,
        "pulls": Vec::from_iter(pulls.iter().filter(|pull| pull.candidate == candidate.id)),
        "publishes": store.policy(project).await?.publish,
        "candidate": candidate,
    }))
}

async fn gates_with_logs(
    visit: &Visit,
    candidate: &Candidate,
) -> std::result::Result<Vec<Gate>, StoreError> {
    let package = visit.store().package(candidate).await?;
    let sealed =
        package.get(VALIDATION).and_then(|bytes| serde_json::from_slice::<Validation>(bytes).ok());
    Ok(sealed.map_or_else(|| candidate.checked.gates.clone(), |validation| validation.gates))
}

pub(super) async fn pull_requests(visit: Visit) -> Result {
    let (store, project) = (visit.store(), &visit.project);
    let page = store
        .pull_requests(project, visit.query::<PullQuery>()?.state, None, &visit.paging()?)
        .await?;
    let content = json!({
        "pulls": page.items,
        "locations": store.locations(page.items.iter().map(|pull| &pull.repository).collect()).await?,
        "more": visit.more(&page),
        "states": PullState::ALL,
        "publishes": store.policy(project).await?.publish,
    });
    visit.show("pull-requests.html", content).await
}
