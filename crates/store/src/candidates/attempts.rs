//! The memory of what was already tried.

use nightmend_core::{
    Candidate, CandidateId, CandidateState, RemediationId, RepairRequest, Repository, RepositoryId,
    UNREACHED_SUFFIX,
};
use serde::{Deserialize, Serialize};

use crate::db::{Db, any_of, json};
use crate::{Result, Store};

/// The newest try at one slot.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Attempt {
    pub slot: String,
    /// Names the base, the remedies and the environment.
    pub key: String,
    pub remediations: Vec<RemediationId>,
    pub candidate: Option<CandidateId>,
    /// Those that plain code could not fix, and a model might.
    pub for_agent: Vec<RemediationId>,
}

impl Attempt {
    pub fn new(slot: String, key: String, remediations: Vec<RemediationId>) -> Self {
        Self { slot, key, remediations, candidate: None, for_agent: Vec::new() }
    }

    /// Whether this try leaves nothing new in the one described.
    pub fn covers(&self, slot: &str, key: &str, remediations: &[RemediationId]) -> bool {
        self.slot == slot
            && self.key == key
            && remediations.iter().all(|id| self.remediations.contains(id))
    }
}

impl Store {
    /// The slot's newest candidate that did not fail its gates.
    pub async fn newest_in_slot(
        &self,
        repository: &Repository,
        slot: &str,
    ) -> Result<Option<Candidate>> {
        let sql = "SELECT document FROM candidates WHERE repository_id = $1 AND slot = $2 AND verdict <> 'failed'
                   ORDER BY created_at DESC LIMIT 1";
        self.document(sql, args![&repository.id, slot]).await
    }

    /// Lets the next triage try its slot again.
    pub async fn forget_attempt_at(&self, candidate: &Candidate) -> Result<()> {
        self.connection().await?.forget_attempt_at(candidate).await
    }

    pub async fn attempts(&self, repository: &Repository) -> Result<Vec<Attempt>> {
        self.connection().await?.attempts(&repository.id).await
    }
}

impl Db {
    pub(super) async fn attempts(&mut self, repository: &RepositoryId) -> Result<Vec<Attempt>> {
        let sql = "SELECT document FROM attempts WHERE repository_id = $1 ORDER BY slot";
        self.documents(sql, args![repository]).await
    }

    /// Lets the next triage try its slot again.
    pub(crate) async fn forget_attempt_at(&mut self, candidate: &Candidate) -> Result<()> {
        let sql = "DELETE FROM attempts WHERE repository_id = $1 AND slot = $2";
        let slot = candidate.slot.strip_suffix(UNREACHED_SUFFIX).unwrap_or(&candidate.slot);
        self.execute(sql, args![&candidate.repository, slot]).await
    }

    /// The same for the slots that have tried this remediation, and have no fix for it on offer.
    pub(crate) async fn forget_refusals_of(
        &mut self,
        repository: &RepositoryId,
        remediation: &RemediationId,
    ) -> Result<()> {
        let attempts = self.attempts(repository).await?;
        for attempt in attempts.iter().filter(|one| one.remediations.contains(remediation)) {
            let sql = "SELECT document FROM candidates WHERE id = $1";
            let made = self.document(sql, args![attempt.candidate.as_ref()]).await?;
            let offers = |one: &Candidate| {
                one.remediations.contains(remediation)
                    && !matches!(one.state, CandidateState::Rejected | CandidateState::RolledBack)
            };
            if !made.iter().any(offers) {
                let sql = "DELETE FROM attempts WHERE repository_id = $1 AND slot = $2";
                self.execute(sql, args![repository, &attempt.slot]).await?;
            }
        }
        Ok(())
    }

    /// What an earlier try under the same key dealt with stays dealt with.
    pub(crate) async fn put_attempt(
        &mut self,
        repository: &Repository,
        attempt: &Attempt,
    ) -> Result<()> {
        let sql = "SELECT document FROM attempts WHERE repository_id = $1 AND slot = $2";
        let earlier: Option<Attempt> =
            self.document(sql, args![&repository.id, &attempt.slot]).await?;
        let mut whole = attempt.clone();
        if let Some(earlier) = earlier.filter(|earlier| earlier.key == attempt.key) {
            let is_other = |id: &RemediationId| !attempt.remediations.contains(id);
            whole.remediations.extend(earlier.remediations.into_iter().filter(is_other));
            whole.for_agent.extend(earlier.for_agent.into_iter().filter(is_other));
        }
        let sql = "INSERT INTO attempts (repository_id, slot, project_id, document) VALUES ($1, $2, $3, $4)
                   ON CONFLICT (repository_id, slot) DO UPDATE SET document = excluded.document";
        self.execute(sql, args![&repository.id, &attempt.slot, &repository.project, json(&whole)])
            .await
    }

    /// Drops the attempts, and the undecided candidates, of slots that have no work any more.
    pub(crate) async fn retire_candidates(
        &mut self,
        repository: &Repository,
        slots: &[String],
    ) -> Result<()> {
        let mut args = args![&repository.id];
        // No triage of this repository knows of the work that was posted, or that belongs to none.
        let idle = format!(
            "repository_id = $1 AND NOT ({}) AND NOT EXISTS (SELECT 1 FROM remediations work
                 WHERE work.id = SUBSTR(slot, {}) AND is_open = 1 AND (is_posted = 1 OR work.repository_id <> $1))",
            any_of(&format!("REPLACE(slot, '{UNREACHED_SUFFIX}', '')"), slots, &mut args), RepairRequest::SLOT_PREFIX.len() + 1
        );
        let sql = format!(
            "SELECT document FROM candidates WHERE repository_id = $1
             AND slot IN (SELECT slot FROM attempts WHERE {idle}) {{for_update}}"
        );
        let candidates = self.documents(&sql, args.clone()).await?;
        self.supersede(candidates).await?;
        self.execute(&format!("DELETE FROM attempts WHERE {idle}"), args).await
    }
}
