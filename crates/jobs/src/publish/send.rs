//! Commit, push, and open or update: each step safe to repeat.

use nightmend_core::{
    Candidate, CiResult, Event, EventKind, Journal, PullRequest, PullState, TreeId,
};
use nightmend_forge::body::{PullText, marker};
use nightmend_forge::{ForgeError, NewPull, Pull};
use nightmend_git::{NewCommit, Pushed};
use nightmend_store::Clearance;

use super::Publisher;
use crate::{JobError, Result, blocking};

const COMMITS_KEPT: usize = 20;

/// A tree to put on top of the default branch.
pub(super) struct Change<'a> {
    pub candidate: &'a Candidate,
    pub tree: TreeId,
    pub reverse_patch: Option<String>,
}

fn carries(found: &Pull, candidate: &Candidate) -> bool {
    found.body.contains(&marker(&candidate.checked.patch_sha256))
}

impl Publisher<'_> {
    pub(super) async fn send(&mut self, mut pull: PullRequest, change: Change<'_>) -> Result<()> {
        let (store, lease, candidate) =
            (&self.context.store, &self.context.lease, change.candidate);
        if pull.branch == self.remote.default_branch {
            return Err(JobError::Invalid(format!(
                "{} is the default branch; change `branch_prefix`",
                pull.branch
            )));
        }
        let text = self.text(candidate, pull.reverts).await?;
        let commit = self.commit(&change, &text).await?;
        pull.commits.retain(|earlier| *earlier != commit);
        pull.commits.drain(..pull.commits.len().saturating_sub(COMMITS_KEPT));
        pull.commits.push(commit.clone());
        pull.incoming = Some(candidate.id.clone());
        let held = match store
            .begin_publishing(lease, candidate, &pull, change.reverse_patch.as_deref())
            .await?
        {
            Clearance::Go => None,
            Clearance::Withdrawn => return Ok(()),
            // Its campaign then prepares it again, for whatever the other leaves.
            Clearance::Duplicate(_) if candidate.campaign.is_some() => {
                return self.give_up(candidate).await;
            }
            Clearance::Duplicate(other) => {
                Some(format!("the pull request of {other}, which has the same fix"))
            }
            Clearance::TooManyOpen(most) => {
                Some(format!("the project's cap (max_open_per_repository = {most})"))
            }
            Clearance::TooManyThisHour(most) => {
                Some(format!("the project's cap (max_per_hour = {most})"))
            }
        };
        if let Some(obstacle) = held {
            self.held_back = true;
            return self.say(format!("{} waits for {obstacle}", candidate.id)).await;
        }
        match self.deliver(&mut pull, candidate, &text, &commit).await {
            Err(error) if error.is_hopeless() => {
                self.abandon(&mut pull, &error.to_string()).await?;
                if pull.reverts {
                    self.give_up(candidate).await?;
                }
                self.refusal = Some(error);
                Ok(())
            }
            other => other,
        }
    }

    /// Finishes what an earlier attempt got as far as the forge. What did not get there is taken
    /// back, to be checked against the default branch and sent anew.
    pub(super) async fn resume(&mut self, mut pull: PullRequest) -> Result<()> {
        let Some(incoming) = &pull.incoming else { return Ok(()) };
        let candidate = self.candidate(incoming).await?;
        let arrived =
            |found: &Pull| pull.commits.last() == Some(&found.commit) || carries(found, &candidate);
        let Some(found) = self.find(&pull, &candidate).await?.filter(arrived) else {
            return self.abandon(&mut pull, "").await;
        };
        let text = self.text(&candidate, pull.reverts).await?;
        self.record(&mut pull, &candidate, &text, found).await
    }

    async fn deliver(
        &mut self,
        pull: &mut PullRequest,
        candidate: &Candidate,
        text: &PullText,
        commit: &str,
    ) -> Result<()> {
        let earlier = self.find(pull, candidate).await?;
        if pull.number.is_some() && earlier.as_ref().is_some_and(|known| !known.is_open()) {
            // Closed in the last moment, and before this candidate was on it.
            self.abandon(pull, "").await?;
            self.held_back = true;
            return self.track(pull.clone()).await;
        }
        // A closed one is this very patch, already answered.
        if earlier.as_ref().is_none_or(Pull::is_open)
            && self.push(pull, Some(commit)).await? == Pushed::NotOurs
        {
            let why = format!(
                "{} is at a commit that nightmend did not make, and is left as it is",
                pull.branch
            );
            pull.edited = pull.state == PullState::Open;
            self.abandon(pull, &why).await?;
            return self.say(format!("{} is not pushed: {why}", candidate.id)).await;
        }
        let found = match earlier {
            Some(found) => found,
            None => self.open(pull, candidate, text).await?,
        };
        self.record(pull, candidate, text, found).await
    }

    /// The branch's pull request: the known one, an open one, or an unrecorded closed one of this change.
    async fn find(&self, pull: &PullRequest, candidate: &Candidate) -> Result<Option<Pull>> {
        if let Some(number) = pull.number {
            return Ok(Some(self.forge().pull(&self.remote.path, number).await?));
        }
        let same_change = |found: &Pull| {
            pull.commits.last() == Some(&found.commit)
                || (!found.is_merged() && carries(found, candidate))
        };
        let unrecorded =
            |found: &Pull| self.pulls.iter().all(|known| known.number != Some(found.number));
        let mut all = self.forge().pulls_of_branch(&self.remote.path, &pull.branch).await?;
        all.retain(|found| found.is_open() || (unrecorded(found) && same_change(found)));
        Ok(all.into_iter().max_by_key(|found| (found.is_open(), found.number)))
    }

    async fn open(
        &self,
        pull: &PullRequest,
        candidate: &Candidate,
        text: &PullText,
    ) -> Result<Pull> {
        let (title, body) = (text.title.clone(), text.body.clone());
        let new = NewPull {
            title,
            body,
            branch: pull.branch.clone(),
            base_branch: pull.base_branch.clone(),
            draft: self.policy.draft,
        };
        self.line.pace().await?;
        match self.forge().open_pull(&self.remote.path, &new).await {
            Err(ForgeError::Exists) => {
                let lagging = ForgeError::Unreachable(
                    "it has a pull request for the branch, but does not list it yet".to_owned(),
                );
                Ok(self.find(pull, candidate).await?.ok_or(lagging)?)
            }
            other => Ok(other?),
        }
    }

    async fn record(
        &mut self,
        pull: &mut PullRequest,
        candidate: &Candidate,
        text: &PullText,
        found: Pull,
    ) -> Result<()> {
        let opening = pull.state == PullState::Opening;
        if found.is_open() && found.body.trim() != text.body.trim() {
            self.line.pace().await?;
            let edited =
                self.forge().edit_pull(&self.remote.path, &found, &text.title, &text.body).await;
            self.tolerate("its text was not updated", edited.map_err(JobError::from)).await?;
        }
        if found.is_open() && opening {
            let decorated = self.decorate(found.number, candidate).await;
            self.tolerate("labels or reviewers were not set", decorated).await?;
        }
        (pull.number, pull.url) = (Some(found.number), Some(found.url.clone()));
        (pull.title, pull.ci) = (text.title.clone(), CiResult::None);
        self.context.store.finish_publishing(&self.context.lease, pull).await?;
        if !found.is_open() {
            return self.track(pull.clone()).await;
        }
        let payload = serde_json::json!({"pr_url": found.url, "pr_number": found.number, "branch": pull.branch, "title": text.title});
        self.context.emit(&Event::new(EventKind::PrCreated, payload)).await?;
        self.say(format!("{} {}", if opening { "opened" } else { "updated" }, found.url)).await
    }

    /// The commit is on the forge by now, and the records must say so whatever else is refused.
    async fn tolerate(&mut self, consequence: &str, outcome: Result<()>) -> Result<()> {
        match outcome {
            Err(error) if error.is_hopeless() => self.say(format!("{consequence}: {error}")).await,
            other => other,
        }
    }

    async fn decorate(&self, number: u64, candidate: &Candidate) -> Result<()> {
        if !self.policy.labels.is_empty() {
            self.line.pace().await?;
            self.forge().add_labels(&self.remote.path, number, &self.policy.labels).await?;
        }
        if self.policy.request_reviews {
            let (mirror, head) = (self.mirror.clone(), self.head.tree.clone());
            let paths: Vec<&str> =
                candidate.checked.files.iter().map(|file| file.path.as_str()).collect();
            let tree = blocking(move || mirror.tree(&head)).await?;
            let reviewers = self.line.place.reviewers(&tree, &paths);
            if !reviewers.is_empty() {
                self.line.pace().await?;
                self.forge().request_reviews(&self.remote.path, number, &reviewers).await?;
            }
        }
        Ok(())
    }

    async fn commit(&self, change: &Change<'_>, text: &PullText) -> Result<String> {
        let (policy, settings) = (&self.policy, &self.engine.settings.publish);
        let (name, email) = (policy.author_name.clone(), policy.author_email.clone());
        let sign_off = if policy.sign_off {
            format!("\nSigned-off-by: {name} <{email}>\n")
        } else {
            String::new()
        };
        let missing = "the policy has `sign_commits`, but this worker has no `publish.signing_key`";
        let signing_key = match &settings.signing_key {
            _ if !policy.sign_commits => None,
            Some(key) => Some((settings.signing_format, key.clone())),
            None => return Err(JobError::Invalid(missing.to_owned())),
        };
        let new = NewCommit {
            parent: self.head.commit.clone().unwrap_or_default(),
            tree: change.tree.clone(),
            // Not the present, so that another attempt makes the very same commit.
            at: change.candidate.created_at,
            message: format!("{}{sign_off}", text.message),
            signing_key,
            name,
            email,
        };
        let mirror = self.mirror.clone();
        blocking(move || mirror.commit(&new)).await
    }

    /// Deletes the branch for `None`.
    pub(super) async fn push(&self, pull: &PullRequest, commit: Option<&str>) -> Result<Pushed> {
        self.line.pace().await?;
        let url = self.repository.target.location.clone();
        let git = self.engine.git_access(&url, true).await?;
        // Fencing does not reach the forge, so the lease is proved as late as can be.
        self.context
            .say(
                "creating_pr",
                &format!(
                    "{} {}",
                    if commit.is_some() { "pushing" } else { "deleting" },
                    pull.branch
                ),
            )
            .await?;
        let (mirror, pull, commit) = (self.mirror.clone(), pull.clone(), commit.map(str::to_owned));
        blocking(move || mirror.push(&url, &git, &pull.branch, commit.as_deref(), &pull.commits))
            .await
    }
}
