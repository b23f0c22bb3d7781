//! `yarn.lock`, in Yarn 1's notation or Berry's YAML: entries keyed by the ranges that they satisfy.

use std::collections::{HashMap, HashSet};

use nightmend_packages::{Field, Notation, Outline};

use crate::npm::manifests::Manifests;
use crate::npm::resolution::{
    Dependent, Link, Package, Resolution, Source, is_version, split_name,
};
use crate::npm::unalias;

pub(super) const METADATA: &str = "__metadata";

pub(super) fn is_berry(text: &str) -> bool {
    let mut lines = text.lines().map(str::trim);
    let first = lines.find(|line| !line.is_empty() && !line.starts_with('#') && *line != "---");
    // Only a hand or a formatter moves it from the top.
    first.is_some_and(|line| line.contains(METADATA)) || text.contains("\n__metadata:")
}

pub(super) fn outline(text: &str) -> Result<Outline<'_>, String> {
    Outline::parse(text, if is_berry(text) { Notation::Yaml } else { Notation::Pairs })
}

/// The names and ranges in an entry's key.
pub(super) fn descriptors(key: &str) -> impl Iterator<Item = (&str, &str)> {
    let each = key.split(',').map(|descriptor| descriptor.trim_matches([' ', '"']));
    each.map(|descriptor| split_name(descriptor).unwrap_or((descriptor, "")))
}

/// Berry writes `npm:^1` for the `^1` of a manifest, and ties paths to their dependent with `::`.
pub(super) fn plain(spec: &str) -> &str {
    let spec = spec.split_once("::").map_or(spec, |(spec, _)| spec);
    spec.strip_prefix("npm:").filter(|range| split_name(range).is_none()).unwrap_or(spec)
}

fn is_local(spec: &str) -> bool {
    let is_path = ["workspace:", "link:", "portal:", "file:", "./", "../", "/"]
        .iter()
        .any(|start| spec.starts_with(start));
    is_path && !spec.contains(".tgz") && !spec.contains(".tar")
}

/// The package of one entry; `None` if the entry is not whole.
pub(super) fn package<'a>(entry: Field<'_, 'a>, berry: bool) -> Option<Package<'a>> {
    let (version, line) = (entry.text("version")?, entry.line());
    if berry {
        let (name, reference) = split_name(entry.text("resolution")?)?;
        let source = match reference.strip_prefix("npm:") {
            Some(rest) => match rest.split_once("__archiveUrl=") {
                Some((_, url)) => Source::Registry(Some(encoded_origin(url))),
                None => Source::Registry(None),
            },
            None if is_local(reference) => Source::Local(plain(reference)),
            None => Source::Foreign(reference),
        };
        // What is installed is what the resolution names.
        let named = reference.strip_prefix("npm:").map(plain).filter(|named| is_version(named));
        let version = named.unwrap_or(version);
        return Some(Package { name, version, line, source, checksum: entry.text("checksum") });
    }
    let (key, spec) = descriptors(entry.key()).next()?;
    let mut names = descriptors(entry.key()).map(|(key, spec)| unalias(key, plain(spec)).0);
    let name = names.find(|name| *name != key).unwrap_or(key);
    let (resolved, integrity) = (entry.text("resolved"), entry.text("integrity"));
    let source = match resolved {
        _ if is_local(spec) => Source::Local(spec),
        Some(url) => Source::of_tarball(url, name, version),
        None => Source::Registry(None),
    };
    let fragment = || Some(resolved?.rsplit_once('#')?.1);
    Some(Package { name, version, line, source, checksum: integrity.or_else(fragment) })
}

/// A cut that leaves the last entry readable still takes the end of its last field.
fn ends_whole(last: Field, berry: bool) -> bool {
    if berry {
        return last.text("linkType").is_some_and(|kind| kind.len() == "hard".len());
    }
    let digest = last.text("integrity").and_then(|sum| sum.strip_prefix("sha512-"));
    let has_place =
        last.text("resolved").is_some() || descriptors(last.key()).any(|(_, spec)| is_local(spec));
    last.source().ends_with('\n')
        || (has_place && digest.is_none_or(|digest| digest.ends_with("==")))
}

fn encoded_origin(url: &str) -> &str {
    url.match_indices("%2F").nth(2).map_or(url, |(at, _)| &url[..at])
}

struct Builder<'a> {
    resolution: Resolution<'a>,
    by_descriptor: HashMap<(&'a str, &'a str), usize>,
    by_key: HashMap<&'a str, Vec<usize>>,
    workspaces: HashSet<&'a str>,
}

