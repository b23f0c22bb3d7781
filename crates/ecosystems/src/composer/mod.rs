//! PHP: Composer and PHPUnit.

mod declared;
mod lock;
mod order;
mod reader;
mod runtime;
mod scope;

use nightmend_packages::Version;

pub(crate) struct Packagist;

fn version(text: &str) -> Option<Version> {
    Version::parse_ranked(text, order::parse)
}

const MANIFEST: &str = "composer.json";
