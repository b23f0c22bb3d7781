//! The codefix job that hands a remediation, or a described defect, to the agent.

use std::sync::atomic::Ordering;
use std::time::Duration;

use nightmend_agent::{AgentError, Repaired, Task};
use nightmend_core::text::one_line;
use nightmend_core::time::{self, Millis};
use nightmend_core::{
    Approval, Base, Candidate, CandidateId, CandidateState, Checked, Fault, Files, Finding,
    Fingerprint, Journal, JournalScope, Lane, Maker, Remediation, RepairRequest, Stop, Subject,
};
use nightmend_fix::{Outcome, upgrade};
use nightmend_queue::JobContext;
use nightmend_store::{Attempt, CodefixRecord, Finished};
use nightmend_verify::{Revision, Verifier, VerifyError};
use serde_json::json;

use crate::planner::repair_key;
use crate::run::{ALREADY_APPROVED, CodefixJob, claims_of};
use crate::supervisor::JobSupervisor;
use crate::{JobError, Result};

const MAX_WAIT_MILLIS: Millis = 48 * 3_600 * 1_000;

impl CodefixJob<'_> {
    pub(crate) async fn unless_cancelled(
        &self,
        work: impl Future<Output = Result<Finished>>,
    ) -> Result<Finished> {
        tokio::select! {
            biased;
            finished = work => finished,
            // Long before a renewal would tell, since each moment may cost money.
            () = self.context.cancelled() => Err(Fault::new("the job was stopped").into()),
        }
    }

    pub(crate) async fn repair(&self, request: &RepairRequest) -> Result<Finished> {
        let (JobContext { store, job, lease, .. }, settings) =
            (self.context, &self.engine.settings);
        if let Some(finished) = self.try_plain_code(request).await? {
            return Ok(finished);
        }
        self.engine.model()?;
        let earlier = store.newest_in_slot(&self.repository, &request.slot()).await?;
        let request = &self.with_unanswered_note(request, earlier.as_ref()).await?;
        let base = self.lasting_base().await?;
        let verifier = &self.verifier(&base).await?;
        let revision = &*verifier.base;
        if let Some(hold) = revision.scan.holds.first() {
            return self
                .skip_repair(
                    revision,
                    &format!("no model may see it until a person releases it: {}", hold.reason),
                )
                .await;
        }
        let (mut remediation, mut attempt, mut upgraded, mut claimed) =
            (None, None, None, Vec::new());
        if let Subject::Remediation { id, retry } = &request.subject {
            let wanted = store.remediation(&job.project, id).await?;
            claimed = findings(revision, &wanted.findings);
            let is_only_reported = wanted.own_findings().is_empty()
                && (*retry || wanted.start.iter().any(|place| revision.tree.has(&place.path)));
            if !(*retry || wanted.is_wanted()) || (claimed.is_empty() && !is_only_reported) {
                return self
                    .skip_repair(revision, "its findings are gone or dismissed, or lead to no code")
                    .await;
            }
            let file = claimed.first().and_then(|first| revision.tree.stamp(&first.path));
            let this =
                Attempt::new(request.slot(), repair_key(settings, &wanted, file), vec![id.clone()]);
            if !retry && self.has_tried(&this).await? {
                return self.skip_repair(revision, "another job has overtaken it").await;
            }
            if let Some(earlier) = earlier.filter(|earlier| {
                !retry
                    && claimed.iter().all(|one| earlier.checked.findings.contains(&one.fingerprint))
            }) && let Some(finished) = self.reuse(&base, verifier, earlier, &this).await?
            {
                return Ok(finished);
            }
            match start_of(verifier, &wanted).await? {
                Ok(start) => upgraded = start,
                Err(cause) => {
                    return Ok(store
                        .complete_as_before(lease, self.record(), &this, &cause)
                        .await?);
                }
            }
            claimed = upgraded
                .as_ref()
                .map_or(claimed, |upgrade: &Checked| findings(revision, &upgrade.findings));
            (remediation, attempt) = (Some(wanted), Some(this));
        }
        let task = Task {
            request,
            verifier,
            tool_set: request.tools.unwrap_or(settings.agent.tools),
            review: request.review || store.policy(&job.project).await?.review_edits,
            remediation: remediation.as_ref(),
            claimed,
            upgrade: upgraded.as_ref(),
        };
        let repaired =
            self.ask_agent(&JobSupervisor::new(self.context, &settings.agent), &task).await?;
        self.store_repair(&base, &task, attempt, repaired).await
    }

    /// Stops the job instead, if the provider or a shared budget may do better later.
    pub(crate) async fn ask_agent(
        &self,
        supervisor: &JobSupervisor<'_>,
        task: &Task<'_>,
    ) -> Result<Repaired> {
        let (model, job) = (self.engine.model()?, &self.context.job);
        let subject = task.remediation.map_or("the defect", |remediation| &remediation.title);
        self.context
            .say("exploring_codebase", &format!("asking {} about: {subject}", model.name()))
            .await?;

        let mut repaired = nightmend_agent::repair(model, supervisor, task).await.map_err(
            |error| match error {
                AgentError::Verify(error) => error.into(),
                AgentError::Stop(stop) => JobError::Stop(stop),
            },
        )?;
        if repaired.may_recover && job.attempts < job.max_attempts {
            return Err(JobError::Stop(Stop::Retry(repaired.report.detail)));
        }
        if supervisor.ran_short.load(Ordering::Relaxed) {
            // The night can wait for its budget, and keep the steps that it has paid for.
            if job.lane == Lane::Batch
                && repaired.checked.is_none()
                && repaired.report.steps > 0
                && time::now() - job.created_at < MAX_WAIT_MILLIS
            {
                return Err(JobError::Stop(Stop::Snooze(Duration::from_secs(3_600))));
            }
            repaired.report.inconclusive = true;
        }
        Ok(repaired)
    }

    /// A rejection's own job may have been lost, and its note must not be.
    async fn with_unanswered_note(
        &self,
        request: &RepairRequest,
        earlier: Option<&Candidate>,
    ) -> Result<RepairRequest> {
        let Some(rejected) = earlier.filter(|earlier| {
            earlier.state == CandidateState::Rejected && request.feedback.is_empty()
        }) else {
            return Ok(request.clone());
        };
        let rejection =
            self.context.store.approvals(rejected).await?.pop().filter(Approval::asks_for_changes);
        Ok(rejection.map_or_else(
            || request.clone(),
            |rejection| request.clone().after(&rejected.checked.diff, &rejection.note),
        ))
    }

    /// Offers the agent's earlier patch again if it still passes, which costs no call.
    async fn reuse(
        &self,
        base: &Base,
        verifier: &Verifier<'_>,
        earlier: Candidate,
        attempt: &Attempt,
    ) -> Result<Option<Finished>> {
        let JobContext { store, lease, .. } = self.context;
        if matches!(
            earlier.state,
            CandidateState::Rejected | CandidateState::RolledBack | CandidateState::Reverting
        ) {
            return Ok(None);
        }
        let checked = match verifier
            .verify_patch(earlier.checked.diff.as_bytes(), &claims_of(&earlier))
            .await
        {
            Ok(checked) if checked.verdict >= earlier.checked.verdict => checked,
            Ok(_) | Err(VerifyError::Invalid(_)) => return Ok(None),
            Err(fault) => return Err(fault.into()),
        };
        if let Some(same) = self.already_approved(&attempt.slot, &checked).await? {
            let attempt = Attempt { candidate: Some(same), ..attempt.clone() };
            let finished =
                store.complete_as_before(lease, self.record(), &attempt, ALREADY_APPROVED).await?;
            return Ok(Some(finished));
        }
        let candidate = Candidate {
            id: CandidateId::generate(),
            state: CandidateState::AwaitingApproval,
            checked,
            base_commit: base.commit.clone(),
            created_at: time::now(),
            ..earlier
        };
        self.complete(Some(candidate), Some(attempt.clone()), self.record()).await.map(Some)
    }

    /// The head as the job first saw it, so that its stored steps still apply after a kill or a wait.
    pub(crate) async fn lasting_base(&self) -> Result<Base> {
        let Self { engine, context, mirror, repository, .. } = self;
        let stored = context
            .recall(JournalScope::Job, "base")
            .await?
            .and_then(|json| serde_json::from_str(&json).ok());
        if let Some(base) = stored
            && engine.obtain(context, mirror, repository, &base).await?
        {
            return Ok(base);
        }
        let (base, _) = self.head().await?;
        context.remember(JournalScope::Job, "base", &json!(base).to_string()).await?;
        Ok(base)
    }

    pub(crate) async fn skip_repair(&self, revision: &Revision, why: &str) -> Result<Finished> {
        let result = json!({"skipped": why, "report": Some(&revision.scan).filter(|scan| !scan.holds.is_empty())});
        Ok(self.context.store.finish(&self.context.lease, &result).await?)
    }

    async fn store_repair(
        &self,
        base: &Base,
        task: &Task<'_>,
        attempt: Option<Attempt>,
        repaired: Repaired,
    ) -> Result<Finished> {
        let Repaired { checked, mut report, .. } = repaired;
        // With the calls that gave no reply, and those of workers that died.
        report.spent = self.context.store.spent_by(&self.context.job.id).await?;
        let title = match (&task.request.subject, task.remediation) {
            (_, Some(remediation)) if task.upgrade.is_some() => {
                format!("{}, and adapt the code", remediation.title)
            }
            (_, Some(remediation)) => format!("Fix: {}", remediation.title),
            (Subject::Defect { issue, .. }, _) => {
                format!("Fix: {}", one_line(&nightmend_scan::mask(issue), 80))
            }
            _ => String::new(),
        };
        let remediations =
            task.remediation.iter().map(|remediation| remediation.id.clone()).collect();
        let outcome = Outcome { checked, title, remediations, ..Outcome::default() };
        let candidate = self.candidate(base, &task.request.slot(), Maker::Agent, outcome);
        let candidate = candidate.map(|one| Candidate {
            repair: Some(Box::new(report.clone())),
            ..one.made_for(task.remediation)
        });
        // Only a person who asked about one defect is there to read the scan.
        let scan = task.remediation.is_none().then_some(&task.verifier.base.scan);
        let record = CodefixRecord { repair: Some(&report), report: json!(scan), ..self.record() };
        self.complete(candidate, attempt, record).await
    }
}

pub(crate) fn findings<'a>(revision: &'a Revision, wanted: &[Fingerprint]) -> Vec<&'a Finding> {
    revision.scan.findings.iter().filter(|finding| wanted.contains(&finding.fingerprint)).collect()
}

/// The upgrade that the agent starts from, for a remediation that is one.
async fn start_of(
    verifier: &Verifier<'_>,
    remediation: &Remediation,
) -> Result<Result<Option<Checked>, String>> {
    let Some(remedy) = &remediation.upgrade else { return Ok(Ok(None)) };
    Ok(upgrade::regardless(verifier, &remedy.path, remediation).await?.and_then(|checked| {
        match checked.broke() {
            true => Ok(Some(checked)),
            false => Err(format!(
                "its upgrade breaks no test, so there is nothing to adapt: {}",
                checked.reason
            )),
        }
    }))
}
