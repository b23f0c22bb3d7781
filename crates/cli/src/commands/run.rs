//! `nightmend run`

use anyhow::{Context, Result};
use nightmend_core::candidate::CandidateState;
use nightmend_core::finding::{Problem, Scan};
use nightmend_core::job::{JobState, Lane, NewJob, Triage};
use nightmend_core::target::Repository;
use nightmend_store::Store;

use crate::embedded::{self, Ended};
use crate::invocation::Invocation;
use crate::output::report::{self, Report};
use crate::{Exit, arguments};

pub async fn run(invocation: &Invocation, arguments: arguments::Run) -> Result<Exit> {
    let repositories = invocation.repositories(&arguments.targets)?;
    let (store, engine) = (invocation.store().await?, invocation.engine()?);
    let triage = Triage { retry: arguments.retry };
    // A person is waiting, and can try an unreachable address again sooner than a backoff would.
    let job = |repository| NewJob {
        max_attempts: 1,
        ..NewJob::triage(repository, &triage, Lane::Interactive)
    };
    let requests: Vec<_> =
        repositories.iter().map(|repository| (repository, job(repository))).collect();
    let ended = embedded::work(invocation, &store, &engine, &requests).await?;
    let mut reports = Vec::new();
    for ((given, repository), ended) in arguments.targets.iter().zip(&repositories).zip(ended) {
        reports.push(match &ended.first.error {
            Some(error) if ended.first.state == JobState::Failed => Report::failed(given, error),
            _ => stored_report(&store, given, repository, &ended).await?,
        });
    }
    report::print(invocation, reports, &arguments.reporting, true)
}

async fn stored_report(
    store: &Store,
    given: &str,
    repository: &Repository,
    ended: &Ended,
) -> Result<Report> {
    let summary = store
        .scan_summary(repository)
        .await?
        .context("the triage was cancelled; run the command again")?;
    let mut problems = summary.problems;
    for job in ended.others.iter().filter(|job| job.state == JobState::Failed) {
        let message = format!("could not be fixed: {}", job.error.as_deref().unwrap_or_default());
        problems
            .push(Problem::unread(job.payload["lockfile"].as_str().unwrap_or_default(), message));
    }
    let scan = Scan {
        problems,
        packages: store.packages(repository).await?,
        findings: store.findings(repository).await?,
        unpinned: Vec::new(),
    };
    let mut report = Report::of_scan(given, scan);
    report.remediations = store.remediations(repository).await?;
    report.remediations.retain(|remediation| {
        report.findings.iter().any(|finding| remediation.findings.contains(&finding.fingerprint))
    });
    for id in store.attempts(repository).await?.into_iter().filter_map(|attempt| attempt.candidate)
    {
        let candidate = store.candidate(&repository.project, id.as_str()).await?;
        if candidate.checked.base == summary.base.tree
            && candidate.state != CandidateState::Superseded
        {
            report.candidates.push(candidate);
        }
    }
    // The best comes last, nearest the prompt.
    report.candidates.sort_by_key(|candidate| candidate.checked.verdict);
    Ok(report)
}
