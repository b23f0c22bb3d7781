//! Reads `Cargo.lock` in any of its four versions, and writes it back in the one that it had.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use nightmend_packages::{Entry, Lockfile, reachable, toml_text};
use nightmend_testenv::upgrade::graph::{Edge, Graph, Node, Sharing};
use serde::Deserialize;

use super::development::DevOnly;
use super::manifest::Declaration;
use super::{admits, version};

#[derive(Deserialize)]
pub(super) struct Lock {
    version: Option<i64>,
    #[serde(default)]
    package: Vec<Package>,
    /// Version 1 keeps the checksums here.
    #[serde(default)]
    metadata: BTreeMap<String, String>,
}

#[derive(Deserialize)]
struct Package {
    name: String,
    version: String,
    source: Option<String>,
    checksum: Option<String>,
    #[serde(default)]
    dependencies: Vec<String>,
}

impl Package {
    fn is_from_registry(&self) -> bool {
        self.source.as_ref().is_some_and(|source| !source.starts_with("git+"))
    }

    /// As version 1 always spells it.
    fn full_name(&self) -> String {
        let source = self
            .source
            .as_ref()
            .map(|source| format!(" ({})", source.split('#').next().unwrap_or(source)));
        format!("{} {}{}", self.name, self.version, source.unwrap_or_default())
    }
}

impl Lock {
    pub fn parse(text: &str) -> Result<Self, String> {
        toml_text::parse(text, "cargo generate-lockfile")
    }

    pub fn versions_of<'a>(&'a self, name: &'a str) -> impl Iterator<Item = &'a str> {
        self.package
            .iter()
            .filter(move |p| p.name == name && p.is_from_registry())
            .map(|p| p.version.as_str())
    }

    fn checksum<'a>(&'a self, package: &'a Package) -> Option<&'a String> {
        let apart = || self.metadata.get(&format!("checksum {}", package.full_name()));
        package.checksum.as_ref().or_else(apart)
    }

    /// Each dependent and dependency, by place in the file.
    fn links(&self) -> Vec<(usize, usize)> {
        let mut by_name: HashMap<&str, Vec<usize>> = HashMap::new();
        for (index, package) in self.package.iter().enumerate() {
            by_name.entry(&package.name).or_default().push(index);
        }
        let find = |reference: &str| {
            let candidates = by_name.get(reference.split(' ').next()?)?.iter().copied();
            candidates.min_by_key(|index| {
                !format!("{} ", self.package[*index].full_name())
                    .starts_with(&format!("{reference} "))
            })
        };
        let links = self
            .package
            .iter()
            .enumerate()
            .flat_map(|(from, p)| p.dependencies.iter().map(move |to| (from, to)));
        links.filter_map(|(from, to)| Some((from, find(to)?))).collect()
    }

    /// For each package, whether only development leads to it; `None` where a manifest is missing.
    fn development(&self, links: &[(usize, usize)], dev_only: &DevOnly) -> Vec<Option<bool>> {
        let own = || (0..self.package.len()).filter(|index| self.package[*index].source.is_none());
        let reached = |when_unknown: bool| {
            let ships = |(from, to): &(usize, usize)| {
                let (from, to) = (&self.package[*from], &self.package[*to]);
                from.source.is_some()
                    || dev_only.get(&from.name).map_or(when_unknown, |dev| !dev.contains(&to.name))
            };
            reachable(own(), links.iter().copied().filter(ships))
        };
        let (surely, possibly, at_all) =
            (reached(false), reached(true), reachable(own(), links.iter().copied()));
        let verdict = |index| match surely.contains(&index) {
            true => Some(false),
            false => (at_all.contains(&index) && !possibly.contains(&index)).then_some(true),
        };
        (0..self.package.len()).map(verdict).collect()
    }

    pub fn lockfile(&self, text: &str, dev_only: &DevOnly) -> Lockfile {
        let mut lockfile = Lockfile::default();
        let mut direct = BTreeSet::new();
        let links = self.links();
        let development = self.development(&links, dev_only);
        for (from, to) in links {
            match self.package[from].source {
                Some(_) => lockfile.add_edge(&self.package[from].name, &self.package[to].name),
                None => _ = direct.insert(to),
            }
        }
        for ((index, package), line) in
            self.package.iter().enumerate().zip(toml_text::package_lines(text))
        {
            let Some(source) = &package.source else { continue };
            if !package.is_from_registry() {
                lockfile.add_foreign(&package.name, source);
                continue;
            }
            lockfile.entries.push(Entry {
                dev: development[index],
                name: package.name.clone(),
                version: package.version.clone(),
                line,
                direct: Some(direct.contains(&index)),
                origin: Some(source.clone()),
                checksums: self.checksum(package).into_iter().cloned().collect(),
            });
        }
        lockfile
    }

