//! Decisions on candidates, and carrying an approval over to a newer base.

use nightmend_core::campaign::Permission;
use nightmend_core::{
    Approval, Candidate, CandidateState, Decision, Lane, Lease, NewJob, PackageFiles, ProjectId,
    Refusal, Remediation,
};

use crate::db::{Db, json};
use crate::{Finished, Result, Store};

impl Store {
    /// Records a decision on the exact candidate that it names, unless that has left the state in which
    /// it was `seen`, and returns the candidate after it. Rejecting the agent's work with a note has
    /// it try again, knowing that note.
    pub async fn decide(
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
            let request = repair.request.clone().after(&candidate.checked.diff, &approval.note);
            let repository = db.repository(project, &candidate.repository).await?;
            // Should that job come to nothing, the next triage takes it up.
            db.forget_attempt_at(&candidate).await?;
            let job = db.enqueue(&NewJob::repair(&repository, &request, Lane::Interactive)).await?;
            db.change_remediations(&candidate.remediations, |one| {
                one.start_fix(&job);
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

    /// Replaces a candidate's results with those from a newer base.
    pub async fn complete_recheck(
        &self,
        lease: &Lease,
        rechecked: &Candidate,
        package: &PackageFiles,
    ) -> Result<Finished> {
        let mut db = self.fenced(lease).await?;
        let old = db.lock_candidate(&rechecked.project, &rechecked.id).await?;
        if old.state == CandidateState::Approved {
            let (state, carried) =
                old.after_recheck(&rechecked.checked, db.approvals(&old).await?.pop());
            if let Some(approval) = carried {
                db.add_approval(&old.project, &approval).await?;
            }
            let rechecked = &Candidate { state, ..rechecked.clone() };
            db.put_candidate(rechecked).await?;
            if state == CandidateState::Failed {
                db.free_slot(rechecked).await?;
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
        match approval.decision {
            Decision::Approve if self.fixes_dismissed_work(&candidate).await? => {
                return Err(Refusal::Dismissed.into());
            }
            Decision::Approve => _ = self.checked_package(&candidate).await?,
            Decision::Reject if self.is_half_applied(&candidate).await? => {
                return Err(Refusal::HalfApplied.into());
            }
            Decision::Rollback if !was_out => self.forget_applied_files(&candidate).await?,
            Decision::Reject | Decision::Rollback => {}
        }
        self.add_approval(project, approval).await?;
        self.audit(project, &format!("candidate.{}", approval.decision), &candidate.id).await?;
        self.announce("approval.decided", project, approval).await?;
        self.put_candidate(&candidate).await?;
        let note = |one: &mut Remediation| one.note_decision(&candidate, &approval.actor);
        self.change_remediations(&candidate.remediations, note).await?;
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
        self.exists(sql, args![&candidate.id]).await
    }

    /// Has the next triage try the slot of a failed or withdrawn candidate again, unless another has taken it.
    pub(super) async fn free_slot(&mut self, gone: &Candidate) -> Result<()> {
        let sql = "SELECT id FROM candidates WHERE repository_id = $1 AND slot = $2 AND state = 'awaiting_approval'";
        if !self.exists(sql, args![&gone.repository, &gone.slot]).await? {
            self.forget_attempt_at(gone).await?;
        }
        Ok(())
    }

    async fn publish_if_wanted(&mut self, candidate: &Candidate, lane: Lane) -> Result<()> {
        if candidate.state == CandidateState::Approved
            && self.campaign_permission(candidate).await? == Permission::MayGo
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
    }
}
