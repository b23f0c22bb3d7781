//! Remediations as CypherFix's API has them, and those that come in through it.

use nightmend_core::finding::Severity;
use nightmend_core::ids::{ProjectId, RemediationId};
use nightmend_core::remediation::{PlacedRemediation, Remediation, RemediationStatus};
use nightmend_core::target::Repository;
use nightmend_core::time::Millis;

use crate::db::Db;
use crate::paging::Listing;
use crate::values::Row;
use crate::work::{PLACED, placed};
use crate::{Page, Paging, Result, Store, StoreError};

pub struct Dated {
    pub project: ProjectId,
    pub placed: PlacedRemediation,
    pub created_at: Millis,
    pub updated_at: Millis,
}

#[derive(Debug, Clone, Copy)]
pub enum RecordOrder {
    Priority,
    Severity,
    Status,
    Created,
    Updated,
}

pub struct RecordFilter {
    /// With none, all.
    pub status: Option<RemediationStatus>,
    pub severity: Option<Severity>,
    pub order: RecordOrder,
    pub descending: bool,
}

impl Store {
    pub async fn records(
        &self,
        project: &ProjectId,
        filter: &RecordFilter,
        paging: &Paging,
    ) -> Result<Page<Dated>> {
        let keys: &[&str] = match filter.order {
            RecordOrder::Priority => &["standing", "id"],
            RecordOrder::Severity => &["severity", "standing", "id"],
            RecordOrder::Status => &["status", "standing", "id"],
            RecordOrder::Created => &["created_at", "id"],
            RecordOrder::Updated => &["updated_at", "id"],
        };
        let listing =
            Listing::new(&format!("{PLACED} WHERE project_id = $1"), args![project], keys)
                .narrow("status", filter.status.map(RemediationStatus::as_str))
                .narrow("severity", filter.severity.map(Severity::as_str));
        (if filter.descending { listing.descending() } else { listing })
            .page(self, paging, dated)
            .await
    }

    /// In whichever project. The caller checks that it is theirs.
    pub async fn record(&self, id: &RemediationId) -> Result<Dated> {
        self.connection().await?.record(id, "").await
    }

    /// With `replace`, they take the place of the posted ones that are still pending.
    pub async fn post(
        &self,
        project: &ProjectId,
        new: &[(Repository, Remediation)],
        replace: bool,
    ) -> Result<Vec<Dated>> {
        let (mut db, mut stored) = (self.transaction().await?, Vec::new());
        // The project's row is the lock, so that of two batches one is left.
        db.lock_policy(project).await?;
        if replace {
            db.delete_posted(project, "status = $2", RemediationStatus::Pending.as_str()).await?;
        }
        for (repository, remediation) in new {
            let repository = db.add_repository(repository).await?;
            db.insert_remediations(&repository, &[remediation]).await?;
            stored.push(db.record(&remediation.id, "").await?);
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
    ) -> Result<Dated> {
        let mut db = self.transaction().await?;
        let Dated { project, placed: PlacedRemediation { mut remediation, .. }, .. } =
            db.record(id, "{for_update}").await?;
        let was = remediation.progress.status;
        let note = change(&mut remediation).map_err(StoreError::BadChange)?;
        db.update_remediation(&remediation, was, note).await?;
        db.audit(&project, "remediation.change", id).await?;
        let revised = db.record(id, "").await?;
        db.commit().await.map(|()| revised)
    }

    pub async fn delete_posted(&self, project: &ProjectId, id: &RemediationId) -> Result<()> {
        let mut db = self.transaction().await?;
        db.delete_posted(project, "id = $2", id.as_str()).await?;
        db.audit(project, "remediation.delete", id).await?;
        db.commit().await
    }
}

impl Db {
    pub(crate) async fn record(&mut self, id: &RemediationId, lock: &str) -> Result<Dated> {
        let row = self.row(&format!("{PLACED} WHERE id = $1 {lock}"), args![id]).await?;
        dated(&row.ok_or_else(|| StoreError::not_found("remediation", id))?)
    }

    async fn delete_posted(&mut self, project: &ProjectId, which: &str, value: &str) -> Result<()> {
        let sql = format!(
            "DELETE FROM remediations WHERE project_id = $1 AND is_posted = 1 AND {which} RETURNING repository_id"
        );
        for row in self.rows(&sql, args![project, value]).await? {
            self.changed.insert((project.clone(), row.id("repository_id")?));
        }
        Ok(())
    }
}

fn dated(row: &Row) -> Result<Dated> {
    Ok(Dated {
        project: row.id("project_id")?,
        placed: placed(row)?,
        created_at: row.get("created_at")?,
        updated_at: row.get("updated_at")?,
    })
}
