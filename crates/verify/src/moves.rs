//! What a patch does to the locked packages.

use std::collections::{BTreeMap, BTreeSet};

use nightmend_core::candidate::{Exercised, Move};
use nightmend_core::files::Files;
use nightmend_core::package::Ecosystem;
use nightmend_core::paths;
use nightmend_ecosystems::version::Version;
use nightmend_ecosystems::{overridden_name, yaml_leaves};

use crate::{Revision, cleared};

/// The packages whose versions differ in these files.
pub fn moves(base: &Revision, candidate: &Revision, paths: &[&str]) -> Vec<Move> {
    type Versions<'a> = BTreeMap<(Ecosystem, &'a str), BTreeSet<(&'a str, &'a str)>>;
    fn versions<'a>(revision: &'a Revision, paths: &[&str]) -> Versions<'a> {
        let mut versions = Versions::new();
        for locked in
            revision.scan.packages.iter().filter(|locked| paths.contains(&locked.path.as_str()))
        {
            let package = &locked.package;
            versions
                .entry((package.ecosystem, &package.name))
                .or_default()
                .insert((&locked.path, &package.version));
        }
        versions
    }
    let (before, after, none) =
        (versions(base, paths), versions(candidate, paths), BTreeSet::new());
    let cleared = cleared(base, candidate);
    let packages: BTreeSet<_> = before.keys().chain(after.keys()).collect();
    let moves = packages.into_iter().map(|key| {
        let (old, new) = (before.get(key).unwrap_or(&none), after.get(key).unwrap_or(&none));
        let only = |these: &BTreeSet<(&str, &str)>, those| {
            let mut only: Vec<String> =
                these.difference(those).map(|(_, version)| version.to_string()).collect();
            only.sort_by_key(|version| Version::parse(key.0, version));
            only.dedup();
            only
        };
        let (from, to) = (only(old, new), only(new, old));
        let newest = |versions: &[String]| Version::parse(key.0, versions.last()?);
        let leaps =
            newest(&from).zip(newest(&to)).is_some_and(|(from, to)| !from.is_compatible_with(&to));
        let mut own = base.scan.packages.iter().filter(|locked| {
            locked.package.name == key.1 && from.contains(&locked.package.version)
        });
        let major = leaps && own.any(|locked| locked.direct != Some(false));
        let clears = cleared.iter().any(|finding| finding.package_name() == Some(key.1));
        let mut copies =
            candidate.scan.packages.iter().filter(|locked| {
                locked.package.name == key.1 && to.contains(&locked.package.version)
            });
        let dev = copies.all(|locked| locked.dev == Some(true)) && !to.is_empty();
        let forced = new.iter().any(|(lockfile, _)| {
            overrides(candidate, lockfile, key.1) > overrides(base, lockfile, key.1)
        });
        Move {
            package: key.1.to_owned(),
            from,
            to,
            clears,
            major,
            exercised: Exercised::Unknown,
            dev,
            forced,
        }
    });
    moves.filter(|moved| moved.from != moved.to).collect()
}

/// How often the files beside a lockfile overrule what is asked of a package.
fn overrides(revision: &Revision, lockfile: &str, package: &str) -> usize {
    let manifest =
        revision.tree.text_or_empty(&paths::join(paths::parent(lockfile), "package.json"));
    let manifest: serde_json::Value = serde_json::from_str(&manifest).unwrap_or_default();
    let mut tables =
        vec![&manifest["overrides"], &manifest["resolutions"], &manifest["pnpm"]["overrides"]];
    let workspace =
        revision.tree.text_or_empty(&paths::join(paths::parent(lockfile), "pnpm-workspace.yaml"));
    let is_override = |(keys, _): &(Vec<String>, String)| matches!(&keys[..], [table, key] if table == "overrides" && overridden_name(key) == package);
    let mut found = yaml_leaves(&workspace).into_iter().flatten().filter(is_override).count();
    while let Some(table) = tables.pop() {
        for (key, value) in table.as_object().into_iter().flatten() {
            found += usize::from(value.is_string() && overridden_name(key) == package);
            tables.push(value);
        }
    }
    found
}
