//! The triage job: fetch, scan, score, and enqueue the fixes that are not already done.

use std::collections::BTreeMap;
use std::sync::Arc;

use nightmend_core::digest::short_key;
use nightmend_core::metrics::process::count_lookup;
use nightmend_core::text::count;
use nightmend_core::{
    Analysis, Base, CandidateState, Event, EventKind, Remediation, Repository, Scan, TargetKind,
    Triage, time,
};
use nightmend_git::Mirror;
use nightmend_queue::JobContext;
use nightmend_scan::{Scanner, Survey};
use nightmend_store::{Finished, Store, TriageRecord};
use serde_json::json;

use crate::exposure::objection;
use crate::planner::Planner;
use crate::{Engine, Ranker, Result, alerts, analysis, blocking, graph, stored_imports};

pub(crate) async fn triage(
    engine: &Engine,
    context: &JobContext,
    request: &Triage,
) -> Result<Finished> {
    let (repository, store) = (engine.admit(context).await?, &context.store);
    let mut scanner = engine.scanner(store.scan_policy(&repository).await?).await?;
    let (mut ranker, summary) =
        (Ranker::of(store, &repository.project).await?, store.scan_summary(&repository).await?);
    let earlier = store.survey(&repository).await?.and_then(|stored| scanner.resume(&stored));
    let (base, survey) = if repository.target.kind == TargetKind::Graph {
        scanner.imports = graph::share(engine, context, &repository, &ranker.policy).await?;
        ranker.intel = store.intel(&repository.project).await?;
        (Base { tree: "".into(), commit: None }, Arc::default())
    } else {
        if ranker.policy.pull_alerts
            && repository.target.kind == TargetKind::Url
            && !request.from_stored
        {
            alerts::pull(engine, context, &repository).await?;
        }
        scanner.imports = stored_imports(store, &repository, &ranker.policy).await?;
        match summary.as_ref().map(|summary| summary.base.clone()).zip(earlier.clone()) {
            Some(known) if request.from_stored && scanner.can_judge(&known.1) => known,
            known => fetch_and_survey(engine, context, &repository, &scanner, known).await?,
        }
    };
    let scan = scanner.judge_once(&survey).await?;
    context.emit(&Event::triage_phase("correlating", &found(&scan), 70)).await?;
    withdraw_outdated(engine, store, &repository).await?;
    let mut remediations = ranker.rank_at(&engine.settings, &repository, &scan, time::now());
    nightmend_triage::inherit(
        &mut remediations,
        &store.all_remediations(&repository).await?,
        request.retry,
        time::now(),
    );
    if repository.target.kind == TargetKind::Graph {
        // Work that went to a repository took its id along, and its findings may since have come back.
        let taken = store
            .ids_taken(&repository, &Vec::from_iter(remediations.iter().map(|one| &one.id)))
            .await?;
        for one in remediations.iter_mut().filter(|one| taken.contains(&one.id)) {
            one.id = short_key([one.id.as_str(), context.job.id.as_str()]).into();
        }
    }
    let analysis = analysis::analyse(
        engine,
        context,
        &scan,
        &remediations,
        summary.map(|summary| summary.analysis),
    )
    .await?;
    let is_held = !scan.holds.is_empty();
    let planner = Planner {
        engine,
        context,
        repository: &repository,
        base: &base,
        survey: &survey,
        retry: request.retry,
        is_held,
    };
    let (slots, fixes) = planner.plan(&scan.findings, &remediations).await?;
    if repository.target.kind == TargetKind::Graph {
        context
            .emit(&Event::triage_phase(
                "saving",
                &format!("storing {}", count(remediations.len(), "remediation")),
                95,
            ))
            .await?;
    }
    let event = completion(&scan, &remediations, &analysis);
    let mut question =
        scanner.scan_policy.question(repository.short_name(), &scan.holds, request.retry);
    // A retry asks again about what was kept, but not once more when its own answer resumes it.
    if let Some(asked) = &question
        && context.ask(asked.clone()).await.is_ok()
    {
        question = None;
    }
    let record = TriageRecord {
        repository: &repository,
        base: &base,
        scan: &scan,
        remediations: &remediations,
        analysis,
        retry: request.retry,
        slots,
        fixes,
        event,
        survey: (earlier.is_none_or(|earlier| !Arc::ptr_eq(&earlier, &survey)))
            .then(|| survey.encode()),
        question,
    };
    Ok(store.complete_triage(&context.lease, record).await?)
}

