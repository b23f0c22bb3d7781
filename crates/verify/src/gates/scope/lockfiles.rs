//! Every change to a lockfile must follow from the upgrade.

use std::collections::{BTreeMap, BTreeSet};

use nightmend_core::text::first_few;
use nightmend_packages::{Entry, Lockfile, Reader, origin_of};

use super::{Change, Regenerated};

/// `declared` holds the packages whose declarations changed in a manifest.
pub(super) fn objections(
    change: &Change<'_>,
    declared: &BTreeSet<String>,
    regenerated: &Regenerated,
) -> Vec<String> {
    let upgraded: BTreeSet<&str> =
        change.claimed.iter().filter_map(|finding| finding.package_name()).collect();
    // A patch that claims no upgrade may still need a package, and says so in its manifest.
    let roots = if upgraded.is_empty() {
        declared.iter().map(String::as_str).collect()
    } else {
        upgraded.clone()
    };
    let empty = Lockfile::default();
    let (mut objections, mut accounted) = (Vec::new(), roots.clone());
    for file in change.files.iter().filter(|file| !regenerated.holds(&file.path)) {
        let Some(found) = change.candidate.lockfiles.get(&file.path) else { continue };
        let before = change.base.lockfiles.get(&file.path).map_or(&empty, |found| &found.lockfile);
        let pair = Pair { reader: found.reader, before, after: &found.lockfile };
        let moved = pair.moved();
        let mut explained = pair.explained(&roots, &moved);
        if pair.after.partial_graph {
            // With no graph to follow, any pin may have had to rise. A new one needs a note or a hash.
            let hashed = before.entries.iter().any(|entry| !entry.checksums.is_empty())
                && pair.after.edges.is_empty();
            let noted = |name: &str| {
                pair.after
                    .edges
                    .iter()
                    .any(|(from, to)| to == name && moved.contains(from.as_str()))
            };
            explained.extend(moved.iter().filter(|name| {
                upgraded.is_empty() || hashed || noted(name) || !versions(before, name).is_empty()
            }));
        }
        let unexplained = first_few(moved.difference(&explained), 3);
        let objection =
            pair.new_source(change).or_else(|| pair.tampering()).or_else(|| pair.downgrade(&moved));
        let objection = objection.or_else(|| {
            (!unexplained.is_empty())
                .then(|| format!("moves {unexplained}, which the upgrade does not explain"))
        });
        objections.extend(objection.map(|objection| format!("{}: {objection}", file.path)));
        accounted.extend(moved);
    }
    let strays = first_few(declared.iter().filter(|name| !accounted.contains(name.as_str())), 3);
    objections.extend(
        (!strays.is_empty())
            .then(|| format!("a manifest changes {strays}, which the upgrade does not explain")),
    );
    objections
}

struct Pair<'a> {
    reader: &'a dyn Reader,
    before: &'a Lockfile,
    after: &'a Lockfile,
}

fn versions<'a>(lockfile: &'a Lockfile, name: &str) -> BTreeSet<&'a str> {
    lockfile
        .entries
        .iter()
        .filter(|entry| entry.name == name)
        .map(|entry| entry.version.as_str())
        .collect()
}

