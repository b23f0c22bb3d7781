//! Remediations keep their ids and progress from one triage to the next.

use std::collections::{HashMap, HashSet};

use nightmend_core::ids::{Fingerprint, ProjectId, RemediationId};
use nightmend_core::remediation::{PrStatus, Remediation, RemediationStatus, rank};
use nightmend_core::target::Repository;

use crate::db::Db;
use crate::values::{any_of, json};
use crate::{Result, Store, StoreError};

impl Store {
    /// A repository's remediations that are not resolved, most urgent first.
    pub async fn remediations(&self, repository: &Repository) -> Result<Vec<Remediation>> {
        let sql =
            "SELECT document FROM remediations WHERE repository_id = $1 AND status <> 'resolved'";
        let mut remediations =
            self.connection().await?.documents(sql, args![&repository.id]).await?;
        rank(&mut remediations);
        Ok(remediations)
    }

    pub async fn remediation(
        &self,
        project: &ProjectId,
        id: &RemediationId,
    ) -> Result<Remediation> {
        let sql = "SELECT document FROM remediations WHERE project_id = $1 AND id = $2";
        let found = self.connection().await?.documents(sql, args![project, id]).await?.pop();
        found.ok_or_else(|| StoreError::not_found("remediation", id))
    }
}

impl Db {
    pub(crate) async fn store_remediations(
        &mut self,
        repository: &Repository,
        current: &[Remediation],
        open: &HashSet<Fingerprint>,
        retry: bool,
    ) -> Result<()> {
        let sql =
            "SELECT document FROM remediations WHERE repository_id = $1 ORDER BY id {for_update}";
        let earlier: Vec<Remediation> = self.documents(sql, args![&repository.id]).await?;
        let mut earlier: HashMap<_, _> = earlier.into_iter().map(|r| (r.id.clone(), r)).collect();
        for remediation in current {
            let mut remediation = remediation.clone();
            if let Some(old) = earlier.remove(&remediation.id) {
                remediation.carry_over(&old, retry);
                if remediation != old {
                    self.update_remediation(&remediation).await?;
                }
                continue;
            }
            let sql = "INSERT INTO remediations (id, status, severity, priority, document, project_id,
                           repository_id, created_at, updated_at) VALUES ($1, $2, $3, $4, $5, $6, $7, {now}, {now})";
            self.execute(
                sql,
                [columns(&remediation), args![&repository.project, &repository.id]].concat(),
            )
            .await?;
        }
        for mut gone in earlier.into_values() {
            let still_open = gone.findings.iter().any(|finding| open.contains(finding));
            // A fix that was reverted stays refused, though a scan from before the revert lacks its findings.
            let reverted = (gone.progress.status, gone.progress.pr_status)
                == (RemediationStatus::Dismissed, PrStatus::Merged);
            if !still_open && !reverted && gone.progress.status != RemediationStatus::Resolved {
                gone.progress.status = RemediationStatus::Resolved;
                self.update_remediation(&gone).await?;
            }
        }
        Ok(())
    }

    pub(crate) async fn any_dismissed(&mut self, ids: &[RemediationId]) -> Result<bool> {
        let mut args = args![];
        let sql = format!(
            "SELECT id FROM remediations WHERE status = 'dismissed' AND {}",
            any_of("id", ids, &mut args)
        );
        Ok(self.row(&sql, args).await?.is_some())
    }

    /// Changes each of these remediations that exists.
    pub(crate) async fn change_remediations(
        &mut self,
        ids: &[RemediationId],
        change: impl Fn(&mut Remediation),
    ) -> Result<()> {
        // Always locked in the same order, so that two transactions cannot deadlock.
        let mut ids = ids.to_vec();
        ids.sort();
        for id in &ids {
            let sql = "SELECT document FROM remediations WHERE id = $1 {for_update}";
            if let Some(mut remediation) = self.documents(sql, args![id]).await?.pop() {
                change(&mut remediation);
                self.update_remediation(&remediation).await?;
            }
        }
        Ok(())
    }

    async fn update_remediation(&mut self, remediation: &Remediation) -> Result<()> {
        let sql =
            "UPDATE remediations SET status = $2, severity = $3, priority = $4, document = $5,
                       updated_at = {now} WHERE id = $1";
        self.execute(sql, columns(remediation)).await.map(drop)
    }
}

fn columns(remediation: &Remediation) -> Vec<crate::values::Arg> {
    let Remediation { id, progress, severity, priority, .. } = remediation;
    args![id, progress.status.as_str(), severity.as_str(), *priority, json(remediation)]
}
