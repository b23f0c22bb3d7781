//! Keeping the packages that an upgrade brings along to those that existed at some moment.

use nightmend_core::candidate::Move;
use nightmend_core::package::Ecosystem;
use nightmend_core::time::Millis;

use crate::version::Version;
use crate::{Site, Trouble};

/// Some package managers can be given the moment, and the others the versions. The default holds nothing back.
#[derive(Debug, Clone, Default)]
pub struct Horizon {
    pub before: Option<Millis>,
    pub pins: Vec<Pin>,
}

/// A package that came at too new a version, and the newest that is old enough.
#[derive(Debug, Clone)]
pub struct Pin {
    pub name: String,
    pub from: Version,
    pub to: Version,
}

impl Site<'_> {
    /// The packages and versions that these moves arrive at, each with its date if it has one.
    pub async fn arrivals(&self, moves: &[Move]) -> Result<Vec<(String, String, Millis)>, Trouble> {
        let mut packages = Vec::new();
        for moved in moves {
            packages.extend(moved.to.iter().map(|to| (moved.package.clone(), to.clone())));
        }
        let dates = self.catalogue.dates(&packages).await?;
        Ok(packages
            .into_iter()
            .zip(dates)
            .filter_map(|((name, version), date)| Some((name, version, date?)))
            .collect())
    }

    /// `None` if these moves bring nothing later than `before`.
    pub async fn horizon(
        &self,
        moves: &[Move],
        before: Millis,
    ) -> Result<Option<Horizon>, Trouble> {
        let (ecosystem, mut pins) = (self.project.ecosystem(), Vec::new());
        let mut late = self.arrivals(moves).await?;
        late.retain(|(.., date)| *date > before);
        for (name, version, _) in &late {
            let Some(from) = Version::parse(ecosystem, version) else { continue };
            let had =
                moves.iter().filter(|moved| moved.package == *name).flat_map(|moved| &moved.from);
            let floor = had.filter_map(|old| Version::parse(ecosystem, old)).min();
            let releases = self.catalogue.releases(name).await?;
            let earlier = releases.iter().rfind(|one| {
                one.is_stable()
                    && one.came_before(Some(before))
                    && one.version < from
                    && floor.as_ref().is_none_or(|floor| one.version >= *floor)
                    && (ecosystem != Ecosystem::Cargo || one.version.is_compatible_with(&from))
            });
            pins.extend(earlier.map(|one| Pin {
                name: name.clone(),
                to: one.version.clone(),
                from,
            }));
        }
        Ok((!late.is_empty()).then_some(Horizon { before: Some(before), pins }))
    }
}
