//! Projects and their repositories.

use nightmend_core::ids::{ProjectId, RepositoryId};
use nightmend_core::target::{Repository, Target};

use crate::db::Row;
use crate::{Result, Store, StoreError};

impl Store {
    pub async fn add_project(&self, project: &ProjectId) -> Result<()> {
        let sql = "INSERT INTO projects (id, created_at) VALUES ($1, {now}) ON CONFLICT DO NOTHING";
        self.connection().await?.execute(sql, args![project]).await.map(drop)
    }

    /// Adding a repository twice changes nothing.
    pub async fn add_repository(&self, repository: &Repository) -> Result<()> {
        let sql = "INSERT INTO repositories (id, project_id, kind, location, created_at)
                   VALUES ($1, $2, $3, $4, {now}) ON CONFLICT DO NOTHING";
        let Repository { id, project, target } = repository;
        let args = args![id, project, target.kind.as_str(), &target.location];
        self.connection().await?.execute(sql, args).await.map(drop)
    }

    pub async fn repository(&self, project: &ProjectId, id: &RepositoryId) -> Result<Repository> {
        let sql = "SELECT * FROM repositories WHERE project_id = $1 AND id = $2";
        let row = self.connection().await?.row(sql, args![project, id]).await?;
        read(&row.ok_or_else(|| StoreError::not_found("repository", id))?)
    }
}

fn read(row: &Row) -> Result<Repository> {
    Ok(Repository {
        id: row.id("id")?,
        project: row.id("project_id")?,
        target: Target { kind: row.word("kind")?, location: row.get("location")? },
    })
}
