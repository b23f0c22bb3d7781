//! Each repository's packages and survey, which spare the next scan a fetch.

use std::collections::BTreeMap;

use nightmend_core::package::{Ecosystem, LockedPackage, PackageVersion};
use nightmend_core::target::Repository;

use crate::db::Db;
use crate::{Result, Store, repositories};

impl Store {
    pub async fn packages(&self, repository: &Repository) -> Result<Vec<LockedPackage>> {
        let sql =
            "SELECT * FROM packages WHERE repository_id = $1 ORDER BY path, line, name, version";
        let rows = self.connection().await?.rows(sql, args![&repository.id]).await?;
        rows.iter()
            .map(|row| {
                Ok(LockedPackage {
                    package: PackageVersion {
                        ecosystem: row.word("ecosystem")?,
                        name: row.get("name")?,
                        version: row.get("version")?,
                    },
                    path: row.get("path")?,
                    line: row.count("line")?,
                    direct: row.get::<Option<i64>>("direct")?.map(|direct| direct != 0),
                    dev: row.get::<Option<i64>>("dev")?.map(|dev| dev != 0),
                })
            })
            .collect()
    }

    pub async fn survey(&self, repository: &Repository) -> Result<Option<Vec<u8>>> {
        let sql = "SELECT content FROM surveys WHERE repository_id = $1";
        self.connection()
            .await?
            .row(sql, args![&repository.id])
            .await?
            .map(|row| row.get("content"))
            .transpose()
    }

    /// Each version that any repository locks, once, by name.
    pub async fn versions_in_use(
        &self,
        ecosystem: Ecosystem,
    ) -> Result<BTreeMap<String, Vec<String>>> {
        let sql = "SELECT DISTINCT name, version FROM packages WHERE ecosystem = $1";
        let mut versions: BTreeMap<String, Vec<String>> = BTreeMap::new();
        for row in self.connection().await?.rows(sql, args![ecosystem.as_str()]).await? {
            versions.entry(row.get("name")?).or_default().push(row.get("version")?);
        }
        Ok(versions)
    }

    /// The enrolled repositories, of every project, that lock it.
    pub async fn users_of(&self, package: &PackageVersion) -> Result<Vec<Repository>> {
        let sql = "SELECT * FROM repositories WHERE enrolled = 1 AND id IN
                   (SELECT repository_id FROM packages WHERE ecosystem = $1 AND name = $2 AND version = $3)";
        let args = args![package.ecosystem.as_str(), &package.name, &package.version];
        self.connection().await?.rows(sql, args).await?.iter().map(repositories::read).collect()
    }
}

impl Db {
    pub(crate) async fn replace_packages(
        &mut self,
        repository: &Repository,
        packages: &[LockedPackage],
    ) -> Result<()> {
        let Repository { id, project, .. } = repository;
        self.execute("DELETE FROM packages WHERE repository_id = $1", args![id]).await?;
        let rows = packages.iter().map(|LockedPackage { package, path, line, direct, dev }| {
            args![
                id,
                project,
                package.ecosystem.as_str(),
                &package.name,
                &package.version,
                path,
                *line,
                *direct,
                *dev
            ]
        });
        let into = "packages (repository_id, project_id, ecosystem, name, version, path, line, direct, dev)";
        self.insert_all(into, rows.collect()).await
    }

    pub(crate) async fn put_survey(
        &mut self,
        repository: &Repository,
        content: &[u8],
    ) -> Result<()> {
        let sql = "INSERT INTO surveys (repository_id, content) VALUES ($1, $2)
                   ON CONFLICT (repository_id) DO UPDATE SET content = excluded.content";
        self.execute(sql, args![&repository.id, content]).await.map(drop)
    }
}
