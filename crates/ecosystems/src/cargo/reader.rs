//! Reading its files.

use nightmend_core::{Ecosystem, Files, paths};
use nightmend_packages::{Format, Input, KnownFiles, Lockfile, OuterLock, Reader};

use super::{Cargo, declared, development, lock, manifest};

impl Reader for Cargo {
    fn ecosystem(&self) -> Ecosystem {
        Ecosystem::Cargo
    }

    fn known_files(&self) -> &'static KnownFiles {
        &KnownFiles {
            lockfiles: &[&Self],
            manifests: &["Cargo.toml"],
            source_extensions: &["rs"],
            manifest_formats: &[declared::CARGO_TOML],
            ..KnownFiles::NONE
        }
    }

    fn declares_dependencies(&self, manifest: &str) -> bool {
        !manifest::declared_in("", manifest).is_empty()
    }

    fn is_vendored(&self, files: &dyn Files, path: &str) -> bool {
        files.has(&paths::join(paths::parent(path), ".cargo-checksum.json"))
    }

    fn has_member(&self, lock: &OuterLock<'_>, _: &str, name: Option<&str>) -> bool {
        name.is_some_and(|name| lock.text().contains(&format!("name = \"{name}\"")))
    }
}

impl Format for Cargo {
    fn recognises(&self, path: &str) -> bool {
        paths::file_name(path).eq_ignore_ascii_case("Cargo.lock")
    }

    fn read(&self, &Input { files, path, text, .. }: &Input<'_>) -> Result<Lockfile, String> {
        Ok(lock::Lock::parse(text)?.lockfile(text, &development::dev_only(files, path)))
    }
}
