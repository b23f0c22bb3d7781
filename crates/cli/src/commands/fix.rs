//! `nightmend fix`

use anyhow::{Context, Result, anyhow, bail};
use nightmend_core::{
    Candidate, Job, JobId, JobState, Lane, NewJob, Problem, RepairOutcome, RepairReport,
    RepairRequest, Repository, Scan, ScanStatus, Subject, Verdict,
};
use nightmend_jobs::Ranker;
use nightmend_store::{MAX_PAGE_SIZE, Paging, Store};

use crate::invocation::Invocation;
use crate::output::report::Report;
use crate::output::{self, candidate, repair};
use crate::{Exit, arguments, embedded};

pub async fn fix(invocation: &Invocation, arguments: arguments::Fix) -> Result<Exit> {
    let issue = nightmend_scan::mask(&arguments.issue);
    let subject = Subject::defect(&issue, arguments.tests, arguments.diagnose)
        .map_err(|cause| anyhow!(cause))?;
    let request = RepairRequest {
        tools: arguments.tools,
        review: arguments.review,
        ..RepairRequest::new(subject)
    };
    invocation.engine()?.model()?;
    let (store, stored) =
        invocation.stored_repositories(std::slice::from_ref(&arguments.target)).await?;
    // The same command takes up a job that was interrupted, is parked, or has a reviewer's note to answer.
    let earlier = unfinished(&store, &stored[0], |other| other.subject == request.subject).await?;
    if let Some((job, other)) = &earlier
        && ((request.review && !other.review)
            || request.tools.is_some_and(|tools| other.tools != Some(tools)))
    {
        bail!(
            "job {} began this repair with other flags; give the same, or end it with `{} jobs --cancel {0}`",
            job.id,
            invocation.program()
        );
    }
    let (job, request) = earlier.map_or((None, request), |(job, other)| (Some(job), other));
    see_through(invocation, &store, &stored[0], &arguments.target, job, &request).await
}

/// Runs the repair that waits in a slot.
pub async fn carry_on(
    invocation: &Invocation,
    store: &Store,
    repository: &Repository,
    slot: &str,
) -> Result<Exit> {
    let (job, request) = unfinished(store, repository, |request| request.slot() == slot)
        .await?
        .context("another process has taken the repair over")?;
    see_through(invocation, store, repository, &repository.target.location, Some(job), &request)
        .await
}

/// An unfinished job, with its request.
async fn unfinished(
    store: &Store,
    repository: &Repository,
    is_wanted: impl Fn(&RepairRequest) -> bool,
) -> Result<Option<(Job, RepairRequest)>> {
    let jobs =
        store.repository_jobs(&repository.project, &repository.id, &JobId::generate()).await?;
    Ok(jobs
        .into_iter()
        .find_map(|job| job.repair_request().filter(&is_wanted).map(|request| (job, request))))
}

async fn see_through(
    invocation: &Invocation,
    store: &Store,
    repository: &Repository,
    given: &str,
    earlier: Option<Job>,
    request: &RepairRequest,
) -> Result<Exit> {
    let job = match earlier.filter(|job| job.state == JobState::Parked) {
        Some(job) => job,
        None => {
            let job = NewJob {
                max_attempts: 2,
                ..NewJob::repair(repository, request, Lane::Interactive)
            };
            embedded::work_one(invocation, store, &invocation.engine()?, repository, job)
                .await?
                .first
        }
    };
    let (report, text) = if job.state == JobState::Parked {
        parked_report(invocation, store, given, &job).await?
    } else {
        report(invocation, store, repository, given, job).await?
    };
    let outcome = report.repair.as_ref().map(|repair| repair.outcome);
    let exit = match outcome {
        _ if report.candidates.iter().any(|one| one.checked.verdict == Verdict::Verified) => {
            Exit::Done
        }
        Some(RepairOutcome::Diagnosed) => Exit::Done,
        None | Some(RepairOutcome::ProviderFailure) => Exit::Incomplete,
        Some(_) => Exit::Found,
    };
    let as_json = serde_json::json!({"repositories": [Report { packages: None, ..report }]});
    output::result(invocation, &as_json, || format!("\n{text}"))?;
    Ok(exit)
}

async fn parked_report(
    invocation: &Invocation,
    store: &Store,
    given: &str,
    job: &Job,
) -> Result<(Report, String)> {
    let open = store.open_requests(&job.project, &Paging::first(MAX_PAGE_SIZE)).await?.items;
    let request = open
        .into_iter()
        .find(|request| request.job == job.id)
        .context("its question has just been answered; run the command again")?;
    let message = format!(
        "the agent waits for a person: `{} answer {} accept|reject`, then run this command again",
        invocation.program(),
        request.id
    );
    let text = format!(
        "{}Nothing is lost; {message}.\n",
        repair::block(&request.question.detail).unwrap_or_default()
    );
    let report = Report::of_scan(
        given,
        Scan { problems: vec![Problem::unread("", message)], ..Scan::default() },
    );
    Ok((Report { request: Some(request.id), ..report }, text))
}

/// What a finished job of the agent's came to.
pub async fn results(
    store: &Store,
    job: &Job,
) -> Result<(Option<RepairReport>, Option<Candidate>)> {
    let result = job.result.clone().unwrap_or_default();
    let candidate = match result["candidate"].as_str() {
        Some(id) => Some(store.candidate(&job.project, id).await?),
        None => None,
    };
    Ok((serde_json::from_value(result["repair"].clone())?, candidate))
}

async fn report(
    invocation: &Invocation,
    store: &Store,
    repository: &Repository,
    given: &str,
    job: Job,
) -> Result<(Report, String)> {
    let (repair, candidate) = results(store, &job).await?;
    let mut result = embedded::result_of(job)?;
    let scan = serde_json::from_value::<Option<Scan>>(result["report"].take())?.unwrap_or_default();
    let mut report = Report {
        remediations: Ranker::default().rank(&invocation.settings, repository, &scan),
        ..Report::of_scan(given, scan)
    };
    let mut sections = Vec::new();
    if let Some(why) = result["skipped"].as_str() {
        sections.push(format!("Nothing was done: {}.\n", nightmend_core::text::printable(why)));
        report.problems.push(Problem::unread("", why));
        if report.status == ScanStatus::Complete {
            report.status = ScanStatus::Incomplete;
        }
    }
    match (&candidate, &repair) {
        (Some(made), _) if made.checked.verdict != Verdict::Failed => {
            sections.extend([
                candidate::diff(&made.checked.diff, false),
                candidate::summary(made, &invocation.program()),
            ]);
        }
        (failed, Some(repair)) => {
            sections.push(repair::ending(repair));
            sections
                .extend(failed.iter().map(|one| candidate::summary(one, &invocation.program())));
        }
        _ => {}
    }
    Ok((Report { candidates: Vec::from_iter(candidate), repair, ..report }, sections.join("\n")))
}
