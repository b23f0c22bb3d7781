//! Installing over the `node_modules` of another revision.

use std::collections::BTreeSet;

use nightmend_core::paths;
use nightmend_sandbox::Command;
use nightmend_testenv::{Result, TestEnv};

use super::{installed, ranges};

/// An install over a workspace's members would not run each one's scripts again.
pub(super) fn folders(env: &TestEnv<'_>) -> Vec<String> {
    let is_alone = super::manifest(env)["workspaces"].is_null() && !env.has(ranges::PNPM_WORKSPACE);
    Vec::from_iter(is_alone.then(|| folder(env)))
}

pub(super) fn folder(env: &TestEnv<'_>) -> String {
    paths::join(TestEnv::CHECKOUT, &env.project.path("node_modules"))
}

/// Runs an install, and then makes up for what one in place leaves undone.
pub(super) async fn around(
    env: &TestEnv<'_>,
    recipe: &str,
    install: impl Future<Output = Result<()>>,
    rebuild: impl Future<Output = Result<Command>>,
) -> Result<()> {
    if !env.is_layered {
        return install.await;
    }
    // What tools have kept there was made from another revision's source and packages.
    for name in [".cache", ".vite", ".vitest", ".prisma"] {
        env.workspace.remove(&paths::join(&folder(env), name));
    }
    let scripted =
        if recipe.contains("--ignore-scripts") { BTreeSet::new() } else { scripted(env) };
    let before = if scripted.is_empty() { BTreeSet::new() } else { env.installed() };
    install.await?;
    if scripted.is_empty() {
        return Ok(());
    }
    let now = env.installed();
    let moved = now.symmetric_difference(&before).map(|(name, _)| name.clone()).collect();
    let stayed = scripted.intersection(&now).map(|(name, _)| name.clone()).collect();
    let stale = Vec::from_iter(dependents(env, moved).intersection(&stayed).cloned());
    if !stale.is_empty() {
        let rebuild = rebuild.await?;
        env.fetch(rebuild.args(["--"]).args(stale)).await?;
    }
    Ok(())
}

/// The installed packages that run something as they are installed.
fn scripted(env: &TestEnv<'_>) -> BTreeSet<(String, String)> {
    let of_folder = |folder: String| {
        let manifest = installed::manifest_in(env, &folder)?;
        let has_script = ["preinstall", "install", "postinstall"]
            .iter()
            .any(|one| manifest["scripts"][one].is_string());
        let is_addon = || env.read(&env.project.path(&format!("{folder}/binding.gyp"))).is_ok();
        let text = |key: &str| Some(manifest[key].as_str()?.to_owned());
        text("name").zip(text("version")).filter(|_| has_script || is_addon())
    };
    installed::places(env).into_iter().filter_map(of_folder).collect()
}

/// These packages, and all that need one of them, however indirectly.
fn dependents(env: &TestEnv<'_>, mut reached: BTreeSet<String>) -> BTreeSet<String> {
    let edges = env
        .project
        .read(&*env.files, env.project.name())
        .map(|lock| lock.edges)
        .unwrap_or_default();
    while let Some((from, _)) =
        edges.iter().find(|(from, to)| reached.contains(to) && !reached.contains(from))
    {
        reached.insert(from.clone());
    }
    reached
}
