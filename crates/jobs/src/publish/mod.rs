//! The publish job: brings one repository's pull requests in line with its decisions, and its
//! records in line with the forge. It starts from what is stored and what the forge says, so
//! running it again, or after a crash at any point, does no harm.

mod offer;
mod send;
mod track;

use std::time::Duration;

use nightmend_config::Policy;
use nightmend_core::{
    Approval, Base, Candidate, CandidateId, CandidateState, Journal, NewJob, Publish, PullRequest,
    Repository, TreeId, Triage,
};
use nightmend_forge::{Forge, RemoteRepository};
use nightmend_git::{GitError, Mirror};
use nightmend_queue::JobContext;
use nightmend_store::{Finished, PublishRecord};

use crate::remote::ForgeSession;
use crate::{Engine, JobError, Result, blocking};

pub(crate) async fn publish(
    engine: &Engine,
    context: &JobContext,
    request: &Publish,
) -> Result<Finished> {
    let JobContext { store, lease, job, .. } = context;
    let (repository, mut policy) =
        (engine.repository(context).await?, store.policy(&job.project).await?);
    policy.publish |= request.asked;
    let pulls = store.pulls_of(&repository.id).await?;
    let wanted =
        |candidate: &Candidate| policy.publish || candidate.state != CandidateState::Approved;
    if !pulls.iter().any(PullRequest::is_live)
        && !store.live_candidates(&repository.id).await?.iter().any(wanted)
    {
        let idle = PublishRecord {
            repository: &repository.id,
            jobs: &[],
            again: None,
            notes: &[],
            refusal: None,
        };
        return Ok(store.complete_publish(lease, idle).await?);
    }
    let line = ForgeSession::open(engine, context, &repository.target.location).await?;
    let run = async {
        let mut remote = line.place.forge.repository(&line.place.repository).await?;
        if let Some(branch) = engine.settings.git.branch_of(&repository.target.location) {
            branch.clone_into(&mut remote.default_branch);
        }
        let mirror = engine.mirror(&repository)?;
        engine.take_turn(context, &repository).await?;
        let (head, _) = engine.update(&mirror, &repository, None).await?;
        let mut publisher = Publisher {
            engine,
            context,
            line: &line,
            repository,
            remote,
            policy,
            mirror,
            head,
            pulls,
            jobs: Vec::new(),
            notes: Vec::new(),
            held_back: false,
            refusal: None,
        };
        publisher.track_all().await?;
        publisher.offer_all().await?;
        publisher.finish().await
    };
    line.snooze_if_limited(run.await).await
}

struct Publisher<'a> {
    engine: &'a Engine,
    context: &'a JobContext,
    line: &'a ForgeSession<'a>,
    repository: Repository,
    remote: RemoteRepository,
    policy: Policy,
    mirror: Mirror,
    /// The default branch as it is now.
    head: Base,
    /// All that the repository ever had, as stored.
    pulls: Vec<PullRequest>,
    /// Enqueued when this job ends.
    jobs: Vec<NewJob>,
    notes: Vec<String>,
    /// Whether a candidate waits, as for a cap to allow it.
    held_back: bool,
    /// What kept one candidate from going out for good. The others go all the same.
    refusal: Option<JobError>,
}

impl Publisher<'_> {
    fn forge(&self) -> &dyn Forge {
        &*self.line.place.forge
    }

    async fn say(&mut self, line: String) -> Result<()> {
        self.context.say("creating_pr", &line).await?;
        self.notes.push(line);
        Ok(())
    }

    async fn candidate(&self, id: &CandidateId) -> Result<Candidate> {
        Ok(self.context.store.candidate(&self.repository.project, id.as_str()).await?)
    }

    async fn give_up(&self, candidate: &Candidate) -> Result<()> {
        Ok(self.context.store.give_up(&self.context.lease, candidate).await?)
    }

    async fn abandon(&self, pull: &mut PullRequest, why: &str) -> Result<()> {
        Ok(self.context.store.abandon_publishing(&self.context.lease, pull, why).await?)
    }

    async fn last_decision(&self, candidate: &Candidate) -> Result<Approval> {
        let last = self.context.store.approvals(candidate).await?.pop();
        last.ok_or_else(|| JobError::Invalid(format!("candidate {} has no approval", candidate.id)))
    }

    /// What a patch makes of the default branch, if it still fits.
    async fn applied(&self, patch: &str) -> Result<Option<TreeId>> {
        let (mirror, tree, patch) = (self.mirror.clone(), self.head.tree.clone(), patch.to_owned());
        match blocking(move || nightmend_verify::apply_patch(&mirror, &tree, patch.as_bytes()))
            .await
        {
            Err(JobError::Git(GitError::BadPatch(_))) => Ok(None),
            other => other.map(Some),
        }
    }

    /// Asks for a triage, unless the last one saw this very head.
    async fn triage_if_behind(&mut self) -> Result<()> {
        let scanned = self.context.store.scan_summary(&self.repository).await?;
        if scanned.is_none_or(|scan| scan.base.tree != self.head.tree) {
            self.triage_again();
        }
        Ok(())
    }

    fn triage_again(&mut self) {
        self.jobs.push(NewJob::triage(&self.repository, &Triage::default(), self.context.job.lane));
    }

    async fn finish(mut self) -> Result<Finished> {
        let JobContext { store, lease, .. } = self.context;
        self.pulls = store.pulls_of(&self.repository.id).await?;
        let watch = self.held_back || self.pulls.iter().any(PullRequest::is_live);
        let again = watch.then(|| Duration::from_secs(self.engine.settings.publish.poll_seconds));
        let outcome = PublishRecord {
            repository: &self.repository.id,
            jobs: &self.jobs,
            again,
            notes: &self.notes,
            refusal: self.refusal.map(|error| error.to_string()),
        };
        Ok(store.complete_publish(lease, outcome).await?)
    }
}
