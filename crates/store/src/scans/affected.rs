//! Which repositories have an advisory or a package, by what their newest triages stored.

use std::collections::BTreeSet;

use nightmend_core::{Counted, Ecosystem, Exposure, Finding, PackageVersion, ProjectId, Unscanned};

use crate::db::{Row, TARGET};
use crate::scans::inventories;
use crate::{Query, Result, Store};

impl Store {
    /// The stored packages and findings that a query names.
    pub async fn affected(&self, project: &ProjectId, query: &Query) -> Result<BTreeSet<Exposure>> {
        let mut exposures = self.findings_named(project, query).await?;
        for ecosystem in Ecosystem::ALL {
            let copies = self.copies(project, *ecosystem, &query.spelling(*ecosystem)).await?;
            exposures.extend(copies.into_iter().filter(|copy| {
                let (name, version) = (copy.package.clone(), copy.version.clone());
                query.names(&PackageVersion { ecosystem: *ecosystem, name, version })
            }));
        }
        Ok(exposures)
    }

    /// Each locked package whose name ends so, in any letter case.
    pub async fn copies(
        &self,
        project: &ProjectId,
        ecosystem: Ecosystem,
        name: &str,
    ) -> Result<Vec<Exposure>> {
        let (name, mut copies) = (name.to_ascii_lowercase(), Vec::new());
        let sql = format!(
            "SELECT *, {TARGET} FROM inventories WHERE ecosystem = $1 AND project_id = $2
             AND {{position}}(LOWER(document {{bytewise}}), $3) > 0"
        );
        let add = |row: Row| {
            for locked in inventories::read(&row)?
                .filter(|locked| locked.package.name.to_ascii_lowercase().ends_with(&name))
            {
                copies.push(Exposure {
                    target: row.get("target")?,
                    path: locked.path,
                    package: locked.package.name,
                    version: locked.package.version,
                    fixed_in: None,
                    noise: None,
                });
            }
            Ok(())
        };
        let args = args![ecosystem.as_str(), project, format!("{name}\"")];
        self.connection().await?.each_row(&sql, args, add).await.map(|()| copies)
    }

    /// Those of which the project has any package.
    pub async fn ecosystems_in_use(&self, project: &ProjectId) -> Result<Vec<Ecosystem>> {
        let (mut db, mut used) = (self.connection().await?, Vec::new());
        let sql = "SELECT path FROM inventories WHERE ecosystem = $1 AND project_id = $2 LIMIT 1";
        for ecosystem in Ecosystem::ALL {
            if db.exists(sql, args![ecosystem.as_str(), project]).await? {
                used.push(*ecosystem);
            }
        }
        Ok(used)
    }

    /// The repositories whose newest triage failed or was not complete.
    pub async fn unscanned(&self, project: &ProjectId, most: u32) -> Result<Counted<Unscanned>> {
        self.connection().await?.unscanned(project, most).await
    }

    /// One that an incomplete scan has missed still counts.
    async fn findings_named(
        &self,
        project: &ProjectId,
        query: &Query,
    ) -> Result<BTreeSet<Exposure>> {
        let (name, mut exposures) = (&query.name, BTreeSet::new());
        // The pattern only narrows the search, so a wildcard in the name does no harm.
        let sql = format!(
            "SELECT document, {TARGET} FROM findings WHERE project_id = $1 AND state <> 'closed' AND LOWER(document) LIKE $2"
        );
        let pattern = format!("%{}\"%", name.to_lowercase().replace(['\\', '.', '-'], "_"));
        for row in self.rows(&sql, args![project, pattern]).await? {
            let finding: Finding = row.json("document")?;
            let is_its_id = finding.names().any(|id| id.eq_ignore_ascii_case(name));
            // A report may know of a package that no lockfile has, such as one in an image.
            let is_unlocked = finding
                .imported
                .as_ref()
                .is_some_and(|origin| !origin.in_repository || finding.package.is_none());
            let is_its_own = finding.package.as_ref().map(|package| query.names(package));
            let own = finding.package.map(|package| (package.name, package.version));
            let imported = finding
                .imported
                .and_then(|origin| Some((origin.component?, origin.version.unwrap_or_default())));
            let (package, version) = own.or(imported).unwrap_or_default();
            let is_its_package = is_unlocked
                && is_its_own.unwrap_or(
                    package.eq_ignore_ascii_case(name)
                        && (version.is_empty() || query.takes_version(&version)),
                );
            if is_its_package || is_its_id {
                exposures.insert(Exposure {
                    target: row.get("target")?,
                    path: finding.path,
                    package,
                    version,
                    fixed_in: finding.fixed_in.filter(|_| !is_its_package),
                    noise: finding.noise,
                });
            }
        }
        Ok(exposures)
    }
}
