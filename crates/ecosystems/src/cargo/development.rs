//! Which crates a project's own packages need only for development. `Cargo.lock` does not say.

use std::collections::{BTreeMap, BTreeSet};

use nightmend_core::{Files, paths};
use nightmend_packages::{is_named, paths_below};
use serde::Deserialize;

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "kebab-case")]
struct Manifest {
    package: Option<Package>,
    dependencies: toml::Table,
    #[serde(alias = "build_dependencies")]
    build_dependencies: toml::Table,
    #[serde(alias = "dev_dependencies")]
    dev_dependencies: toml::Table,
    target: BTreeMap<String, Manifest>,
    workspace: Option<Box<Manifest>>,
}

#[derive(Deserialize)]
struct Package {
    name: String,
}

/// For each package with a manifest at or below the lockfile, the crates that only its tests name.
pub(super) type DevOnly = BTreeMap<String, BTreeSet<String>>;

pub(super) fn dev_only(files: &dyn Files, lockfile: &str) -> DevOnly {
    let paths =
        paths_below(files, paths::parent(lockfile)).filter(|path| is_named(path, "Cargo.toml"));
    let manifests: Vec<Manifest> =
        paths.filter_map(|path| toml::from_str(&files.text_or_empty(path)).ok()).collect();
    let workspaces = manifests.iter().filter_map(|manifest| manifest.workspace.as_ref());
    let shared: BTreeMap<_, _> = workspaces.flat_map(|workspace| &workspace.dependencies).collect();
    let real_name = |(key, value): (&String, &toml::Value)| {
        let value = value.get("workspace").and(shared.get(key).copied()).unwrap_or(value);
        value.get("package").and_then(toml::Value::as_str).unwrap_or(key).to_owned()
    };
    let mut found = DevOnly::new();
    for manifest in &manifests {
        let Some(package) = &manifest.package else { continue };
        let tables = || manifest.target.values().chain([manifest]);
        let mut dev: BTreeSet<String> =
            tables().flat_map(|t| &t.dev_dependencies).map(real_name).collect();
        for shipped in tables().flat_map(|t| t.dependencies.iter().chain(&t.build_dependencies)) {
            dev.remove(&real_name(shipped));
        }
        // Where two manifests share a name, only what both say counts.
        found
            .entry(package.name.clone())
            .and_modify(|known| known.retain(|n| dev.contains(n)))
            .or_insert(dev);
    }
    found
}
