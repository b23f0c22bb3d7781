//! Each repository's packages and survey, which spare the next scan a fetch.

use std::collections::BTreeMap;

use nightmend_core::{Ecosystem, LockedPackage, PackageVersion, Repository};

use crate::db::{Db, Row, json};
use crate::{Result, Store, repositories};

/// A name, a version, a line, and whether it is direct and for development only.
type Entry<Text> = (Text, Text, u32, Option<bool>, Option<bool>);

pub(crate) fn read(row: &Row) -> Result<impl Iterator<Item = LockedPackage> + use<>> {
    let (ecosystem, path): (_, String) = (row.word("ecosystem")?, row.get("path")?);
    let entries: Vec<Entry<String>> = row.json("document")?;
    Ok(entries.into_iter().map(move |(name, version, line, direct, dev)| LockedPackage {
        package: PackageVersion { ecosystem, name, version },
        path: path.clone(),
        line,
        direct,
        dev,
    }))
}

impl Store {
    pub async fn packages(&self, repository: &Repository) -> Result<Vec<LockedPackage>> {
        let (sql, mut all) = ("SELECT * FROM inventories WHERE repository_id = $1", Vec::new());
        let mut db = self.connection().await?;
        db.each_row(sql, args![&repository.id], |row| read(&row).map(|some| all.extend(some)))
            .await?;
        all.sort_by(|a, b| (&a.path, a.line, &a.package).cmp(&(&b.path, b.line, &b.package)));
        Ok(all)
    }

    pub async fn survey(&self, repository: &Repository) -> Result<Option<Vec<u8>>> {
        let sql = "SELECT content FROM surveys WHERE repository_id = $1";
        self.row(sql, args![&repository.id]).await?.map(|row| row.get("content")).transpose()
    }

    /// The enrolled repositories, of every project, that lock a package that `is_sought`.
    pub async fn repositories_locking(
        &self,
        ecosystem: Ecosystem,
        mut is_sought: impl FnMut(&PackageVersion) -> bool,
    ) -> Result<Vec<Repository>> {
        let sql = "SELECT repositories.*, ecosystem, path, document
                   FROM inventories JOIN repositories ON id = repository_id WHERE ecosystem = $1 AND enrolled = 1";
        let mut found = BTreeMap::new();
        let visit = |row: Row| {
            if read(&row)?.any(|locked| is_sought(&locked.package)) {
                let repository = repositories::read(&row)?;
                found.insert(repository.id.clone(), repository);
            }
            Ok(())
        };
        self.connection().await?.each_row(sql, args![ecosystem.as_str()], visit).await?;
        Ok(found.into_values().collect())
    }
}

impl Db {
    pub(crate) async fn replace_packages(
        &mut self,
        repository: &Repository,
        packages: &[LockedPackage],
    ) -> Result<()> {
        let Repository { id, project, .. } = repository;
        self.execute("DELETE FROM inventories WHERE repository_id = $1", args![id]).await?;
        let mut lockfiles = BTreeMap::<_, Vec<Entry<&str>>>::new();
        for LockedPackage { package, path, line, direct, dev } in packages {
            let entries = lockfiles.entry((path, package.ecosystem)).or_default();
            entries.push((&package.name, &package.version, *line, *direct, *dev));
        }
        let rows = lockfiles.iter().map(|((path, ecosystem), entries)| {
            args![id, *path, ecosystem.as_str(), project, json(entries)]
        });
        let into = "inventories (repository_id, path, ecosystem, project_id, document)";
        self.insert_all(into, rows.collect()).await
    }

    pub(crate) async fn put_survey(
        &mut self,
        repository: &Repository,
        content: &[u8],
    ) -> Result<()> {
        let sql = "INSERT INTO surveys (repository_id, content) VALUES ($1, $2)
                   ON CONFLICT (repository_id) DO UPDATE SET content = excluded.content";
        self.execute(sql, args![&repository.id, content]).await
    }
}
