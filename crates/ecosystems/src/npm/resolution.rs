//! What Yarn, pnpm and Bun all record: the locked packages, and who needs which.

use std::collections::{BTreeSet, HashSet};

use nightmend_core::Problem;
use nightmend_core::text::first_few;
use nightmend_packages::{Entry, Lockfile, origin_of};

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Source<'a> {
    /// With the tarball's address, if the file has it.
    Registry(Option<&'a str>),
    /// Git, or a tarball from elsewhere.
    Foreign(&'a str),
    /// The repository's own code.
    Local(&'a str),
}

pub(super) struct Package<'a> {
    /// The real name, never an alias.
    pub name: &'a str,
    pub version: &'a str,
    pub line: u32,
    pub source: Source<'a>,
    pub checksum: Option<&'a str>,
}

#[derive(Clone, Copy)]
pub(super) enum Dependent<'a> {
    Package(usize),
    /// A manifest of the project's own, by its folder below the lockfile's.
    Project {
        folder: &'a str,
        dev: Option<bool>,
    },
}

pub(super) struct Link<'a> {
    pub from: Dependent<'a>,
    pub to: usize,
    /// The name under which it is needed.
    pub key: &'a str,
    /// `None` where only the registry knows the range.
    pub spec: Option<&'a str>,
    pub peer: bool,
}

#[derive(Default)]
pub(super) struct Resolution<'a> {
    pub packages: Vec<Package<'a>>,
    pub links: Vec<Link<'a>>,
    /// What the file itself says is needed, and then lacks.
    pub missing: BTreeSet<&'a str>,
    /// What a manifest asks for and the file does not know.
    pub unlocked: BTreeSet<&'a str>,
    /// The first thing wrong with the file that did not stop the rest from being read.
    pub flaw: Option<String>,
    /// Files that alter installed packages.
    pub patches: BTreeSet<&'a str>,
}

impl<'a> Source<'a> {
    pub fn of_tarball(url: &'a str, name: &str, version: &str) -> Self {
        if is_registry_tarball(url, name, version) {
            Self::Registry(Some(url))
        } else {
            Self::Foreign(url)
        }
    }
}

/// Whether the address is a registry's for this very name and version.
pub(super) fn is_registry_tarball(url: &str, name: &str, version: &str) -> bool {
    let decoded;
    let mut url = url;
    if url.contains('%') {
        decoded = url.replace("%2f", "/").replace("%2F", "/").replace("%40", "@");
        url = &decoded;
    }
    // Only the path says what is downloaded.
    let url = url.split(['?', '#']).next().unwrap_or_default();
    let slashes = url.match_indices('/').map(|(at, _)| (&url[..at], &url[at + 1..]));
    url.starts_with("http")
        && !url.contains("/../")
        && slashes.take(64).any(|(before, after)| {
            let Some(rest) = after.strip_prefix(name).filter(|rest| rest.starts_with('/')) else {
                return false;
            };
            !nightmend_core::paths::file_name(before).starts_with('@')
                && rest.match_indices(version).any(|(at, _)| {
                    let (head, tail) = (&rest[..at], &rest[at + version.len()..]);
                    (head.ends_with('-') && tail == ".tgz")
                        || (head.ends_with('/') && tail.starts_with('/'))
                })
        })
}

/// `name@rest`, where the name may have a scope.
pub(super) fn split_name(text: &str) -> Option<(&str, &str)> {
    let at = 1 + text.bytes().skip(1).position(|byte| byte == b'@')?;
    Some((&text[..at], &text[at + 1..]))
}

pub(super) fn is_version(text: &str) -> bool {
    text.starts_with(|c: char| c.is_ascii_digit()) && !text.contains(['/', ':'])
}

