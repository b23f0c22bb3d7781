//! What Yarn and pnpm share. An upgrade plans the moves, has them made, and reads the result.

use std::collections::HashMap;

use async_trait::async_trait;
use nightmend_core::{Edits, paths};
use nightmend_packages::{CutOff, Format, Input, Lockfile, Outline, Upgrade, Version};
use nightmend_sandbox::Command;
use nightmend_testenv::upgrade::graph::{Edge, Graph, MovePlan, Node, Sharing};
use nightmend_testenv::{EnvError, Manager, Result, TestEnv};

use super::manifests::{Manifests, overridden_name};
use super::ranges::{Declaration, Edited};
use super::resolution::{Dependent, Resolution, Source};
use super::{admits, layered, unalias, version};

/// New versions may bring further copies that are vulnerable or too young, which another round then moves.
const MAX_ROUNDS: usize = 8;

/// Yarn's or pnpm's lockfile, as a format and as its manager.
pub(super) struct Relocked {
    pub lockfile: &'static str,
    pub remedy: &'static str,
    pub tool: &'static dyn Relocker,
}

/// What differs between the formats.
#[async_trait]
pub(super) trait Relocker: Sync {
    fn recipes(&self, env: &TestEnv<'_>) -> Vec<&'static str>;

    async fn install(&self, env: &TestEnv<'_>, recipe: &str) -> Result<()>;

    /// The command that runs the install scripts of the packages that follow it.
    async fn rebuild(&self, env: &TestEnv<'_>) -> Result<Command> {
        super::npm(env, "rebuild").await
    }

    fn outline<'a>(&self, lock: &'a str) -> Result<Outline<'a>, String>;

    fn resolve<'a>(
        &self,
        outline: &Outline<'a>,
        manifests: &'a Manifests,
    ) -> Result<Resolution<'a>, String>;

    /// The keys and ranges by which the project overrules its dependencies' ranges.
    fn overrides<'a>(
        &self,
        outline: &Outline<'a>,
        manifests: &'a Manifests,
    ) -> Vec<(&'a str, &'a str)>;

    /// Forces a version on a child, for just this parent.
    fn overrule(
        &self,
        env: &TestEnv<'_>,
        edited: &mut Edited,
        parent_child_version: (&str, &str, &Version),
    ) -> Result<()>;

    /// The lockfile with one round's moves made.
    async fn make(&self, env: &TestEnv<'_>, lock: &str, round: &Round) -> Result<String>;
}

pub(super) struct Round {
    pub graph: Graph,
    /// By edge, as they are once widened.
    pub declarations: HashMap<usize, Declaration>,
    pub plan: MovePlan,
    /// Before this round's ranges were widened.
    pub manifests: Manifests,
    pub edited: Edited,
    /// New entries are to be no later than this.
    pub before: Option<nightmend_core::time::Millis>,
}

impl Round {
    fn read(format: &dyn Relocker, env: &TestEnv<'_>, lock: &str, edited: Edited) -> Result<Self> {
        let manifests = manifests(env, &edited);
        let outline = format.outline(lock).map_err(unreadable)?;
        let resolution = format.resolve(&outline, &manifests).map_err(unreadable)?;
        let (graph, declarations) = graph(&resolution, &format.overrides(&outline, &manifests));
        Ok(Self { graph, declarations, plan: MovePlan::default(), manifests, edited, before: None })
    }

    pub fn moves(&self) -> impl Iterator<Item = (&Node, &Version)> {
        self.graph.moves(&self.plan)
    }

    fn widen(&mut self, env: &TestEnv<'_>) -> Result<()> {
        for edge in &self.plan.widened {
            let to = self.plan.moves.get(&self.graph.edges[*edge].to);
            let Some((declaration, to)) = self.declarations.get_mut(edge).zip(to) else { continue };
            if declaration.range().contains(':') {
                let Declaration { key, spec, .. } = declaration;
                return Err(EnvError::Blocked(format!(
                    "{key} is declared as `{spec}`, which must be moved by hand"
                )));
            }
            let spec = declaration.widened(to);
            self.edited.redeclare(env, declaration, &spec)?;
            declaration.spec = spec;
        }
        Ok(())
    }
}

impl Format for Relocked {
    fn recognises(&self, path: &str) -> bool {
        paths::file_name(path).eq_ignore_ascii_case(self.lockfile)
    }

    fn read(&self, &Input { files, path, text, .. }: &Input<'_>) -> Result<Lockfile, String> {
        let Self { tool, remedy, .. } = self;
        let manifests = Manifests::beside(files, path);
        let resolution = tool.outline(text).and_then(|outline| tool.resolve(&outline, &manifests));
        let resolution = resolution.map_err(|cause| format!("{cause}; {remedy}"))?;
        Ok(resolution.lockfile(path, !manifests.0.is_empty(), remedy))
    }
}

pub(super) fn unreadable(cause: String) -> EnvError {
    EnvError::Blocked(format!("the lockfile {cause}"))
}

