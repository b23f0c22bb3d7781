//! The newest report of each source, which every triage of its repository takes in.

use std::collections::BTreeSet;

use nightmend_core::digest::sha256;
use nightmend_core::time::Millis;
use nightmend_core::{
    Finding, Hides, ImportedReport, Imports, JobId, Lane, Lease, NewJob, Problem, Repository,
    TargetKind, Triage,
};

use crate::db::{Db, Row, json};
use crate::{Result, Store};

/// What came of asking a source.
pub struct Pulled {
    /// `None` leaves what it said before.
    pub findings: Option<Vec<Finding>>,
    pub problem: Option<Problem>,
}

/// What came of importing a report.
#[derive(Default)]
pub struct ImportResult {
    /// False for the very report that the source gave last.
    pub changed: bool,
    /// How many findings the source had before.
    pub replaced: usize,
    /// How many of those stay, since the report does not show them to be gone.
    pub kept: usize,
    pub problem: Option<Problem>,
    pub job: Option<JobId>,
}

impl Store {
    /// Takes the place of the source's earlier report, as far as it looked. A triage takes it in, if
    /// that is `wanted`. The same report again does nothing at all.
    pub async fn import(
        &self,
        repository: &Repository,
        source: &str,
        report: &ImportedReport,
        wanted: bool,
    ) -> Result<ImportResult> {
        let mut db = self.transaction().await?;
        if repository.target.kind == TargetKind::Graph {
            db.add_graph(&repository.project).await?;
        }
        let earlier = db.last_findings(repository, source).await?;
        let (replaced, kept) = (earlier.len(), report.leaves_open(earlier));
        let problem = report.problem(source, kept.len());
        let findings = Vec::from_iter(report.findings.iter().chain(&kept));
        let is_live = findings.iter().any(|finding| finding.live().is_some());
        let sql = "INSERT INTO imports (repository_id, source, project_id, sha256, document, problem, is_live, imported_at) VALUES ($1, $2, $3, $4, $5, $6, $7, {now})
                   ON CONFLICT (repository_id, source) DO UPDATE SET sha256 = excluded.sha256, document = excluded.document, problem = excluded.problem,
                       is_live = excluded.is_live, imported_at = excluded.imported_at WHERE imports.sha256 <> excluded.sha256";
        let Repository { id, project, target, .. } = repository;
        let row =
            args![id, source, project, &report.sha256, json(&findings), json(&problem), is_live];
        let intake =
            ImportResult { replaced, kept: kept.len(), problem, ..ImportResult::default() };
        if db.rows_changed(sql, row).await? == 0 {
            return Ok(intake);
        }
        db.audit(project, "report.import", format!("{} {source}", target.location)).await?;
        let job =
            if wanted { db.enqueue_retriage(repository, Lane::Interactive).await? } else { None };
        db.commit().await.map(|()| ImportResult { changed: true, job, ..intake })
    }

    pub async fn note_pulled(
        &self,
        lease: &Lease,
        repository: &Repository,
        source: &str,
        pulled: &Pulled,
    ) -> Result<()> {
        let mut db = self.fenced(lease).await?;
        db.put_pulled(repository, source, pulled).await?;
        db.commit().await
    }

    /// But for the sources that are `passed_over`.
    pub async fn imports(&self, repository: &Repository, passed_over: &[&str]) -> Result<Imports> {
        let (sql, mut imports) =
            ("SELECT * FROM imports WHERE repository_id = $1 ORDER BY source", Imports::default());
        let read = |row: Row| {
            let (source, mut findings) = (row.get::<String>("source")?, dated_findings(&row)?);
            if passed_over.contains(&source.as_str()) {
                let scanners =
                    BTreeSet::from_iter(findings.into_iter().filter_map(|one| one.scanner));
                imports.problems.extend(scanners.into_iter().map(|name| {
                    let message =
                        format!("{source} is no longer asked, so what {name} found stays open");
                    Problem::unchecked("", message).hiding(Hides::Scanner(name))
                }));
            } else {
                imports.findings.append(&mut findings);
                // The source's last findings stand, so none is hidden.
                let problem = row.json::<Option<Problem>>("problem")?;
                imports.problems.extend(problem.map(|problem| problem.hiding(Hides::Nothing)));
            }
            Ok(())
        };
        self.connection().await?.each_row(sql, args![&repository.id], read).await?;
        Ok(imports)
    }
}

/// A finding that a later report left open keeps the date of its own.
fn dated_findings(row: &Row) -> Result<Vec<Finding>> {
    let (mut findings, at): (Vec<Finding>, Option<Millis>) =
        (row.json("document")?, row.get("imported_at")?);
    for origin in findings.iter_mut().flat_map(|finding| &mut finding.imported) {
        origin.reported_at = origin.reported_at.or(at);
    }
    Ok(findings)
}

impl Db {
    async fn last_findings(
        &mut self,
        repository: &Repository,
        source: &str,
    ) -> Result<Vec<Finding>> {
        let sql = "SELECT document, imported_at FROM imports WHERE repository_id = $1 AND source = $2 {for_update}";
        let row = self.row(sql, args![&repository.id, source]).await?;
        row.as_ref().map_or(Ok(Vec::new()), dated_findings)
    }

    /// Returns whether anything changed.
    pub(crate) async fn put_pulled(
        &mut self,
        repository: &Repository,
        source: &str,
        pulled: &Pulled,
    ) -> Result<bool> {
        let (findings, problem) =
            (json(&pulled.findings.as_deref().unwrap_or_default()), json(&pulled.problem));
        let change = match pulled.findings {
            Some(_) => {
                ", sha256 = excluded.sha256, document = excluded.document WHERE imports.sha256 <> excluded.sha256 OR"
            }
            None => " WHERE",
        };
        let sql = format!(
            "INSERT INTO imports (repository_id, source, project_id, sha256, document, problem) VALUES ($1, $2, $3, $4, $5, $6)
             ON CONFLICT (repository_id, source) DO UPDATE SET problem = excluded.problem{change} imports.problem <> excluded.problem"
        );
        let Repository { id, project, .. } = repository;
        let row = args![id, source, project, sha256(&findings), findings, problem];
        Ok(self.rows_changed(&sql, row).await? > 0)
    }

    /// Enqueues a triage that needs no fetch, unless no worker could read the repository.
    pub(crate) async fn enqueue_retriage(
        &mut self,
        repository: &Repository,
        lane: Lane,
    ) -> Result<Option<JobId>> {
        if repository.target.kind == TargetKind::Folder {
            return Ok(None);
        }
        self.enqueue(&NewJob::triage(repository, &Triage::FROM_STORED, lane)).await.map(Some)
    }
}
