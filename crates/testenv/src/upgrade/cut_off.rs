//! Keeping the packages that an upgrade brings along within the project's limits, and to those of some moment.

use nightmend_core::Move;
use nightmend_core::time::Millis;
use nightmend_packages::{CutOff, Obstacle, Pin, Release, Upgrade, Version};

use super::graph::{Graph, MovePlan, Node};
use crate::env::TestEnv;
use crate::error::Result;

impl TestEnv<'_> {
    /// The packages and versions that these moves arrive at, each with its date if it has one.
    pub async fn arrivals(&self, moves: &[Move]) -> Result<Vec<(String, String, Millis)>> {
        let mut packages = Vec::new();
        for moved in moves {
            packages.extend(moved.to.iter().map(|to| (moved.package.clone(), to.clone())));
        }
        let dates = self.catalogue.dates(&packages).await?;
        let dated = packages.into_iter().zip(dates);
        Ok(dated.filter_map(|((name, version), date)| Some((name, version, date?))).collect())
    }

    /// The first of the versions that these moves arrive at that the limits rule out.
    pub async fn obstacle_among(&self, moves: &[Move]) -> Result<Option<Obstacle>> {
        self.note_purposes(moves);
        for (moved, to) in self.destinations(moves) {
            if let Some(obstacle) = self.obstacle(&moved.package, &to).await? {
                return Ok(Some(obstacle));
            }
        }
        Ok(None)
    }

    fn destinations<'m>(&self, moves: &'m [Move]) -> Vec<(&'m Move, Version)> {
        let all = moves.iter().flat_map(|moved| moved.to.iter().map(move |to| (moved, to)));
        all.filter_map(|(moved, to)| Some((moved, self.runtime.version(to)?))).collect()
    }

    /// Whether a release is within the limits, and no later than `before`.
    async fn may_take(&self, name: &str, one: &Release, before: Option<Millis>) -> Result<bool> {
        Ok(one.came_before(before) && self.obstacle(name, &one.version).await?.is_none())
    }

    /// The last of these ascending releases that may be taken.
    async fn newest_allowed(
        &self,
        name: &str,
        releases: Vec<&Release>,
        before: Option<Millis>,
    ) -> Result<Option<Version>> {
        for one in releases.into_iter().rev() {
            if self.may_take(name, one, before).await? {
                return Ok(Some(one.version.clone()));
            }
        }
        Ok(None)
    }

    /// `None` if these moves bring nothing that the limits rule out, or that is later than `before`.
    pub async fn cut_off(&self, moves: &[Move], before: Option<Millis>) -> Result<Option<CutOff>> {
        let (mut pins, mut is_needed) = (Vec::new(), false);
        self.note_purposes(moves);
        // This asks for all the packages at once, and what follows finds them known.
        self.arrivals(moves).await?;
        for (moved, from) in self.destinations(moves) {
            let name = &moved.package;
            let releases = self.catalogue.releases(name).await?;
            let Some(own) = releases.iter().find(|one| one.version == from) else { continue };
            if self.may_take(name, own, before).await? {
                continue;
            }
            is_needed = true;
            let floor = moved.from.iter().filter_map(|old| self.runtime.version(old)).min();
            let earlier = releases.iter().filter(|one| {
                one.is_stable()
                    && one.version < from
                    && floor.as_ref().is_none_or(|floor| one.version >= *floor)
                    && (!self.manager().pins_within_line() || one.version.is_compatible_with(&from))
            });
            let to = self.newest_allowed(name, earlier.collect(), before).await?;
            pins.extend(to.map(|to| Pin { name: name.clone(), from, to }));
        }
        // On a command line a date may replace the project's own, so it must be the strictest.
        let before = before.into_iter().chain(self.limits().await?.before()).min();
        Ok(is_needed.then_some(CutOff { before, pins }))
    }
}

impl Graph {
    /// The next round's moves: the upgrades, which join the `settled`, and once none is left the steps back.
    pub async fn next_moves(
        &self,
        env: &TestEnv<'_>,
        upgrades: &[Upgrade],
        cut_off: &CutOff,
        settled: &mut Vec<Node>,
    ) -> Result<MovePlan> {
        let plan = self.plan(&env.catalogue, upgrades).await?;
        if plan.moves.is_empty() {
            return self.step_back(env, cut_off, settled, upgrades).await;
        }
        for (node, to) in self.moves(&plan) {
            settled.push(Node { version: to.clone(), ..node.clone() });
        }
        Ok(plan)
    }

    /// Moves each package that is past the cut-off or the limits, and not among the `settled`, back
    /// to the newest release that is not, and that its dependents accept.
    async fn step_back(
        &self,
        env: &TestEnv<'_>,
        cut_off: &CutOff,
        settled: &[Node],
        upgrades: &[Upgrade],
    ) -> Result<MovePlan> {
        let (catalogue, before, mut plan) = (&env.catalogue, cut_off.before, MovePlan::default());
        if before.is_none() && cut_off.pins.is_empty() {
            return Ok(plan);
        }
        for (index, node) in self.nodes.iter().enumerate().filter(|(_, one)| !settled.contains(one))
        {
            let releases = catalogue.releases(&node.name).await?;
            let Some(own) = releases.iter().find(|one| one.version == node.version) else {
                continue;
            };
            if env.may_take(&node.name, own, before).await? {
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
            let earlier = releases.iter().filter(|one| {
                one.is_stable()
                    && floor.is_none_or(|floor| one.version >= *floor)
                    && !is_affected(&one.version)
                    && !ranges.is_empty()
                    && ranges.iter().all(|range| (self.admits)(range, &one.version))
            });
            let to = env.newest_allowed(&node.name, earlier.collect(), before).await?;
            plan.moves.extend(to.map(|to| (index, to)));
        }
        Ok(plan)
    }
}
