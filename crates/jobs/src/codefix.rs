//! The codefix job: makes or takes a patch, runs the gates, and stores the candidate.

use std::time::Duration;

use async_trait::async_trait;
use nightmend_core::text::first_few;
use nightmend_core::{
    Base, Candidate, CandidateId, Checked, Codefix, Fault, Files, Journal, Lane, Maker, NewJob,
    Remediation, RemediationId, Scan, Stop, TargetKind, Triage, UNREACHED_SUFFIX,
};
use nightmend_fix::{Outcome, codemod, upgrade};
use nightmend_queue::JobContext;
use nightmend_store::{Attempt, CodefixRecord, Finished, Unreached};
use nightmend_verify::{Claims, Revision, VerifyError};
use serde_json::json;

use crate::planner::{History, repair_job, repair_key};
use crate::repair::findings;
use crate::run::{ALREADY_APPROVED, CodefixJob, claims_of, sealed};
use crate::{Engine, JobError, Ranker, Result};

const PATCH_WAIT_MILLIS: i64 = 60_000;

pub(crate) async fn codefix(
    engine: &Engine,
    context: &JobContext,
    work: Codefix,
) -> Result<Finished> {
    let job = CodefixJob::begin(engine, context).await?;
    match work {
        Codefix::Upgrade { base, lockfile, remediations, attempt, retry } => {
            let attempt = Attempt::new(lockfile, attempt, remediations);
            job.fix_slot(Maker::Upgrade, &base, attempt, retry).await
        }
        Codefix::Codemod { base, slot, remediations, attempt, retry } => {
            let attempt = Attempt::new(slot, attempt, remediations);
            job.fix_slot(Maker::Codemod, &base, attempt, retry).await
        }
        Codefix::Repair(request) => job.unless_cancelled(job.repair(&request)).await,
        Codefix::Patch { patch, findings, tests } => {
            job.patch(&patch, &Claims { findings, tests, ..Claims::default() }).await
        }
        Codefix::Recheck { candidate } => job.recheck(&candidate).await,
        Codefix::Campaign(assignment) => job.unless_cancelled(job.prepare(&assignment)).await,
    }
}

/// Stores what a long search for upgrades has so far.
struct SoFar<'a> {
    job: &'a CodefixJob<'a>,
    base: &'a Base,
    slot: &'a str,
    remediations: &'a [Remediation],
}

#[async_trait]
impl upgrade::Interim for SoFar<'_> {
    async fn offer(&self, outcome: Outcome) -> Result<(), VerifyError> {
        let (Self { job, base, slot, remediations }, context) = (self, self.job.context);
        let Some(candidate) = job.candidate(base, slot, Maker::Upgrade, outcome) else {
            return Ok(());
        };
        let (candidate, package) = sealed(candidate.made_for(*remediations));
        let stored =
            context.store.offer_so_far(&context.lease, &job.repository, &candidate, &package);
        Ok(stored.await.map_err(Fault::from)?)
    }
}

