//! Decisions on candidates, and carrying an approval over to a newer base.

use nightmend_core::candidate::{
    Approval, Candidate, CandidateState, Decision, PackageFiles, Refusal,
};
use nightmend_core::gate::Verdict;
use nightmend_core::ids::ProjectId;
use nightmend_core::job::{Lane, Lease, NewJob};
use nightmend_core::remediation::RemediationStatus;

use crate::campaigns::Standing;
use crate::db::Db;
use crate::values::json;
use crate::{Finished, Result, Store};

impl Store {
    /// Records a decision on the exact candidate that it names, and returns the candidate after it.
    /// Rejecting the agent's work with a note has it try again, knowing that note.
    pub async fn decide(&self, project: &ProjectId, approval: &Approval) -> Result<Candidate> {
        self.decide_as_seen(project, approval, None).await
    }

    /// The same, unless the candidate has left the state in which it was `seen`.
    pub async fn decide_as_seen(
        &self,
        project: &ProjectId,
        approval: &Approval,
        seen: Option<CandidateState>,
    ) -> Result<Candidate> {
        let mut db = self.transaction().await?;
        if let Some(seen) = seen {
            let state = db.lock_candidate(project, &approval.candidate).await?.state;
            if state != seen {
                return Err(Refusal::Overtaken(state).into());
            }
        }
        let candidate = db.decide(project, approval, Lane::Interactive).await?;
        if let Some(repair) = candidate
            .repair
            .as_ref()
            .filter(|_| approval.asks_for_changes() && candidate.campaign.is_none())
        {
            let (request, repository) = (
                repair.request.clone().after(&candidate.checked.diff, &approval.note),
                db.repository(project, &candidate.repository).await?,
            );
            // Should that job come to nothing, the next triage takes it up.
            db.forget_attempt_at(&candidate).await?;
            let job = db.enqueue(&NewJob::repair(&repository, &request, Lane::Interactive)).await?;
            db.change_remediations(&candidate.remediations, |one| {
                (one.progress.status, one.progress.agent_session_id) =
                    (RemediationStatus::InProgress, job.to_string());
                one.progress.refused = false;
            })
            .await?;
        }
        db.commit().await.map(|()| candidate)
    }

    /// Oldest first.
    pub async fn approvals(&self, candidate: &Candidate) -> Result<Vec<Approval>> {
        self.connection().await?.approvals(candidate).await
    }

    /// Replaces a candidate's results with those from a newer base. Its approval carries over
    /// only if the patch is unchanged and the verdict no worse.
    pub async fn complete_recheck(
        &self,
        lease: &Lease,
        rechecked: &Candidate,
        package: &PackageFiles,
    ) -> Result<Finished> {
        let mut db = self.fenced(lease).await?;
        let old = db.lock_candidate(&rechecked.project, &rechecked.id).await?;
        if old.state == CandidateState::Approved {
            let (was, now) = (&old.checked, &rechecked.checked);
            let carries = now.patch_sha256 == was.patch_sha256 && now.verdict >= was.verdict;
            let state = match db.approvals(&old).await?.pop().filter(|_| carries) {
                Some(approval) => {
                    let note = format!("carried over from base {}", was.base);
                    db.add_approval(
                        &old.project,
                        &Approval { base: now.base.clone(), note, ..approval },
                    )
                    .await?;
                    CandidateState::Approved
                }
                None if now.verdict == Verdict::Failed => CandidateState::Failed,
                None => CandidateState::AwaitingApproval,
            };
            let rechecked = &Candidate { state, ..rechecked.clone() };
            db.put_candidate(rechecked).await?;
            if state == CandidateState::Failed {
                db.withdraw_claims(rechecked).await?;
            }
            db.request_approval(rechecked).await?;
            // At once, before the base moves again.
            db.publish_if_wanted(rechecked, Lane::Interactive).await?;
            db.put_package(rechecked, package).await?;
        }
        db.finish(lease, &serde_json::json!({"candidate": rechecked.id})).await
    }
}

