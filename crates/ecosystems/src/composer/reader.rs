//! Reading its files.

use nightmend_core::package::Ecosystem;
use nightmend_packages::{Format, ManifestFormat, Reader, Version};

use super::{MANIFEST, Packagist, declared};

impl Reader for Packagist {
    fn ecosystem(&self) -> Ecosystem {
        Ecosystem::Packagist
    }

    fn formats(&self) -> &'static [&'static dyn Format] {
        &[&super::lock::COMPOSER]
    }

    fn version(&self, text: &str) -> Option<Version> {
        super::version(text)
    }

    fn manifests(&self) -> &'static [&'static str] {
        &[MANIFEST]
    }

    fn source_extensions(&self) -> &'static [&'static str] {
        &["php", "phtml", "twig"]
    }

    fn manifest_formats(&self) -> &'static [ManifestFormat] {
        &[declared::COMPOSER_JSON]
    }
}