impl<'a> Pair<'a> {
    fn moved(&self) -> BTreeSet<&'a str> {
        let pairs = |lockfile: &'a Lockfile| -> BTreeSet<(&str, &str)> {
            let unpinned = lockfile.unpinned.iter().map(|name| (name.as_str(), ""));
            lockfile
                .entries
                .iter()
                .map(|entry| (entry.name.as_str(), entry.version.as_str()))
                .chain(unpinned)
                .collect()
        };
        pairs(self.before).symmetric_difference(&pairs(self.after)).map(|(name, _)| *name).collect()
    }

    /// The roots, and each moved package that is above or below one already explained.
    fn explained(&self, roots: &BTreeSet<&'a str>, moved: &BTreeSet<&'a str>) -> BTreeSet<&'a str> {
        let [mut down, mut up]: [BTreeMap<&str, Vec<&str>>; 2] = Default::default();
        for (from, to) in self.before.edges.iter().chain(&self.after.edges) {
            down.entry(from).or_default().push(to);
            up.entry(to).or_default().push(from);
        }
        let mut explained = roots.clone();
        loop {
            let known = explained.len();
            for neighbours in [&up, &down] {
                let (mut reached, mut pending) =
                    (BTreeSet::new(), Vec::from_iter(explained.iter().copied()));
                while let Some(name) = pending.pop() {
                    pending.extend(
                        neighbours
                            .get(name)
                            .into_iter()
                            .flatten()
                            .filter(|next| reached.insert(**next)),
                    );
                }
                explained.extend(moved.iter().filter(|name| reached.contains(*name)));
            }
            if explained.len() == known {
                return explained;
            }
        }
    }

    fn new_source(&self, change: &Change<'_>) -> Option<String> {
        let places = |lockfile: &'a Lockfile| {
            lockfile
                .sources
                .iter()
                .chain(lockfile.entries.iter().filter_map(|entry| entry.origin.as_ref()))
        };
        let known: BTreeSet<&String> = places(self.before).collect();
        let is_operators = |place: &str| {
            let host = origin_of(place)
                .split_once("://")
                .map(|(_, host)| host.to_owned())
                .unwrap_or_default();
            origin_of(place) == place
                && [host.clone(), format!("{host}:443"), format!("{host}:80")]
                    .iter()
                    .any(|h| change.registries.contains(h))
        };
        let new =
            places(self.after).find(|place| !known.contains(place) && !is_operators(place))?;
        Some(format!("takes packages from a new place, {new}"))
    }

    fn tampering(&self) -> Option<String> {
        let copies = |lockfile: &'a Lockfile| {
            let mut copies: BTreeMap<(&str, &str), Vec<&Entry>> = BTreeMap::new();
            for entry in &lockfile.entries {
                copies.entry((&entry.name, &entry.version)).or_default().push(entry);
            }
            copies
        };
        let algorithm = |entry: &'a Entry| {
            entry.checksums.first().map(|sum| sum.split_once(['-', ':']).map(|(name, _)| name))
        };
        // A bundled copy never has a checksum, so only a rise in such copies is suspect.
        let unsummed =
            |copies: &[&Entry]| copies.iter().filter(|copy| copy.checksums.is_empty()).count();
        let before = copies(self.before);
        let ((name, version), _) = copies(self.after).into_iter().find(|(package, new)| {
            let Some(old) = before.get(package).filter(|old| unsummed(old) < old.len()) else {
                return false;
            };
            let differs = |new: &'a Entry| {
                let mut alike =
                    old.iter().filter(|old| algorithm(old) == algorithm(new)).peekable();
                !new.checksums.is_empty()
                    && alike.peek().is_some()
                    && alike.all(|old| old.checksums.is_disjoint(&new.checksums))
            };
            (unsummed(new) > unsummed(old) && new.len() <= old.len())
                || new.iter().any(|new| differs(new))
        })?;
        Some(format!("changes the checksum of {name} {version}"))
    }

    fn downgrade(&self, moved: &BTreeSet<&str>) -> Option<String> {
        moved.iter().find_map(|name| {
            let parsed = |lockfile| {
                versions(lockfile, name)
                    .into_iter()
                    .filter_map(|version| self.reader.version(version))
            };
            let (oldest, newest) = (parsed(self.before).min()?, parsed(self.after).max()?);
            (newest < oldest).then(|| format!("downgrades {name} from {oldest} to {newest}"))
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Each word is the checksum of one copy of the same package; `-` is a copy with none.
    fn is_tampering(before: &str, after: &str) -> bool {
        let [before, after] = [before, after].map(|sums| {
            let copy = |sum: &str| Entry {
                checksums: (sum != "-").then(|| sum.to_owned()).into_iter().collect(),
                ..Entry::default()
            };
            Lockfile { entries: sums.split(' ').map(copy).collect(), ..Lockfile::default() }
        });
        Pair {
            reader: nightmend_ecosystems::of(nightmend_core::Ecosystem::Npm),
            before: &before,
            after: &after,
        }
        .tampering()
        .is_some()
    }

    #[test]
    fn checksums_may_be_upgraded_but_not_changed_or_dropped() {
        assert!(is_tampering("sha512-a", "sha512-b") && is_tampering("sha512-a", "-"));
        assert!(
            !is_tampering("sha1-a", "sha512-b")
                && !is_tampering("- sha512-a", "- sha512-a")
                && !is_tampering("- sha512-a", "-")
        );
    }
}
