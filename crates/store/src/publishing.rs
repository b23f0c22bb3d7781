//! The steps of publishing. Each is fenced, and is stored before or after one effect on the forge,
//! so that any worker can take up where another died.

use std::time::Duration;

use nightmend_core::campaign::duplicates;
use nightmend_core::candidate::{Approval, Candidate, CandidateState, Decision};
use nightmend_core::ids::CandidateId;
use nightmend_core::job::{Lane, Lease, NewJob, Triage};
use nightmend_core::pull_request::{PullRequest, PullState};
use nightmend_core::remediation::{PrStatus, RemediationStatus};

use crate::campaigns::Standing;
use crate::db::Db;
use crate::values::json;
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
            if db.standing_in_campaign(candidate).await? != Standing::MayGo {
                return Ok(Clearance::Withdrawn);
            }
            // A repository has one publisher at a time, so none can slip out between this and the commit.
            let twin = db.candidates_out(&candidate.repository).await?.into_iter().find(|other| {
                other.slot != candidate.slot
                    && (other.campaign.is_some() || candidate.campaign.is_some())
                    && duplicates(&other.checked, &candidate.checked)
            });
            if let Some(twin) = twin {
                return Ok(Clearance::Duplicate(twin.id));
            }
        }
        let is_new = db
            .row(
                "SELECT id FROM pull_requests WHERE id = $1 AND counted_at IS NOT NULL",
                args![&pull.id],
            )
            .await?
            .is_none();
        // A rollback is a person's own wish, and may be urgent.
        if is_new
            && !pull.reverts
            && let Some(capped) = db.cap_on(pull).await?
        {
            return Ok(capped);
        }
        let stored = db.lock_candidate(&candidate.project, &candidate.id).await?;
        let (decision, states) = match pull.reverts {
            true => (Decision::Rollback, [CandidateState::Reverting; 2]),
            false => (Decision::Approve, [CandidateState::Approved, CandidateState::Publishing]),
        };
        let covers = |approval: Approval| {
            approval.decision == decision && approval.names(&candidate.checked)
        };
        if !states.contains(&stored.state)
            || !db.approvals(&stored).await?.pop().is_some_and(covers)
        {
            return Ok(Clearance::Withdrawn);
        }
        db.checked_package(candidate).await?;
        db.put_candidate(&Candidate { state: states[1], ..stored }).await?;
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
        let Some(incoming) = pull.incoming.take() else { return Ok(()) };
        db.lock_slot(pull).await?;
        let topic = if pull.state == PullState::Opening {
            "pull_request.opened"
        } else {
            "pull_request.updated"
        };
        let earlier = std::mem::replace(&mut pull.candidate, incoming);
        (pull.state, pull.conflicted, pull.note) = (PullState::Open, false, String::new());
        if !pull.reverts {
            if let Some(earlier) = db
                .shift(pull, &earlier, CandidateState::Published, CandidateState::Superseded)
                .await?
            {
                db.set_progress(&earlier, pull, Some(RemediationStatus::Pending), PrStatus::None)
                    .await?;
            }
            if let Some(published) = db
                .shift(pull, &pull.candidate, CandidateState::Publishing, CandidateState::Published)
                .await?
            {
                db.set_progress(
                    &published,
                    pull,
                    Some(RemediationStatus::PrCreated),
                    PrStatus::Open,
                )
                .await?;
            }
        }
        db.put_pull(pull).await?;
        db.announce(topic, &pull.project, serde_json::json!(pull)).await?;
        db.commit().await
    }

    /// The incoming candidate did not go out, and is as it was before.
    pub async fn abandon_publishing(
        &self,
        lease: &Lease,
        pull: &mut PullRequest,
        why: &str,
    ) -> Result<()> {
        let mut db = self.fenced(lease).await?;
        if let Some(incoming) = pull.incoming.take() {
            db.shift(pull, &incoming, CandidateState::Publishing, CandidateState::Approved).await?;
        }
        if pull.state == PullState::Opening {
            pull.state = PullState::Closed;
        }
        pull.note = why.to_owned();
        db.put_pull(pull).await?;
        db.commit().await
    }

    /// Stores what was seen of a pull request that stays open, or why it is about to be closed.
    pub async fn note_pull(&self, lease: &Lease, pull: &PullRequest) -> Result<()> {
        let mut db = self.fenced(lease).await?;
        db.put_pull(pull).await?;
        db.announce("pull_request.changed", &pull.project, serde_json::json!(pull)).await?;
        db.commit().await
    }

    /// Records that a pull request is merged, refused or closed, and what follows for its candidate.
    pub async fn end_pull(&self, lease: &Lease, pull: &PullRequest) -> Result<()> {
        use CandidateState::{Merged, Published, Rejected, Reverting, RolledBack};
        let mut db = self.fenced(lease).await?;
        db.lock_slot(pull).await?;
        let (from, to, status) = match (pull.reverts, pull.state) {
            (true, PullState::Merged) => (Reverting, RolledBack, None),
            (true, _) => (Reverting, Merged, None),
            // The next scan, not the merge, says whether the findings are gone.
            (false, PullState::Merged) => (Published, Merged, None),
            (false, PullState::Refused) => (Published, Rejected, None),
            (false, _) if pull.closing == Some(Rejected) => (Rejected, Rejected, None),
            (false, _) => (
                Published,
                pull.closing.unwrap_or(CandidateState::Superseded),
                Some(RemediationStatus::Pending),
            ),
        };
        if let Some(candidate) = db.shift(pull, &pull.candidate, from, to).await? {
            let merged = pull.reverts || pull.state == PullState::Merged;
            db.set_progress(
                &candidate,
                pull,
                status,
                if merged { PrStatus::Merged } else { PrStatus::Closed },
            )
            .await?;
            db.change_remediations(&candidate.remediations, |one| {
                match (pull.reverts, pull.state) {
                    (true, PullState::Merged) => {
                        one.progress.reverted = true;
                        one.refuse(&candidate, "was merged and then reverted");
                    }
                    (false, PullState::Merged) => {
                        one.progress.reverted = false;
                        one.note_merge(&candidate);
                    }
                    (false, PullState::Refused) if one.is_open() => {
                        one.refuse(&candidate, "had its pull request closed by the maintainers");
                    }
                    _ => {}
                }
            })
            .await?;
            if pull.state == PullState::Refused && to == Rejected {
                let refusal = Approval::of(
                    &candidate,
                    Decision::Reject,
                    "the repository's maintainers",
                    "they closed its pull request",
                );
                db.add_approval(&pull.project, &refusal).await?;
            }
            if matches!(to, Rejected | RolledBack) {
                db.withdraw_offers_like(&candidate).await?;
            }
        }
        if pull.state == PullState::Merged {
            let repository = db.repository(&pull.project, &pull.repository).await?;
            db.enqueue(&NewJob::triage(&repository, &Triage::default(), Lane::Batch)).await?;
        }
        db.put_pull(pull).await?;
        db.announce(
            &format!("pull_request.{}", pull.state),
            &pull.project,
            serde_json::json!(pull),
        )
        .await?;
        db.commit().await
    }

    /// Gives up on a candidate that was to go out, or on its rollback.
    pub async fn give_up(&self, lease: &Lease, candidate: &Candidate) -> Result<()> {
        let mut db = self.fenced(lease).await?;
        let stored = db.lock_candidate(&candidate.project, &candidate.id).await?;
        let state = match stored.state {
            CandidateState::Approved => CandidateState::Superseded,
            CandidateState::Reverting => CandidateState::Merged,
            other => other,
        };
        if state == CandidateState::Superseded {
            db.forget_attempt_at(&stored).await?;
        }
        db.put_candidate(&Candidate { state, ..stored }).await?;
        db.commit().await
    }
}

