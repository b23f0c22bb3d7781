//! The fix of one remediation that a person asked for: its upgrade or codemod comes before any model.

use nightmend_core::{Fixer, Journal, JournalScope, Maker, RepairRequest, Subject, Verdict};
use nightmend_fix::{codemod, upgrade};
use nightmend_queue::JobContext;
use nightmend_store::{Attempt, CodefixRecord, Finished};

use crate::Result;
use crate::repair::findings;
use crate::run::CodefixJob;

const HANDED_ON: &str = "plain code failed";

impl CodefixJob<'_> {
    /// `None` leaves the job to the agent.
    pub(crate) async fn try_plain_code(&self, request: &RepairRequest) -> Result<Option<Finished>> {
        let (true, Subject::Remediation { id, .. }) = (request.plain_first, &request.subject)
        else {
            return Ok(None);
        };
        let JobContext { store, job, .. } = self.context;
        let wanted = store.remediation(&job.project, id).await?;
        if !matches!(wanted.fixer, Fixer::Upgrade | Fixer::Codemod)
            || self.context.recall(JournalScope::Job, HANDED_ON).await?.is_some()
        {
            return Ok(None);
        }
        let base = self.lasting_base().await?;
        let verifier = self.verifier(&base).await?;
        let revision = &*verifier.base;
        if let Some(hold) = revision.scan.holds.first() {
            return self
                .skip_repair(revision, &format!("it waits for a person: {}", hold.reason))
                .await
                .map(Some);
        } else if findings(revision, &wanted.findings).is_empty() {
            return self.skip_repair(revision, "its findings are gone").await.map(Some);
        }
        let alone = std::slice::from_ref(&wanted);
        let (maker, outcome) = match &wanted.upgrade {
            Some(remedy) => (Maker::Upgrade, upgrade::fix(&verifier, &remedy.path, alone).await?),
            None => (Maker::Codemod, codemod::fix(&verifier, alone).await?.into_one()),
        };
        let left_out = outcome.left_out.clone();
        if self.engine.has_model()
            && outcome.checked.as_ref().is_none_or(|checked| checked.verdict == Verdict::Failed)
            && (maker == Maker::Codemod || left_out.iter().any(|left| left.broke))
        {
            self.context.remember(JournalScope::Job, HANDED_ON, "yes").await?;
            return Ok(None);
        }
        let candidate = self
            .candidate(&base, &request.slot(), maker, outcome)
            .map(|one| one.made_for([&wanted]));
        // With no key, so that it never passes for a try of the agent's.
        let attempt = Attempt::new(request.slot(), String::new(), vec![id.clone()]);
        let record = CodefixRecord { left_out: &left_out, ..self.record() };
        self.complete(candidate, Some(attempt), record).await.map(Some)
    }
}