pub(super) fn resolve<'a>(
    outline: &Outline<'a>,
    manifests: &'a Manifests,
) -> Result<Resolution<'a>, String> {
    let root = outline.root();
    let berry = root.get(METADATA).is_some();
    let (mut resolution, mut entries) = (Resolution::default(), Vec::new());
    for entry in root.children().filter(|entry| entry.key() != METADATA) {
        match package(entry, berry) {
            Some(package) => entries.push((entry, package)),
            None => resolution.note_bad_entry(entry.line()),
        }
    }
    if let Some((last, _)) = entries.last().filter(|(last, _)| !ends_whole(*last, berry)) {
        resolution.note_bad_entry(last.line());
    }
    if berry && entries.is_empty() && root.under(METADATA).next().is_none() {
        return Err("is cut off after its heading".to_owned());
    }
    let mut builder = Builder {
        resolution,
        by_descriptor: HashMap::with_capacity(entries.len() * 2),
        by_key: HashMap::with_capacity(entries.len()),
        workspaces: manifests.0.values().filter_map(|manifest| manifest["name"].as_str()).collect(),
    };
    // A patched package is the package itself, so those entries come last.
    entries.sort_by_key(|(_, package)| patch_of(package).is_some());
    let placed: Vec<_> =
        entries.into_iter().map(|(entry, package)| (entry, builder.add(entry, package))).collect();
    let mut listed = HashSet::new();
    for (entry, index) in placed {
        let folder = match builder.resolution.packages[index].source {
            Source::Local(place) => place.strip_prefix("workspace:"),
            _ => None,
        };
        let folder = folder.map(|folder| if folder == "." { "" } else { folder });
        listed.extend(folder);
        builder.link_entry(entry, index, folder, manifests);
    }
    for folder in manifests.0.keys() {
        for declared in manifests.declared(folder) {
            let from = Dependent::Project { folder, dev: Some(declared.dev) };
            let found = match listed.contains(folder.as_str()) {
                true => builder.by_key.contains_key(declared.key),
                false => builder.link(from, declared.key, declared.spec),
            };
            if !found && !declared.optional && !is_local(declared.spec) {
                builder.resolution.unlocked.insert(declared.key);
            }
        }
    }
    Ok(builder.resolution)
}

fn patch_of<'a>(package: &Package<'a>) -> Option<&'a str> {
    let Source::Foreign(reference) = package.source else { return None };
    Some(plain(reference.strip_prefix("patch:")?.split_once('#')?.1))
}

impl<'a> Builder<'a> {
    fn add(&mut self, entry: Field<'_, 'a>, mut package: Package<'a>) -> usize {
        let packages = &mut self.resolution.packages;
        let mut original = None;
        if let Some(patch) = patch_of(&package) {
            self.resolution.patches.extend((!patch.contains("builtin<")).then_some(patch));
            let mut copies = self.by_key.get(package.name).into_iter().flatten().copied();
            original = copies.find(|copy| packages[*copy].version == package.version);
            package.source = Source::Registry(None);
        }
        let index = original.unwrap_or_else(|| {
            packages.push(package);
            packages.len() - 1
        });
        for (key, spec) in descriptors(entry.key()) {
            self.by_descriptor.insert((key, plain(spec)), index);
            let copies = self.by_key.entry(key).or_default();
            if copies.last() != Some(&index) {
                copies.push(index);
            }
        }
        index
    }

    fn link_entry(
        &mut self,
        entry: Field<'_, 'a>,
        index: usize,
        workspace: Option<&'a str>,
        manifests: &Manifests,
    ) {
        // Berry lists a workspace's dependencies of all kinds together.
        let mut kinds: HashMap<&str, bool> = HashMap::new();
        for declared in workspace.into_iter().flat_map(|folder| manifests.declared(folder)) {
            *kinds.entry(declared.key).or_insert(true) &= declared.dev;
        }
        for (table, required) in [("dependencies", true), ("optionalDependencies", false)] {
            for needed in entry.under(table) {
                let from = workspace.map_or(Dependent::Package(index), |folder| {
                    Dependent::Project { folder, dev: kinds.get(needed.key()).copied() }
                });
                if !self.link(from, needed.key(), needed.value()) && required {
                    self.resolution.missing.insert(needed.key());
                }
            }
        }
    }

    /// Whether the file has any package of that name.
    fn link(&mut self, from: Dependent<'a>, key: &'a str, spec: &'a str) -> bool {
        const MAX_GUESSES: usize = 16;
        let spec = plain(spec);
        let targets = match self.by_descriptor.get(&(key, spec)) {
            Some(exact) => std::slice::from_ref(exact),
            None if self.workspaces.contains(key) => return true,
            // `resolutions` or a catalog has replaced the range, so it may be any copy.
            None => self.by_key.get(key).map_or(&[][..], Vec::as_slice),
        };
        let link = |to: &usize| Link { from, to: *to, key, spec: Some(spec), peer: false };
        self.resolution.links.extend(targets.iter().take(MAX_GUESSES).map(link));
        !targets.is_empty() || is_local(spec)
    }
}
