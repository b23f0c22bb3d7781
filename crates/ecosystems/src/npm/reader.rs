//! Reading its files.

use std::collections::BTreeSet;

use nightmend_core::{Ecosystem, Files};
use nightmend_packages::{KnownFiles, OuterLock, Reader};
use serde_json::Value;

use super::bun::{self, Bun};
use super::manifests::Manifests;
use super::package_lock::PackageLock;
use super::pnpm::PNPM;
use super::yarn::YARN;
use super::{Npm, declared};

impl Reader for Npm {
    fn ecosystem(&self) -> Ecosystem {
        Ecosystem::Npm
    }

    fn known_files(&self) -> &'static KnownFiles {
        &KnownFiles {
            lockfiles: &[&PNPM, &YARN, &Bun, &PackageLock],
            manifests: &["package.json"],
            source_extensions: &[
                "js", "cjs", "mjs", "jsx", "ts", "cts", "mts", "tsx", "vue", "svelte",
            ],
            manifest_formats: &[declared::PACKAGE_JSON],
            partial_formats: &[bun::BINARY],
            ..KnownFiles::NONE
        }
    }

    fn declares_dependencies(&self, manifest: &str) -> bool {
        let manifest: Value = serde_json::from_str(manifest).unwrap_or_default();
        ["dependencies", "devDependencies"]
            .iter()
            .any(|key| manifest[key].as_object().is_some_and(|all| !all.is_empty()))
    }

    fn is_imported(&self, package: &str, modules: &BTreeSet<&str>) -> Option<bool> {
        Some(modules.contains(package))
    }

    fn has_member(&self, lock: &OuterLock<'_>, folder: &str, _: Option<&str>) -> bool {
        let workspaces = || Vec::from_iter(Manifests::beside(lock.files, lock.path).0.into_keys());
        let listed = lock.shared.get_or_init(workspaces);
        listed.iter().any(|one| one == folder) || lock.names_folder(folder)
    }

    fn overrides_beside(&self, files: &dyn Files, folder: &str) -> Vec<String> {
        declared::workspace_overrides(files, folder)
    }
}
