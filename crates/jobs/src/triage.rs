//! The triage job: fetch, scan, score, and enqueue the fixes that are not already done.

use std::collections::BTreeMap;
use std::sync::Arc;

use async_trait::async_trait;
use nightmend_core::digest::key;
use nightmend_core::event::{Event, EventKind};
use nightmend_core::files::Files;
use nightmend_core::finding::{Finding, Scan};
use nightmend_core::job::{Base, Codefix, NewJob, Stop, Triage};
use nightmend_core::remediation::{Remediation, RemediationStatus};
use nightmend_core::stage::Fault;
use nightmend_core::target::{Repository, TargetKind};
use nightmend_core::text::count;
use nightmend_ecosystems::Project;
use nightmend_ecosystems::version::Version;
use nightmend_git::{Folder, Mirror};
use nightmend_queue::{Handler, JobContext};
use nightmend_scan::Scanner;
use nightmend_store::{Finished, TriageRecord};
use serde_json::json;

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

/// A scan that leaves no record. A folder is read in place; a URL goes through its mirror,
/// or through a throwaway one if `use_cache` is off.
pub async fn scan_without_storing(
    engine: &Engine,
    scanner: &Scanner,
    repository: &Repository,
    use_cache: bool,
) -> Result<Scan> {
    let limits = engine.settings.limits.clone();
    if repository.target.kind == TargetKind::Folder {
        let root = repository.target.location.clone();
        let folder = Arc::new(blocking(move || Folder::read(root.as_ref(), &limits)).await?);
        return Ok(scanner.scan(folder.clone(), &folder.problems).await?.scan);
    }
    let scratch =
        tempfile::tempdir().map_err(|error| Fault::io("create a temporary folder", &error))?;
    let mirror = if use_cache {
        engine.mirror(repository)?
    } else {
        Mirror::open(&scratch.path().join("mirror"), &limits)?
    };
    let ((base, _), held) = (engine.update(&mirror, repository).await?, mirror.clone());
    let tree = Arc::new(blocking(move || held.tree(&base.tree)).await?);
    Ok(scanner.scan(tree.clone(), &tree.problems).await?.scan)
}

async fn triage(engine: &Engine, context: &JobContext, request: &Triage) -> Result<Finished> {
    let repository = engine.admit(context).await?;
    engine.take_turn(context, &repository).await?;
    context
        .emit(&Event::triage_phase("collecting_repository", "reading the repository", 0))
        .await?;
    let mirror = engine.mirror(&repository)?;
    let (base, mut problems) = engine.update(&mirror, &repository).await?;
    let (id, held) = (base.tree.clone(), mirror.clone());
    let tree = Arc::new(blocking(move || held.tree(&id)).await?);
    problems.extend(tree.problems.iter().cloned());
    context
        .emit(&Event::triage_phase(
            "collecting_vulnerabilities",
            "checking its packages against the advisories",
            5,
        ))
        .await?;
    let scan = engine.scanner().scan(tree.clone(), &problems).await?.scan;
    let found = format!(
        "{} among {}",
        count(scan.findings.len(), "finding"),
        count(scan.packages.len(), "package")
    );
    context.emit(&Event::triage_phase("correlating", &found, 70)).await?;
    let mut remediations = rank_findings(&repository, &scan.findings);
    let earlier = context.store.remediations(&repository).await?;
    for remediation in &mut remediations {
        if let Some(old) = earlier.iter().find(|old| old.id == remediation.id) {
            remediation.carry_over(old, request.retry);
        }
    }
    let planner =
        Planner { engine, context, repository: &repository, base: &base, retry: request.retry };
    let (slots, fixes) = planner.plan(&*tree, &remediations).await?;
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
    let record = TriageRecord {
        repository: &repository,
        base: &base,
        scan: &scan,
        remediations: &remediations,
        retry: request.retry,
        slots,
        fixes,
        event,
    };
    Ok(context.store.complete_triage(&context.lease, record).await?)
}

struct Planner<'a> {
    engine: &'a Engine,
    context: &'a JobContext,
    repository: &'a Repository,
    base: &'a Base,
    retry: bool,
}

impl Planner<'_> {
    /// The slots that have work, and a job for each whose work is not already done.
    async fn plan(
        &self,
        files: &dyn Files,
        ranked: &[Remediation],
    ) -> Result<(Vec<String>, Vec<NewJob>)> {
        let settings = &self.engine.settings;
        let open = ranked
            .iter()
            .filter(|remediation| remediation.progress.status != RemediationStatus::Dismissed);
        let wanted: Vec<&Remediation> = open.take(settings.fix.max_remediations).collect();
        let mut projects: BTreeMap<&str, Project> = BTreeMap::new();
        let mut slots: BTreeMap<String, Vec<&Remediation>> = BTreeMap::new();
        for (remediation, upgrade) in ranked.iter().filter_map(|r| Some((r, r.upgrade.as_ref()?))) {
            let project = projects
                .entry(&upgrade.path)
                .or_insert_with(|| Project::of_lockfile(files, &upgrade.path));
            slots.entry(project.name().to_owned()).or_default().push(remediation);
        }
        let attempts = self.context.store.attempts(self.repository).await?;
        let mut jobs = Vec::new();
        for (slot, all) in &slots {
            let chosen: Vec<&Remediation> =
                all.iter().copied().filter(|r| wanted.iter().any(|w| w.id == r.id)).collect();
            let Some((first, upgrade)) =
                chosen.first().and_then(|first| Some((first, first.upgrade.as_ref()?)))
            else {
                continue;
            };
            // Rejected remediations count too, or rejecting would make the failures look new.
            let mut remedies: Vec<_> = all.iter().map(|r| (&r.findings, &r.upgrade)).collect();
            remedies.sort_by_key(|(findings, _)| *findings);
            let toolchain = self.engine.toolbox().await?.versions(upgrade.ecosystem).await?;
            let inputs = json!([
                env!("CARGO_PKG_VERSION"),
                self.base.tree,
                remedies,
                toolchain,
                settings.sandbox,
                [
                    &settings.docker.python_image,
                    &settings.docker.node_image,
                    &settings.docker.cargo_image,
                    &settings.docker.go_image
                ],
                settings.docker.image,
                settings.fix.max_test_runs
            ]);
            let attempt = key([inputs.to_string()]);
            let remediations: Vec<_> =
                chosen.iter().map(|remediation| remediation.id.clone()).collect();
            if !self.retry && attempts.iter().any(|done| done.covers(slot, &attempt, &remediations))
            {
                continue;
            }
            let work = Codefix::Upgrade {
                base: self.base.clone(),
                lockfile: slot.clone(),
                remediations,
                attempt,
                retry: self.retry,
            };
            jobs.push(NewJob {
                priority: first.priority,
                trace: self.context.job.traceparent.clone(),
                serial_key: Some(format!("codefix {} {}", self.repository.id, key([slot]))),
                ..NewJob::for_repository(self.repository, &work, self.context.job.lane)
            });
        }
        Ok((slots.into_keys().collect(), jobs))
    }
}