impl Db {
    /// Locks the project, so that its workers count one at a time.
    async fn cap_on(&mut self, pull: &PullRequest) -> Result<Option<Clearance>> {
        let policy = self.lock_policy(&pull.project).await?;
        let sql = "SELECT (SELECT COUNT(*) FROM pull_requests WHERE repository_id = $1 AND state IN ('opening', 'open')) AS unfinished,
                          (SELECT COUNT(*) FROM pull_requests WHERE project_id = $2 AND counted_at > {now} - $3) AS lately";
        let row = self
            .row(sql, args![&pull.repository, &pull.project, HOUR])
            .await?
            .ok_or(sqlx::Error::RowNotFound)?;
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
        self.execute(
            sql,
            args![
                &pull.id,
                &pull.project,
                &pull.repository,
                &pull.slot,
                pull.state.as_str(),
                json(pull),
                counted
            ],
        )
        .await
        .map(drop)
    }

    /// Returns the candidate if it was in the state `from`.
    async fn shift(
        &mut self,
        pull: &PullRequest,
        id: &CandidateId,
        from: CandidateState,
        to: CandidateState,
    ) -> Result<Option<Candidate>> {
        let stored = self.lock_candidate(&pull.project, id).await?;
        // A merge is a fact, even if a rejection came a moment too late.
        if stored.state != from
            && (stored.state, to) != (CandidateState::Rejected, CandidateState::Merged)
        {
            return Ok(None);
        }
        let shifted = Candidate { state: to, ..stored };
        self.put_candidate(&shifted).await.map(|()| Some(shifted))
    }

    async fn set_progress(
        &mut self,
        candidate: &Candidate,
        pull: &PullRequest,
        status: Option<RemediationStatus>,
        pr_status: PrStatus,
    ) -> Result<()> {
        self.change_remediations(&candidate.remediations, |remediation| {
            let (is_open, progress) = (remediation.is_open(), &mut remediation.progress);
            progress.status = status.filter(|_| is_open).unwrap_or(progress.status);
            progress.pr_status = pr_status;
            progress.pr_url = pull.url.clone().unwrap_or_default();
            progress.fix_branch = pull.branch.clone();
        })
        .await
    }

    /// A refusal also covers the waiting candidates that would make any of the same fixes.
    async fn withdraw_offers_like(&mut self, refused: &Candidate) -> Result<()> {
        let sql = "SELECT document FROM candidates WHERE repository_id = $1 AND slot = $2
                   AND state IN ('awaiting_approval', 'approved') {for_update}";
        for other in
            self.documents::<Candidate>(sql, args![&refused.repository, &refused.slot]).await?
        {
            if self.any_declined(&other.remediations).await? {
                self.put_candidate(&Candidate { state: CandidateState::Superseded, ..other })
                    .await?;
                self.forget_attempt_at(refused).await?;
            }
        }
        Ok(())
    }
}