pub(super) fn manifests(env: &TestEnv<'_>, edited: &Edited) -> Manifests {
    let mut manifests = Manifests::beside(&*env.files, env.project.name());
    for (folder, manifest) in &mut manifests.0 {
        let text = edited.text(env, &paths::join(folder, "package.json"));
        *manifest = serde_json::from_str(&text).unwrap_or_default();
    }
    manifests
}

#[async_trait]
impl Manager for Relocked {
    fn recipes(&self, env: &TestEnv<'_>) -> Vec<&'static str> {
        self.tool.recipes(env)
    }

    async fn install(&self, env: &TestEnv<'_>, recipe: &str) -> Result<()> {
        layered::around(env, recipe, self.tool.install(env, recipe), self.tool.rebuild(env)).await
    }

    /// Berry would not run the project's own scripts again.
    fn installed_folders(&self, env: &TestEnv<'_>, recipe: &str) -> Vec<String> {
        if recipe.starts_with("--frozen-lockfile") { layered::folders(env) } else { Vec::new() }
    }

    fn can_override(&self, _: &TestEnv<'_>) -> bool {
        true
    }

    async fn is_risky(&self, env: &TestEnv<'_>, upgrade: &Upgrade) -> Result<bool> {
        let lock = env.original(env.project.name())?.unix();
        let round = Round::read(self.tool, env, &lock, Edited::default())?;
        round.graph.is_risky(&env.catalogue, upgrade).await
    }

    async fn upgrade(
        &self,
        env: &TestEnv<'_>,
        upgrades: &[Upgrade],
        cut_off: &CutOff,
    ) -> Result<Edits> {
        let path = env.project.name();
        let original = env.original(path)?;
        let mut lock = original.unix();
        let mut round = Round::read(self.tool, env, &lock, Edited::default())?;
        let mut settled = round.graph.nodes.clone();
        for _ in 0..MAX_ROUNDS {
            // pnpm and Berry take the newest of what they add, and cannot be given a date.
            round.plan = round.graph.next_moves(env, upgrades, cut_off, &mut settled).await?;
            if round.plan.moves.is_empty() {
                break;
            }
            round.before = cut_off.before;
            round.widen(env)?;
            for forced in round.graph.overrides(&round.plan) {
                self.tool.overrule(env, &mut round.edited, forced)?;
            }
            let made = self.tool.make(env, &lock, &round).await?;
            let is_stuck = std::mem::replace(&mut lock, made) == lock;
            round = Round::read(self.tool, env, &lock, round.edited)?;
            if is_stuck {
                break;
            }
        }
        let left = env.project.parse(&*env.files, path, &lock).map_err(unreadable)?.entries;
        for upgrade in upgrades {
            let mut copies = left
                .iter()
                .filter(|entry| entry.name == upgrade.name)
                .filter_map(|entry| version(&entry.version));
            if let Some(copy) = copies.find(|copy| upgrade.affected.contains(copy)) {
                return Err(EnvError::Blocked(format!(
                    "{} {copy} stays locked; look for an override, a patch or a git source that holds it",
                    upgrade.name
                )));
            }
        }
        let mut edits = round.edited.into_edits();
        edits.insert(path.to_owned(), original.encode_unix(&lock));
        Ok(edits)
    }
}

fn graph(
    resolution: &Resolution<'_>,
    overrides: &[(&str, &str)],
) -> (Graph, HashMap<usize, Declaration>) {
    let mut graph = Graph::new(admits);
    let mut declarations = HashMap::new();
    let mut declare = |graph: &mut Graph, to, folder: &str, key: &str, spec: &str| {
        let declaration = Declaration { folder: folder.into(), key: key.into(), spec: spec.into() };
        declarations.insert(graph.add_own_edge(to, declaration.range()), declaration);
    };
    // By package: its node, and whether an override has the say over its dependents.
    let mut nodes = Vec::new();
    for package in &resolution.packages {
        let locked =
            version(package.version).filter(|_| matches!(package.source, Source::Registry(_)));
        nodes.push(locked.map(|version| {
            let (node, known) = (graph.nodes.len(), graph.edges.len());
            for (key, spec) in overrides {
                if overridden_name(key) == package.name && admits(unalias(key, spec).1, &version) {
                    declare(&mut graph, node, "", key, spec);
                }
            }
            graph.nodes.push(Node { name: package.name.to_owned(), version });
            (node, graph.edges.len() > known)
        }));
    }
    for link in &resolution.links {
        let Some((to, overridden)) = nodes[link.to] else { continue };
        match link.from {
            Dependent::Project { folder, .. } => {
                declare(&mut graph, to, folder, link.key, link.spec.unwrap_or("*"));
            }
            Dependent::Package(from) if !overridden => {
                let range = link.spec.map(|spec| unalias(link.key, spec).1.to_owned());
                let sharing = if link.peer { Sharing::Always } else { Sharing::OwnCopy };
                let Some((from, _)) = nodes[from] else { continue };
                graph.edges.push(Edge { from: Some(from), to, range, sharing });
            }
            Dependent::Package(_) => {}
        }
    }
    (graph, declarations)
}
