//! One repository's way through a campaign.

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::{Campaign, Prepared, Remedy, RemedyKind, cause_of, shape};
use crate::candidate::{Candidate, CandidateState, Exercised};
use crate::digest::short_key;
use crate::gate::Verdict;
use crate::ids::{CandidateId, Fingerprint, JobId, PullRequestId, RepositoryId, TreeId};
use crate::pull_request::{CiResult, PullRequest, PullState};
use crate::text::one_line;
use crate::time::Millis;

word_enum! {
    #[derive(Default)]
    MemberState {
        #[default]
        Queued = "queued",
        Preparing = "preparing",
        /// For a fix to replay, or for its turn with the model.
        Waiting = "waiting",
        InReview = "in_review",
        Unverifiable = "unverifiable",
        Failed = "failed",
        /// It waits for its wave.
        Approved = "approved",
        Publishing = "publishing",
        Open = "open",
        /// A nightly pull request, or another campaign's, has the fix.
        Covered = "covered",
        Merged = "merged",
        /// It is no longer affected, through none of the campaign's doing.
        Resolved = "resolved",
        Rejected = "rejected",
        /// Its maintainers closed the pull request.
        Refused = "refused",
        Reverting = "reverting",
        Reverted = "reverted",
        /// It is no longer selected.
        Dropped = "dropped",
        /// The campaign ended before it was fixed.
        Cancelled = "cancelled",
    }
}

word_enum! {
    /// How a candidate was made.
    Method { Plain = "plain", Model = "model", Replay = "replay" }
}

