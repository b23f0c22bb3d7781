//! The steps of publishing. Each is fenced, and is stored before or after one effect on the forge,
//! so that any worker can take up where another died.

mod pull_requests;

pub use pull_requests::PublishRecord;

use std::time::Duration;

use nightmend_core::CandidateState::{
    self, Approved, Published, Publishing, Rejected, RolledBack, Superseded,
};
use nightmend_core::campaign::Permission;
use nightmend_core::{
    Approval, Candidate, CandidateId, Decision, Lane, Lease, PrStatus, PullRequest, PullState,
    RemediationId,
};

use crate::db::{Db, json};
use crate::{Result, Store};

const HOUR: Duration = Duration::from_secs(3600);

/// Whether a candidate may go out now.
#[derive(Debug, PartialEq, Eq)]
pub enum Clearance {
    Go,
    /// It is no longer approved as it was, or its campaign holds it back.
    Withdrawn,
    /// This one's pull request has the same fix, and one of the two is a campaign's.
    Duplicate(CandidateId),
    TooManyOpen(u32),
    TooManyThisHour(u32),
}

impl Store {
    /// Moves a candidate from approved to publishing, if an approval names this very base and
    /// patch and the caps allow, and stores `pull` with the commit that is about to be pushed.
    pub async fn begin_publishing(
        &self,
        lease: &Lease,
        candidate: &Candidate,
        pull: &PullRequest,
        reverse_patch: Option<&str>,
    ) -> Result<Clearance> {
        let mut db = self.fenced(lease).await?;
        if !pull.reverts {
            if db.campaign_permission(candidate).await? != Permission::MayGo {
                return Ok(Clearance::Withdrawn);
            }
            // A repository has one publisher at a time, so none can slip out between this and the commit.
            let sent = db.candidates_in(&candidate.repository, CandidateState::SENT, "").await?;
            if let Some(twin) = candidate.duplicate_among(&sent) {
                return Ok(Clearance::Duplicate(twin.id.clone()));
            }
        }
        let is_new = !db
            .exists(
                "SELECT id FROM pull_requests WHERE id = $1 AND counted_at IS NOT NULL",
                args![&pull.id],
            )
            .await?;
        // A rollback is a person's own wish, and may be urgent.
        if is_new
            && !pull.reverts
            && let Some(capped) = db.cap_on(pull).await?
        {
            return Ok(capped);
        }
        let stored = db.lock_candidate(&candidate.project, &candidate.id).await?;
        let last = db.approvals(&stored).await?.pop();
        let push = pull.push_from(stored.state);
        let Some((_, state)) =
            push.filter(|(needed, _)| candidate.has_decision(*needed, last.as_ref()))
        else {
            return Ok(Clearance::Withdrawn);
        };
        db.checked_package(candidate).await?;
        db.put_in_state(stored, state).await?;
        db.put_pull(pull).await?;
        if let Some(patch) = reverse_patch {
            let sql = "INSERT INTO reverse_patches (candidate_id, patch) VALUES ($1, $2)
                       ON CONFLICT (candidate_id) DO UPDATE SET patch = excluded.patch";
            db.execute(sql, args![&candidate.id, patch]).await?;
        }
        db.commit().await.map(|()| Clearance::Go)
    }

    /// The forge now has the incoming candidate, in place of any earlier one.
    pub async fn finish_publishing(&self, lease: &Lease, pull: &mut PullRequest) -> Result<()> {
        let mut db = self.fenced(lease).await?;
        let is_new = pull.state == PullState::Opening;
        let topic = if is_new { "pull_request.opened" } else { "pull_request.updated" };
        let Some(earlier) = pull.finish_push() else { return Ok(()) };
        db.lock_slot(pull).await?;
        if !pull.reverts {
            let replaced = db.move_candidate(pull, &earlier, Published, Superseded).await?;
            let sent = db.move_candidate(pull, &pull.candidate, Publishing, Published).await?;
            for (ids, status) in [(replaced, PrStatus::None), (sent, PrStatus::Open)] {
                db.change_remediations(&ids, |one| one.note_pull(pull, status)).await?;
            }
        }
        db.commit_pull(pull, topic).await
    }

    /// The incoming candidate did not go out, and is as it was before.
    pub async fn abandon_publishing(
        &self,
        lease: &Lease,
        pull: &mut PullRequest,
        why: &str,
    ) -> Result<()> {
        let mut db = self.fenced(lease).await?;
        if let Some(incoming) = pull.abandon_push(why) {
            db.move_candidate(pull, &incoming, Publishing, Approved).await?;
        }
        db.put_pull(pull).await?;
        db.commit().await
    }

    /// Stores what was seen of a pull request that stays open, or why it is about to be closed.
    pub async fn note_pull(&self, lease: &Lease, pull: &PullRequest) -> Result<()> {
        self.fenced(lease).await?.commit_pull(pull, "pull_request.changed").await
    }