impl Resolution<'_> {
    pub fn note_bad_entry(&mut self, line: u32) {
        self.flaw.get_or_insert_with(|| format!("has a cut-off or malformed entry at line {line}"));
    }

    /// Gaps are problems only in a `whole_project`: a lockfile on its own may be an excerpt.
    pub fn lockfile(&self, path: &str, whole_project: bool, remedy: &str) -> Lockfile {
        let mut lockfile = Lockfile::default();
        let mut direct = vec![false; self.packages.len()];
        let mut edges = Vec::with_capacity(self.links.len());
        for link in &self.links {
            match link.from {
                Dependent::Package(from)
                    if !matches!(self.packages[from].source, Source::Local(_)) =>
                {
                    edges.push((self.packages[from].name, self.packages[link.to].name));
                }
                _ => direct[link.to] = true,
            }
        }
        lockfile.edges = edges.into_iter().map(|(a, b)| (a.to_owned(), b.to_owned())).collect();
        lockfile.sources.extend(self.patches.iter().map(|patch| (*patch).to_owned()));
        let (knows_direct, dev) = (direct.contains(&true), self.dev_only());
        let mut foreign = HashSet::new();
        for (index, package) in self.packages.iter().enumerate() {
            let mut origin = None;
            match package.source {
                Source::Local(place) => {
                    lockfile.sources.insert(place.to_owned());
                    continue;
                }
                Source::Foreign(place) if foreign.insert((package.name, place)) => {
                    lockfile.add_foreign(package.name, place);
                }
                Source::Foreign(_) => {}
                Source::Registry(url) => origin = url.map(origin_of),
            }
            // A fork most likely has the flaws of the version that it says it is.
            if is_version(package.version) {
                lockfile.entries.push(Entry {
                    name: package.name.to_owned(),
                    version: package.version.to_owned(),
                    line: package.line,
                    direct: knows_direct.then_some(direct[index]),
                    dev: dev[index],
                    origin,
                    checksums: package.checksum.map(str::to_owned).into_iter().collect(),
                });
            }
        }
        if let Some(flaw) = &self.flaw {
            lockfile.problems.push(Problem::unread(path, format!("{flaw}; {remedy}")));
        } else if whole_project && !self.missing.is_empty() {
            let names = first_few(&self.missing, 3);
            let cause =
                format!("needs {names} but has no such entry, so it may be cut off; {remedy}");
            lockfile.problems.push(Problem::unread(path, cause));
        } else if !self.unlocked.is_empty() {
            let names = first_few(&self.unlocked, 3);
            let cause = format!("lacks {names}, which package.json asks for; {remedy}");
            lockfile.problems.push(Problem::unread(path, cause));
        }
        lockfile
    }

    /// By package: whether only development reaches it.
    fn dev_only(&self) -> Vec<Option<bool>> {
        let mut needs = vec![Vec::new(); self.packages.len()];
        for link in &self.links {
            if let Dependent::Package(from) = link.from {
                needs[from].push(link.to);
            }
        }
        let mut verdicts: Vec<Option<Option<bool>>> = vec![None; self.packages.len()];
        for verdict in [Some(false), None, Some(true)] {
            let is_root = |link: &&Link| matches!(link.from, Dependent::Project { dev, .. } if dev == verdict);
            let mut pending: Vec<usize> =
                self.links.iter().filter(is_root).map(|link| link.to).collect();
            while let Some(index) = pending.pop() {
                if verdicts[index].is_none() {
                    verdicts[index] = Some(verdict);
                    pending.extend(&needs[index]);
                }
            }
        }
        verdicts.into_iter().map(Option::flatten).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_its_path_makes_a_tarball_the_registrys() {
        let is_second = |path: &str| {
            is_registry_tarball(&format!("https://npm.example/a/-/{path}"), "a", "2.0.0")
        };
        assert!(is_second("a-2.0.0.tgz?cache=0#00"));
        assert!(!is_second("a-1.0.0.tgz?x-2.0.0.tgz") && !is_second("a-2.0.0.tgz/../a-1.0.0.tgz"));
    }
}
