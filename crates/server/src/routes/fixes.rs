//! Asking for one remediation's fix, or for a triage of the whole project.

use axum::Json;
use axum::http::StatusCode;
use nightmend_core::text::one_line;
use nightmend_core::{
    Candidate, CandidateState, Fixer, Job, JobId, PlacedRemediation, ProjectId, Repository,
    TargetKind,
};

use super::List;
use super::repositories::require_reachable;
use crate::Api;
use crate::error::{ApiError, Result};
use crate::guard::{Caller, InProject, Named};

/// How a remediation's fix stands.
pub(crate) enum Fix {
    UnderWay(JobId),
    OnOffer(Box<Candidate>),
    /// It can be begun in this repository.
    Possible(Repository),
}

impl Fix {
    /// The error says why none can be begun.
    pub async fn of(
        caller: &Caller,
        project: &ProjectId,
        placed: &PlacedRemediation,
    ) -> Result<Self> {
        let (api, remediation) = (&caller.api, &placed.remediation);
        let repository = place_of(api, project, placed).await?;
        if let Some(job) = api.store.fix_under_way(&repository, &remediation.id).await? {
            return Ok(Self::UnderWay(job));
        }
        let live = api.store.candidates_in(&repository.id, CandidateState::LIVE).await?;
        if let Some(candidate) =
            live.into_iter().rfind(|fix| fix.remediations.contains(&remediation.id))
        {
            return Ok(Self::OnOffer(candidate.into()));
        } else if remediation.fixer == Fixer::Person && !remediation.own_findings().is_empty() {
            return Err(ApiError::invalid("only a person can do this work; assign it to someone"));
        } else if repository.target.kind == TargetKind::Folder {
            return Err(ApiError::invalid(
                "it is in a local folder; `nightmend run --retry` fixes it on the machine that has it",
            ));
        }
        require_reachable(caller, &repository).map(|()| Self::Possible(repository))
    }
}

/// Where its code is.
async fn place_of(
    api: &Api,
    project: &ProjectId,
    placed: &PlacedRemediation,
) -> Result<Repository> {
    let own = api.store.repository(project, &placed.repository).await?;
    let name =
        match placed.remediation.posted.as_ref().filter(|posted| !posted.target_repo.is_empty()) {
            Some(posted) => posted.target_repo.clone(),
            None if own.target.kind != TargetKind::Graph => return Ok(own),
            None => api.store.policy(project).await?.default_repository,
        };
    repository_named(api, project, &name).await?.ok_or_else(|| match name.as_str() {
        "" => ApiError::invalid("it belongs to no repository; the project's settings can name a default one to fix it in"),
        name => ApiError::invalid(format!("the project has no repository {}; add it first", one_line(name, 200))),
    })
}

/// By its URL, or as `owner/name` on one of the fleet's hosts.
pub(crate) async fn repository_named(
    api: &Api,
    project: &ProjectId,
    name: &str,
) -> Result<Option<Repository>> {
    let name = name.trim().trim_end_matches('/');
    let urls = api.settings.git.sites().into_iter().chain(api.settings.git.hosts.iter().cloned());
    let urls = urls.flat_map(|start| {
        ["", ".git"].map(|end| format!("{}/{name}{end}", start.trim_end_matches('/')))
    });
    for url in
        [name.to_owned()].into_iter().chain(urls).filter(|_| !name.is_empty()).collect::<Vec<_>>()
    {
        if let Some(found) = api
            .store
            .repository_at(project, &url)
            .await?
            .filter(|found| found.target.kind == TargetKind::Url)
        {
            return Ok(Some(found));
        }
    }
    Ok(None)
}

/// Fix a remediation now: by its upgrade or codemod, or else by the agent
#[utoipa::path(post, path = "/remediations/{remediation}/fix", security(("token" = ["approver"])),
    responses((status = ACCEPTED, description = "The job, or the one that was under way", body = Job)))]
pub(super) async fn fix_remediation(
    Named(caller, project, id): Named<String>,
) -> Result<(StatusCode, Json<Job>)> {
    let placed = caller.store.placed_remediation(&project, &id).await?;
    let job = match Fix::of(&caller, &project, &placed).await? {
        Fix::UnderWay(job) => job,
        Fix::Possible(repository) => {
            caller.store.begin_fix(&repository, &placed.remediation.id).await?
        }
        Fix::OnOffer(candidate) => {
            return Err(ApiError::new(
                StatusCode::CONFLICT,
                format!("candidate {} already fixes it; decide on that one", candidate.id),
            ));
        }
    };
    caller.api.links.jobs.notify();
    Ok((StatusCode::ACCEPTED, Json(caller.store.job(&project, &job).await?)))
}

/// Triage all that the schedules do, now
#[utoipa::path(post, path = "/triage", security(("token" = ["approver"])),
    responses((status = ACCEPTED, description = "The jobs' ids", body = List<JobId>)))]
pub(super) async fn triage_project(
    InProject(Caller { api, store, .. }, project): InProject,
) -> Result<(StatusCode, Json<List<JobId>>)> {
    let items = store.triage_all(&project, &store.enrolled(&project).await?).await?;
    api.links.jobs.notify();
    Ok((StatusCode::ACCEPTED, Json(List { items })))
}
