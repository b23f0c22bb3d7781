//! Taking back a candidate that nobody may apply or publish any more.

use nightmend_core::candidate::{Candidate, CandidateState, Maker};
use nightmend_core::ids::{RemediationId, RepositoryId};

use crate::db::Db;
use crate::{Result, Store};

impl Store {
    /// Those that await approval, or are approved and have not gone anywhere.
    pub async fn unsent_candidates(&self, repository: &RepositoryId) -> Result<Vec<Candidate>> {
        self.connection().await?.unsent_candidates(repository, "").await
    }

    /// The next triage makes its fix anew.
    pub async fn withdraw_candidate(&self, candidate: &Candidate) -> Result<()> {
        let mut db = self.transaction().await?;
        let stored = db.lock_candidate(&candidate.project, &candidate.id).await?;
        db.withdraw_candidate(stored).await?;
        db.commit().await
    }

    pub async fn fixes_dismissed_work(&self, candidate: &Candidate) -> Result<bool> {
        self.connection().await?.fixes_dismissed_work(candidate).await
    }
}

impl Db {
    async fn unsent_candidates(
        &mut self,
        repository: &RepositoryId,
        lock: &str,
    ) -> Result<Vec<Candidate>> {
        let sql = format!(
            "SELECT document FROM candidates WHERE repository_id = $1
             AND state || '' IN ('awaiting_approval', 'approved') ORDER BY id {lock}"
        );
        self.documents(&sql, args![repository]).await
    }

    async fn withdraw_candidate(&mut self, candidate: Candidate) -> Result<()> {
        let is_unsent =
            matches!(candidate.state, CandidateState::AwaitingApproval | CandidateState::Approved);
        if !is_unsent || self.is_half_applied(&candidate).await? {
            return Ok(());
        }
        let withdrawn = Candidate { state: CandidateState::Superseded, ..candidate };
        self.put_candidate(&withdrawn).await?;
        self.withdraw_claims(&withdrawn).await
    }

    /// A patch that a person brought is theirs to take, whatever was said of the work.
    pub(crate) async fn fixes_dismissed_work(&mut self, candidate: &Candidate) -> Result<bool> {
        Ok(candidate.made_by != Maker::Person
            && self.any_dismissed(&candidate.remediations).await?)
    }

    /// For work that is about to be dismissed. A campaign withdraws its own at its next step.
    pub(crate) async fn withdraw_fixes_of(
        &mut self,
        repository: &RepositoryId,
        work: &RemediationId,
    ) -> Result<()> {
        for candidate in self.unsent_candidates(repository, "{for_update}").await? {
            if candidate.remediations.contains(work)
                && candidate.campaign.is_none()
                && candidate.made_by != Maker::Person
            {
                self.withdraw_candidate(candidate).await?;
            }
        }
        Ok(())
    }
}
