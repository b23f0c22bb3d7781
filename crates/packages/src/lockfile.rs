//! What every lockfile format is read into.

use std::collections::BTreeSet;

use nightmend_core::Problem;

use crate::reading::reachable;

#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Entry {
    /// Normalised.
    pub name: String,
    pub version: String,
    pub line: u32,
    pub direct: Option<bool>,
    /// Whether only development needs it; `None` where the files do not say.
    pub dev: Option<bool>,
    /// The registry that the file names for it, if it does.
    pub origin: Option<String>,
    pub checksums: BTreeSet<String>,
}

#[derive(Debug, Clone, Default)]
pub struct Lockfile {
    /// Packages from a registry. The project's own are left out.
    pub entries: Vec<Entry>,
    /// Dependent and dependency, by name.
    pub edges: BTreeSet<(String, String)>,
    /// The format records edges only in notes, which may be absent or stale.
    pub partial_graph: bool,
    /// Required, but at no single registry version.
    pub unpinned: Vec<String>,
    /// Those of them that come from git or a URL.
    pub foreign: BTreeSet<String>,
    /// Names that it answers with no entry: the project's own, and those that an entry stands in for.
    pub provided: BTreeSet<String>,
    /// Other places that the file makes the installer go: indexes, git URLs, paths.
    pub sources: BTreeSet<String>,
    /// Other files of the same format that this one pulls in.
    pub includes: Vec<String>,
    pub problems: Vec<Problem>,
}

impl Lockfile {
    pub fn add_edge(&mut self, dependent: &str, dependency: &str) {
        self.edges.insert((dependent.to_owned(), dependency.to_owned()));
    }

    /// Notes a package that comes from git or a URL, and so has no registry version to check.
    pub fn add_foreign(&mut self, name: &str, source: &str) {
        self.unpinned.push(name.to_owned());
        self.foreign.insert(name.to_owned());
        self.sources.insert(source.to_owned());
    }

    /// Fills in `dev` where it is still open, from what the project asks for and what for.
    pub fn mark_development<'a>(
        &mut self,
        roots: impl IntoIterator<Item = (&'a str, Option<bool>)>,
    ) {
        let roots = Vec::from_iter(roots);
        let edges = || self.edges.iter().map(|(from, to)| (from.as_str(), to.as_str()));
        let named = |dev| roots.iter().filter(move |root| root.1 == dev).map(|root| root.0);
        let shipped = reachable(named(Some(false)), edges());
        let tested = reachable(named(Some(true)), edges());
        // What nothing known leads to may ship, and so may all that it needs.
        let strays = self
            .entries
            .iter()
            .map(|entry| entry.name.as_str())
            .filter(|name| !shipped.contains(name) && !tested.contains(name));
        let unsure = reachable(named(None).chain(strays), edges());
        let verdict = |name: &str| {
            if shipped.contains(name) {
                return Some(false);
            }
            (!self.partial_graph && !unsure.contains(name)).then_some(true)
        };
        let verdicts: Vec<_> = self.entries.iter().map(|entry| verdict(&entry.name)).collect();
        for (entry, verdict) in self.entries.iter_mut().zip(verdicts) {
            entry.dev = entry.dev.or(verdict);
        }
    }
}

/// The first line that git's conflict markers leave, if any.
pub fn merge_marker(text: &str) -> Option<usize> {
    let start = ["<<<<<<<", ">>>>>>>"].iter().find_map(|marker| {
        text.match_indices(marker)
            .map(|(at, _)| at)
            .find(|at| *at == 0 || text.as_bytes()[at - 1] == b'\n')
    })?;
    Some(text[..start].matches('\n').count() + 1)
}

/// `scheme://host[:port]` of a URL, or the text itself if it is not one.
pub fn origin_of(url: &str) -> String {
    match url.split_once("://") {
        Some((scheme, rest)) => {
            format!("{scheme}://{}", rest.split('/').next().unwrap_or_default())
        }
        None => url.to_owned(),
    }
}
