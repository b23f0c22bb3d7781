//! What a patch does to the locked packages.

use std::collections::{BTreeMap, BTreeSet};

use nightmend_core::{Ecosystem, Exercised, Move};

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
        let own = nightmend_ecosystems::of(key.0);
        let only = |these: &BTreeSet<(&str, &str)>, those| {
            let mut only: Vec<String> =
                these.difference(those).map(|(_, version)| version.to_string()).collect();
            only.sort_by_key(|version| own.version(version));
            only.dedup();
            only
        };
        let (from, to) = (only(old, new), only(new, old));
        let newest = |versions: &[String]| own.version(versions.last()?);
        let leaps =
            newest(&from).zip(newest(&to)).is_some_and(|(from, to)| !from.is_compatible_with(&to));
        let mut old_copies = base.scan.packages.iter().filter(|locked| {
            locked.package.name == key.1 && from.contains(&locked.package.version)
        });
        let major = leaps && old_copies.any(|locked| locked.direct != Some(false));
        let clears = cleared.iter().any(|finding| finding.package_name() == Some(key.1));
        let mut copies =
            candidate.scan.packages.iter().filter(|locked| {
                locked.package.name == key.1 && to.contains(&locked.package.version)
            });
        let dev = copies.all(|locked| locked.dev == Some(true)) && !to.is_empty();
        let forced = new.iter().any(|(lockfile, _)| {
            own.overrides(&*candidate.tree, lockfile, key.1)
                > own.overrides(&*base.tree, lockfile, key.1)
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
