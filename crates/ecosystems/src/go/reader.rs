//! Reading its files.

use std::collections::BTreeSet;

use nightmend_core::{Ecosystem, paths};
use nightmend_packages::{Format, Input, KnownFiles, Lockfile, Reader};

use super::lock::{self, STANDARD_LIBRARY};
use super::modfile::ModFile;
use super::{Go, MODULE, SUMS};

impl Reader for Go {
    fn ecosystem(&self) -> Ecosystem {
        Ecosystem::Go
    }

    fn known_files(&self) -> &'static KnownFiles {
        &KnownFiles {
            lockfiles: &[&Self],
            manifests: &[MODULE],
            source_extensions: &["go", "sum"],
            ..KnownFiles::NONE
        }
    }

    fn declares_dependencies(&self, manifest: &str) -> bool {
        ModFile::parse(manifest).is_ok_and(|file| !file.requirements.is_empty())
    }

    fn is_imported(&self, package: &str, modules: &BTreeSet<&str>) -> Option<bool> {
        let is_within = |path: &&str| *path == package || paths::below(package, path).is_some();
        Some(package == STANDARD_LIBRARY || modules.iter().any(is_within))
    }
}

impl Format for Go {
    /// Before Go 1.17, vendoring copied each dependency's own file too.
    fn recognises(&self, path: &str) -> bool {
        let is_vendored = |(_, inside): (&str, &str)| {
            inside.split('/').next().is_some_and(|host| host.contains('.') && host != MODULE)
        };
        paths::file_name(path).eq_ignore_ascii_case(MODULE)
            && !format!("/{path}").split_once("/vendor/").is_some_and(is_vendored)
    }

    fn read(&self, &Input { files, path, text, .. }: &Input<'_>) -> Result<Lockfile, String> {
        let file =
            ModFile::parse(text).map_err(|cause| format!("{cause}; restore it, or correct it"))?;
        let sums_path = paths::join(paths::parent(path), SUMS);
        let sums = match files.text(&sums_path) {
            Ok(sums) => sums.unix(),
            Err(_) if file.lists_every_module() || !files.has(&sums_path) => String::new(),
            Err(error) => return Err(format!("leaves some modules to {SUMS}, which {error}")),
        };
        if text.trim().is_empty() && !sums.trim().is_empty() {
            return Err("is empty, though the project has dependencies; restore it".to_owned());
        }
        Ok(lock::lockfile(&file, &sums_path, &sums))
    }
}