impl CodefixJob<'_> {
    /// Makes a slot's upgrades or codemods.
    async fn fix_slot(
        &self,
        maker: Maker,
        base: &Base,
        mut attempt: Attempt,
        retry: bool,
    ) -> Result<Finished> {
        let JobContext { store, lease, job, .. } = self.context;
        let repository = &self.repository;
        let current = self.is_current(base).await?;
        let done = self.has_tried(&attempt).await?;
        // A person's job may have stood in for the one that the later triage wanted.
        let stood_in = !current && job.lane == Lane::Interactive;
        if !stood_in && (!current || (done && !retry)) {
            let result = json!({"skipped": "a later triage or another job has overtaken it"});
            return Ok(store.finish(lease, &result).await?);
        }
        // This worker's disk is only a cache, and may never have seen the base.
        if stood_in || !self.engine.obtain(self.context, &self.mirror, repository, base).await? {
            let triage = NewJob::triage(repository, &Triage::retrying(retry), job.lane);
            return Ok(store.pass_on(lease, &triage, "the repository has moved on").await?);
        }
        if maker == Maker::Upgrade {
            self.context
                .say("exploring_codebase", &format!("looking for upgrades in {}", attempt.slot))
                .await?;
        }
        let mut remediations = Vec::new();
        for id in &attempt.remediations {
            remediations.push(store.remediation(&job.project, id).await?);
        }
        let verifier = self.verifier_for(base, retry).await?;
        // The policy or the rules may have changed since the triage.
        if let Some(hold) = verifier.base.scan.holds.first() {
            return Ok(store
                .finish(
                    lease,
                    &json!({"skipped": format!("it waits for a person: {}", hold.reason)}),
                )
                .await?);
        }
        let (outcome, unreached) = match maker {
            Maker::Upgrade => {
                let so_far =
                    SoFar { job: self, base, slot: &attempt.slot, remediations: &remediations };
                (upgrade::fix_all(&verifier, &attempt.slot, &remediations, &so_far).await?, None)
            }
            _ => {
                let mended = codemod::fix(&verifier, &remediations).await?;
                let unreached =
                    self.unreached(base, &attempt, mended.unreached, &remediations).await?;
                (mended.main, Some(unreached))
            }
        };
        if outcome.is_provisional {
            attempt.key.clear();
        }
        // No model can help with an upgrade that cannot be made at all.
        let left_out = outcome.left_out.clone();
        let for_agent = left_out.iter().filter(|left| left.broke || maker == Maker::Codemod);
        attempt.for_agent = for_agent.map(|left| left.remediation.clone()).collect();
        // After a provisional try, plain code gets another first.
        let repairs = match self.engine.has_model() && !outcome.is_provisional {
            true => self.repairs(base, &verifier.base, &attempt.for_agent).await?,
            false => Vec::new(),
        };
        let record = CodefixRecord {
            left_out: &left_out,
            repairs,
            max_repairs: self.engine.settings.fix.max_repairs,
            unreached,
            ..self.record()
        };
        if let Some(checked) = &outcome.checked
            && let Some(same) = self.already_approved(&attempt.slot, checked).await?
        {
            attempt.candidate = Some(same);
            return Ok(store.complete_as_before(lease, record, &attempt, ALREADY_APPROVED).await?);
        }
        let candidate = match self.candidate(base, &attempt.slot, maker, outcome) {
            Some(new) => Some(self.in_place_of_the_same(new.made_for(&remediations)).await?),
            None => None,
        };
        self.complete(candidate, Some(attempt), record).await
    }

    /// Whether the newest triage saw this base.
    async fn is_current(&self, base: &Base) -> Result<bool> {
        let summary = self.context.store.scan_summary(&self.repository).await?;
        Ok(summary.is_some_and(|scan| scan.base.tree == base.tree))
    }

    /// The agent's jobs for what plain code has failed at, most urgent first.
    async fn repairs(
        &self,
        base: &Base,
        revision: &Revision,
        failed: &[RemediationId],
    ) -> Result<Vec<NewJob>> {
        // A later triage has its own job, which may do better.
        if failed.is_empty() || !self.is_current(base).await? {
            return Ok(Vec::new());
        }
        let (JobContext { store, job, .. }, repository) = (self.context, &self.repository);
        let history = History::of(store, repository).await?;
        let taken = store.findings_in_campaigns(&repository.id).await?;
        let mut due = store.remediations(repository).await?;
        due.retain(|one| {
            failed.contains(&one.id) && !one.findings.iter().all(|own| taken.contains(own))
        });
        due.retain(|one| {
            let first = findings(revision, &one.findings).first().copied();
            let file = first.and_then(|first| revision.tree.stamp(&first.path));
            history.needs_repair(one, &repair_key(&self.engine.settings, one, file), false)
        });
        Ok(due.iter().map(|one| repair_job(repository, one, false, job.lane)).collect())
    }

    /// A codemod's fixes that no test runs, in the slot beside `attempt`'s.
    async fn unreached(
        &self,
        base: &Base,
        attempt: &Attempt,
        outcome: Outcome,
        remediations: &[Remediation],
    ) -> Result<Unreached> {
        let slot = format!("{}{UNREACHED_SUFFIX}", attempt.slot);
        let mut attempt = Attempt::new(slot, attempt.key.clone(), outcome.remediations.clone());
        if let Some(checked) = &outcome.checked {
            attempt.candidate = self.already_approved(&attempt.slot, checked).await?;
        }
        let sealed = self
            .candidate(base, &attempt.slot, Maker::Codemod, outcome)
            .filter(|_| attempt.candidate.is_none())
            .map(|candidate| sealed(candidate.made_for(remediations)));
        if let Some((candidate, _)) = &sealed {
            attempt.candidate = Some(candidate.id.clone());
        }
        Ok(Unreached { attempt, sealed })
    }

    async fn patch(&self, id: &str, claims: &Claims) -> Result<Finished> {
        let job = &self.context.job;
        let Some(patch) = self.mirror.kept_patch(id)? else {
            // It never leaves the machine that it was given on, whose command is asking for this job too.
            return Err(match nightmend_core::time::now() - job.created_at < PATCH_WAIT_MILLIS {
                true => JobError::Stop(Stop::Snooze(Duration::from_secs(1))),
                false => JobError::Invalid(
                    "the patch is not on this machine; run `nightmend verify` again".to_owned(),
                ),
            });
        };
        let (base, checked, scan) = self.check_on_head(&patch, claims).await?;
        let remediations = Ranker::default().rank(&self.engine.settings, &self.repository, &scan);
        let answered = remediations.iter().filter(|remediation| {
            remediation.findings.iter().any(|f| checked.findings.contains(f))
        });
        let answered = answered.map(|remediation| remediation.id.clone()).collect();
        let title =
            format!("Patch to {}", first_few(checked.files.iter().map(|file| &file.path), 3));
        let slot = format!("patch {}", checked.patch_sha256);
        let outcome =
            Outcome { checked: Some(checked), title, remediations: answered, ..Outcome::default() };
        let candidate = self.candidate(&base, &slot, Maker::Person, outcome);
        self.complete(candidate, None, CodefixRecord { report: json!(scan), ..self.record() }).await
    }

    async fn recheck(&self, id: &CandidateId) -> Result<Finished> {
        let JobContext { store, lease, job, .. } = self.context;
        let old = store.candidate(&job.project, id.as_str()).await?;
        let mut claims = claims_of(&old);
        if let Some(name) = &old.campaign {
            let rule = store.campaign(&job.project, name).await?.plan.remedy.rule;
            claims.rule = Some(rule).filter(|rule| !rule.is_empty());
        }
        let (base, checked, _) =
            match self.check_on_head(old.checked.diff.as_bytes(), &claims).await {
                // The patch or its claims no longer fit. Nobody is there to be told, so the fix is made anew.
                Err(JobError::Verify(VerifyError::Invalid(why)))
                    if self.repository.target.kind == TargetKind::Url =>
                {
                    store.give_up(lease, &old).await?;
                    return Ok(store
                        .pass_on(
                            lease,
                            &NewJob::triage(&self.repository, &Triage::default(), job.lane),
                            &why,
                        )
                        .await?);
                }
                other => other?,
            };
        let (candidate, package) = sealed(Candidate { checked, base_commit: base.commit, ..old });
        Ok(store.complete_recheck(lease, &candidate, &package).await?)
    }

    async fn check_on_head(&self, patch: &[u8], claims: &Claims) -> Result<(Base, Checked, Scan)> {
        let (base, problems) = self.head().await?;
        let verifier = self.verifier(&base).await?;
        let checked = verifier.verify_patch(patch, claims).await?;
        let mut scan = verifier.base.scan.clone();
        scan.problems.extend(problems);
        Ok((base, checked, scan))
    }
}
