//! Remediations and repositories.

use nightmend_core::text::one_line;
use nightmend_core::{RemediationStatus, RemediationType, Repository, Severity};
use nightmend_store::{Paging, RepositoryState};
use serde::Deserialize;
use serde_json::{Value, json};

use super::visit::{Result, Visit};
use crate::routes::fixes::{Fix, repository_named};
use crate::routes::remediations::{RemediationDetail, Sort, WorkQuery};

#[derive(Deserialize)]
struct Search {
    search: Option<String>,
}

/// By its id, its URL or `owner/name`, since people type it.
async fn find_repository(visit: &Visit, given: &str) -> Result<Option<Repository>> {
    let (store, project) = (visit.store(), &visit.project);
    if let Ok(known) = store.repository(project, &given.into()).await {
        return Ok(Some(known));
    }
    let named = store.repository_at(project, given.trim()).await?.or(repository_named(
        visit.api(),
        project,
        given,
    )
    .await?);
    if named.is_some() {
        return Ok(named);
    }
    let alike = store.repository_states(project, Some(given.trim()), &Paging::first(1)).await?;
    Ok(alike.items.into_iter().next().filter(|_| alike.next.is_none()).map(|only| only.repository))
}

pub(super) async fn remediations(visit: Visit) -> Result {
    let (store, project, mut filter) =
        (visit.store(), &visit.project, visit.query::<WorkQuery>()?.filter());
    let mut repository = None;
    if let Some(given) = &mut filter.repository {
        repository = find_repository(&visit, given.as_str()).await?;
        repository.iter().for_each(|found| given.clone_from(&found.id));
    }
    let (page, tallies) = (
        store.list_remediations(project, &filter, &visit.paging()?).await?,
        store.tallies(project).await?,
    );
    let is_counted =
        filter.repository.is_none() && filter.search.is_none() && filter.person.is_none();
    let content = json!({
        "remediations": Vec::from_iter(page.items.iter().map(|one| &one.placed)),
        "more": visit.more(&page),
        "total": is_counted.then(|| tallies.work(filter.status, filter.severity, filter.kind)),
        "repository": repository,
        "severities": Vec::from_iter(Severity::ALL.iter().rev()),
        "statuses": RemediationStatus::ALL,
        "types": RemediationType::ALL,
        "sorts": Sort::ALL[1..],
    });
    visit.show("remediations.html", content).await
}

pub(super) async fn remediation(visit: Visit) -> Result {
    let (store, project) = (visit.store(), &visit.project);
    let placed = store.placed_remediation(project, &visit.id).await?;
    let fix = match Fix::of(&visit.caller, project, &placed).await {
        Ok(Fix::UnderWay(job)) => json!({"job": job}),
        Ok(Fix::OnOffer(candidate)) => json!({"candidate": candidate.summary(String::new())}),
        Ok(Fix::Possible(_)) => json!({"is_possible": true}),
        Err(error) if error.status.is_server_error() => return Err(error.into()),
        Err(error) => json!({"obstacle": error.message}),
    };
    let last_job = store
        .job(project, &placed.remediation.progress.agent_session_id.as_str().into())
        .await
        .ok();
    let content = json!({
        "fix": fix,
        "last_job": last_job.map(|job| job.id),
        "is_open": placed.remediation.is_open(),
        "can_be_closed": placed.remediation.can_be_closed(),
        "one": RemediationDetail::of(store, project, placed).await?,
    });
    visit.show("remediation.html", content).await
}

pub(super) async fn repositories(visit: Visit) -> Result {
    let search = visit.query::<Search>()?.search.map(|text| one_line(&text, 200));
    let page = visit
        .store()
        .repository_states(&visit.project, search.as_deref(), &visit.paging()?)
        .await?;
    let rows = page.items.iter().map(|RepositoryState { repository, is_enrolled, scan, tallies }| {
        let scan = scan.as_ref().map(|scan| json!({"status": scan.status, "at": scan.at}));
        json!({"repository": repository, "is_enrolled": is_enrolled, "scan": scan, "findings": tallies.findings(), "open": tallies.open_by_severity()})
    });
    let content = json!({
        "rows": Value::from_iter(rows),
        "more": visit.more(&page),
        "hosts": visit.api().settings.git.hosts,
        "sources": visit.store().sources(&visit.project).await?,
    });
    visit.show("repositories.html", content).await
}
