//! Makes the planned moves with `cargo update --precise`.

use std::collections::BTreeMap;

use nightmend_core::files::Edits;

use super::lock::{Lock, in_version_of};
use super::{cargo, manifest, vendor, version};
use crate::lift::Node;
use crate::toml_text::splice;
use crate::version::Version;
use crate::{Horizon, Site, Trouble, Upgrade};

/// Lifting a parent may bring in a vulnerable version of its own, which another round then moves.
const MOST_ROUNDS: usize = 3;

pub(super) async fn upgrade(
    site: &Site<'_>,
    upgrades: &[Upgrade],
    horizon: &Horizon,
) -> Result<Edits, Trouble> {
    let path = site.project.name();
    site.write_plain(manifest::manifests(site).iter().chain(&site.project.lockfiles))?;
    vendor::set_aside(site)?;
    let mut edits = Edits::new();
    for _ in 0..MOST_ROUNDS {
        let declarations = manifest::declarations(site, &edits);
        let before = current_lock(site)?;
        let (graph, own) = before.graph(&declarations);
        let plan = graph.plan(&site.catalogue, upgrades).await?;
        if plan.moves.is_empty() {
            break;
        }
        let mut replacements: BTreeMap<&str, Vec<_>> = BTreeMap::new();
        for (edge, declaration) in
            plan.widened.iter().filter_map(|edge| Some((edge, own.get(edge)?)))
        {
            let to = plan.moves[&graph.edges[*edge].to].as_str();
            let operator = ["=", "~", "^"]
                .into_iter()
                .find(|operator| declaration.requirement.starts_with(operator));
            let requirement =
                format!("{}{}", operator.unwrap_or_default(), to.split('+').next().unwrap_or(to));
            replacements
                .entry(&declaration.path)
                .or_default()
                .push((declaration.span.clone(), requirement));
        }
        for (path, replacements) in replacements {
            let Some(text) = manifest::text(site, &edits, path) else { continue };
            edits.insert(path.to_owned(), text.encode(&splice(&text.content, replacements)));
        }
        site.write_edits(&edits)?;
        let moves: Vec<_> = plan.moves.iter().map(|(node, to)| (&graph.nodes[*node], to)).collect();
        make_moves(site, &before, moves.clone()).await?;
        // Across a major version Cargo ignores `--precise` and takes the newest; this steps back.
        make_moves(site, &before, moves).await?;
    }
    // One may have to step back before what it needs can.
    for pin in horizon.pins.iter().chain(horizon.pins.iter().rev()) {
        if current_lock(site)?.versions_of(&pin.name).any(|locked| locked == pin.from.as_str()) {
            let update = cargo(site, "update --package")
                .await?
                .args([format!("{}@{}", pin.name, pin.from), format!("--precise={}", pin.to)]);
            if let Err(Trouble::Fault(fault)) = site.fetch(update).await {
                return Err(fault.into());
            }
        }
    }
    let original = site.original(path)?;
    let lock = in_version_of(&original.unix(), &site.read(path)?).map_err(Trouble::Blocked)?;
    edits.insert(path.to_owned(), original.encode_unix(&lock));
    Ok(edits)
}

fn current_lock(site: &Site<'_>) -> Result<Lock, Trouble> {
    Lock::parse(&site.read(site.project.name())?).map_err(Trouble::Blocked)
}

/// Cargo takes one move at a time, and some wait on others, so passes repeat while any succeeds.
async fn make_moves(
    site: &Site<'_>,
    before: &Lock,
    mut pending: Vec<(&Node, &Version)>,
) -> Result<(), Trouble> {
    while !pending.is_empty() {
        let (mut waiting, mut blocked) = (Vec::new(), None);
        for &(node, to) in &pending {
            let lock = current_lock(site)?;
            let name = &node.name;
            let stayed = lock.versions_of(name).find(|locked| *locked == node.version.as_str());
            // An earlier move may have carried this one further than it need go.
            let carried = lock.versions_of(name).find(|locked| {
                !before.versions_of(name).any(|old| old == *locked)
                    && version(locked).is_some_and(|v| v.is_compatible_with(to) && v != *to)
            });
            let Some(from) = stayed.or(carried) else { continue };
            match site
                .fetch(
                    cargo(site, "update --package")
                        .await?
                        .args([format!("{name}@{from}"), format!("--precise={to}")]),
                )
                .await
            {
                Ok(_) => {}
                Err(Trouble::Blocked(_)) if stayed.is_none() => {}
                Err(Trouble::Blocked(cause)) => {
                    waiting.push((node, to));
                    blocked = Some(cause);
                }
                Err(fault) => return Err(fault),
            }
        }
        if let Some(cause) = blocked.filter(|_| waiting.len() == pending.len()) {
            return Err(Trouble::Blocked(cause));
        }
        pending = waiting;
    }
    Ok(())
}
