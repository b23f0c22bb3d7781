//! Which packages must move, and how little, for vulnerable copies to leave a dependency graph.
//! Package managers can set one package's version, but will not raise a parent to allow it.

use std::collections::BTreeMap;

use nightmend_packages::{Upgrade, Version};

use crate::catalogue::Catalogue;
use crate::error::{EnvError, Result};

/// Each round settles at least one more level of the graph.
const MAX_ROUNDS: usize = 60;

/// One locked copy of a registry package.
#[derive(Clone, PartialEq)]
pub struct Node {
    pub name: String,
    pub version: Version,
}

pub struct Edge {
    /// `None` for the project itself, whose manifests we may edit.
    pub from: Option<usize>,
    pub to: usize,
    /// `None` where only the registry knows it.
    pub range: Option<String>,
    pub sharing: Sharing,
}

/// Whether a dependent that needs a newer version can get a copy of its own.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Sharing {
    OwnCopy,
    /// As with peer dependencies.
    Always,
    /// Where compatible versions are one copy.
    IfCompatible,
}

pub struct Graph {
    pub nodes: Vec<Node>,
    pub edges: Vec<Edge>,
    pub admits: fn(range: &str, version: &Version) -> bool,
}

#[derive(Default)]
pub struct MovePlan {
    /// By node.
    pub moves: BTreeMap<usize, Version>,
    /// The project's own edges whose ranges must change to admit a move.
    pub widened: Vec<usize>,
    /// Packages' edges whose ranges are overruled.
    pub overridden: Vec<usize>,
}

impl Graph {
    pub fn new(admits: fn(range: &str, version: &Version) -> bool) -> Self {
        Self { nodes: Vec::new(), edges: Vec::new(), admits }
    }

    /// Adds a range that the project itself asks for, and returns the edge's number.
    pub fn add_own_edge(&mut self, to: usize, range: &str) -> usize {
        let range = Some(range.to_owned());
        self.edges.push(Edge { from: None, to, range, sharing: Sharing::OwnCopy });
        self.edges.len() - 1
    }

    pub fn moves<'a>(
        &'a self,
        plan: &'a MovePlan,
    ) -> impl Iterator<Item = (&'a Node, &'a Version)> {
        plan.moves.iter().map(|(node, to)| (&self.nodes[*node], to))
    }

    pub async fn plan(&self, catalogue: &Catalogue<'_>, upgrades: &[Upgrade]) -> Result<MovePlan> {
        let mut planner = Planner {
            graph: self,
            catalogue,
            allowed: BTreeMap::new(),
            why: BTreeMap::new(),
            forced: Vec::new(),
            plan: MovePlan::default(),
        };
        for (index, node) in self.nodes.iter().enumerate() {
            for upgrade in upgrades
                .iter()
                .filter(|u| u.name == node.name && u.affected.contains(&node.version))
            {
                planner.narrow(index, upgrade.choices(&node.version).to_vec());
                planner.forced.extend(upgrade.forced.then_some(index));
            }
        }
        for _ in 0..MAX_ROUNDS {
            let before = (planner.allowed.clone(), planner.plan.moves.clone());
            planner.plan.widened.clear();
            planner.plan.overridden.clear();
            for &node in before.0.keys() {
                planner.settle(node).await?;
            }
            if before.0 == planner.allowed && before.1 == planner.plan.moves {
                break;
            }
        }
        Ok(planner.plan)
    }

    /// What the edge asks for once the plan has moved its dependent; `None` if it no longer exists.
    pub async fn range(
        &self,
        catalogue: &Catalogue<'_>,
        edge: &Edge,
        plan: &MovePlan,
    ) -> Result<Option<String>> {
        let moved = edge.from.and_then(|parent| plan.moves.get(&parent));
        let (Some(parent), true) = (edge.from, moved.is_some() || edge.range.is_none()) else {
            return Ok(edge.range.clone());
        };
        let (parent, child) = (&self.nodes[parent], &self.nodes[edge.to]);
        let releases = catalogue.releases(&parent.name).await?;
        let Some(release) =
            releases.iter().find(|release| release.version == *moved.unwrap_or(&parent.version))
        else {
            return Ok(Some("*".to_owned()));
        };
        let ranges =
            release.requires.iter().filter(|(name, _)| *name == child.name).map(|(_, range)| range);
        Ok(ranges.min_by_key(|range| !(self.admits)(range, &child.version)).cloned())
    }

    /// For each range that the plan overrules: the parent, the child, and the child's new version.
    pub fn overrides<'a>(&'a self, plan: &'a MovePlan) -> Vec<(&'a str, &'a str, &'a Version)> {
        let name = |node: usize| self.nodes[node].name.as_str();
        let edges = plan.overridden.iter().map(|edge| &self.edges[*edge]);
        edges
            .filter_map(|edge| Some((name(edge.from?), name(edge.to), plan.moves.get(&edge.to)?)))
            .collect()
    }

    /// Whether making the upgrade takes one of the project's own dependencies across a major version.
    pub async fn is_risky(&self, catalogue: &Catalogue<'_>, upgrade: &Upgrade) -> Result<bool> {
        let plan = self.plan(catalogue, std::slice::from_ref(upgrade)).await?;
        Ok(plan.widened.iter().map(|edge| self.edges[*edge].to).any(|node| {
            plan.moves
                .get(&node)
                .is_some_and(|to| !to.is_compatible_with(&self.nodes[node].version))
        }))
    }
}

struct Planner<'a> {
    graph: &'a Graph,
    catalogue: &'a Catalogue<'a>,
    /// The versions still open to each node that must move. None left means that it must go.
    allowed: BTreeMap<usize, Vec<Version>>,
    /// Why a node has none left.
    why: BTreeMap<usize, String>,
    forced: Vec<usize>,
    plan: MovePlan,
}

