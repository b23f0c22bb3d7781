//! Keeping the packages that an upgrade brings along to those that existed at some moment.

use nightmend_core::candidate::Move;
use nightmend_core::package::Ecosystem;
use nightmend_core::time::Millis;

use crate::lift::{Graph, Node, Plan};
use crate::version::Version;
use crate::{Catalogue, Site, Trouble, Upgrade};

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

impl Graph {
    /// Moves each package that is later than `before`, and not among the `settled`, back to the
    /// newest release of that time that its dependents accept.
    pub(crate) async fn step_back(
        &self,
        catalogue: &Catalogue<'_>,
        before: Millis,
        settled: &[Node],
        upgrades: &[Upgrade],
    ) -> Result<Plan, Trouble> {
        let mut plan = Plan::default();
        for (index, node) in self.nodes.iter().enumerate().filter(|(_, one)| !settled.contains(one))
        {
            let releases = catalogue.releases(&node.name).await?;
            if !releases
                .iter()
                .any(|one| one.version == node.version && !one.came_before(Some(before)))
            {
                continue;
            }
            let mut ranges = Vec::new();
            for edge in self.edges.iter().filter(|edge| edge.to == index) {
                ranges.extend(self.range(catalogue, edge, &plan).await?);
            }
            let floor = settled
                .iter()
                .filter(|old| {
                    old.name == node.name && old.version.is_compatible_with(&node.version)
                })
                .map(|old| &old.version)
                .min();
            let is_affected = |version: &Version| {
                upgrades.iter().any(|one| one.name == node.name && one.affected.contains(version))
            };
            let earlier = releases.iter().rfind(|one| {
                one.is_stable()
                    && one.came_before(Some(before))
                    && floor.is_none_or(|floor| one.version >= *floor)
                    && !is_affected(&one.version)
                    && ranges.iter().all(|range| (self.admits)(range, &one.version))
            });
            plan.moves.extend(
                earlier.filter(|_| !ranges.is_empty()).map(|one| (index, one.version.clone())),
            );
        }
        Ok(plan)
    }
}
