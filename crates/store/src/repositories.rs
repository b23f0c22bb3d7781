//! Projects and their repositories.

use nightmend_core::ids::{ProjectId, RepositoryId};
use nightmend_core::page::{Page, Paging};
use nightmend_core::target::{Repository, Target};

use crate::db::Db;
use crate::paging::Listing;
use crate::values::{Row, any_of};
use crate::{Result, Store, StoreError};

impl Store {
    pub async fn add_project(&self, project: &ProjectId) -> Result<()> {
        if self.has_project(project).await? {
            return Ok(());
        }
        let mut db = self.transaction().await?;
        let sql = "INSERT INTO projects (id, created_at) VALUES ($1, {now}) ON CONFLICT DO NOTHING";
        if db.execute(sql, args![project]).await? == 1 {
            db.audit(project, "project.create", project).await?;
        }
        db.commit().await
    }

    pub async fn has_project(&self, project: &ProjectId) -> Result<bool> {
        let sql = "SELECT id FROM projects WHERE id = $1";
        Ok(self.connection().await?.row(sql, args![project]).await?.is_some())
    }

    /// All of them, or those `among` a list.
    pub async fn projects(
        &self,
        among: Option<&[ProjectId]>,
        paging: &Paging,
    ) -> Result<Page<ProjectId>> {
        let mut args = args![];
        let wanted = among.map_or("1 = 1".to_owned(), |among| any_of("id", among, &mut args));
        let listing =
            Listing::new(&format!("SELECT id FROM projects WHERE {wanted}"), args, &["id"]);
        listing.page(self, paging, |row| row.id("id")).await
    }

    /// Adding a repository twice changes nothing.
    pub async fn add_repository(&self, repository: &Repository) -> Result<()> {
        self.connection().await?.add_repository(repository).await
    }

    /// Puts all of these on their projects' schedules, and returns how many were not there already.
    pub async fn enrol(&self, repositories: &[Repository]) -> Result<usize> {
        let (mut db, mut added) = (self.transaction().await?, 0);
        for repository in repositories {
            db.add_repository(repository).await?;
            added += db.set_enrolled(repository, true).await?;
        }
        db.commit().await.map(|()| added as usize)
    }

    pub async fn withdraw(&self, repository: &Repository) -> Result<()> {
        let mut db = self.transaction().await?;
        if db.set_enrolled(repository, false).await? == 0 {
            return Err(StoreError::not_found("added repository", &repository.target.location));
        }
        db.commit().await
    }

    pub async fn enrolled_page(
        &self,
        project: &ProjectId,
        paging: &Paging,
    ) -> Result<Page<Repository>> {
        let sql = "SELECT * FROM repositories WHERE project_id = $1 AND enrolled = 1";
        Listing::new(sql, args![project], &["location"]).page(self, paging, read).await
    }

    pub async fn enrolled(&self, project: &ProjectId) -> Result<Vec<Repository>> {
        let sql =
            "SELECT * FROM repositories WHERE project_id = $1 AND enrolled = 1 ORDER BY location";
        self.connection().await?.rows(sql, args![project]).await?.iter().map(read).collect()
    }

    pub async fn repository(&self, project: &ProjectId, id: &RepositoryId) -> Result<Repository> {
        let sql = "SELECT * FROM repositories WHERE project_id = $1 AND id = $2";
        let row = self.connection().await?.row(sql, args![project, id]).await?;
        read(&row.ok_or_else(|| StoreError::not_found("repository", id))?)
    }
}

impl Db {
    async fn add_repository(&mut self, repository: &Repository) -> Result<()> {
        let sql = "INSERT INTO repositories (id, project_id, kind, location, created_at)
                   VALUES ($1, $2, $3, $4, {now}) ON CONFLICT DO NOTHING";
        let Repository { id, project, target } = repository;
        self.execute(sql, args![id, project, target.kind.as_str(), &target.location])
            .await
            .map(drop)
    }

    async fn set_enrolled(&mut self, repository: &Repository, enrolled: bool) -> Result<u64> {
        let sql = "UPDATE repositories SET enrolled = $2 WHERE id = $1 AND enrolled <> $2";
        let changed = self.execute(sql, args![&repository.id, enrolled]).await?;
        if changed > 0 {
            let action = if enrolled { "repository.add" } else { "repository.remove" };
            self.audit(&repository.project, action, &repository.target.location).await?;
        }
        Ok(changed)
    }
}

fn read(row: &Row) -> Result<Repository> {
    Ok(Repository {
        id: row.id("id")?,
        project: row.id("project_id")?,
        target: Target { kind: row.word("kind")?, location: row.get("location")? },
    })
}
