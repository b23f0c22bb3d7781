//! The newest report of each source, which every triage of its repository takes in.

use nightmend_core::digest::sha256;
use nightmend_core::finding::{Finding, Problem};
use nightmend_core::ids::JobId;
use nightmend_core::import::{ImportedReport, Imports};
use nightmend_core::job::{Lane, Lease, NewJob, Triage};
use nightmend_core::target::{Repository, TargetKind};
use nightmend_core::time::Millis;

use crate::db::Db;
use crate::values::json;
use crate::{Result, Store};

/// What came of asking a source.
pub struct Pulled {
    /// `None` leaves what it said before.
    pub findings: Option<Vec<Finding>>,
    pub problem: Option<Problem>,
}

impl Store {
    /// Takes the place of the source's earlier report. Returns whether anything changed, and the
    /// triage that takes it in, if that is `wanted`. The same report again does nothing at all.
    pub async fn import(
        &self,
        repository: &Repository,
        source: &str,
        report: &ImportedReport,
        wanted: bool,
    ) -> Result<(bool, Option<JobId>)> {
        let (mut db, is_live) = (
            self.transaction().await?,
            report.findings.iter().any(|finding| finding.live().is_some()),
        );
        if repository.target.kind == TargetKind::Graph {
            db.add_graph(&repository.project).await?;
        }
        let sql = "INSERT INTO imports (repository_id, source, project_id, sha256, document, is_live, imported_at) VALUES ($1, $2, $3, $4, $5, $6, {now})
                   ON CONFLICT (repository_id, source) DO UPDATE SET sha256 = excluded.sha256, document = excluded.document,
                       is_live = excluded.is_live, imported_at = excluded.imported_at WHERE imports.sha256 <> excluded.sha256";
        if db
            .execute(
                sql,
                args![
                    &repository.id,
                    source,
                    &repository.project,
                    &report.sha256,
                    json(&report.findings),
                    is_live
                ],
            )
            .await?
            == 0
        {
            return Ok((false, None));
        }
        db.audit(
            &repository.project,
            "report.import",
            format!("{} {source}", repository.target.location),
        )
        .await?;
        let job = if wanted { db.take_in(repository, Lane::Interactive).await? } else { None };
        db.commit().await.map(|()| (true, job))
    }

    /// How many findings the source's last report had.
    pub async fn imported_count(&self, repository: &Repository, source: &str) -> Result<usize> {
        let sql = "SELECT document FROM imports WHERE repository_id = $1 AND source = $2";
        let found = self
            .connection()
            .await?
            .documents::<Vec<serde::de::IgnoredAny>>(sql, args![&repository.id, source])
            .await?;
        Ok(found.first().map_or(0, Vec::len))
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
        let read = |row: crate::values::Row| {
            if !passed_over.contains(&row.get::<String>("source")?.as_str()) {
                let (mut findings, at): (Vec<Finding>, Option<Millis>) =
                    (row.json("document")?, row.get("imported_at")?);
                findings
                    .iter_mut()
                    .flat_map(|finding| &mut finding.imported)
                    .for_each(|origin| origin.reported_at = at);
                imports.findings.append(&mut findings);
                imports.problems.extend(row.json::<Option<Problem>>("problem")?);
            }
            Ok(())
        };
        self.connection().await?.each_row(sql, args![&repository.id], read).await?;
        Ok(imports)
    }
}

impl Db {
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
        Ok(self
            .execute(
                &sql,
                args![
                    &repository.id,
                    source,
                    &repository.project,
                    sha256(&findings),
                    findings,
                    problem
                ],
            )
            .await?
            > 0)
    }

    /// Enqueues a triage that needs no fetch, unless no worker could read the repository.
    pub(crate) async fn take_in(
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