/// Their slots are then planned anew, for versions that are still sound.
async fn withdraw_outdated(engine: &Engine, store: &Store, repository: &Repository) -> Result<()> {
    for candidate in store.candidates_in(&repository.id, CandidateState::UNSENT).await? {
        // The scan itself reports advisories that cannot be had.
        if let Ok(Some(objection)) = objection(engine, store, &candidate).await {
            tracing::info!(%candidate.id, "withdrawn: {objection}");
            store.withdraw_candidate(&candidate).await?;
        }
    }
    Ok(())
}

fn found(scan: &Scan) -> String {
    let counted =
        count(scan.findings.iter().filter(|finding| finding.noise.is_none()).count(), "finding");
    match (scan.files, scan.packages.len()) {
        (0, 0) => counted,
        (files, packages) => {
            format!("{counted} among {} and {}", count(files, "file"), count(packages, "package"))
        }
    }
}

fn completion(scan: &Scan, remediations: &[Remediation], analysis: &Analysis) -> Event {
    let tally = |word: fn(&Remediation) -> &'static str| {
        remediations.iter().fold(BTreeMap::new(), |mut counts, remediation| {
            *counts.entry(word(remediation)).or_insert(0) += 1;
            counts
        })
    };
    let payload = json!({
        "total_remediations": remediations.len(),
        "by_severity": tally(|remediation| remediation.severity.as_str()),
        "by_type": tally(|remediation| remediation.remediation_type.as_str()),
        "summary": if analysis.model.is_some() && !analysis.summary.is_empty() { analysis.summary.clone() } else { found(scan) },
        "status": scan.status(),
    });
    Event::new(EventKind::TriageComplete, payload)
}

/// The repository as it is now. Nothing is fetched or read if it is still as `known`.
async fn fetch_and_survey(
    engine: &Engine,
    context: &JobContext,
    repository: &Repository,
    scanner: &Scanner,
    known: Option<(Base, Arc<Survey>)>,
) -> Result<(Base, Arc<Survey>)> {
    engine.take_turn(context, repository).await?;
    context
        .emit(&Event::triage_phase("collecting_repository", "reading the repository", 0))
        .await?;
    let (base, survey) =
        survey_through(engine, &engine.mirror(repository)?, repository, scanner, known).await?;
    let read = format!("{} to scan", count(survey.files_read, "new or changed file"));
    context.emit(&Event::triage_phase("collecting_vulnerabilities", &read, 5)).await?;
    Ok((base, survey))
}

pub(crate) async fn survey_through(
    engine: &Engine,
    mirror: &Mirror,
    repository: &Repository,
    scanner: &Scanner,
    known: Option<(Base, Arc<Survey>)>,
) -> Result<(Base, Arc<Survey>)> {
    let known = known.filter(|(base, survey)| base.commit.is_some() && scanner.accepts(survey));
    let (base, mut problems) =
        engine.update(mirror, repository, known.as_ref().map(|(base, _)| base)).await?;
    let known = known.filter(|(known, _)| *known == base);
    count_lookup("survey", known.is_some());
    if let Some(known) = known {
        return Ok(known);
    }
    let (id, held) = (base.tree.clone(), mirror.clone());
    let tree = Arc::new(blocking(move || held.tree(&id)).await?);
    problems.extend(tree.problems.iter().cloned());
    Ok((base, scanner.survey(tree, &problems).await?))
}
