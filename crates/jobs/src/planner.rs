//! Turning a triage's ranked remediations into codefix jobs: an upgrade or a codemod first, and
//! the agent for what those cannot do.

use std::collections::{BTreeMap, HashMap, HashSet};

use nightmend_config::{Central, Settings};
use nightmend_core::digest::key;
use nightmend_core::{
    Base, Codefix, Finding, Fixer, Job, JobId, Lane, NewJob, Remediation, RemediationId,
    RemediationStatus, RepairRequest, Repository, Stamp, Subject,
};
use nightmend_ecosystems::READERS;
use nightmend_fix::codemod;
use nightmend_queue::JobContext;
use nightmend_scan::Survey;
use nightmend_store::{Attempt, Store};
use serde_json::json;

use crate::{Engine, Result};

pub(crate) struct Planner<'a> {
    pub engine: &'a Engine,
    pub context: &'a JobContext,
    pub repository: &'a Repository,
    pub base: &'a Base,
    pub survey: &'a Survey,
    pub retry: bool,
    /// No work starts until a person has released the repository.
    pub is_held: bool,
}

/// A remediation, with the first of its findings.
type Work<'a> = (&'a Remediation, &'a Finding);

/// One that has work for the night.
struct Slot<'a> {
    name: &'a str,
    key: String,
    /// Most urgent first.
    wanted: Vec<&'a Remediation>,
    /// What was tried under this very key.
    done: Option<&'a Attempt>,
}

fn is_on_offer(work: &Remediation) -> bool {
    matches!(work.progress.status, RemediationStatus::CodeReview | RemediationStatus::PrCreated)
}

/// Those that get a try. Fixes on offer take none of the places, and what has failed before goes
/// last, by the time of that try, so that nothing can keep the rest waiting for ever.
fn admit(due: Vec<&Remediation>, places: usize) -> HashSet<&RemediationId> {
    let (offered, mut others): (Vec<_>, Vec<_>) = due.into_iter().partition(|one| is_on_offer(one));
    others.sort_by_cached_key(|one| {
        let has_failed = one.progress.status == RemediationStatus::NoFix;
        // The ids of jobs sort by time.
        (has_failed.then_some(&one.progress.agent_session_id), one.sort_key())
    });
    offered.into_iter().chain(others.into_iter().take(places)).map(|one| &one.id).collect()
}

