//! The triage job: fetch, scan, score, and enqueue the fixes that are not already done.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use async_trait::async_trait;
use nightmend_core::event::{Event, EventKind};
use nightmend_core::finding::Finding;
use nightmend_core::job::{Base, Stop, Triage};
use nightmend_core::remediation::{Remediation, RemediationStatus};
use nightmend_core::stage::Fault;
use nightmend_core::target::Repository;
use nightmend_core::text::count;
use nightmend_ecosystems::version::Version;
use nightmend_git::Mirror;
use nightmend_queue::{Handler, JobContext};
use nightmend_scan::{Scanner, Survey};
use nightmend_store::{Finished, TriageRecord};
use serde_json::json;

use crate::planner::Planner;
use crate::{Engine, Result, blocking};

pub(crate) struct TriageHandler(pub Arc<Engine>);

#[async_trait]
impl Handler for TriageHandler {
    async fn run(&self, context: &JobContext) -> Result<Finished, Stop> {
        triage(&self.0, context, &context.payload()?)
            .await
            .map_err(|error| error.into_stop(context))
    }

    async fn check_machine(&self) -> Result<(), Fault> {
        self.0.check_machine().await
    }
}

pub fn rank_findings(repository: &Repository, findings: &[Finding]) -> Vec<Remediation> {
    nightmend_triage::remediations(repository, findings, |package, a, b| {
        Version::parse(package.ecosystem, a).cmp(&Version::parse(package.ecosystem, b))
    })
}

async fn triage(engine: &Engine, context: &JobContext, request: &Triage) -> Result<Finished> {
    let (repository, store) = (engine.admit(context).await?, &context.store);
    let scanner = engine.scanner(store.stance(&repository).await?).await?;
    let earlier = store.survey(&repository).await?.and_then(|stored| scanner.resume(&stored));
    let known =
        store.scan_summary(&repository).await?.map(|summary| summary.base).zip(earlier.clone());
    let (base, survey) = match known {
        Some(known) if request.from_stored => known,
        known => look(engine, context, &repository, &scanner, known).await?,
    };
    let scan = scanner.judge(&survey).await?;
    let counted = scan.findings.iter().filter(|finding| finding.noise.is_none()).count();
    let found = format!(
        "{} among {} and {}",
        count(counted, "finding"),
        count(scan.files, "file"),
        count(scan.packages.len(), "package")
    );
    context.emit(&Event::triage_phase("correlating", &found, 70)).await?;
    let mut remediations = rank_findings(&repository, &scan.findings);
    let before = store.remediations(&repository).await?;
    let before: HashMap<_, _> =
        before.iter().map(|remediation| (&remediation.id, remediation)).collect();
    for remediation in &mut remediations {
        if let Some(old) = before.get(&remediation.id) {
            remediation.carry_over(old, request.retry);
        }
        let by_hand = |path: &&String| survey.slot_of(path).is_some_and(|slot| !slot.can_upgrade);
        if let Some(path) =
            remediation.upgrade.as_ref().map(|upgrade| &upgrade.path).filter(by_hand)
            && remediation.progress.status == RemediationStatus::Pending
        {
            remediation.progress.agent_notes =
                format!("nightmend reads {path}, but cannot upgrade it; do that by hand");
            remediation.progress.status = RemediationStatus::NoFix;
        }
    }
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
        "summary": found,
    });
    let event = Event::new(EventKind::TriageComplete, payload);
    let mut question = scanner.stance.question(repository.short_name(), &scan.holds, request.retry);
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

/// The repository as it is now. Nothing is fetched or read if it is still as `known`.
async fn look(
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
        engine.update_unless(mirror, repository, known.as_ref().map(|(base, _)| base)).await?;
    if let Some(known) = known.filter(|(known, _)| *known == base) {
        return Ok(known);
    }
    let (id, held) = (base.tree.clone(), mirror.clone());
    let tree = Arc::new(blocking(move || held.tree(&id)).await?);
    problems.extend(tree.problems.iter().cloned());
    Ok((base, scanner.survey(tree, &problems).await?))
}
