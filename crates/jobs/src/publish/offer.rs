//! Choosing what goes out, and checking it against the default branch as it is now.

use std::collections::BTreeMap;

use nightmend_core::{
    Candidate, CandidateState, CiResult, Codefix, NewJob, PullRequest, PullRequestId, PullState,
    Remediation, rank,
};
use nightmend_forge::body::{Facts, PullText};

use super::Publisher;
use super::send::Change;
use crate::exposure::objection;
use crate::{JobError, Result, blocking};

impl Publisher<'_> {
    pub(super) async fn offer_all(&mut self) -> Result<()> {
        let store = &self.context.store;
        // What a dead worker had begun comes first, since it may already be on the forge.
        for pull in self.pulls.clone().into_iter().filter(PullRequest::is_live) {
            self.resume(pull).await?;
        }
        self.pulls = store.pulls_of(&self.repository.id).await?;
        let mut newest: BTreeMap<String, Candidate> = BTreeMap::new();
        for candidate in store.live_candidates(&self.repository.id).await? {
            if candidate.state == CandidateState::Reverting {
                self.revert(&candidate).await?;
            } else if let Some(older) = newest.insert(candidate.slot.clone(), candidate)
                && older.state == CandidateState::Approved
            {
                self.give_up(&older).await?;
            }
        }
        let mut waiting = Vec::new();
        for candidate in newest
            .into_values()
            .filter(|candidate| self.policy.publish && candidate.state == CandidateState::Approved)
        {
            let remediations = self.remediations_of(&candidate).await?;
            let score = remediations.iter().map(|one| one.score).max().unwrap_or(0);
            waiting.push((std::cmp::Reverse(score), candidate));
        }
        // Under a cap, the most urgent get the places.
        waiting.sort_by_key(|(score, _)| *score);
        for (_, candidate) in waiting {
            self.offer(&candidate).await?;
        }
        Ok(())
    }

    async fn offer(&mut self, candidate: &Candidate) -> Result<()> {
        let (id, checked) = (&candidate.id, &candidate.checked);
        let pull = self.pull_for(&candidate.slot, candidate, false);
        if pull.edited {
            return self
                .say(format!("{id} is not pushed: a person has taken over {}", pull.branch))
                .await;
        }
        let store = &self.context.store;
        let dismissed = store.fixes_dismissed_work(candidate).await?;
        let dismissed = dismissed.then(|| "it fixes work that has been dismissed".to_owned());
        if let Some(why) = objection(self.engine, store, candidate).await?.or(dismissed) {
            store.withdraw_candidate(candidate).await?;
            self.triage_again();
            return self.say(format!("{id} is dropped, since {why}")).await;
        }
        let Some(tree) = self.applied(&checked.diff).await? else {
            self.give_up(candidate).await?;
            self.triage_if_behind().await?;
            return self
                .say(format!(
                    "{id} no longer fits {}, so it is dropped",
                    self.remote.default_branch
                ))
                .await;
        };
        if self.head.tree != checked.base {
            self.jobs.push(NewJob::alone(
                &self.repository,
                &Codefix::Recheck { candidate: id.clone() },
                self.context.job.lane,
            ));
            return self
                .say(format!(
                    "{} has moved since {id} was checked, so its gates run again",
                    self.remote.default_branch
                ))
                .await;
        }
        if tree != checked.revision {
            return Err(JobError::Invalid(format!(
                "the patch of {id} does not give the revision that was checked; reject it and triage again"
            )));
        }
        let (mirror, base, revision) = (self.mirror.clone(), checked.base.clone(), tree.clone());
        let reverse_patch = Some(
            blocking(move || nightmend_verify::reverse_patch(&mirror, &base, &revision)).await?,
        );
        self.send(pull, Change { candidate, tree, reverse_patch }).await
    }

    async fn revert(&mut self, candidate: &Candidate) -> Result<()> {
        let pull = self.pull_for(&PullRequest::revert_slot(&candidate.id), candidate, true);
        if pull.state == PullState::Open {
            return Ok(());
        }
        match self.applied(&self.context.store.reverse_patch(&pull).await?).await? {
            Some(tree) => self.send(pull, Change { candidate, tree, reverse_patch: None }).await,
            None => {
                let message = format!(
                    "{} cannot be reverted, since its lines have changed again or it removed a secret; revert it by hand",
                    candidate.id
                );
                self.refusal = Some(JobError::Invalid(message));
                self.give_up(candidate).await
            }
        }
    }

    /// The slot's unfinished pull request, or a new one that knows the branch's earlier commits.
    fn pull_for(&self, slot: &str, candidate: &Candidate, reverts: bool) -> PullRequest {
        let branch = self.policy.branch_for(slot);
        let last = self.pulls.iter().rfind(|pull| pull.slot == slot);
        if let Some(live) = last.filter(|pull| pull.is_live()) {
            return live.clone();
        }
        // One that never reached the forge is taken up again, so that failures leave no trail of rows.
        let unsent = last.filter(|pull| pull.number.is_none());
        PullRequest {
            id: unsent.map_or_else(PullRequestId::generate, |pull| pull.id.clone()),
            project: candidate.project.clone(),
            repository: candidate.repository.clone(),
            slot: slot.to_owned(),
            state: PullState::Opening,
            note: String::new(),
            title: candidate.title.clone(),
            commits: last
                .filter(|pull| pull.branch == branch)
                .map(|pull| pull.commits.clone())
                .unwrap_or_default(),
            branch,
            base_branch: self.remote.default_branch.clone(),
            number: None,
            url: None,
            candidate: candidate.id.clone(),
            reverts,
            incoming: None,
            closing: None,
            edited: false,
            conflicted: false,
            ci: CiResult::None,
            created_at: nightmend_core::time::now(),
        }
    }

    /// Most urgent first.
    async fn remediations_of(&self, candidate: &Candidate) -> Result<Vec<Remediation>> {
        let (store, mut remediations) = (&self.context.store, Vec::new());
        for id in &candidate.remediations {
            // A patch that was verified before any triage answers remediations that were never stored.
            match store.remediation(&candidate.project, id).await {
                Err(nightmend_store::StoreError::NotFound { .. }) => {}
                other => remediations.push(other?),
            }
        }
        rank(&mut remediations);
        Ok(remediations)
    }

    pub(super) async fn text(&self, candidate: &Candidate, reverts: bool) -> Result<PullText> {
        let (store, remediations) = (&self.context.store, self.remediations_of(candidate).await?);
        let findings: Vec<_> = store
            .claimed_findings(candidate)
            .await?
            .into_iter()
            .map(|(finding, _)| finding)
            .collect();
        let facts = Facts {
            candidate,
            approval: &self.last_decision(candidate).await?,
            remediations: &remediations,
            findings: &findings,
        };
        let merged = self
            .pulls
            .iter()
            .rfind(|pull| pull.candidate == candidate.id && !pull.reverts)
            .and_then(|pull| pull.number);
        Ok(if reverts {
            facts.revert(&self.forge().reference(merged.unwrap_or_default()))
        } else {
            facts.fix()
        })
    }
}
