//! Taking back a candidate that nobody may apply or publish any more.

use nightmend_core::{Candidate, CandidateState, Maker, RemediationId, RepositoryId};

use crate::db::Db;
use crate::{Result, Store};

impl Store {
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
    async fn withdraw_candidate(&mut self, candidate: Candidate) -> Result<()> {
        if !CandidateState::UNSENT.contains(&candidate.state)
            || self.is_half_applied(&candidate).await?
        {
            return Ok(());
        }
        let withdrawn = Candidate { state: CandidateState::Superseded, ..candidate };
        self.put_candidate(&withdrawn).await?;
        self.free_slot(&withdrawn).await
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
        for candidate in
            self.candidates_in(repository, CandidateState::UNSENT, "{for_update}").await?
        {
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
