//! Reading its files.

use nightmend_core::package::Ecosystem;
use nightmend_packages::{Format, ManifestFormat, Reader, Version};

use super::{GEMFILES, RubyGems, declared};

impl Reader for RubyGems {
    fn ecosystem(&self) -> Ecosystem {
        Ecosystem::RubyGems
    }

    fn formats(&self) -> &'static [&'static dyn Format] {
        &[&super::lock::BUNDLER]
    }

    fn version(&self, text: &str) -> Option<Version> {
        super::version(text)
    }

    fn manifests(&self) -> &'static [&'static str] {
        &GEMFILES
    }

    fn source_extensions(&self) -> &'static [&'static str] {
        &["rb", "erb", "rake", "gemspec", "ru"]
    }

    fn manifest_formats(&self) -> &'static [ManifestFormat] {
        &[declared::GEMFILE, declared::GEMSPEC]
    }
}
