//! Projects and their repositories.

mod policies;
mod sources;

use std::collections::BTreeMap;

use nightmend_core::address::identity;
use nightmend_core::{ProjectId, Repository, RepositoryId, Target, TargetKind};

use crate::db::{Db, Listing, Row, any_of};
use crate::{Page, Paging, Result, Store, StoreError};
pub use sources::ListedRepository;

impl Store {
    pub async fn add_project(&self, project: &ProjectId) -> Result<()> {
        if self.has_project(project).await? {
            return Ok(());
        }
        let mut db = self.transaction().await?;
        let sql = "INSERT INTO projects (id, created_at) VALUES ($1, {now}) ON CONFLICT DO NOTHING";
        if db.rows_changed(sql, args![project]).await? == 1 {
            db.audit(project, "project.create", project).await?;
        }
        db.commit().await
    }

    pub async fn has_project(&self, project: &ProjectId) -> Result<bool> {
        let sql = "SELECT id FROM projects WHERE id = $1";
        self.exists(sql, args![project]).await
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
    pub async fn add_repository(&self, repository: &Repository) -> Result<Repository> {
        self.connection().await?.add_repository(repository).await
    }

    /// Puts all of these on their projects' schedules. Returns how many were not there already,
    /// and each distinct one as it is stored.
    pub async fn enrol(&self, repositories: &[Repository]) -> Result<(usize, Vec<Repository>)> {
        let (mut db, mut added, mut stored) = (self.transaction().await?, 0, BTreeMap::new());
        for repository in repositories {
            let repository = db.add_repository(repository).await?;
            added += db.set_enrolled(&repository, true).await?;
            stored.insert(repository.id.clone(), repository);
        }
        db.commit().await.map(|()| (added as usize, stored.into_values().collect()))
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
        let sql =
            "SELECT * FROM repositories WHERE project_id = $1 AND enrolled = 1 AND kind <> 'graph'";
        Listing::new(sql, args![project], &["location"]).page(self, paging, read).await
    }

    pub async fn enrolled(&self, project: &ProjectId) -> Result<Vec<Repository>> {
        let sql =
            "SELECT * FROM repositories WHERE project_id = $1 AND enrolled = 1 ORDER BY location";
        self.read_rows(sql, args![project], read).await
    }

    pub async fn repository(&self, project: &ProjectId, id: &RepositoryId) -> Result<Repository> {
        self.connection().await?.repository(project, id).await
    }

    pub async fn repository_at(
        &self,
        project: &ProjectId,
        url: &str,
    ) -> Result<Option<Repository>> {
        let target = Target { kind: TargetKind::Url, location: url.to_owned() };
        self.connection().await?.repository_at(project, &target).await
    }

    /// Every repository that was ever added or run, on the schedules or not.
    pub async fn known_repositories(&self, project: &ProjectId) -> Result<Vec<Repository>> {
        let sql = "SELECT * FROM repositories WHERE project_id = $1 AND kind <> 'graph' ORDER BY location";
        self.read_rows(sql, args![project], read).await
    }

    pub async fn locations(
        &self,
        ids: Vec<&RepositoryId>,
    ) -> Result<BTreeMap<RepositoryId, String>> {
        let mut args = args![];
        let sql =
            format!("SELECT id, location FROM repositories WHERE {}", any_of("id", ids, &mut args));
        let rows = self.rows(&sql, args).await?;
        rows.iter().map(|row| Ok((row.id("id")?, row.get("location")?))).collect()
    }
}

impl Db {
    /// Returns it as it is stored. One that was renamed keeps the id that came from its first name.
    pub(crate) async fn add_repository(&mut self, repository: &Repository) -> Result<Repository> {
        let Repository { id, project, target } = repository;
        for id in [
            id.clone(),
            RepositoryId::of(project, uuid::Uuid::new_v4().to_string().as_str()),
            id.clone(),
        ] {
            if let Some(stored) = self.repository_at(project, target).await? {
                return self.respell(stored, target).await;
            }
            let sql = "INSERT INTO repositories (id, project_id, kind, location, identity_key, created_at)
                       VALUES ($1, $2, $3, $4, $5, {now}) ON CONFLICT DO NOTHING";
            let (kind, location) = (target.kind.as_str(), &target.location);
            let row = args![&id, project, kind, location, identity(location)];
            if self.rows_changed(sql, row).await? == 1 {
                return Ok(Repository { id, ..repository.clone() });
            }
        }
        Err(StoreError::Conflict("the repository is being renamed; try again"))
    }

    /// The newest spelling is the one to fetch by, unless the schedules have one that is known to work.
    async fn respell(&mut self, stored: Repository, given: &Target) -> Result<Repository> {
        let sql = "UPDATE repositories SET location = $2 WHERE id = $1
                   AND (enrolled = 0 OR NOT EXISTS (SELECT 1 FROM scans WHERE repository_id = $1))";
        let is_respelled = stored.target.location != given.location
            && self.rows_changed(sql, args![&stored.id, &given.location]).await? == 1;
        Ok(if is_respelled { Repository { target: given.clone(), ..stored } } else { stored })
    }

    async fn repository_at(
        &mut self,
        project: &ProjectId,
        target: &Target,
    ) -> Result<Option<Repository>> {
        // By the identity alone. While a long list is added, statistics say that a project has few.
        let sql = "SELECT * FROM repositories WHERE identity_key = $2 AND project_id || '' = $1";
        let row = self.row(sql, args![project, identity(&target.location)]).await?;
        row.as_ref().map(read).transpose()
    }

    pub(crate) async fn repository(
        &mut self,
        project: &ProjectId,
        id: &RepositoryId,
    ) -> Result<Repository> {
        let row = self
            .row("SELECT * FROM repositories WHERE project_id = $1 AND id = $2", args![project, id])
            .await?;
        read(&row.ok_or_else(|| StoreError::not_found("repository", id))?)
    }

    pub(crate) async fn set_enrolled(
        &mut self,
        repository: &Repository,
        enrolled: bool,
    ) -> Result<u64> {
        let sql = "UPDATE repositories SET enrolled = $2, dropped = NULL WHERE id = $1 AND enrolled <> $2";
        let changed = self.rows_changed(sql, args![&repository.id, enrolled]).await?;
        if changed > 0 {
            let action = if enrolled { "repository.add" } else { "repository.remove" };
            self.audit(&repository.project, action, &repository.target.location).await?;
        }
        Ok(changed)
    }
}

pub(crate) fn read(row: &Row) -> Result<Repository> {
    Ok(Repository {
        id: row.id("id")?,
        project: row.id("project_id")?,
        target: Target { kind: row.word("kind")?, location: row.get("location")? },
    })
}
