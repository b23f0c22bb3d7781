//! `nightmend run`

use anyhow::{Context, Result, bail, ensure};
use nightmend_core::{
    CandidateState, JobState, Lane, NewJob, Payload, Problem, Publish, PullState, Repository, Scan,
    ScanStatus, TargetKind, Triage,
};
use nightmend_store::Store;

use super::publishing;
use crate::embedded::{self, Ended};
use crate::invocation::Invocation;
use crate::output::report::Report;
use crate::output::results;
use crate::{Exit, arguments};

pub async fn run(invocation: &Invocation, arguments: arguments::Run) -> Result<Exit> {
    let ((store, repositories), engine) =
        (invocation.stored_repositories(&arguments.targets).await?, invocation.engine()?);
    for repository in repositories.iter().filter(|_| arguments.publish) {
        ensure!(
            repository.target.kind == TargetKind::Url,
            "--publish needs a git URL, and {} is a folder",
            repository.target.location
        );
        engine.require_forge(repository)?;
    }
    if engine.has_model() {
        engine.model()?;
    }
    // With no scheduler to do it, a graph that has a say in these repositories is collected first.
    let has_graph = invocation.settings.graph.tenants.contains_key(invocation.project.as_str())
        || store
            .repository(&invocation.project, &Repository::graph_of(&invocation.project).id)
            .await
            .is_ok();
    if has_graph && invocation.is_alone() {
        triage_graph(invocation, &store).await?;
    }
    let triage = Triage::retrying(arguments.retry);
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
            _ if arguments.publish => {
                publishing::ask(
                    invocation,
                    &store,
                    &stored_report(&store, given, repository, &ended).await?.candidates,
                )
                .await?;
                let published = publishing::see_through(invocation, &store, repository, true).await;
                let mut report = stored_report(&store, given, repository, &ended).await?;
                if let Err(error) = published {
                    report.status = ScanStatus::Incomplete;
                    report
                        .problems
                        .push(Problem::unread("", format!("could not be published: {error:#}")));
                }
                report
            }
            _ => stored_report(&store, given, repository, &ended).await?,
        });
    }
    results::print(invocation, reports, &arguments.reporting, true)
}

pub(super) async fn triage_graph(
    invocation: &Invocation,
    store: &Store,
) -> Result<(Repository, Ended)> {
    let place = store.add_graph(&invocation.project).await?;
    let job =
        NewJob { max_attempts: 1, ..NewJob::triage(&place, &Triage::default(), Lane::Interactive) };
    let ended = embedded::work_one(invocation, store, &invocation.engine()?, &place, job).await?;
    if ended.first.state == JobState::Failed {
        bail!("the graph could not be triaged: {}", ended.first.error.unwrap_or_default());
    }
    Ok((place, ended))
}

pub(super) async fn stored_report(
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
        let message = format!(
            "could not be {}: {}",
            if job.kind == Publish::KIND { "published" } else { "fixed" },
            job.error.as_deref().unwrap_or_default()
        );
        problems
            .push(Problem::unread(job.payload["lockfile"].as_str().unwrap_or_default(), message));
    }
    for job in ended.others.iter().filter(|job| job.repair_request().is_some()) {
        let (repair, candidate) = super::fix::results(store, job).await?;
        if job.state == JobState::Parked {
            problems.push(Problem::unread("", format!("job {} waits for a decision on the agent's edit; `nightmend requests` shows it", job.id)));
        } else if let Some(repair) =
            repair.filter(|repair| repair.inconclusive && candidate.is_none())
        {
            problems.push(Problem::unread("", format!("could not be repaired: {repair}")));
        }
    }
    release_freed_memory();
    let scan = Scan {
        problems,
        packages: store.packages(repository).await?,
        findings: store.findings(repository).await?,
        holds: summary.holds,
        files: summary.files,
        ..Scan::default()
    };
    let mut report = Report::of_scan(given, scan);
    report.request = store.hold_request(repository).await?.map(|request| request.id);
    report.remediations = store.remediations(repository).await?;
    let seen: std::collections::HashSet<_> = report
        .findings
        .iter()
        .filter(|finding| finding.noise.is_none())
        .map(|finding| &finding.fingerprint)
        .collect();
    report.remediations.retain(|one| {
        one.is_removed() || one.findings.iter().any(|finding| seen.contains(finding))
    });
    report.roadmap = Some(summary.analysis.roadmap(&report.remediations));
    for id in store.attempts(repository).await?.into_iter().filter_map(|attempt| attempt.candidate)
    {
        let candidate = store.candidate(&repository.project, id.as_str()).await?;
        let is_out =
            matches!(candidate.state, CandidateState::Approved | CandidateState::Published);
        // The agent's work is not done again for each commit, but checked again when it is approved.
        let lasts =
            candidate.repair.is_some() && candidate.state == CandidateState::AwaitingApproval;
        if (candidate.checked.base == summary.base.tree || is_out || lasts)
            && candidate.state != CandidateState::Superseded
        {
            report.candidates.push(candidate);
        }
    }
    report.pull_requests = store
        .pulls_of(&repository.id)
        .await?
        .into_iter()
        .filter(|pull| pull.state == PullState::Open)
        .collect();
    // The best comes last, nearest the prompt.
    report.candidates.sort_by_key(|candidate| candidate.checked.verdict);
    Ok(report)
}

/// glibc keeps what the jobs' threads have freed for those threads, so a large report would come on top of it.
#[allow(unsafe_code)]
fn release_freed_memory() {
    // SAFETY: it takes no pointer, and any thread may call it at any time.
    #[cfg(target_env = "gnu")]
    unsafe {
        nix::libc::malloc_trim(0);
    }
}
