//! `Pipfile.lock`.

use std::collections::BTreeSet;

use nightmend_packages::{
    Entry, Input, Lockfile, Notation, Outline, ReadOnly, development_by_groups, is_named,
};

use super::normalise;

pub(crate) const PIPENV: ReadOnly = ReadOnly {
    recognises: |path| is_named(path, "Pipfile.lock"),
    read: |input| read(input).map_err(|cause| format!("{cause}; restore it, or run `pipenv lock`")),
    by_hand: "use `pipenv upgrade`",
};

fn read(input: &Input<'_>) -> Result<Lockfile, String> {
    let outline = Outline::parse(input.text, Notation::Json)?;
    let root = outline.root();
    ["_meta", "default", "develop"]
        .iter()
        .find_map(|key| root.get(key))
        .ok_or("has no `default` packages")?;
    let direct = input.beside("Pipfile").and_then(|manifest| declared(&manifest));
    let shipped: BTreeSet<_> =
        root.under("default").map(|p| (p.key(), p.text("version"))).collect();
    let mut lockfile = Lockfile { partial_graph: true, ..Lockfile::default() };
    for category in root.children().filter(|category| category.key() != "_meta") {
        for package in category.children() {
            let (name, version) = (normalise(package.key()), package.text("version"));
            let remote = ["git", "hg", "svn", "bzr", "file"].iter().find_map(|k| package.text(k));
            let pin = version.and_then(|v| v.strip_prefix("==")).filter(|v| !v.contains('*'));
            match (pin, remote, package.text("path")) {
                (Some(pin), ..) => lockfile.entries.push(Entry {
                    version: pin.trim_start_matches('=').trim().to_owned(),
                    line: package.line(),
                    direct: direct.as_ref().map(|direct| direct.contains(&name)),
                    dev: if shipped.contains(&(package.key(), version)) {
                        Some(false)
                    } else {
                        development_by_groups([category.key()])
                    },
                    origin: None,
                    checksums: package.under("hashes").map(|h| h.value().to_owned()).collect(),
                    name,
                }),
                (None, Some(url), _) if url.contains(':') => lockfile.add_foreign(&name, url),
                (None, Some(path), _) | (None, _, Some(path)) => {
                    _ = lockfile.sources.insert(path.to_owned())
                }
                (None, None, None) => lockfile.unpinned.push(name),
            }
        }
    }
    Ok(lockfile)
}

/// Every table of a `Pipfile` but its settings is a category of packages.
fn declared(manifest: &str) -> Option<BTreeSet<String>> {
    let tables: toml::Table = manifest.parse().ok()?;
    let categories =
        tables.iter().filter(|(key, _)| !["requires", "scripts", "pipenv"].contains(&key.as_str()));
    let names = categories.filter_map(|(_, table)| table.as_table()).flat_map(|table| table.keys());
    Some(names.map(|name| normalise(name)).collect())
}
