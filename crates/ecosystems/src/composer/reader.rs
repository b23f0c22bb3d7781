//! Reading its files.

use nightmend_core::Ecosystem;
use nightmend_packages::{KnownFiles, Reader, Version};

use super::{MANIFEST, Packagist, declared};

impl Reader for Packagist {
    fn ecosystem(&self) -> Ecosystem {
        Ecosystem::Packagist
    }

    fn known_files(&self) -> &'static KnownFiles {
        &KnownFiles {
            lockfiles: &[&super::lock::COMPOSER],
            manifests: &[MANIFEST],
            source_extensions: &["php", "phtml", "twig"],
            manifest_formats: &[declared::COMPOSER_JSON],
            ..KnownFiles::NONE
        }
    }

    fn version(&self, text: &str) -> Option<Version> {
        super::version(text)
    }
}
