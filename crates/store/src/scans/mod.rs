//! What a triage stores: the scan, the inventory, the findings, and the work that follows.

mod affected;
mod exposure;
mod graphs;
mod holds;
mod imports;
mod inventories;
mod shared_files;

use std::collections::{HashMap, HashSet};

use nightmend_core::digest::sha256;
use nightmend_core::hold::Hold;
use nightmend_core::time::{self, Millis};
use nightmend_core::{
    Analysis, Base, Event, Finding, Fingerprint, JobId, Lane, Lease, NewJob, Problem, ProjectId,
    Question, Remediation, Repository, RepositoryId, Scan, ScanStatus, Severity,
};
use serde::{Deserialize, Serialize};

use crate::db::{Db, Listing, ROWS_AT_ONCE, any_of, json};
use crate::{Finished, Page, Paging, Result, Store, Tallies};
pub use exposure::{Advisories, BadQuery, Query};
pub use graphs::GraphRecord;
pub use imports::{ImportResult, Pulled};
pub use shared_files::SharedFile;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct ScanSummary {
    pub base: Base,
    pub status: ScanStatus,
    pub problems: Vec<Problem>,
    /// The slots that had work, whether it was queued or already done.
    pub slots: Vec<String>,
    pub holds: Vec<Hold>,
    pub files: usize,
    pub analysis: Analysis,
    pub at: Millis,
}

pub struct TriageRecord<'a> {
    pub repository: &'a Repository,
    pub base: &'a Base,
    pub scan: &'a Scan,
    pub remediations: &'a [Remediation],
    pub analysis: Analysis,
    /// Forget rejections.
    pub retry: bool,
    pub slots: Vec<String>,
    pub fixes: Vec<NewJob>,
    pub event: Event,
    /// `None` if the stored one stands.
    pub survey: Option<Vec<u8>>,
    /// What to ask about the holds. Unless it is asked already, the job parks on it.
    pub question: Option<Question>,
}

impl Store {
    /// Stores a triage, enqueues its fixes and ends its job, all or nothing.
    pub async fn complete_triage(
        &self,
        lease: &Lease,
        record: TriageRecord<'_>,
    ) -> Result<Finished> {
        let TriageRecord { repository, scan, .. } = record;
        let mut db = self.fenced(lease).await?;
        let summary = ScanSummary {
            base: record.base.clone(),
            status: scan.status(),
            problems: scan.problems.clone(),
            slots: record.slots,
            holds: scan.holds.clone(),
            files: scan.files,
            analysis: record.analysis,
            at: time::now(),
        };
        db.store_scan(repository, &summary, scan).await?;
        if let Some(survey) = &record.survey {
            db.put_survey(repository, survey).await?;
        }
        let unseen = db.store_findings(repository, scan).await?;
        if scan.retires_candidates(&unseen) {
            db.retire_candidates(repository, &summary.slots).await?;
        }
        db.store_remediations(repository, record.remediations, scan, &unseen, record.retry).await?;
        let mut jobs: Vec<JobId> = Vec::new();
        for fix in &record.fixes {
            jobs.push(db.enqueue(fix).await?);
        }
        db.sync_if_published(repository, Lane::Batch).await?;
        db.append_event(&lease.job, &record.event).await?;
        if db.needs_asking(repository, &scan.holds).await?
            && let Some(question) = &record.question
        {
            return db.finish_parked(lease, question).await;
        }
        db.finish(lease, &serde_json::json!({"status": summary.status, "jobs": jobs})).await
    }

    pub async fn scan_summary(&self, repository: &Repository) -> Result<Option<ScanSummary>> {
        let sql = "SELECT document FROM scans WHERE repository_id = $1";
        self.document(sql, args![&repository.id]).await
    }

    /// The findings that the newest scan saw.
    pub async fn findings(&self, repository: &Repository) -> Result<Vec<Finding>> {
        let sql = "SELECT document FROM findings WHERE repository_id = $1 AND state = 'seen' ORDER BY fingerprint";
        self.documents(sql, args![&repository.id]).await
    }

    /// Those of them that no scan has proved gone.
    pub async fn unclosed_findings(
        &self,
        repository: &Repository,
        among: &[Fingerprint],
    ) -> Result<Vec<Finding>> {
        self.connection().await?.unclosed_findings(&repository.id, among).await
    }

