//! The packages that are really on disk, however their manager lays them out.

use nightmend_core::paths;
use nightmend_packages::pattern;
use nightmend_testenv::TestEnv;
use serde_json::Value;

use super::manifests::Manifests;

/// pnpm's and Berry's real folders, which the rest of `node_modules` only links to.
const STORES: [&str; 2] = [".pnpm", ".store"];

pub(super) fn packages(env: &TestEnv<'_>) -> Vec<(String, String)> {
    let on_disk = places(env).into_iter().filter_map(|folder| identity(env, &folder));
    plug_and_play(env).into_iter().chain(on_disk).collect()
}

/// The folders that may each hold a package.
pub(super) fn places(env: &TestEnv<'_>) -> Vec<String> {
    let list = |folder: &str| {
        let names = env.workspace.list(&paths::join(TestEnv::CHECKOUT, &env.project.path(folder)));
        names.into_iter().map(|name| paths::join(folder, &name)).collect::<Vec<_>>()
    };
    let own = Manifests::beside(&*env.files, &env.project.path("package.json"));
    let mut pending: Vec<String> =
        own.0.keys().flat_map(|folder| list(&paths::join(folder, "node_modules"))).collect();
    let mut places = Vec::new();
    while let Some(folder) = pending.pop() {
        let name = paths::file_name(&folder);
        if STORES.contains(&name) {
            pending.extend(
                list(&folder).into_iter().flat_map(|copy| [format!("{copy}/package"), copy]),
            );
        } else if name.starts_with('@') && paths::parent(&folder).ends_with("node_modules") {
            pending.extend(list(&folder));
        } else {
            pending.extend(list(&format!("{folder}/node_modules")));
            places.push(folder);
        }
    }
    places
}

/// `folders` has a line for each package that the build or a test read code from, from the top of
/// the checkout, and a `?` if a program ran whose reads cannot be seen.
pub(super) fn loaded(env: &TestEnv<'_>, folders: &str) -> Option<Vec<(String, String)>> {
    // Plug'n'Play reads its archives where the hook cannot see.
    if env.read(&env.project.path(".pnp.cjs")).is_ok() || folders.lines().any(|line| line == "?") {
        return None;
    }
    let folders = std::collections::BTreeSet::from_iter(folders.lines());
    Some(
        folders
            .into_iter()
            .filter_map(|folder| identity(env, paths::below(&env.project.folder, folder)?))
            .collect(),
    )
}

pub(super) fn manifest_in(env: &TestEnv<'_>, folder: &str) -> Option<Value> {
    serde_json::from_str(&env.read(&env.project.path(&format!("{folder}/package.json"))).ok()?).ok()
}

fn identity(env: &TestEnv<'_>, folder: &str) -> Option<(String, String)> {
    let manifest = manifest_in(env, folder)?;
    Some((manifest["name"].as_str()?.to_owned(), manifest["version"].as_str()?.to_owned()))
}

/// Berry may leave packages in their archives, and give Node a map to them.
fn plug_and_play(env: &TestEnv<'_>) -> Vec<(String, String)> {
    let location = pattern!(
        r#"-npm-(\d+\.\d+\.\d+[^/"]*?)(?:-[0-9a-f]{10})+(?:-\w+)?(?:\.zip)?/node_modules/([^"]+)/""#
    );
    let maps = [".pnp.cjs", ".pnp.data.json"]
        .map(|name| env.read(&env.project.path(name)).unwrap_or_default());
    let found = maps.iter().flat_map(|map| location.captures_iter(map));
    found.map(|found| (found[2].to_owned(), found[1].to_owned())).collect()
}