impl Planner<'_> {
    fn narrow(&mut self, node: usize, versions: Vec<Version>) {
        let allowed = self.allowed.entry(node).or_insert_with(|| versions.clone());
        allowed.retain(|version| versions.binary_search(version).is_ok());
    }

    async fn settle(&mut self, node: usize) -> Result<()> {
        let graph = self.graph;
        let allowed = self.allowed[&node].clone();
        let (mut ranges, mut own) = (Vec::new(), Vec::new());
        let is_forced = self.forced.contains(&node) && !allowed.is_empty();
        for (index, edge) in graph.edges.iter().enumerate().filter(|(_, edge)| edge.to == node) {
            let Some(range) = graph.range(self.catalogue, edge, &self.plan).await? else {
                continue;
            };
            match edge.from {
                None if allowed.is_empty() => return Err(EnvError::Blocked(self.reason(node))),
                None => own.push((index, range)),
                Some(parent) if !allowed.iter().any(|version| (graph.admits)(&range, version)) => {
                    if is_forced {
                        self.plan.overridden.push(index);
                        ranges.push(range);
                    } else {
                        self.raise_parent(parent, edge, &range, &allowed).await?;
                    }
                }
                Some(_) => ranges.push(range),
            }
        }
        // The lowest version that the most dependents accept. The others get copies of their own.
        let refusals = |version: &&Version| {
            ranges.iter().filter(|range| !(graph.admits)(range, version)).count()
        };
        let within_own =
            |version: &&Version| own.iter().all(|(_, range)| (graph.admits)(range, version));
        let choice = allowed.iter().min_by_key(|version| (!within_own(version), refusals(version)));
        let Some(choice) = choice.filter(|_| !(ranges.is_empty() && own.is_empty())) else {
            self.plan.moves.remove(&node);
            return Ok(());
        };
        self.plan.widened.extend(
            own.iter().filter(|(_, range)| !(graph.admits)(range, choice)).map(|(index, _)| index),
        );
        self.plan.moves.insert(node, choice.clone());
        self.raise_siblings(node).await
    }

    /// Leaves `parent` only the releases that accept an allowed child, or no longer need it.
    async fn raise_parent(
        &mut self,
        parent: usize,
        edge: &Edge,
        range: &str,
        allowed: &[Version],
    ) -> Result<()> {
        let graph = self.graph;
        let (holder, child) = (&graph.nodes[parent], &graph.nodes[edge.to]);
        let releases = self.catalogue.releases(&holder.name).await?;
        let mut verdicts: BTreeMap<&str, bool> = BTreeMap::new();
        let mut helpful = Vec::new();
        for release in releases
            .iter()
            .filter(|release| release.is_stable() && release.version > holder.version)
        {
            let mut ranges = release.requires.iter().filter(|(name, _)| *name == child.name);
            if ranges.all(|(_, range)| {
                *verdicts
                    .entry(range)
                    .or_insert_with(|| allowed.iter().any(|v| (graph.admits)(range, v)))
            }) {
                helpful.push(release.version.clone());
            }
        }
        // Where the parent must rise too, it is that release's need which cannot be met.
        let target = self.allowed.get(&parent).and_then(|versions| versions.first());
        let target = releases.iter().find(|release| Some(&release.version) == target);
        let need = target.filter(|_| !helpful.is_empty()).and_then(|release| {
            let (_, range) = release.requires.iter().find(|(name, _)| *name == child.name)?;
            Some((&release.version, range))
        });
        let why = match (allowed, need) {
            ([], _) => self.reason(edge.to),
            (_, Some((version, range))) => format!(
                "{} {version} requires {} {range}, which has an advisory, is past a limit that the project states, or conflicts with another upgrade",
                holder.name, child.name
            ),
            ([lowest, ..], None) => format!(
                "{} {} requires {} {range}, and no later release of it allows {lowest}",
                holder.name, holder.version, child.name
            ),
        };
        self.narrow(parent, helpful);
        if self.allowed[&parent].is_empty() {
            self.why.entry(parent).or_insert(why);
        }
        Ok(())
    }

    /// Moves the shared copies that the node's new version needs newer.
    async fn raise_siblings(&mut self, node: usize) -> Result<()> {
        let graph = self.graph;
        for edge in graph
            .edges
            .iter()
            .filter(|edge| edge.from == Some(node) && edge.sharing != Sharing::OwnCopy)
        {
            let sibling = &graph.nodes[edge.to];
            let current = self.plan.moves.get(&edge.to).unwrap_or(&sibling.version).clone();
            let range = graph.range(self.catalogue, edge, &self.plan).await?;
            let Some(range) = range.filter(|range| !(graph.admits)(range, &current)) else {
                continue;
            };
            let releases = self.catalogue.releases(&sibling.name).await?;
            let stable = releases.iter().filter(|one| one.is_stable()).map(|one| &one.version);
            let fits = |version: &&Version| {
                **version > current
                    && (graph.admits)(&range, version)
                    && (edge.sharing == Sharing::Always || version.is_compatible_with(&current))
            };
            if let Some(lowest) = stable.clone().find(fits) {
                let later = stable.filter(|version| *version >= lowest);
                self.narrow(edge.to, later.cloned().collect());
            }
        }
        Ok(())
    }

    fn reason(&self, node: usize) -> String {
        let Node { name, version } = &self.graph.nodes[node];
        self.why
            .get(&node)
            .cloned()
            .unwrap_or_else(|| format!("no published version of {name} after {version} will do"))
    }
}
