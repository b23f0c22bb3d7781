//! A lockfile as the tree of folders that npm installs.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use nightmend_core::paths;
use nightmend_core::text::one_line;
use nightmend_packages::{Entry, Lockfile, origin_of};
use nightmend_testenv::upgrade::graph::{Edge, Graph, Node, Sharing};
use serde::{Deserialize, Deserializer};
use serde_json::Value;

use super::manifests::overridden_name;
use super::ranges::Declaration;
use super::resolution::{is_registry_tarball, is_version};
use super::{admits, unalias, version};

type Ranges = BTreeMap<String, String>;

#[derive(Deserialize)]
struct Modern {
    packages: Option<BTreeMap<String, Placed>>,
}

/// One folder: a package, a workspace, or the project itself.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Placed {
    name: Option<String>,
    version: String,
    #[serde(deserialize_with = "text_only")]
    resolved: Option<String>,
    integrity: Option<String>,
    link: bool,
    dev: bool,
    in_bundle: bool,
    dependencies: Ranges,
    dev_dependencies: Ranges,
    optional_dependencies: Ranges,
    peer_dependencies: Ranges,
}

/// Version 1 nests packages, and leaves the project's own ranges to `package.json`.
#[derive(Default, Deserialize)]
#[serde(default)]
struct Nested {
    version: String,
    #[serde(deserialize_with = "text_only")]
    resolved: Option<String>,
    integrity: Option<String>,
    bundled: bool,
    dev: bool,
    requires: serde_json::Value,
    dependencies: BTreeMap<String, Nested>,
}

/// Old releases of npm wrote `"resolved": false`.
fn text_only<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<String>, D::Error> {
    Ok(match serde_json::Value::deserialize(deserializer)? {
        serde_json::Value::String(text) => Some(text),
        _ => None,
    })
}

/// By folder; the project's own is the empty string.
pub(super) struct Tree(BTreeMap<String, Placed>);

pub(super) struct PlacedGraph {
    pub graph: Graph,
    /// By node.
    pub folders: Vec<String>,
    /// By edge.
    pub declarations: HashMap<usize, Declaration>,
}

struct Link<'a> {
    from: &'a str,
    to: &'a str,
    key: &'a str,
    spec: &'a str,
    peer: bool,
}

impl Tree {
    pub fn parse(text: &str, manifest: &str) -> Result<Self, String> {
        let invalid = |error: serde_json::Error| {
            format!(
                "is not valid: {}; make it anew with `npm install`",
                one_line(&error.to_string(), 200)
            )
        };
        if let Some(packages) = serde_json::from_str::<Modern>(text).map_err(invalid)?.packages {
            return Ok(Self(packages));
        }
        let root: Nested = serde_json::from_str(text).map_err(invalid)?;
        let mut tree =
            BTreeMap::from([(String::new(), serde_json::from_str(manifest).unwrap_or_default())]);
        let mut pending = vec![(String::new(), root.dependencies)];
        while let Some((parent, children)) = pending.pop() {
            for (key, child) in children {
                let folder = paths::join(&parent, &format!("node_modules/{key}"));
                let (name, spec) = unalias(&key, &child.version);
                let placed = Placed {
                    name: Some(name.to_owned()),
                    version: spec.to_owned(),
                    link: spec.starts_with("file:"),
                    resolved: child.resolved,
                    integrity: child.integrity,
                    in_bundle: child.bundled,
                    dev: child.dev,
                    dependencies: serde_json::from_value(child.requires).unwrap_or_default(),
                    ..Placed::default()
                };
                tree.insert(folder.clone(), placed);
                pending.push((folder, child.dependencies));
            }
        }
        Ok(Self(tree))
    }

    /// The package in a folder; `None` for the project's own code.
    fn name<'a>(&'a self, folder: &'a str) -> Option<&'a str> {
        let placed = self.0.get(folder).filter(|placed| !placed.link)?;
        let (_, key) = folder.rsplit_once("node_modules/")?;
        Some(placed.name.as_deref().unwrap_or(key))
    }

