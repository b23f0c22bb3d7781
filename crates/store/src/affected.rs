//! Which repositories have an advisory or a package, by what their newest triages stored.

use std::collections::BTreeSet;

use nightmend_core::finding::{Exposure, Finding};
use nightmend_core::ids::ProjectId;
use nightmend_core::package::Ecosystem;

use crate::values::{Row, json};
use crate::{Result, Store, inventories};

impl Store {
    pub async fn affected(&self, project: &ProjectId, name: &str) -> Result<Vec<Exposure>> {
        let (mut db, mut exposures) = (self.connection().await?, BTreeSet::new());
        let target =
            "(SELECT location FROM repositories WHERE repositories.id = repository_id) AS target";
        for ecosystem in Ecosystem::ALL {
            let name = ecosystem.normalise(name).to_ascii_lowercase();
            let sql = format!(
                "SELECT *, {target} FROM inventories WHERE ecosystem = $1 AND project_id = $2
                 AND {{position}}(LOWER(document {{bytewise}}), $3) > 0"
            );
            let add = |row: Row| {
                for locked in inventories::read(&row)?
                    .filter(|locked| locked.package.name.eq_ignore_ascii_case(&name))
                {
                    exposures.insert(Exposure {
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
            db.each_row(&sql, args![ecosystem.as_str(), project, json(&name)], add).await?;
        }
        // The pattern only narrows the search, so a wildcard in the name does no harm.
        let sql = format!(
            "SELECT document, {target} FROM findings WHERE project_id = $1 AND state = 'seen' AND LOWER(document) LIKE $2"
        );
        for row in db
            .rows(&sql, args![project, format!("%\"{}\"%", name.to_lowercase().replace('\\', "_"))])
            .await?
        {
            let finding: Finding = row.json("document")?;
            // A report may know of a package that no lockfile has, such as one in an image.
            let unlocked = finding
                .imported
                .as_ref()
                .filter(|origin| !origin.in_repository || finding.package.is_none());
            let component =
                unlocked.and_then(|origin| finding.package_name().or(origin.component.as_deref()));
            let is_its_package =
                component.is_some_and(|component| component.eq_ignore_ascii_case(name));
            if is_its_package || finding.names().any(|id| id.eq_ignore_ascii_case(name)) {
                let own = finding.package.map(|package| (package.name, package.version));
                let imported = finding.imported.and_then(|origin| {
                    Some((origin.component?, origin.version.unwrap_or_default()))
                });
                let (package, version) = own.or(imported).unwrap_or_default();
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
        Ok(exposures.into_iter().collect())
    }
}
