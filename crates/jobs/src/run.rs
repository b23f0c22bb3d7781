//! What every kind of codefix job has at hand, and how it makes a candidate of its outcome.

use std::sync::{Arc, OnceLock};

use nightmend_config::Central;
use nightmend_core::{
    Base, Candidate, CandidateId, CandidateState, Checked, Journal, Maker, PackageFiles, Problem,
    Repository, TargetKind, Verdict,
};
use nightmend_fix::{Outcome, package};
use nightmend_git::Mirror;
use nightmend_queue::JobContext;
use nightmend_sandbox::Layers;
use nightmend_scan::Scanner;
use nightmend_store::{Attempt, CodefixRecord, Finished};
use nightmend_testenv::Toolbox;
use nightmend_verify::{Claims, Tools, Verifier, apply_patch};

use crate::{Engine, Result};

pub(crate) const ALREADY_APPROVED: &str = "the same change is already approved";

pub(crate) fn claims_of(candidate: &Candidate) -> Claims {
    let Checked { findings, named_tests, .. } = &candidate.checked;
    let described =
        (candidate.made_by == Maker::Agent || candidate.campaign.is_some()) && findings.is_empty();
    Claims { findings: findings.clone(), tests: named_tests.clone(), described, rule: None }
}

pub(crate) fn sealed(mut candidate: Candidate) -> (Candidate, PackageFiles) {
    let package = package::seal(&mut candidate);
    (candidate, package)
}

pub(crate) struct CodefixJob<'a> {
    pub engine: &'a Engine,
    pub context: &'a JobContext,
    pub repository: Repository,
    pub mirror: Mirror,
    scanner: Scanner,
    central: Central,
    toolbox: OnceLock<Arc<Toolbox>>,
    layers: Layers,
}

impl<'a> CodefixJob<'a> {
    pub async fn begin(engine: &'a Engine, context: &'a JobContext) -> Result<Self> {
        let repository = engine.admit(context).await?;
        let mirror = engine.mirror(&repository)?;
        let scanner = engine.scanner(context.store.scan_policy(&repository).await?).await?;
        if let Some(survey) = context.store.survey(&repository).await? {
            scanner.resume(&survey);
        }
        let policy = context.store.policy(&repository.project).await?;
        let central = Central::of(&engine.settings, &policy, &repository.target.location);
        let (toolbox, layers) = (OnceLock::new(), engine.layers());
        Ok(Self { engine, context, repository, mirror, scanner, central, toolbox, layers })
    }

    pub async fn verifier(&self, base: &Base) -> Result<Verifier<'_>> {
        self.verifier_for(base, false).await
    }

    /// For a `retry`, every patch is searched for and tested afresh.
    pub async fn verifier_for(&self, base: &Base, retry: bool) -> Result<Verifier<'_>> {
        let Self { engine, context, mirror, scanner, central, layers, .. } = self;
        let operators = engine.toolbox().await?;
        let toolbox = self.toolbox.get_or_init(|| operators.for_project(&self.repository.project));
        let (journal, settings) = (*context, &engine.settings);
        let (repository, reuses_results) = (&self.repository.id, !retry);
        let tools = Tools {
            mirror,
            toolbox,
            scanner,
            journal,
            settings,
            central,
            repository,
            layers,
            reuses_results,
        };
        Ok(Verifier::new(tools, &base.tree).await?)
    }

    /// A candidate that makes this very change and is approved or has its pull request, so that a
    /// busy repository does not ask for the same approval each night.
    pub async fn already_approved(
        &self,
        slot: &str,
        checked: &Checked,
    ) -> Result<Option<CandidateId>> {
        let live = self.context.store.live_candidates(&self.repository.id).await?;
        let same = |earlier: &&Candidate| {
            self.repository.target.kind == TargetKind::Url
                && earlier.slot == slot
                && earlier.state != CandidateState::Reverting
                && checked.verdict >= earlier.checked.verdict
                && apply_patch(&self.mirror, &checked.base, earlier.checked.diff.as_bytes())
                    .is_ok_and(|tree| tree == checked.revision)
        };
        Ok(live.iter().find(same).map(|earlier| earlier.id.clone()))
    }

    /// Takes the place of the one that awaits approval with the same patch, so that its review goes on.
    pub async fn in_place_of_the_same(&self, candidate: Candidate) -> Result<Candidate> {
        let waiting = [CandidateState::AwaitingApproval];
        let all = self.context.store.candidates_in(&self.repository.id, &waiting).await?;
        let same = all.into_iter().find(|earlier| {
            (&earlier.slot, earlier.state, &earlier.campaign)
                == (&candidate.slot, candidate.state, &None)
                && earlier.checked.patch_sha256 == candidate.checked.patch_sha256
        });
        Ok(match same {
            Some(Candidate { id, created_at, .. }) => Candidate { id, created_at, ..candidate },
            None => candidate,
        })
    }

    /// Whether an earlier try leaves nothing new in this one.
    pub async fn has_tried(&self, attempt: &Attempt) -> Result<bool> {
        let earlier = self.context.store.attempts(&self.repository).await?;
        Ok(earlier
            .iter()
            .any(|done| done.covers(&attempt.slot, &attempt.key, &attempt.remediations)))
    }

    /// One that came to nothing.
    pub fn record(&self) -> CodefixRecord<'_> {
        CodefixRecord::of(&self.repository)
    }

    /// Ends the job. The candidate is sealed, and becomes the attempt's.
    pub async fn complete(
        &self,
        candidate: Option<Candidate>,
        attempt: Option<Attempt>,
        record: CodefixRecord<'_>,
    ) -> Result<Finished> {
        let id = candidate.as_ref().map(|candidate| candidate.id.clone());
        let sealed = candidate.map(sealed);
        let record = CodefixRecord {
            attempt: attempt.map(|attempt| Attempt { candidate: id, ..attempt }),
            candidate: sealed.as_ref().map(|(candidate, package)| (candidate, package)),
            ..record
        };
        Ok(self.context.store.complete_codefix(&self.context.lease, record).await?)
    }

    pub async fn head(&self) -> Result<(Base, Vec<Problem>)> {
        self.engine.take_turn(self.context, &self.repository).await?;
        self.context.say("cloning_repo", "reading the repository").await?;
        self.engine.update(&self.mirror, &self.repository, None).await
    }

    /// `None` if the outcome has no patch. It is not sealed yet.
    pub fn candidate(
        &self,
        base: &Base,
        slot: &str,
        made_by: Maker,
        outcome: Outcome,
    ) -> Option<Candidate> {
        let checked = outcome.checked?;
        Some(Candidate {
            id: CandidateId::generate(),
            project: self.repository.project.clone(),
            repository: self.repository.id.clone(),
            state: if checked.verdict == Verdict::Failed {
                CandidateState::Failed
            } else {
                CandidateState::AwaitingApproval
            },
            title: outcome.title,
            slot: slot.to_owned(),
            campaign: None,
            base_commit: base.commit.clone(),
            advisories_folder: self.engine.settings.feeds.folder.clone(),
            remediations: outcome.remediations,
            remedies: Default::default(),
            left_out: outcome.left_out,
            made_by,
            notes: outcome.notes,
            repair: None,
            checked,
            manifest_sha256: String::new(),
            created_at: nightmend_core::time::now(),
        })
    }
}