    /// Records that a pull request is merged, refused or closed, and what follows for its candidate.
    pub async fn end_pull(&self, lease: &Lease, pull: &PullRequest) -> Result<()> {
        let mut db = self.fenced(lease).await?;
        db.lock_slot(pull).await?;
        let stored = db.lock_candidate(&pull.project, &pull.candidate).await?;
        if let Some(state) = pull.end_from(stored.state) {
            let candidate = Candidate { state, ..stored };
            db.put_candidate(&candidate).await?;
            db.change_remediations(&candidate.remediations, |one| {
                one.note_pull_end(pull, &candidate)
            })
            .await?;
            if pull.state == PullState::Refused && candidate.state == Rejected {
                let refusal = Approval::of(
                    &candidate,
                    Decision::Reject,
                    "the repository's maintainers",
                    "they closed its pull request",
                );
                db.add_approval(&pull.project, &refusal).await?;
            }
            if matches!(candidate.state, Rejected | RolledBack) {
                db.withdraw_offers_like(&candidate).await?;
            }
        }
        if pull.state == PullState::Merged {
            let repository = db.repository(&pull.project, &pull.repository).await?;
            db.enqueue_triage(&repository, Lane::Batch).await?;
        }
        db.commit_pull(pull, &format!("pull_request.{}", pull.state)).await
    }

    /// Gives up on a candidate that was to go out, or on its rollback.
    pub async fn give_up(&self, lease: &Lease, candidate: &Candidate) -> Result<()> {
        let mut db = self.fenced(lease).await?;
        let stored = db.lock_candidate(&candidate.project, &candidate.id).await?;
        let state = stored.state.given_up();
        if state == Superseded {
            db.forget_attempt_at(&stored).await?;
        }
        db.put_in_state(stored, state).await?;
        db.commit().await
    }
}

impl Db {
    /// Locks the project, so that its workers count one at a time.
    async fn cap_on(&mut self, pull: &PullRequest) -> Result<Option<Clearance>> {
        let policy = self.lock_policy(&pull.project).await?;
        let sql = "SELECT (SELECT COUNT(*) FROM pull_requests WHERE repository_id = $1 AND state IN ('opening', 'open')) AS unfinished,
                          (SELECT COUNT(*) FROM pull_requests WHERE project_id = $2 AND counted_at > {now} - $3) AS lately";
        let row = self.one_row(sql, args![&pull.repository, &pull.project, HOUR]).await?;
        Ok(if row.count("unfinished")? >= policy.max_open_per_repository {
            Some(Clearance::TooManyOpen(policy.max_open_per_repository))
        } else {
            (row.count("lately")? >= policy.max_per_hour)
                .then_some(Clearance::TooManyThisHour(policy.max_per_hour))
        })
    }

    /// Candidates before remediations, as in a decision, so that the two cannot deadlock.
    async fn lock_slot(&mut self, pull: &PullRequest) -> Result<()> {
        let sql = "SELECT id FROM candidates WHERE repository_id = $1
                   AND slot = (SELECT slot FROM candidates WHERE id = $2) ORDER BY id {for_update}";
        self.rows(sql, args![&pull.repository, &pull.candidate]).await.map(drop)
    }

    pub(crate) async fn put_pull(&mut self, pull: &PullRequest) -> Result<()> {
        let sql = "INSERT INTO pull_requests (id, project_id, repository_id, slot, state, document, counted_at)
                   VALUES ($1, $2, $3, $4, $5, $6, $7)
                   ON CONFLICT (id) DO UPDATE SET state = excluded.state, document = excluded.document,
                       counted_at = excluded.counted_at";
        let counted = (pull.is_live() || pull.number.is_some()).then_some(pull.created_at);
        let PullRequest { id, project, repository, slot, state, .. } = pull;
        self.execute(sql, args![id, project, repository, slot, state.as_str(), json(pull), counted])
            .await
    }

    /// Saves and announces it, as the last step of a transaction.
    async fn commit_pull(mut self, pull: &PullRequest, topic: &str) -> Result<()> {
        self.put_pull(pull).await?;
        self.announce(topic, &pull.project, pull).await?;
        self.commit().await
    }

    /// Returns its remediations, or none if it was not in the state `from`.
    async fn move_candidate(
        &mut self,
        pull: &PullRequest,
        id: &CandidateId,
        from: CandidateState,
        to: CandidateState,
    ) -> Result<Vec<RemediationId>> {
        let stored = self.lock_candidate(&pull.project, id).await?;
        if stored.state != from {
            return Ok(Vec::new());
        }
        let remediations = stored.remediations.clone();
        self.put_in_state(stored, to).await.map(|()| remediations)
    }

    /// A refusal also covers the waiting candidates that would make any of the same fixes.
    async fn withdraw_offers_like(&mut self, refused: &Candidate) -> Result<()> {
        let sql = "SELECT document FROM candidates WHERE repository_id = $1 AND slot = $2
                   AND state IN ('awaiting_approval', 'approved') {for_update}";
        for other in
            self.documents::<Candidate>(sql, args![&refused.repository, &refused.slot]).await?
        {
            if self.any_declined(&other.remediations).await? {
                self.put_in_state(other, Superseded).await?;
                self.forget_attempt_at(refused).await?;
            }
        }
        Ok(())
    }
}