    /// The graph, and the declaration behind each of the project's own edges.
    pub fn graph<'a>(
        &self,
        declarations: &'a [Declaration],
    ) -> (Graph, HashMap<usize, &'a Declaration>) {
        let (mut graph, mut node_of, mut own) =
            (Graph::new(admits), HashMap::new(), HashMap::new());
        for (index, package) in
            self.package.iter().enumerate().filter(|(_, package)| package.is_from_registry())
        {
            let Some(version) = version(&package.version) else { continue };
            let to = graph.nodes.len();
            for declaration in declarations
                .iter()
                .filter(|d| d.name == package.name && admits(&d.requirement, &version))
            {
                own.insert(graph.add_own_edge(to, &declaration.requirement), declaration);
            }
            node_of.insert(index, to);
            graph.nodes.push(Node { name: package.name.clone(), version });
        }
        for (from, to) in self.links() {
            let Some(&to) = node_of.get(&to) else { continue };
            let from = node_of.get(&from).copied();
            // What a git dependency asks for is known only to Cargo.
            let range = from.is_none().then(|| "*".to_owned());
            graph.edges.push(Edge { from, to, range, sharing: Sharing::IfCompatible });
        }
        (graph, own)
    }
}

/// Cargo writes its newest version whenever it changes a lockfile; this undoes that.
pub(super) fn in_version_of(original: &str, rewritten: &str) -> Result<String, String> {
    let (old, new) = (Lock::parse(original)?, Lock::parse(rewritten)?);
    let body_start = |text: &str| text.find("[[package]]").unwrap_or(text.len());
    let head = &original[..body_start(original)];
    if old.metadata.is_empty() {
        let mut body = rewritten[body_start(rewritten)..].trim_end().to_owned();
        // Each version spells the URLs of git sources its own way.
        for git in new
            .package
            .iter()
            .filter(|p| p.source.is_some() && !p.is_from_registry() && old.version != new.version)
        {
            let before = old
                .package
                .iter()
                .find(|p| p.name == git.name && p.version == git.version && !p.is_from_registry());
            if let (Some(new), Some(old)) = (&git.source, before.and_then(|p| p.source.as_ref())) {
                body = body.replace(new, old);
            }
        }
        return Ok(format!("{head}{body}{}", &original[original.trim_end().len()..]));
    }
    let links = new.links();
    let (mut text, mut checksums) = (head.to_owned(), BTreeSet::new());
    for (index, package) in new.package.iter().enumerate() {
        text += &format!(
            "[[package]]\nname = \"{}\"\nversion = \"{}\"\n",
            package.name, package.version
        );
        if let Some(source) = &package.source {
            text += &format!("source = \"{source}\"\n");
            let checksum = new.checksum(package).map_or("<none>", String::as_str);
            checksums.insert(format!("\"checksum {}\" = \"{checksum}\"\n", package.full_name()));
        }
        let needs: String = links
            .iter()
            .filter(|(from, _)| *from == index)
            .map(|(_, to)| format!(" \"{}\",\n", new.package[*to].full_name()))
            .collect();
        text += &if needs.is_empty() {
            "\n".to_owned()
        } else {
            format!("dependencies = [\n{needs}]\n\n")
        };
    }
    Ok(format!("{text}[metadata]\n{}", checksums.into_iter().collect::<String>()))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn modern(head: &str, version: &str) -> String {
        format!(
            "# note\n{head}[[package]]\nname = \"app\"\nversion = \"0.1.0\"\ndependencies = [\n \"b\",\n]\n\n\
             [[package]]\nname = \"b\"\nversion = \"{version}\"\nsource = \"registry+r\"\nchecksum = \"{version}c\"\n"
        )
    }

    fn first(version: &str) -> String {
        format!(
            "[[package]]\nname = \"app\"\nversion = \"0.1.0\"\ndependencies = [\n \"b {version} (registry+r)\",\n]\n\n\
             [[package]]\nname = \"b\"\nversion = \"{version}\"\nsource = \"registry+r\"\n\n\
             [metadata]\n\"checksum b {version} (registry+r)\" = \"{version}c\"\n"
        )
    }

    #[test]
    fn a_lockfile_keeps_its_version() {
        let rewritten = modern("version = 4\n\n", "1.0.1");
        assert_eq!(in_version_of(&first("1.0.0"), &rewritten).unwrap(), first("1.0.1"));
        for head in ["", "version = 3\n\n"] {
            assert_eq!(
                in_version_of(&modern(head, "1.0.0"), &rewritten).unwrap(),
                modern(head, "1.0.1")
            );
        }
    }
}