    /// Every dependency, resolved as Node would: in the nearest `node_modules` on the way up.
    fn links(&self) -> Vec<Link<'_>> {
        let mut links = Vec::new();
        for (from, placed) in &self.0 {
            let own =
                [&placed.dependencies, &placed.optional_dependencies, &placed.dev_dependencies];
            let all = own
                .into_iter()
                .map(|ranges| (ranges, false))
                .chain([(&placed.peer_dependencies, true)]);
            for (key, spec, peer) in all
                .flat_map(|(ranges, peer)| ranges.iter().map(move |(key, spec)| (key, spec, peer)))
            {
                let found = paths::ancestors(from).find_map(|folder| {
                    self.0.get_key_value(&paths::join(folder, &format!("node_modules/{key}")))
                });
                links.extend(found.map(|(to, _)| Link { from, to, key, spec, peer }));
            }
        }
        links
    }

    pub fn lockfile(&self, text: &str) -> Lockfile {
        let mut lockfile = Lockfile::default();
        let mut direct = BTreeSet::new();
        for link in self.links() {
            match (self.name(link.from), self.name(link.to)) {
                (Some(dependent), Some(dependency)) => lockfile.add_edge(dependent, dependency),
                _ => _ = direct.insert(link.to),
            }
        }
        let lines = lines_of(text);
        for (folder, placed) in &self.0 {
            let Some(name) = self.name(folder) else { continue };
            let foreign = placed.foreign_source(name);
            foreign.into_iter().for_each(|source| lockfile.add_foreign(name, source));
            // A fork most likely has the flaws of the version that it says it is.
            if !is_version(&placed.version) {
                continue;
            }
            let key = folder.rsplit("node_modules/").next().unwrap_or(name);
            lockfile.entries.push(Entry {
                dev: Some(placed.dev),
                name: name.to_owned(),
                version: placed.version.clone(),
                line: lines.get(&(key, placed.version.as_str())).copied().unwrap_or(1),
                direct: (!direct.is_empty()).then(|| direct.contains(folder.as_str())),
                origin: placed.resolved.as_deref().filter(|_| foreign.is_none()).map(origin_of),
                checksums: placed.integrity.iter().cloned().collect(),
            });
        }
        lockfile
    }

    pub fn graph(&self, manifest: &str) -> PlacedGraph {
        let (mut graph, mut folders) = (Graph::new(admits), Vec::new());
        let (mut declarations, mut overridden) = (HashMap::new(), BTreeSet::new());
        let overrides =
            overrides(&serde_json::from_str::<Value>(manifest).unwrap_or_default()["overrides"]);
        for (folder, package) in &self.0 {
            let name = self.name(folder).filter(|name| package.foreign_source(name).is_none());
            let Some((name, version)) = name.zip(version(&package.version)) else { continue };
            for one in &overrides {
                if overridden_name(&one.key) == name && admits(one.range(), &version) {
                    declarations
                        .insert(graph.add_own_edge(folders.len(), one.range()), one.clone());
                    overridden.insert(folders.len());
                }
            }
            graph.nodes.push(Node { name: name.to_owned(), version });
            folders.push(folder.clone());
        }
        let node = |folder: &str| folders.binary_search_by(|known| known.as_str().cmp(folder)).ok();
        for Link { from, to: place, key, spec, peer } in self.links() {
            let (Some(to), asked) = (node(place), unalias(key, spec).1) else { continue };
            if self.name(from).is_none() {
                let declaration =
                    Declaration { folder: from.into(), key: key.into(), spec: spec.into() };
                declarations.insert(graph.add_own_edge(to, asked), declaration);
            } else if let Some(from) = node(from) {
                let range = if self.0[place].in_bundle {
                    // A bundled copy comes inside its parent's tarball, whatever the range allows.
                    self.0[place].version.as_str()
                } else if overridden.contains(&to) || !admits(asked, &graph.nodes[to].version) {
                    // One that is overruled or unmet already holds nothing back.
                    "*"
                } else {
                    asked
                };
                let sharing = if peer { Sharing::Always } else { Sharing::OwnCopy };
                graph.edges.push(Edge { from: Some(from), to, range: Some(range.into()), sharing });
            }
        }
        PlacedGraph { graph, folders, declarations }
    }
}

/// At any depth of a manifest's `overrides`.
fn overrides(table: &Value) -> Vec<Declaration> {
    let declared = |(key, value): (&String, &Value)| match value.as_str() {
        Some(spec) => {
            vec![Declaration { folder: String::new(), key: key.clone(), spec: spec.to_owned() }]
        }
        None => overrides(value),
    };
    table.as_object().into_iter().flatten().flat_map(declared).collect()
}

impl Placed {
    /// Where it comes from, unless that is a registry's tarball for this very name and version.
    fn foreign_source<'a>(&'a self, name: &'a str) -> Option<&'a str> {
        match self.resolved.as_deref().filter(|url| !url.is_empty()) {
            _ if !self.version.starts_with(|c: char| c.is_ascii_digit()) => {
                Some(self.resolved.as_deref().unwrap_or(&self.version))
            }
            url => url.filter(|url| !is_registry_tarball(url, name, &self.version)),
        }
    }
}

/// The line on which each package and version first stands, as npm lays the file out.
fn lines_of(text: &str) -> HashMap<(&str, &str), u32> {
    let (mut lines, mut opened) = (HashMap::new(), None);
    for (number, line) in (1..).zip(text.lines().map(str::trim)) {
        if let Some(key) = line.strip_suffix("\": {") {
            opened = Some((
                key.rsplit("node_modules/").next().unwrap_or(key).trim_start_matches('"'),
                number,
            ));
        } else if let Some(version) = line.strip_prefix("\"version\": \"")
            && let Some((key, number)) = opened.take()
        {
            lines
                .entry((key, unalias(key, version.trim_end_matches([',', '"'])).1))
                .or_insert(number);
        }
    }
    lines
}
