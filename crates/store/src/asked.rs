//! Work that a person asks for: one remediation's fix, or a triage of the whole project.

use nightmend_core::candidate::Candidate;
use nightmend_core::ids::{JobId, ProjectId, RemediationId};
use nightmend_core::job::{Job, Lane, NewJob, Triage};
use nightmend_core::question::DecisionRequest;
use nightmend_core::remediation::RemediationStatus;
use nightmend_core::repair::{RepairRequest, Subject};
use nightmend_core::target::Repository;
use serde_json::Value;

use crate::db::Db;
use crate::{Result, Store, StoreError, jobs};

/// More than this at once is a night's work, and must not hold up what others wait for.
const MAX_INTERACTIVE: usize = 20;

impl Store {
    /// Returns the job, which is the one already under way if there is one.
    pub async fn begin_fix(&self, repository: &Repository, id: &RemediationId) -> Result<JobId> {
        let mut db = self.transaction().await?;
        let mut remediation = db.record(id, "{for_update}").await?.placed.remediation;
        if let Some(job) = db.fix_under_way(repository, id).await? {
            return Ok(job);
        } else if !remediation.is_open() {
            return Err(StoreError::Conflict("it is resolved or dismissed; reopen it first"));
        }
        let subject = Subject::Remediation { id: id.clone(), retry: true };
        let request = RepairRequest { plain_first: true, ..RepairRequest::new(subject) };
        let job = db.enqueue(&NewJob::repair(repository, &request, Lane::Interactive)).await?;
        let progress = &mut remediation.progress;
        let was = std::mem::replace(&mut progress.status, RemediationStatus::InProgress);
        (progress.agent_session_id, progress.agent_notes) = (job.to_string(), String::new());
        db.update_remediation(&remediation, was, None).await?;
        db.audit(&repository.project, "remediation.fix", id).await?;
        db.commit().await.map(|()| job)
    }

    pub async fn fix_under_way(
        &self,
        repository: &Repository,
        id: &RemediationId,
    ) -> Result<Option<JobId>> {
        self.connection().await?.fix_under_way(repository, id).await
    }

    /// The newest candidate for a remediation that waits for approval, or is on its way in.
    pub async fn fix_on_offer(
        &self,
        repository: &Repository,
        id: &RemediationId,
    ) -> Result<Option<Candidate>> {
        let sql = "SELECT document FROM candidates WHERE repository_id = $1
                   AND state IN ('awaiting_approval', 'approved', 'publishing', 'published') ORDER BY created_at DESC";
        let live: Vec<Candidate> =
            self.connection().await?.documents(sql, args![&repository.id]).await?;
        Ok(live.into_iter().find(|candidate| candidate.remediations.contains(id)))
    }

    /// What a job has asked, and nobody has answered.
    pub async fn requests_of(&self, job: &JobId) -> Result<Vec<DecisionRequest>> {
        let sql = "SELECT document FROM decision_requests WHERE job_id = $1 AND state = 'open'";
        self.connection().await?.documents(sql, args![job]).await
    }

    /// Returns the jobs, in the repositories' order.
    pub async fn triage_all(
        &self,
        project: &ProjectId,
        repositories: &[Repository],
    ) -> Result<Vec<JobId>> {
        let (mut db, mut jobs) = (self.transaction().await?, Vec::new());
        for (place, repository) in repositories.iter().enumerate() {
            let lane = if place < MAX_INTERACTIVE { Lane::Interactive } else { Lane::Batch };
            jobs.push(db.enqueue(&NewJob::triage(repository, &Triage::default(), lane)).await?);
        }
        db.audit(project, "project.triage", nightmend_core::text::count(jobs.len(), "repository"))
            .await?;
        db.commit().await.map(|()| jobs)
    }

    /// Those that somebody waits for, and that have yet to end.
    pub async fn awaited_triages(&self, project: &ProjectId) -> Result<Vec<JobId>> {
        let any = |state| {
            format!(
                "SELECT id FROM jobs WHERE project_id = $1 AND state = '{state}' AND kind = 'triage' AND urgency < {}",
                jobs::BATCH_URGENCY
            )
        };
        let sql = format!("{} UNION ALL {}", any("running"), any("queued"));
        self.connection()
            .await?
            .rows(&sql, args![project])
            .await?
            .iter()
            .map(|row| row.id("id"))
            .collect()
    }
}

impl Db {
    async fn fix_under_way(
        &mut self,
        repository: &Repository,
        id: &RemediationId,
    ) -> Result<Option<JobId>> {
        let sql = "SELECT * FROM jobs WHERE repository_id = $1 AND finished_at IS NULL ORDER BY id";
        let unfinished = self
            .rows(sql, args![&repository.id])
            .await?
            .iter()
            .map(jobs::read)
            .collect::<Result<Vec<_>>>()?;
        Ok(unfinished.into_iter().find(|job| subject(job).as_ref() == Some(id)).map(|job| job.id))
    }

    /// A fix that has ended without a word, as when it was stopped, leaves its remediation pending.
    pub(crate) async fn release_subject(&mut self, job: &Job) -> Result<()> {
        self.change_remediations(subject(job).as_slice(), |one| {
            if one.progress.status == RemediationStatus::InProgress
                && one.progress.agent_session_id == job.id.as_str()
            {
                one.progress.status = RemediationStatus::Pending;
                one.progress.agent_notes = job.error.clone().unwrap_or_default();
            }
        })
        .await
    }

    /// A job's diff blocks, each with what was decided of it.
    pub(crate) async fn blocks_of(&mut self, job: &JobId) -> Result<Vec<Value>> {
        let sql = "SELECT payload AS document FROM events WHERE job_id = $1 AND kind IN ('diff_block', 'block_status') ORDER BY number";
        let mut blocks: Vec<Value> = Vec::new();
        for mut said in self.documents::<Value>(sql, args![job]).await? {
            match blocks.iter_mut().find(|block| block["block_id"] == said["block_id"]) {
                Some(block) => block["status"] = said["status"].take(),
                None => blocks.push(said),
            }
        }
        Ok(blocks)
    }
}

fn subject(job: &Job) -> Option<RemediationId> {
    match job.repair_request()?.subject {
        Subject::Remediation { id, .. } => Some(id),
        Subject::Defect { .. } => None,
    }
}