/// What a campaign's selector finds in one repository.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Selection {
    pub findings: Vec<Fingerprint>,
    pub owners: Vec<String>,
}

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct Member {
    pub repository: RepositoryId,
    pub target: String,
    pub owners: Vec<String>,
    pub findings: Vec<Fingerprint>,
    pub state: MemberState,
    /// What failed and unverifiable ones are grouped by, and what was said of this one.
    pub cause: String,
    pub detail: String,
    pub candidate: Option<CandidateId>,
    pub method: Option<Method>,
    pub verdict: Option<Verdict>,
    /// What an approval of its group is bound to.
    pub offer: Option<Offer>,
    pub wave: Option<u32>,
    pub pull_url: Option<String>,
    pub ci: CiResult,
    /// The newest that works for it.
    pub job: Option<JobId>,
    pub joined_at: Millis,
    /// When it stopped being affected, or selected.
    pub done_at: Option<Millis>,
    /// Its newest fix that was merged.
    pub merged: Option<CandidateId>,
    #[serde(default)]
    pub notes: Notes,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct Offer {
    /// Its place among the campaign's arrivals, by which a review leaves out what came later.
    pub number: u32,
    pub shape: String,
    pub title: String,
    pub base: TreeId,
    pub patch_sha256: String,
    pub exercised: Exercised,
}

/// What the campaign remembers so as to do nothing twice.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(default)]
pub struct Notes {
    /// Names the remedy and the findings of its newest preparation.
    pub made_for: String,
    /// The same of the candidate that its pull request has.
    pub sent_for: String,
    /// The state of its candidate as last seen, and when it came into it.
    pub seen: Option<String>,
    /// That of its newest scan.
    pub tree: Option<TreeId>,
    pub recipes_tried: u32,
    pub has_model: bool,
    /// How often it was sent to its forge with nothing to show for it.
    pub sendings: u32,
    /// An ended pull request that is accounted for.
    pub past_pull: Option<PullRequestId>,
    pub is_remade_for_conflict: bool,
    pub is_revert_asked: bool,
    /// Its forge would not take the pull request.
    pub is_turned_away: bool,
    /// A person resumed the campaign knowing of its trouble.
    pub is_forgiven: bool,
}

impl Member {
    pub fn new(repository: RepositoryId, target: String, now: Millis) -> Self {
        Self { repository, target, joined_at: now, ..Self::default() }
    }

    pub fn enter(&mut self, state: MemberState, detail: &str) {
        (self.state, self.cause, self.detail) = (state, String::new(), one_line(detail, 400));
    }

    pub fn fail(&mut self, cause: &str, detail: &str) {
        self.enter(MemberState::Failed, detail);
        self.cause = cause.to_owned();
    }

    /// Lets go of its candidate, which is then withdrawn unless it has gone out.
    pub fn leave(&mut self, state: MemberState, detail: &str) {
        (self.candidate, self.offer, self.method, self.verdict) = (None, None, None, None);
        (self.wave, self.notes.seen, self.notes.is_turned_away) = (None, None, false);
        self.notes.is_forgiven = false;
        self.enter(state, detail);
        if state == MemberState::Resolved && self.merged.is_some() {
            self.candidate.clone_from(&self.merged);
            self.enter(MemberState::Merged, "");
        }
    }

    pub fn start_again(&mut self) {
        self.leave(MemberState::Queued, "");
        self.notes.recipes_tried = 0;
    }

    /// Nothing is offered to it again.
    fn is_settled(&self) -> bool {
        matches!(self.state, MemberState::Refused | MemberState::Reverting | MemberState::Reverted)
    }

    pub fn is_in_trouble(&self) -> bool {
        self.state == MemberState::Refused
            || self.has_ci(CiResult::Failed)
            || (self.state == MemberState::Failed && self.notes.is_turned_away)
    }

    pub fn may_be_in_trouble(&self) -> bool {
        self.is_in_trouble() || self.has_ci(CiResult::Unknown)
    }

    /// Of its open pull request.
    pub fn has_ci(&self, result: CiResult) -> bool {
        self.state == MemberState::Open && self.ci == result
    }

    fn key(&self, remedy: &Remedy) -> String {
        short_key([serde_json::json!([remedy, self.findings]).to_string()])
    }

    pub fn is_made_for(&self, remedy: &Remedy) -> bool {
        self.notes.made_for == self.key(remedy)
    }

    /// Takes in what the selector finds now. Other findings, or another remedy, mean another candidate.
    pub fn select(&mut self, selection: Selection, remedy: &Remedy) {
        (self.findings, self.owners) = (selection.findings, selection.owners);
        let is_new = !self.is_made_for(remedy);
        self.notes.made_for = self.key(remedy);
        if is_new && !self.is_settled() {
            self.start_again();
        }
    }

    /// New content gives a failure another try, and a rule or script another look. A model is not paid for that.
    pub fn note_tree(&mut self, tree: &TreeId, remedy: RemedyKind) {
        let has_moved = self.notes.tree.replace(tree.clone()).is_some_and(|old| old != *tree);
        let may_differ = match self.state {
            MemberState::Failed => !self.notes.is_turned_away,
            state => matches!(state, MemberState::Resolved | MemberState::Unverifiable),
        };
        if has_moved && may_differ && remedy != RemedyKind::Agent {
            self.start_again();
        }
    }

    /// `is_fixed` if scans have proved its findings gone.
    pub fn deselect(&mut self, is_fixed: bool) {
        self.notes.made_for.clear();
        match self.state {
            MemberState::Merged | MemberState::Resolved => {}
            _ if self.is_settled() && !(is_fixed && self.state == MemberState::Refused) => {}
            // Its own merge may be the cause, which the forge will tell.
            MemberState::Open if is_fixed => {}
            _ if is_fixed => self.leave(MemberState::Resolved, "its findings are gone"),
            _ => self.leave(
                MemberState::Dropped,
                "it is no longer selected, or its findings are dismissed",
            ),
        }
    }

    pub fn take(&mut self, prepared: Prepared) {
        match prepared {
            Prepared::Candidate { id, method } => {
                (self.candidate, self.method) = (Some(id), Some(method));
                self.enter(MemberState::InReview, "");
            }
            Prepared::Covered { by } => {
                self.enter(MemberState::Covered, &format!("candidate {by} has its pull request"));
                self.candidate = Some(by);
            }
            Prepared::Unaffected { why } => self.leave(MemberState::Resolved, &why),
            Prepared::NeedsModel { recipes } => {
                self.notes.recipes_tried = recipes;
                self.enter(MemberState::Waiting, "");
            }
            Prepared::Failed { cause, detail } => self.fail(&cause, &detail),
        }
    }

    /// Keeps step with its candidate, which has changed.
    pub fn follow(&mut self, candidate: &Candidate, campaign: &mut Campaign) {
        use CandidateState as Its;
        let checked = &candidate.checked;
        if self.state == MemberState::Covered {
            match candidate.state {
                Its::Publishing | Its::Published => {}
                Its::Merged => self.leave(MemberState::Resolved, "another pull request fixed it"),
                _ => self.start_again(),
            }
            return;
        }
        self.verdict = Some(checked.verdict);
        match candidate.state {
            _ if self.state == MemberState::Refused => {}
            Its::AwaitingApproval => {
                campaign.arrivals += 1;
                self.wave = None;
                self.offer = Some(Offer {
                    number: campaign.arrivals,
                    shape: shape(checked),
                    title: candidate.title.clone(),
                    base: checked.base.clone(),
                    patch_sha256: checked.patch_sha256.clone(),
                    exercised: checked.exercised,
                });
                self.enter(MemberState::InReview, "");
                if checked.verdict != Verdict::Verified {
                    self.enter(MemberState::Unverifiable, &checked.reason);
                    self.cause = cause_of(checked);
                }
            }
            Its::Failed => {
                self.wave = None;
                self.fail(&cause_of(checked), &checked.reason);
            }
            Its::Approved | Its::Publishing if self.notes.is_turned_away => {}
            Its::Approved if self.wave.is_none() => self.enter(MemberState::Approved, ""),
            Its::Approved | Its::Publishing => self.enter(MemberState::Publishing, ""),
            Its::Published => {
                self.notes.sent_for.clone_from(&self.notes.made_for);
                self.wave = self.wave.or(campaign.wave.as_ref().map(|wave| wave.number));
                self.enter(MemberState::Open, "");
            }
            Its::Merged | Its::Applied => {
                self.merged = Some(candidate.id.clone());
                let undone = "it is not reverted: its revert was closed, or no longer fits";
                self.enter(
                    MemberState::Merged,
                    if self.notes.is_revert_asked { undone } else { "" },
                );
            }
            Its::Reverting => self.enter(MemberState::Reverting, ""),
            Its::RolledBack => self.enter(MemberState::Reverted, ""),

            Its::Rejected => self.enter(MemberState::Rejected, ""),
            Its::Superseded => self.start_again(),
        }
    }

    /// Keeps step with the newest pull request of its slot, whose end outweighs any later candidate.
    pub fn follow_pull(&mut self, pull: &PullRequest) {
        if self.notes.past_pull.as_ref() == Some(&pull.id) || pull.number.is_none() {
            return;
        }
        (self.pull_url, self.ci) = (pull.url.clone(), pull.ci);
        self.notes.is_remade_for_conflict &= pull.conflicted;
        let Notes { sent_for, made_for, .. } = &self.notes;
        let is_outdated = !sent_for.is_empty() && !made_for.is_empty() && sent_for != made_for;
        match pull.state {
            // What merged is not what is wanted now, which is made again on top of it.
            PullState::Merged if is_outdated => {
                (self.merged, self.notes.past_pull) =
                    (Some(pull.candidate.clone()), Some(pull.id.clone()));
                self.start_again();
            }
            PullState::Merged | PullState::Refused => {
                let state = if pull.state == PullState::Merged {
                    MemberState::Merged
                } else {
                    MemberState::Refused
                };
                self.enter(state, "");
                (self.candidate, self.notes.seen) = (Some(pull.candidate.clone()), None);
                self.notes.past_pull = Some(pull.id.clone());
            }
            PullState::Open
                if pull.conflicted
                    && !pull.edited
                    && self.state == MemberState::Open
                    && !self.notes.is_remade_for_conflict =>
            {
                self.notes.is_remade_for_conflict = true;
                self.start_again();
            }
            _ => {}
        }
    }

    /// Stamps the moment at which it stops counting in the burndown.
    pub fn stamp(&mut self, now: Millis) {
        use MemberState::*;
        let is_done = matches!(self.state, Merged | Resolved | Reverting | Dropped);
        self.done_at = is_done.then(|| self.done_at.unwrap_or(now));
    }
}
