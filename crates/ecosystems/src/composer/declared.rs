//! `composer.json`.

use nightmend_core::{Ecosystem, paths};
use nightmend_packages::{
    Dependency, Manifest, ManifestFormat, Notation, Outline, Version, is_at_least, is_named,
    is_plain_version, pattern, range,
};

pub(super) const COMPOSER_JSON: ManifestFormat = ManifestFormat {
    folder: paths::parent,
    recognises: |path| is_named(path, "composer.json"),
    read,
    admits,
    is_catalog: false,
    command: "composer update",
};

/// Its carets and stars have their usual meaning. Of any other range, only the least version is sure.
fn admits(range: &str, version: &Version) -> bool {
    range.split('|').map(str::trim).filter(|one| !one.is_empty()).any(|one| {
        if is_plain_version(one) {
            return crate::composer::version(one).is_none_or(|pin| pin == *version);
        }
        let [major, minor, patch] = version.numbers();
        if pattern!(r"^(\^[\d.]+|[\d.]+\*)$").is_match(one) {
            return range::admits(one, &format!("{major}.{minor}.{patch}"));
        }
        is_at_least(super::version, one.trim_start_matches(['~', '>', '=']), version)
    })
}

/// PHP escapes slashes in JSON unless told not to.
pub(super) fn normalise(name: &str) -> String {
    Ecosystem::Packagist.normalise(&name.replace("\\/", "/"))
}

pub(super) fn read(text: &str) -> Option<Manifest> {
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
