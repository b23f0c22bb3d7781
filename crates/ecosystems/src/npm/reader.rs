//! Reading its files.

use std::collections::BTreeSet;

use nightmend_core::files::Files;
use nightmend_core::package::Ecosystem;
use nightmend_packages::{Format, ManifestFormat, OuterLock, PartialFormat, Reader};
use serde_json::Value;

use super::bun::{self, Bun};
use super::package_lock::PackageLock;
use super::pnpm::Pnpm;
use super::yarn::Yarn;
use super::{Npm, declared, manifests};

impl Reader for Npm {
    fn ecosystem(&self) -> Ecosystem {
        Ecosystem::Npm
    }

    fn formats(&self) -> &'static [&'static dyn Format] {
        &[&Pnpm, &Yarn, &Bun, &PackageLock]
    }

    fn manifests(&self) -> &'static [&'static str] {
        &["package.json"]
    }

    fn source_extensions(&self) -> &'static [&'static str] {
        &["js", "cjs", "mjs", "jsx", "ts", "cts", "mts", "tsx", "vue", "svelte"]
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

    fn manifest_formats(&self) -> &'static [ManifestFormat] {
        &[declared::PACKAGE_JSON]
    }

    fn partial_formats(&self) -> &'static [PartialFormat] {
        &[bun::BINARY]
    }

    fn has_member(&self, lock: &OuterLock<'_>, folder: &str, _: Option<&str>) -> bool {
        let listed = lock.shared.get_or_init(|| manifests::workspaces(lock.files, lock.path));
        listed.iter().any(|one| one == folder) || lock.names_folder(folder)
    }

    fn overrides_beside(&self, files: &dyn Files, folder: &str) -> Vec<String> {
        declared::workspace_overrides(files, folder)
    }
}
