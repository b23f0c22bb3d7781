//! Following open pull requests: what people did to them, and whether they still have a purpose.

use nightmend_core::{
    Approval, Candidate, CandidateState, CiResult, FindingKind, PullRequest, PullState,
};
use nightmend_forge::{ForgeError, Pull, body};

use super::Publisher;
use crate::Result;
use crate::exposure::objection;

const FIXED_OTHERWISE: &str = "its findings have been fixed in another way";
const MERGED_ELSEWHERE: &str = "it was merged into another branch than the default one";
const OUTLIVED: &str = "it no longer fits, and its campaign has ended";
const UNSOUND: &str = "a version that it brings has since been found to be malicious or flawed";
const REJECTED: &str = "its candidate has been rejected";
const CALLED_OFF: &str = "its campaign has been called off, or no longer includes this repository";
const BASE_CHANGED: &str =
    "the default branch has changed, so the fix will be checked against the new one";

impl Publisher<'_> {
    pub(super) async fn track_all(&mut self) -> Result<()> {
        for pull in self.pulls.clone().into_iter().filter(|pull| pull.state == PullState::Open) {
            self.track(pull).await?;
        }
        self.pulls = self.context.store.pulls_of(&self.repository.id).await?;
        Ok(())
    }

    pub(super) async fn track(&mut self, mut pull: PullRequest) -> Result<()> {
        let (store, lease, name) =
            (&self.context.store, &self.context.lease, self.remote.path.clone());
        let seen = match self.forge().pull(&name, pull.number.unwrap_or_default()).await {
            // The repository was found, so somebody has deleted the pull request itself.
            Err(ForgeError::NotFound) => {
                self.abandon(&mut pull, "").await?;
                return self.end(pull, PullState::Refused).await;
            }
            other => other?,
        };
        if seen.is_open() && seen.branch != pull.branch {
            pull.state = PullState::Closed;
            self.abandon(&mut pull, "its number is now another's, in a repository made anew")
                .await?;
            return Ok(store.end_pull(lease, &pull).await?);
        }
        if !seen.is_open() {
            if pull.incoming.is_some() && pull.commits.last() == Some(&seen.commit) {
                store.finish_publishing(lease, &mut pull).await?;
            } else if pull.incoming.is_some() {
                self.abandon(&mut pull, "").await?;
            }
            let is_elsewhere =
                ![&pull.base_branch, &self.remote.default_branch].contains(&&seen.base_branch);
            let state = match (seen.is_merged(), pull.closing.is_some()) {
                (true, _) if is_elsewhere => {
                    pull.note = MERGED_ELSEWHERE.to_owned();
                    PullState::Closed
                }
                (true, _) => PullState::Merged,
                (false, true) => PullState::Closed,
                (false, false) => PullState::Refused,
            };
            return self.end(pull, state).await;
        }
        if pull.incoming.is_none()
            && let Some((reason, afterwards, decision)) = self.reason_to_close(&pull, &seen).await?
        {
            // Stored first, or after a crash our own closing would read as a maintainer's refusal.
            (pull.closing, pull.note) = (Some(afterwards), reason.to_owned());
            store.note_pull(lease, &pull).await?;
            let closing_comment = body::closing_comment(reason, decision.as_ref());
            if !self.forge().has_comment(&name, seen.number, &closing_comment).await? {
                self.line.pace().await?;
                self.forge().comment(&name, seen.number, &closing_comment).await?;
            }
            self.line.pace().await?;
            self.forge().close_pull(&name, seen.number).await?;
            return self.end(pull, PullState::Closed).await;
        }
        let before = pull.clone();
        pull.closing = None;
        // Pointed at another branch, a new commit of ours would bring the whole default branch with it.
        pull.edited =
            !pull.commits.contains(&seen.commit) || seen.base_branch != self.remote.default_branch;
        pull.ci = match self.forge().ci(&name, &seen.commit).await {
            // Reading checks takes a permission of its own, which publishing can do without.
            Err(error) if error.is_hidden() => CiResult::Unknown,
            other => other?,
        };
        if !pull.reverts {
            pull.conflicted =
                self.applied(&self.candidate(&pull.candidate).await?.checked.diff).await?.is_none();
        }
        if pull.conflicted {
            self.triage_if_behind().await?;
        }
        if pull.conflicted && !before.conflicted {
            let candidate = self.candidate(&pull.candidate).await?;
            let is_defect = candidate.remediations.is_empty() && candidate.campaign.is_none();
            let next = if is_defect {
                "close it, and ask for the fix again"
            } else {
                "its fix is being made again"
            };
            self.say(format!("{} no longer fits {}; {next}", seen.url, self.remote.default_branch))
                .await?;
        }
        if pull != before {
            store.note_pull(lease, &pull).await?;
        }
        Ok(())
    }

    /// With the state in which that leaves its candidate, and the decision behind it if there is one.
    async fn reason_to_close(
        &mut self,
        pull: &PullRequest,
        seen: &Pull,
    ) -> Result<Option<(&'static str, CandidateState, Option<Approval>)>> {
        if pull.reverts {
            return Ok(None);
        }
        let candidate = self.candidate(&pull.candidate).await?;
        let findings = self.context.store.claimed_findings(&candidate).await?;
        let all_gone = !findings.is_empty()
            && findings.len() == candidate.checked.findings.len()
            && findings.iter().all(|(_, gone)| *gone);
        // One that the forge or a person has pointed elsewhere is left to them.
        let left_behind =
            pull.base_branch != self.remote.default_branch && seen.base_branch == pull.base_branch;
        Ok(if candidate.state == CandidateState::Rejected {
            // A note on the fix of a secret could give the secret away.
            let discreet = findings.iter().any(|(finding, _)| finding.kind == FindingKind::Secret);
            Some((
                REJECTED,
                candidate.state,
                Some(self.last_decision(&candidate).await?).filter(|_| !discreet),
            ))
        } else if all_gone {
            Some((FIXED_OTHERWISE, CandidateState::Superseded, None))
        } else if let Ok(Some(why)) = objection(self.engine, &self.context.store, &candidate).await
        {
            self.say(format!("{} must not be merged: {why}", seen.url)).await?;
            self.context.store.forget_attempt_at(&candidate).await?;
            self.triage_again();
            Some((UNSOUND, CandidateState::Superseded, None))
        } else if self.context.store.has_left_its_campaign(&candidate).await? {
            Some((CALLED_OFF, CandidateState::Superseded, None))
        } else if pull.commits.contains(&seen.commit) && self.is_beyond_repair(&candidate).await? {
            Some((OUTLIVED, CandidateState::Superseded, None))
        } else {
            left_behind.then_some((BASE_CHANGED, CandidateState::Approved, None))
        })
    }

    /// An ended campaign makes nothing anew, and its pull request would keep the night from doing so.
    async fn is_beyond_repair(&self, candidate: &Candidate) -> Result<bool> {
        let Some(name) = &candidate.campaign else { return Ok(false) };
        Ok(self.context.store.campaign(&candidate.project, name).await?.state.has_ended()
            && self.applied(&candidate.checked.diff).await?.is_none())
    }

    /// A forge may act on a deleted branch in the background, and would close the successor too.
    async fn will_reuse_branch(&self, pull: &PullRequest) -> Result<bool> {
        let live = self.context.store.live_candidates(&self.repository.id).await?;
        let is_next =
            |next: &Candidate| next.slot == pull.slot && next.state == CandidateState::Approved;
        Ok(pull.closing == Some(CandidateState::Approved) || live.iter().any(is_next))
    }

    async fn end(&mut self, mut pull: PullRequest, state: PullState) -> Result<()> {
        pull.state = state;
        if state == PullState::Closed && !self.will_reuse_branch(&pull).await? {
            // Only tidiness. A branch that a person has pushed to stays.
            if let Err(error) = self.push(&pull, None).await {
                tracing::warn!(%error, pull.branch, "the branch was left");
            }
        }
        self.context.store.end_pull(&self.context.lease, &pull).await?;
        let what = match state {
            PullState::Merged => "was merged".to_owned(),
            PullState::Refused => {
                "was closed unmerged; its flaws stay open, and these fixes are not offered again"
                    .to_owned()
            }
            _ => format!("is closed: {}", pull.note),
        };
        self.say(format!("{} {what}", pull.url.unwrap_or_default())).await
    }
}
