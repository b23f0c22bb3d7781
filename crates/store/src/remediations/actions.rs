//! What people and API clients do with remediations.

use nightmend_core::{
    Act, ITSELF, Job, JobId, Lane, NewJob, PlacedRemediation, ProjectId, Remediation,
    RemediationId, RemediationStatus, RepairRequest, Repository, Subject,
};

use crate::db::Db;
use crate::{Result, Store, StoreError, StoredRemediation, jobs};

fn subject(job: &Job) -> Option<RemediationId> {
    match job.repair_request()?.subject {
        Subject::Remediation { id, .. } => Some(id),
        Subject::Defect { .. } => None,
    }
}

impl Store {
    /// With `replace`, they take the place of the posted ones that are still pending.
    pub async fn post(
        &self,
        project: &ProjectId,
        new: &[(Repository, Remediation)],
        replace: bool,
    ) -> Result<Vec<StoredRemediation>> {
        let (mut db, mut stored) = (self.transaction().await?, Vec::new());
        // The project's row is the lock, so that of two batches one is left.
        db.lock_policy(project).await?;
        if replace {
            db.delete_posted(project, "status = $2", RemediationStatus::Pending.as_str()).await?;
        }
        for (repository, remediation) in new {
            let repository = db.add_repository(repository).await?;
            db.insert_remediations(&repository, &[remediation]).await?;
            stored.push(db.stored_remediation(&remediation.id, "").await?);
        }
        let action = if replace { "remediation.batch" } else { "remediation.post" };
        db.audit(
            project,
            action,
            nightmend_core::text::first_few(new.iter().map(|(_, one)| one.id.as_str()), 3),
        )
        .await?;
        db.commit().await.map(|()| stored)
    }

    /// `change` gets the record as it is under the lock, and gives what its history is to say.
    pub async fn revise(
        &self,
        id: &RemediationId,
        change: impl FnOnce(&mut Remediation) -> Result<Option<String>, String>,
    ) -> Result<StoredRemediation> {
        let mut db = self.transaction().await?;
        let StoredRemediation {
            project, placed: PlacedRemediation { mut remediation, .. }, ..
        } = db.stored_remediation(id, "{for_update}").await?;
        let was = remediation.progress.status;
        let note = change(&mut remediation).map_err(StoreError::BadChange)?;
        db.update_remediation(&remediation, was, note).await?;
        db.audit(&project, "remediation.change", id).await?;
        let revised = db.stored_remediation(id, "").await?;
        db.commit().await.map(|()| revised)
    }

    pub async fn delete_posted(&self, project: &ProjectId, id: &RemediationId) -> Result<()> {
        let mut db = self.transaction().await?;
        db.delete_posted(project, "id = $2", id.as_str()).await?;
        db.audit(project, "remediation.delete", id).await?;
        db.commit().await
    }

    /// In the name of whoever the store acts for.
    pub async fn act_on(
        &self,
        project: &ProjectId,
        prefix: &str,
        act: &Act,
    ) -> Result<PlacedRemediation> {
        let mut db = self.transaction().await?;
        if matches!(act, Act::Dismiss { .. } | Act::AcceptRisk { .. }) {
            // Candidates are locked before remediations, as in a decision.
            let placed = db.placed_remediation(project, prefix, "").await?;
            db.withdraw_fixes_of(&placed.repository, &placed.remediation.id).await?;
        }
        let mut placed = db.placed_remediation(project, prefix, "{for_update}").await?;
        let (remediation, actor) =
            (&mut placed.remediation, db.actor.as_deref().unwrap_or(ITSELF).to_owned());
        let was = remediation.progress.status;
        let note = remediation.act(act, &actor)?;
        if matches!(act, Act::Reopen { .. }) {
            let is_posted = remediation.posted.is_some();
            remediation
                .derive_status(&db.live_fixes(project, &placed.repository, is_posted).await?);
            db.forget_refusals_of(&placed.repository, &remediation.id).await?;
        }
        db.update_remediation(remediation, was, Some(note)).await?;
        db.audit(project, &format!("remediation.{}", act.name()), &remediation.id).await?;
        db.commit().await.map(|()| placed)
    }

    /// Returns the job, which is the one already under way if there is one.
    pub async fn begin_fix(&self, repository: &Repository, id: &RemediationId) -> Result<JobId> {
        let mut db = self.transaction().await?;
        let mut remediation = db.stored_remediation(id, "{for_update}").await?.placed.remediation;
        if let Some(job) = db.fix_under_way(repository, id).await? {
            return Ok(job);
        } else if !remediation.is_open() {
            return Err(StoreError::Conflict("it is resolved or dismissed; reopen it first"));
        }
        let subject = Subject::Remediation { id: id.clone(), retry: true };
        let request = RepairRequest { plain_first: true, ..RepairRequest::new(subject) };
        let job = db.enqueue(&NewJob::repair(repository, &request, Lane::Interactive)).await?;
        let was = remediation.progress.status;
        remediation.progress.agent_notes.clear();
        remediation.start_fix(&job);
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
}

impl Db {
    async fn delete_posted(&mut self, project: &ProjectId, which: &str, value: &str) -> Result<()> {
        let sql = format!(
            "DELETE FROM remediations WHERE project_id = $1 AND is_posted = 1 AND {which} RETURNING repository_id"
        );
        for row in self.rows(&sql, args![project, value]).await? {
            self.changed.insert((project.clone(), row.id("repository_id")?));
        }
        Ok(())
    }

    async fn fix_under_way(
        &mut self,
        repository: &Repository,
        id: &RemediationId,
    ) -> Result<Option<JobId>> {
        let sql = "SELECT * FROM jobs WHERE repository_id = $1 AND finished_at IS NULL ORDER BY id";
        let unfinished = self.read_rows(sql, args![&repository.id], jobs::read).await?;
        Ok(unfinished.into_iter().find(|job| subject(job).as_ref() == Some(id)).map(|job| job.id))
    }

    pub(crate) async fn release_subject(&mut self, job: &Job) -> Result<()> {
        let note = |one: &mut Remediation| one.note_job_end(&job.id, job.error.as_deref());
        self.change_remediations(subject(job).as_slice(), note).await
    }
}
