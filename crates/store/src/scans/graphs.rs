//! The evidence graph, its collections, and the findings that it hands on to repositories.

use std::collections::{BTreeMap, HashMap};

use nightmend_core::graph::{Collection, Collections, Graph, GraphSource, Intel};
use nightmend_core::{
    Finding, Fingerprint, JobId, Lane, Lease, Problem, ProjectId, Repository, RepositoryId,
};
use serde_json::Value;

use crate::db::{Db, json};
use crate::{Pulled, Result, Store};

/// The source under which a repository has its share of the graph's findings.
const GRAPH_SOURCE: &str = "@graph";

pub struct GraphRecord<'a> {
    pub project: &'a ProjectId,
    pub collected: &'a BTreeMap<GraphSource, Collections>,
    pub intel: &'a Intel,
    pub shares: BTreeMap<RepositoryId, Vec<Finding>>,
    /// The same, by each finding.
    pub homes: HashMap<Fingerprint, RepositoryId>,
    /// Why the shares may lack something.
    pub problem: Option<Problem>,
    pub lane: Lane,
}

impl Store {
    /// The place of the evidence that is no repository's. From now on the schedules triage it too.
    pub async fn add_graph(&self, project: &ProjectId) -> Result<Repository> {
        self.connection().await?.add_graph(project).await
    }

    /// Takes the place of the source's earlier part of the graph. With no change, there is no job.
    pub async fn load_graph(
        &self,
        project: &ProjectId,
        source: &str,
        graph: &Graph,
    ) -> Result<Option<JobId>> {
        let mut db = self.transaction().await?;
        let sql = "INSERT INTO graphs (project_id, source, document) VALUES ($1, $2, $3)
                   ON CONFLICT (project_id, source) DO UPDATE SET document = excluded.document WHERE graphs.document <> excluded.document";
        if db.rows_changed(sql, args![project, source, json(graph)]).await? == 0 {
            return Ok(None);
        }
        db.audit(project, "graph.load", source).await?;
        let place = db.add_graph(project).await?;
        let job = db.enqueue_retriage(&place, Lane::Interactive).await?;
        db.commit().await.map(|()| job)
    }

    /// The parts that were loaded, and the imported findings on running sites and machines.
    pub async fn graph(&self, project: &ProjectId) -> Result<(Graph, Vec<Finding>)> {
        let (mut db, mut graph) = (self.connection().await?, Graph::default());
        for row in db.rows("SELECT * FROM graphs WHERE project_id = $1", args![project]).await? {
            graph.absorb(&row.get::<String>("source")?, row.json("document")?);
        }
        let sql = "SELECT document FROM imports WHERE project_id = $1 AND is_live = 1 ORDER BY repository_id, source";
        Ok((graph, db.documents::<Vec<Finding>>(sql, args![project]).await?.concat()))
    }

    /// As the graph's newest triage read them: from one source, or from both.
    pub async fn collection(
        &self,
        project: &ProjectId,
        name: Collection,
        source: Option<GraphSource>,
    ) -> Result<Vec<Value>> {
        let sql = "SELECT document FROM collections WHERE project_id = $1 AND name = $2 AND source = COALESCE($3, source) ORDER BY source";
        let args = args![project, name.as_str(), source.map(GraphSource::as_str)];
        Ok(self.connection().await?.documents::<Vec<Value>>(sql, args).await?.concat())
    }

    pub async fn intel(&self, project: &ProjectId) -> Result<Intel> {
        let sql = "SELECT intel AS document FROM projects WHERE id = $1";
        Ok(self.document::<Option<Intel>>(sql, args![project]).await?.flatten().unwrap_or_default())
    }

    /// Stores what was collected, and has each repository whose share changed take it in.
    pub async fn share_graph(&self, lease: &Lease, record: GraphRecord<'_>) -> Result<()> {
        let GraphRecord { homes, project, collected, intel, mut shares, problem, lane } = record;
        let mut db = self.fenced(lease).await?;
        db.execute("DELETE FROM collections WHERE project_id = $1", args![project]).await?;
        for (source, collections) in collected {
            let rows = collections
                .iter()
                .map(|(name, rows)| args![project, name.as_str(), source.as_str(), json(rows)])
                .collect();
            db.insert_all("collections (project_id, name, source, document)", rows).await?;
        }
        for row in db
            .rows(
                "SELECT repository_id FROM imports WHERE project_id = $1 AND source = $2",
                args![project, GRAPH_SOURCE],
            )
            .await?
        {
            shares.entry(row.id("repository_id")?).or_default();
        }
        db.move_remediations(&Repository::graph_of(project), &homes).await?;
        for (id, findings) in shares {
            let repository = db.repository(project, &id).await?;
            let pulled = Pulled { findings: Some(findings), problem: problem.clone() };
            let is_scheduled =
                db.count("repositories WHERE id = $1 AND enrolled = 1", args![&id]).await? > 0;
            if db.put_pulled(&repository, GRAPH_SOURCE, &pulled).await? && is_scheduled {
                db.enqueue_retriage(&repository, lane).await?;
            }
        }
        db.execute("UPDATE projects SET intel = $2 WHERE id = $1", args![project, json(intel)])
            .await?;
        db.commit().await
    }
}

impl Db {
    pub(crate) async fn add_graph(&mut self, project: &ProjectId) -> Result<Repository> {
        let place = self.add_repository(&Repository::graph_of(project)).await?;
        self.execute("UPDATE repositories SET enrolled = 1 WHERE id = $1", args![&place.id])
            .await?;
        Ok(place)
    }
}
