//! pnpm locks with the planned versions pinned, then again with the pins gone, and keeps them.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use super::restyle::restyle;
use crate::lift::Node;
use crate::npm::outline::{Notation, Outline};
use crate::npm::ranges::{Edited, PNPM_WORKSPACE};
use crate::npm::relock::Round;
use crate::npm::{admits, client};
use crate::version::Version;
use crate::{Site, Trouble};

/// Selectors such as `parent@1.0.0>child`, with their versions.
type Overrides = BTreeMap<String, String>;

pub(super) async fn make(site: &Site<'_>, lock: &str, round: &Round) -> Result<String, Trouble> {
    if lock.contains("\npnpmfileChecksum:") {
        let cause = "the lockfile depends on .pnpmfile.cjs, which is never run while resolving";
        return Err(Trouble::Blocked(format!("{cause}; upgrade with `pnpm update`")));
    }
    let (mut pinned, mut overrides) = (round.edited.clone(), Overrides::new());
    for (edge, declaration) in &round.declarations {
        let node = round.graph.edges[*edge].to;
        if let Some(to) = round.plan.moves.get(&node) {
            pinned.redeclare(site, declaration, &declaration.with_range(to.as_str()))?;
        }
    }
    for edge in &round.graph.edges {
        let Some((parent, to)) = edge.from.zip(round.plan.moves.get(&edge.to)) else { continue };
        let (holder, child) = (&round.graph.nodes[parent], &round.graph.nodes[edge.to]);
        let version = round.plan.moves.get(&parent).unwrap_or(&holder.version);
        if accepts(site, &holder.name, version, child, to).await? {
            overrides.insert(format!("{}@{version}>{}", holder.name, child.name), to.to_string());
        }
    }
    add_overrides(site, &mut pinned, &overrides)?;
    let pinned = install_lockfile(site, &pinned, lock).await?;
    restyle(lock, &install_lockfile(site, &round.edited, &pinned).await?)
}

/// An override would force a version on a parent that refuses it.
async fn accepts(
    site: &Site<'_>,
    parent: &str,
    version: &Version,
    child: &Node,
    to: &Version,
) -> Result<bool, Trouble> {
    let releases = site.catalogue.releases(parent).await?;
    let release = releases.iter().find(|release| release.version == *version);
    let mut requires = release.into_iter().flat_map(|release| &release.requires);
    Ok(requires.any(|(name, range)| *name == child.name && admits(range, to)))
}

/// Beside the project's own overrides, since pnpm reads only one of the two places.
fn add_overrides(
    site: &Site<'_>,
    edited: &mut Edited,
    overrides: &Overrides,
) -> Result<(), Trouble> {
    if overrides.is_empty() {
        return Ok(());
    }
    if let Some(workspace) =
        among_workspace_overrides(&edited.text(site, PNPM_WORKSPACE), overrides)
    {
        return edited.change(site, PNPM_WORKSPACE, |_| workspace);
    }
    edited.change(site, "package.json", |text| {
        in_manifest(text, overrides).unwrap_or_else(|| text.to_owned())
    })
}

fn among_workspace_overrides(text: &str, overrides: &Overrides) -> Option<String> {
    let outline = Outline::parse(text, Notation::Yaml).ok()?;
    let own = outline.root().get("overrides")?;
    let mut all: Overrides =
        own.children().map(|field| (field.key().into(), field.value().into())).collect();
    all.extend(overrides.clone());
    Some(format!(
        "{}overrides: {}\n{}",
        &text[..own.span().start],
        json!(all),
        &text[own.span().end..]
    ))
}

fn in_manifest(text: &str, overrides: &Overrides) -> Option<String> {
    let mut manifest: Value = serde_json::from_str(text).ok()?;
    let mut table = manifest.as_object_mut()?;
    for key in ["pnpm", "overrides"] {
        table = table.entry(key).or_insert(json!({})).as_object_mut()?;
    }
    table.extend(overrides.iter().map(|(selector, version)| (selector.clone(), json!(version))));
    Some(manifest.to_string())
}

async fn install_lockfile(
    site: &Site<'_>,
    manifests: &Edited,
    lock: &str,
) -> Result<String, Trouble> {
    manifests.write(site)?;
    site.write(site.project.name(), lock)?;
    let arguments = "install --lockfile-only --no-frozen-lockfile --ignore-scripts --ignore-pnpmfile --prefer-offline";
    site.fetch(client::command(site, arguments).await?).await?;
    site.read(site.project.name())
}