    /// The findings that the newest scans saw, each with its repository.
    pub async fn project_findings(
        &self,
        project: &ProjectId,
        repository: Option<&RepositoryId>,
        severity: Option<Severity>,
        paging: &Paging,
    ) -> Result<Page<(RepositoryId, Finding)>> {
        let sql = "SELECT * FROM findings WHERE project_id = $1 AND state = 'seen'";
        Listing::new(sql, args![project], &["repository_id", "fingerprint"])
            .narrow("repository_id", repository)
            .narrow("severity", severity.map(Severity::as_str))
            .page(self, paging, |row| Ok((row.id("repository_id")?, row.json("document")?)))
            .await
    }
}

impl Db {
    pub(crate) async fn unclosed_findings(
        &mut self,
        repository: &RepositoryId,
        among: &[Fingerprint],
    ) -> Result<Vec<Finding>> {
        let mut found = Vec::new();
        for some in among.chunks(512) {
            let mut args = args![repository];
            let these = any_of("fingerprint", some, &mut args);
            let sql = format!(
                "SELECT document FROM findings WHERE repository_id = $1 AND state <> 'closed' AND {these}"
            );
            found.extend(self.documents::<Finding>(&sql, args).await?);
        }
        Ok(found)
    }

    async fn store_scan(
        &mut self,
        repository: &Repository,
        summary: &ScanSummary,
        scan: &Scan,
    ) -> Result<()> {
        let Repository { id, project, .. } = repository;
        let (packages, counted) = (&scan.packages, Tallies::of_findings(&scan.findings));
        let inventory = sha256(json(packages));
        self.changed.insert((project.clone(), id.clone()));
        let sql =
            "SELECT repository_id FROM scans WHERE repository_id = $1 AND inventory_sha256 = $2";
        if !self.exists(sql, args![id, &inventory]).await? {
            self.replace_packages(repository, packages).await?;
        }
        let sql = "INSERT INTO scans (repository_id, project_id, status, inventory_sha256, document, findings, scanned_at)
                   VALUES ($1, $2, $3, $4, $5, $6, {now})
                   ON CONFLICT (repository_id) DO UPDATE SET status = excluded.status, document = excluded.document,
                       inventory_sha256 = excluded.inventory_sha256, findings = excluded.findings, scanned_at = excluded.scanned_at";
        self.execute(
            sql,
            args![id, project, summary.status.as_str(), inventory, json(summary), json(&counted)],
        )
        .await
    }

    /// Writes only what changed. Returns the findings that the scan lacks, and yet does not close.
    async fn store_findings(
        &mut self,
        repository: &Repository,
        scan: &Scan,
    ) -> Result<HashSet<Fingerprint>> {
        let Repository { id, project, .. } = repository;
        let mut fresh: HashMap<&str, &Finding> =
            scan.findings.iter().map(|finding| (finding.fingerprint.as_str(), finding)).collect();
        let (mut closed, mut unseen) = (Vec::new(), Vec::new());
        let sql = "SELECT fingerprint, state, document FROM findings WHERE repository_id = $1 AND state <> 'closed'";
        self.each_row(sql, args![id], |row| {
            let fingerprint: String = row.get("fingerprint")?;
            match fresh.get(fingerprint.as_str()) {
                Some(now)
                    if row.get::<String>("state")? == "seen"
                        && json(now) == row.get::<String>("document")? =>
                {
                    _ = fresh.remove(fingerprint.as_str())
                }
                Some(_) => {}
                None if scan.closes(&row.json("document")?) => {
                    closed.push(Fingerprint::from(fingerprint))
                }
                None => unseen.push(Fingerprint::from(fingerprint)),
            }
            Ok(())
        })
        .await?;
        let mut fresh = Vec::from_iter(fresh.into_values());
        fresh.sort_by_key(|finding| &finding.fingerprint);
        for some in fresh.chunks(ROWS_AT_ONCE) {
            let rows = some.iter().map(|one| {
                let (fingerprint, severity) = (&one.fingerprint, one.severity.as_str());
                args![id, fingerprint, project, "seen", severity, json(one), time::now()]
            });
            let into = "findings (repository_id, fingerprint, project_id, state, severity, document, first_seen_at)";
            let again = "ON CONFLICT (repository_id, fingerprint) DO UPDATE SET state = 'seen', closed_at = NULL,
                             severity = excluded.severity, document = excluded.document";
            self.upsert_all(into, rows.collect(), again).await?;
        }
        for (fingerprints, change) in
            [(&closed, "state = 'closed', closed_at = {now}"), (&unseen, "state = 'unseen'")]
        {
            for some in fingerprints.chunks(ROWS_AT_ONCE) {
                let mut args = args![id];
                let these = any_of("fingerprint", some, &mut args);
                self.execute(
                    &format!("UPDATE findings SET {change} WHERE repository_id = $1 AND {these}"),
                    args,
                )
                .await?;
            }
        }
        Ok(unseen.into_iter().collect())
    }
}