impl Db {
    /// Also enqueues the publish job that the decision calls for.
    pub(crate) async fn decide(
        &mut self,
        project: &ProjectId,
        approval: &Approval,
        lane: Lane,
    ) -> Result<Candidate> {
        let mut candidate = self.lock_candidate(project, &approval.candidate).await?;
        let was_out = matches!(candidate.state, CandidateState::Published | CandidateState::Merged);
        candidate.state = candidate.state_after(approval)?;
        let status = match approval.decision {
            Decision::Approve if self.fixes_dismissed_work(&candidate).await? => {
                return Err(Refusal::Dismissed.into());
            }
            Decision::Approve => self
                .checked_package(&candidate)
                .await
                .map(|_| Some(RemediationStatus::CodeReview))?,
            Decision::Reject => {
                if self.is_half_applied(&candidate).await? {
                    return Err(Refusal::HalfApplied.into());
                }
                Some(RemediationStatus::Pending)
            }
            // Nothing is undone until the revert is merged.
            Decision::Rollback if was_out => None,
            Decision::Rollback => self
                .forget_applied_files(&candidate)
                .await
                .map(|()| Some(RemediationStatus::Pending))?,
        };
        self.add_approval(project, approval).await?;
        self.audit(project, &format!("candidate.{}", approval.decision), &candidate.id).await?;
        self.announce("approval.decided", project, serde_json::json!(approval)).await?;
        self.put_candidate(&candidate).await?;
        // In a campaign it is the remedy that is turned down, and another may follow.
        let is_refusal = approval.decision == Decision::Reject && candidate.campaign.is_none();
        self.change_remediations(&candidate.remediations, |one| match status {
            Some(status) if one.is_open() || approval.decision == Decision::Rollback => {
                if is_refusal {
                    one.refuse(&candidate, &format!("was rejected by {}", approval.actor));
                } else if candidate.offers(one) {
                    one.progress.status = status;
                }
            }
            _ => {}
        })
        .await?;
        if was_out {
            let repository = self.repository(project, &candidate.repository).await?;
            self.enqueue_publish(&repository, lane).await?;
        } else {
            self.publish_if_wanted(&candidate, lane).await?;
        }
        Ok(candidate)
    }

    pub(crate) async fn is_half_applied(&mut self, candidate: &Candidate) -> Result<bool> {
        let sql = "SELECT path FROM applied_files WHERE candidate_id = $1";
        Ok(self.row(sql, args![&candidate.id]).await?.is_some())
    }

    /// After a candidate has failed on a newer base or been withdrawn, unless another has taken its slot.
    pub(crate) async fn withdraw_claims(&mut self, failed: &Candidate) -> Result<()> {
        let sql = "SELECT id FROM candidates WHERE repository_id = $1 AND slot = $2 AND state = 'awaiting_approval'";
        if self.row(sql, args![&failed.repository, &failed.slot]).await?.is_some() {
            return Ok(());
        }
        self.forget_attempt_at(failed).await?;
        self.change_remediations(&failed.remediations, |one| {
            if one.progress.status == RemediationStatus::CodeReview {
                one.progress.status = RemediationStatus::Pending;
            }
        })
        .await
    }

    async fn publish_if_wanted(&mut self, candidate: &Candidate, lane: Lane) -> Result<()> {
        if candidate.state == CandidateState::Approved
            && self.standing_in_campaign(candidate).await? == Standing::MayGo
            && self.policy(&candidate.project).await?.publish
        {
            let repository = self.repository(&candidate.project, &candidate.repository).await?;
            self.enqueue_publish(&repository, lane).await?;
        }
        Ok(())
    }

    pub(crate) async fn approvals(&mut self, candidate: &Candidate) -> Result<Vec<Approval>> {
        self.documents(
            "SELECT document FROM approvals WHERE candidate_id = $1 ORDER BY number",
            args![&candidate.id],
        )
        .await
    }

    pub(crate) async fn add_approval(
        &mut self,
        project: &ProjectId,
        approval: &Approval,
    ) -> Result<()> {
        let sql = "INSERT INTO approvals (candidate_id, number, project_id, decision, actor, base, patch_sha256, document, created_at)
                   SELECT $1, COUNT(*) + 1, $2, $3, $4, $5, $6, $7, {now} FROM approvals WHERE candidate_id = $1";
        let Approval { candidate, decision, actor, base, patch_sha256, .. } = approval;
        self.execute(
            sql,
            args![candidate, project, decision.as_str(), actor, base, patch_sha256, json(approval)],
        )
        .await
        .map(drop)
    }
}
