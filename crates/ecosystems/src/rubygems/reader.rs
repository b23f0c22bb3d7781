//! Reading its files.

use nightmend_core::Ecosystem;
use nightmend_packages::{KnownFiles, Reader, Version};

use super::{GEMFILES, RubyGems, declared};

impl Reader for RubyGems {
    fn ecosystem(&self) -> Ecosystem {
        Ecosystem::RubyGems
    }

    fn known_files(&self) -> &'static KnownFiles {
        &KnownFiles {
            lockfiles: &[&super::lock::BUNDLER],
            manifests: &GEMFILES,
            source_extensions: &["rb", "erb", "rake", "gemspec", "ru"],
            manifest_formats: &[declared::GEMFILE, declared::GEMSPEC],
            ..KnownFiles::NONE
        }
    }

    fn version(&self, text: &str) -> Option<Version> {
        super::version(text)
    }
}
