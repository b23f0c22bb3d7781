//! Makes the planned moves with `cargo update --precise`.

use std::collections::BTreeMap;

use nightmend_core::Edits;
use nightmend_packages::toml_text::splice;
use nightmend_packages::{CutOff, Upgrade, Version};
use nightmend_sandbox::Command;
use nightmend_testenv::upgrade::graph::Node;
use nightmend_testenv::{EnvError, Result, TestEnv};

use super::lock::{Lock, in_version_of};
use super::{cargo, manifest, vendor, version};

/// Raising a parent may bring in a vulnerable version of its own, which another round then moves.
const MAX_ROUNDS: usize = 3;

pub(super) async fn upgrade(
    env: &TestEnv<'_>,
    upgrades: &[Upgrade],
    cut_off: &CutOff,
) -> Result<Edits> {
    let path = env.project.name();
    env.write_plain(manifest::manifests(env).iter().chain(&env.project.lockfiles))?;
    vendor::set_aside(env)?;
    let mut edits = Edits::new();
    for _ in 0..MAX_ROUNDS {
        let declarations = manifest::declarations(env, &edits);
        let before = current_lock(env)?;
        let (graph, own) = before.graph(&declarations);
        let plan = graph.plan(&env.catalogue, upgrades).await?;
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
            let Some(text) = manifest::text(env, &edits, path) else { continue };
            edits.insert(path.to_owned(), text.encode(&splice(&text.content, replacements)));
        }
        env.write_edits(&edits)?;
        make_moves(env, &before, graph.moves(&plan).collect()).await?;
        // Across a major version Cargo ignores `--precise` and takes the newest; this steps back.
        make_moves(env, &before, graph.moves(&plan).collect()).await?;
    }
    // One may have to step back before what it needs can.
    for pin in cut_off.pins.iter().chain(cut_off.pins.iter().rev()) {
        if current_lock(env)?.versions_of(&pin.name).any(|locked| locked == pin.from.as_str()) {
            let update = update(env, &pin.name, pin.from.as_str(), &pin.to).await?;
            if let Err(EnvError::Fault(fault)) = env.fetch(update).await {
                return Err(fault.into());
            }
        }
    }
    let original = env.original(path)?;
    let lock = in_version_of(&original.unix(), &env.read(path)?).map_err(EnvError::Blocked)?;
    edits.insert(path.to_owned(), original.encode_unix(&lock));
    Ok(edits)
}

async fn update(env: &TestEnv<'_>, name: &str, from: &str, to: &Version) -> Result<Command> {
    let arguments = [format!("{name}@{from}"), format!("--precise={to}")];
    Ok(cargo(env, "update --package").await?.args(arguments))
}

fn current_lock(env: &TestEnv<'_>) -> Result<Lock> {
    Lock::parse(&env.read(env.project.name())?).map_err(EnvError::Blocked)
}

/// Cargo takes one move at a time, and some wait on others, so passes repeat while any succeeds.
async fn make_moves(
    env: &TestEnv<'_>,
    before: &Lock,
    mut pending: Vec<(&Node, &Version)>,
) -> Result<()> {
    while !pending.is_empty() {
        let (mut waiting, mut blocked) = (Vec::new(), None);
        for &(node, to) in &pending {
            let lock = current_lock(env)?;
            let name = &node.name;
            let stayed = lock.versions_of(name).find(|locked| *locked == node.version.as_str());
            // An earlier move may have carried this one further than it need go.
            let carried = lock.versions_of(name).find(|locked| {
                !before.versions_of(name).any(|old| old == *locked)
                    && version(locked).is_some_and(|v| v.is_compatible_with(to) && v != *to)
            });
            let Some(from) = stayed.or(carried) else { continue };
            match env.fetch(update(env, name, from, to).await?).await {
                Ok(_) => {}
                Err(EnvError::Blocked(_)) if stayed.is_none() => {}
                Err(EnvError::Blocked(cause)) => {
                    waiting.push((node, to));
                    blocked = Some(cause);
                }
                Err(fault) => return Err(fault),
            }
        }
        if let Some(cause) = blocked.filter(|_| waiting.len() == pending.len()) {
            return Err(EnvError::Blocked(cause));
        }
        pending = waiting;
    }
    Ok(())
}