impl Planner<'_> {
    /// The slots that have work, and a job for each whose work is not already done.
    pub async fn plan(
        &self,
        findings: &[Finding],
        ranked: &[Remediation],
    ) -> Result<(Vec<String>, Vec<NewJob>)> {
        let findings: HashMap<_, _> =
            findings.iter().map(|finding| (&finding.fingerprint, finding)).collect();
        let taken = self.context.store.findings_in_campaigns(&self.repository.id).await?;
        let all: Vec<Work> = ranked
            .iter()
            .filter(|one| {
                one.fixer != Fixer::Person && !one.findings.iter().all(|own| taken.contains(own))
            })
            .filter_map(|one| Some((one, *findings.get(one.findings.first()?)?)))
            .collect();
        let mut slots = BTreeMap::<String, Vec<Work>>::new();
        for (work, slot) in all.iter().filter_map(|work| Some((*work, self.slot_of(work)?))) {
            slots.entry(slot).or_default().push(work);
        }
        let history = History::of(&self.context.store, self.repository).await?;
        let History { under_way, attempts } = &history;
        let places = if self.is_held { 0 } else { self.engine.settings.fix.max_remediations };
        let mut open = Vec::new();
        for (slot, works) in slots.iter().filter(|_| places > 0) {
            let wanted =
                Vec::from_iter(works.iter().map(|work| work.0).filter(|one| one.is_wanted()));
            if !wanted.is_empty() {
                let key = self.attempt_key(works).await?;
                let done = attempts.iter().find(|done| done.slot == *slot && done.key == key);
                open.push(Slot { name: slot, key, wanted, done });
            }
        }
        let tries = open
            .iter()
            .flat_map(|slot| slot.wanted.iter().copied().filter(|one| self.is_due(slot, one)));
        let admitted = admit(tries.collect(), places);
        let mut jobs = Vec::from_iter(open.iter().filter_map(|slot| self.job(slot, &admitted)));
        let for_agent =
            Vec::from_iter(open.iter().flat_map(|slot| slot.done).flat_map(|done| &done.for_agent));
        if self.engine.has_model() && !self.is_held {
            jobs.extend(self.repairs(&all, &for_agent, &history).await?);
        }
        let tried: HashSet<&String> =
            under_way.iter().chain(attempts.iter().map(|done| &done.slot)).collect();
        let repaired = ranked
            .iter()
            .map(|one| RepairRequest::slot_of(&one.id))
            .filter(|slot| tried.contains(slot));
        Ok((slots.into_keys().chain(repaired).collect(), jobs))
    }

    /// Whether it has yet to be tried as things now are.
    fn is_due(&self, slot: &Slot, work: &Remediation) -> bool {
        self.retry || slot.done.is_none_or(|done| !done.remediations.contains(&work.id))
    }

    /// A slot's new candidate takes the place of its last, so it has the fixes that are on offer too.
    fn job(&self, slot: &Slot, admitted: &HashSet<&RemediationId>) -> Option<NewJob> {
        let is_admitted = |one: &Remediation| admitted.contains(&one.id);
        slot.wanted.iter().find(|one| is_admitted(one))?;
        let chosen =
            Vec::from_iter(slot.wanted.iter().filter(|one| is_admitted(one) || is_on_offer(one)));
        let remediations = chosen.iter().map(|one| one.id.clone()).collect();
        let (base, attempt, retry) = (self.base.clone(), slot.key.clone(), self.retry);
        let name = slot.name.to_owned();
        let work = match chosen[0].upgrade {
            Some(_) => Codefix::Upgrade { base, lockfile: name, remediations, attempt, retry },
            None => Codefix::Codemod { base, slot: name, remediations, attempt, retry },
        };
        let job = NewJob::in_slot(self.repository, slot.name, &work, self.context.job.lane);
        Some(NewJob { priority: chosen[0].priority, ..job })
    }

    /// Where plain code would try it.
    fn slot_of(&self, (remediation, finding): &Work<'_>) -> Option<String> {
        match &remediation.upgrade {
            Some(upgrade) => self
                .survey
                .slot_of(&upgrade.path)
                .filter(|slot| slot.can_upgrade)
                .map(|slot| slot.name.clone()),
            None => codemod::slot_of(finding),
        }
    }

    /// Names all that a slot's result depends on.
    async fn attempt_key(&self, works: &[Work<'_>]) -> Result<String> {
        // Rejected remediations count too, or rejecting would make the failures look new.
        let mut remedies: Vec<_> =
            works.iter().map(|(one, _)| (one.own_findings(), &one.upgrade)).collect();
        remedies.sort_by_key(|(findings, _)| *findings);
        let mut toolchains = BTreeMap::new();
        for (remediation, finding) in works {
            let ecosystem = remediation
                .upgrade
                .as_ref()
                .map(|upgrade| upgrade.ecosystem)
                .or(READERS.of_source(&finding.path).map(|one| one.ecosystem()));
            if let Some(ecosystem) =
                ecosystem.filter(|ecosystem| !toolchains.contains_key(ecosystem))
            {
                toolchains
                    .insert(ecosystem, self.engine.toolbox().await?.inventory(ecosystem).await?);
            }
        }
        let settings = &self.engine.settings;
        let policy = self.context.store.policy(&self.repository.project).await?;
        // Each worker may reach its engine another way.
        let images = nightmend_config::DockerSettings { host: None, ..settings.docker.clone() };
        let inputs = json!([
            nightmend_verify::GATES_VERSION,
            self.base.tree,
            remedies,
            toolchains,
            settings.sandbox,
            settings.services.scripts,
            Vec::from_iter(
                settings.registries.private.iter().map(|(url, one)| (url, &one.projects))
            ),
            settings.registries.projects,
            images,
            (settings.fix.max_test_runs, settings.fix.min_release_days, settings.fix.overrides),
            Central::of(settings, &policy, &self.repository.target.location)
        ]);
        Ok(key([inputs.to_string()]))
    }

    /// `handed_on` are those that an upgrade or a codemod has tried and failed at.
    async fn repairs(
        &self,
        all: &[Work<'_>],
        handed_on: &[&RemediationId],
        history: &History,
    ) -> Result<Vec<NewJob>> {
        let (settings, JobContext { store, job, .. }) = (&self.engine.settings, self.context);
        // The triages that follow from one fetch share its allowance.
        let used =
            if job.fetches() { 0 } else { store.repairs_since_fetch(self.repository).await? };
        let due = all.iter().filter(|(one, finding)| {
            let key = repair_key(settings, one, self.survey.stamp_of(&finding.path));
            (handed_on.contains(&&one.id) || one.fixer == Fixer::Agent)
                && history.needs_repair(one, &key, self.retry)
        });
        let due = due.take(settings.fix.max_repairs.saturating_sub(used));
        Ok(due.map(|(one, _)| repair_job(self.repository, one, self.retry, job.lane)).collect())
    }
}

/// What has been tried in a repository.
pub(crate) struct History {
    /// The slots of unfinished repairs. A parked job holds no serial key, and must not be paid for twice.
    under_way: Vec<String>,
    attempts: Vec<Attempt>,
}

impl History {
    pub async fn of(store: &Store, repository: &Repository) -> Result<Self> {
        // Before the attempts, so that a repair that ends meanwhile is among one or the other.
        let Repository { project, id, .. } = repository;
        let unfinished = store.repository_jobs(project, id, &JobId::generate()).await?;
        let under_way =
            unfinished.iter().filter_map(Job::repair_request).map(|one| one.slot()).collect();
        Ok(Self { under_way, attempts: store.attempts(repository).await? })
    }

    /// Whether the agent should have a try at it. `key` is its [`repair_key`].
    pub fn needs_repair(&self, remediation: &Remediation, key: &str, retry: bool) -> bool {
        let slot = RepairRequest::slot_of(&remediation.id);
        let is_done = self.attempts.iter().any(|done| done.slot == slot && done.key == key);
        remediation.is_wanted() && (retry || !is_done) && !self.under_way.contains(&slot)
    }
}

pub(crate) fn repair_job(
    repository: &Repository,
    remediation: &Remediation,
    retry: bool,
    lane: Lane,
) -> NewJob {
    let request = RepairRequest::new(Subject::Remediation { id: remediation.id.clone(), retry });
    NewJob { priority: remediation.priority, ..NewJob::repair(repository, &request, lane) }
}

/// Names what a repair depends on. It leaves out the rest of the tree, or each commit would pay for it again.
pub(crate) fn repair_key(
    settings: &Settings,
    remediation: &Remediation,
    file: Option<Stamp>,
) -> String {
    // A report says the same whatever becomes of the file.
    let file = file.filter(|_| !remediation.own_findings().is_empty());
    key([json!([remediation.findings, remediation.upgrade, file, settings.model.name]).to_string()])
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::ranking::tests::{flaw, ranked};
    use RemediationStatus::{CodeReview, NoFix, Pending};

    /// Most urgent first, each with the job that last tried it.
    fn work(progress: &[(RemediationStatus, &str)]) -> Vec<Remediation> {
        let one = |(rank, (status, job)): (usize, &(RemediationStatus, &str))| {
            let mut one = ranked(vec![flaw(&format!("{rank}.py"))]).remove(0);
            one.priority = rank as u32;
            (one.progress.status, one.progress.agent_session_id) = (*status, (*job).to_owned());
            one
        };
        progress.iter().enumerate().map(one).collect()
    }

    fn admitted(work: &[Remediation], places: usize) -> Vec<usize> {
        let admitted = admit(work.iter().rev().collect(), places);
        (0..work.len()).filter(|index| admitted.contains(&work[*index].id)).collect()
    }

    #[test]
    fn the_most_urgent_get_the_places_and_fixes_on_offer_take_none() {
        let work = work(&[(Pending, ""), (CodeReview, "1"), (Pending, ""), (Pending, "")]);
        assert_eq!(admitted(&work, 2), [0, 1, 2]);
        assert_eq!(admitted(&work, 0), [1]);
    }

    #[test]
    fn what_has_failed_goes_last_and_the_oldest_failure_first() {
        let work = work(&[(NoFix, "2"), (NoFix, "1"), (Pending, "")]);
        assert_eq!(admitted(&work, 1), [2]);
        assert_eq!(admitted(&work, 2), [1, 2]);
    }

    #[test]
    fn a_repair_is_paid_for_once_unless_its_inputs_change_or_a_person_asks() {
        let mut one = work(&[(NoFix, "1")]).remove(0);
        let slot = RepairRequest::slot_of(&one.id);
        let attempts = vec![Attempt::new(slot.clone(), "key".to_owned(), Vec::new())];
        let done = History { under_way: Vec::new(), attempts };
        assert!(!done.needs_repair(&one, "key", false));
        assert!(done.needs_repair(&one, "other", false) && done.needs_repair(&one, "key", true));
        let running = History { under_way: vec![slot], attempts: Vec::new() };
        assert!(!running.needs_repair(&one, "other", true));
        one.progress.refused = true;
        assert!(!done.needs_repair(&one, "other", false));
    }
}
