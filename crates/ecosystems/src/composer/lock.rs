//! PHP: `composer.lock`.

use std::collections::BTreeSet;

use nightmend_core::package::Ecosystem;
use nightmend_packages::{Entry, Input, Lockfile, Notation, Outline, ReadOnly, is_named};

pub(crate) const COMPOSER: ReadOnly = ReadOnly {
    recognises: |path| is_named(path, "composer.lock"),
    read: |input| read(input).map_err(|cause| format!("{cause}; {REMEDY}")),
    by_hand: "use `composer update`",
};

const REMEDY: &str = "restore it, or run `composer update`";

/// PHP escapes slashes in JSON unless told not to.
pub(crate) fn normalise(name: &str) -> String {
    Ecosystem::Packagist.normalise(&name.replace("\\/", "/"))
}

/// The packages that a `composer.json` asks for. PHP and its extensions have no vendor.
pub(crate) fn required(manifest: &str) -> Option<BTreeSet<String>> {
    let outline = Outline::parse(manifest, Notation::Json).ok()?;
    let both = outline.root().under("require").chain(outline.root().under("require-dev"));
    Some(both.map(|field| normalise(field.key())).filter(|name| name.contains('/')).collect())
}

fn read(input: &Input<'_>) -> Result<Lockfile, String> {
    let outline = Outline::parse(input.text, Notation::Json)?;
    let root = outline.root();
    root.get("packages").or(root.get("packages-dev")).ok_or("has no list of `packages`")?;
    let direct = input.beside("composer.json").and_then(|manifest| required(&manifest));
    let (mut lockfile, mut bad) = (Lockfile::default(), Vec::new());
    for (list, dev) in [("packages", false), ("packages-dev", true)] {
        for package in root.under(list) {
            let Some((field, version)) = package.get("name").zip(package.text("version")) else {
                bad.push(package.line());
                continue;
            };
            let name = normalise(field.value());
            let needs = package.under("require").filter(|needed| needed.key().contains('/'));
            needs.for_each(|needed| lockfile.add_edge(&name, &normalise(needed.key())));
            let others = package.under("replace").chain(package.under("provide"));
            lockfile.provided.extend(others.map(|other| normalise(other.key())));
            let dist = |key| package.get("dist").and_then(|dist| dist.text(key));
            if dist("type") == Some("path") {
                lockfile.sources.extend(dist("url").map(str::to_owned));
                lockfile.provided.insert(name);
            } else if version.starts_with("dev-") || version.ends_with("x-dev") {
                // A branch, which says nothing of the releases that it contains.
                lockfile.unpinned.push(name);
            } else {
                lockfile.entries.push(Entry {
                    version: version.to_owned(),
                    line: field.line(),
                    direct: direct.as_ref().map(|direct| direct.contains(&name)),
                    dev: Some(dev),
                    origin: None,
                    checksums: dist("shasum").map(str::to_owned).into_iter().collect(),
                    name,
                });
            }
        }
    }
    lockfile.problems.extend(input.bad_lines(&bad, REMEDY));
    Ok(lockfile)
}
