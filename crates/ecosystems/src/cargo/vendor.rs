//! The copies of its crates that a project may have Cargo use in place of a registry.

use nightmend_core::{Files, paths};
use nightmend_packages::{Project, paths_below, pattern};
use nightmend_sandbox::ROOT;
use nightmend_testenv::{Result, TestEnv};

use super::cargo;
use crate::support::Generated;

/// Outside the checkout: what Cargo would vendor now.
const FRESH: &str = "vendored";

/// The settings file that names a folder of crates, and that folder.
fn source(files: &dyn Files, project: &Project) -> Option<(String, String)> {
    let above = paths::ancestors(&project.folder);
    let mut places =
        above.flat_map(|top| [".cargo/config.toml", ".cargo/config"].map(|name| (top, name)));
    places.find_map(|(top, name)| {
        let path = paths::join(top, name);
        let settings: toml::Table = toml::from_str(&files.text_or_empty(&path)).ok()?;
        let sources = settings.get("source")?;
        let used = sources.get(sources.get("crates-io")?.get("replace-with")?.as_str()?)?;
        let folder = paths::resolve(top, used.get("directory")?.as_str()?)?;
        // One that holds the project itself is no folder of copies.
        let is_used =
            paths_below(files, &folder).any(|path| path.ends_with("/.cargo-checksum.json"));
        (is_used && paths::below(&folder, project.name()).is_none()).then_some((path, folder))
    })
}

pub(crate) fn folder(files: &dyn Files, project: &Project) -> Option<String> {
    Some(source(files, project)?.1)
}

/// Lets the sandbox's Cargo see the registry, which has the versions that the folder lacks.
pub(super) fn set_aside(env: &TestEnv<'_>) -> Result<()> {
    source(&*env.files, env.project).map_or(Ok(()), |(settings, _)| Ok(env.write(&settings, "")?))
}

/// By each crate's folder, since its list of checksums must match all of it.
pub(crate) async fn generate(env: &TestEnv<'_>) -> Result<Generated> {
    let Some(folder) = folder(&*env.files, env.project) else { return Ok(Generated::new()) };
    set_aside(env)?;
    env.write_plain(&env.project.lockfiles)?;
    let mut crates = paths_below(&*env.files, &folder)
        .filter_map(|path| path.strip_suffix("/.cargo-checksum.json"));
    let is_versioned = crates.all(|name| pattern!(r"-\d+\.\d+\.\d+[^/]*$").is_match(name));
    let vendor = cargo(env, "vendor --locked --respect-source-config").await?;
    let vendor = vendor.args(is_versioned.then_some("--versioned-dirs"));
    env.fetch(vendor.args([format!("{ROOT}/{FRESH}")])).await?;
    let crates = env.workspace.list(FRESH).into_iter().map(|name| {
        let place = paths::join(&folder, &name);
        (place.clone(), env.collect(&paths::join(FRESH, &name), &place))
    });
    Ok(crates.collect())
}
