//! Turning a triage's ranked remediations into codefix jobs.

use std::collections::BTreeMap;

use nightmend_core::digest::key;
use nightmend_core::job::{Base, Codefix, NewJob};
use nightmend_core::remediation::{Remediation, RemediationStatus};
use nightmend_core::target::Repository;
use nightmend_queue::JobContext;
use nightmend_scan::Survey;
use serde_json::json;

use crate::{Engine, Result};

pub(crate) struct Planner<'a> {
    pub engine: &'a Engine,
    pub context: &'a JobContext,
    pub repository: &'a Repository,
    pub base: &'a Base,
    pub retry: bool,
    /// No work starts until a person has released the repository.
    pub is_held: bool,
}

impl Planner<'_> {
    /// The slots that have work, and a job for each whose work is not already done.
    pub async fn plan(
        &self,
        survey: &Survey,
        ranked: &[Remediation],
    ) -> Result<(Vec<String>, Vec<NewJob>)> {
        let settings = &self.engine.settings;
        let (mut slots, mut wanted) = (BTreeMap::<String, Vec<&Remediation>>::new(), Vec::new());
        for (remediation, upgrade) in ranked.iter().filter_map(|r| Some((r, r.upgrade.as_ref()?))) {
            if let Some(slot) = survey.slot_of(&upgrade.path).filter(|slot| slot.can_upgrade) {
                slots.entry(slot.name.clone()).or_default().push(remediation);
                wanted.extend(
                    Some(remediation).filter(|r| r.progress.status != RemediationStatus::Dismissed),
                );
            }
        }
        wanted.truncate(if self.is_held { 0 } else { settings.fix.max_remediations });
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
