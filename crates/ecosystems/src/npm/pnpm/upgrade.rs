//! pnpm locks with the planned versions pinned, then again with the pins gone, and keeps them.

use nightmend_packages::Version;
use nightmend_testenv::upgrade::graph::Node;
use nightmend_testenv::{EnvError, Result, TestEnv};

use super::restyle::restyle;
use super::settings::{self, Overrides};
use crate::npm::admits;
use crate::npm::ranges::Edited;
use crate::npm::relock::Round;

pub(super) async fn make(env: &TestEnv<'_>, lock: &str, round: &Round) -> Result<String> {
    if lock.contains("\npnpmfileChecksum:") {
        let cause = "the lockfile depends on .pnpmfile.cjs, which is never run while resolving";
        return Err(EnvError::Blocked(format!("{cause}; upgrade with `pnpm update`")));
    }
    let (mut pinned, mut overrides) = (round.edited.clone(), Overrides::new());
    for (edge, declaration) in &round.declarations {
        let node = round.graph.edges[*edge].to;
        if let Some(to) = round.plan.moves.get(&node) {
            pinned.redeclare(env, declaration, &declaration.with_range(to.as_str()))?;
        }
    }
    for edge in &round.graph.edges {
        let Some((parent, to)) = edge.from.zip(round.plan.moves.get(&edge.to)) else { continue };
        let (holder, child) = (&round.graph.nodes[parent], &round.graph.nodes[edge.to]);
        let version = round.plan.moves.get(&parent).unwrap_or(&holder.version);
        if accepts(env, &holder.name, version, child, to).await? {
            overrides.insert(format!("{}@{version}>{}", holder.name, child.name), to.to_string());
        }
    }
    settings::add_for_now(env, &mut pinned, &overrides)?;
    let pinned = install_lockfile(env, &pinned, lock).await?;
    restyle(lock, &install_lockfile(env, &round.edited, &pinned).await?)
}

/// An override would force a version on a parent that refuses it.
async fn accepts(
    env: &TestEnv<'_>,
    parent: &str,
    version: &Version,
    child: &Node,
    to: &Version,
) -> Result<bool> {
    let releases = env.catalogue.releases(parent).await?;
    let release = releases.iter().find(|release| release.version == *version);
    let mut requires = release.into_iter().flat_map(|release| &release.requires);
    Ok(requires.any(|(name, range)| *name == child.name && admits(range, to)))
}

async fn install_lockfile(env: &TestEnv<'_>, manifests: &Edited, lock: &str) -> Result<String> {
    settings::write(env, manifests)?;
    env.write(env.project.name(), lock)?;
    let arguments = "install --lockfile-only --no-frozen-lockfile --ignore-scripts --ignore-pnpmfile --prefer-offline";
    env.fetch(super::client(env).command(env, arguments).await?).await?;
    env.read(env.project.name())
}
