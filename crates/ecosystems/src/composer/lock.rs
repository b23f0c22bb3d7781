//! PHP: `composer.lock`.

use std::collections::BTreeSet;

use nightmend_packages::{Entry, Input, Lockfile, Notation, Outline, ReadOnly, is_named};

use super::declared::{self, normalise};

pub(crate) const COMPOSER: ReadOnly = ReadOnly {
    recognises: |path| is_named(path, "composer.lock"),
    read: |input| read(input).map_err(|cause| format!("{cause}; {REMEDY}")),
    by_hand: "use `composer update`",
};

const REMEDY: &str = "restore it, or run `composer update`";

fn read(input: &Input<'_>) -> Result<Lockfile, String> {
    let outline = Outline::parse(input.text, Notation::Json)?;
    let root = outline.root();
    root.get("packages").or(root.get("packages-dev")).ok_or("has no list of `packages`")?;
    let manifest = input.beside("composer.json").and_then(|text| declared::read(&text));
    let direct = manifest
        .map(|manifest| BTreeSet::from_iter(manifest.dependencies.into_iter().map(|one| one.name)));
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
