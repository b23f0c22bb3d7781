//! `composer.json`.

use nightmend_core::package::Ecosystem;

use super::{Dependency, Format, Manifest, is_plain_version};
use crate::composer::normalise;
use crate::npm::outline::{Notation, Outline};
use crate::reading::is_named;
use crate::version::Version;
use crate::{npm, pattern};

pub(super) const COMPOSER_JSON: Format = Format {
    ecosystem: Ecosystem::Packagist,
    recognises: |path| is_named(path, "composer.json"),
    read,
    admits,
    is_catalog: false,
    command: "composer update",
};

/// Its carets and stars mean what npm's do. Of any other range, only the least version is sure.
fn admits(range: &str, version: &Version) -> bool {
    range.split('|').map(str::trim).filter(|one| !one.is_empty()).any(|one| {
        if is_plain_version(one) {
            return Version::parse(Ecosystem::Packagist, one).is_none_or(|pin| pin == *version);
        }
        let [major, minor, patch] = version.numbers();
        match npm::version(&format!("{major}.{minor}.{patch}")) {
            Some(plain) if pattern!(r"^(\^[\d.]+|[\d.]+\*)$").is_match(one) => {
                npm::admits(one, &plain)
            }
            _ => super::is_at_least(
                Ecosystem::Packagist,
                one.trim_start_matches(['~', '>', '=']),
                version,
            ),
        }
    })
}

fn read(text: &str) -> Option<Manifest> {
    let outline = Outline::parse(text, Notation::Json).ok()?;
    let (root, mut dependencies) = (outline.root(), Vec::new());
    for table in ["require", "require-dev"] {
        // PHP and its extensions have no vendor.
        let packages = root.under(table).filter(|field| field.key().contains('/'));
        dependencies.extend(packages.map(|field| Dependency {
            name: normalise(field.key()),
            range: field.value().to_owned(),
            pin: Some(field.value().to_owned()).filter(|range| is_plain_version(range)),
            line: field.line(),
            dev: Some(table == "require-dev"),
            ..Dependency::default()
        }));
    }
    Some(Manifest { name: root.text("name").map(normalise), dependencies, ..Manifest::default() })
}
