//! `pnpm-lock.yaml`, in versions 5 to 9.

use std::collections::{BTreeSet, HashMap, HashSet};

use nightmend_packages::{Field, Outline};

use crate::npm::manifests::{Manifests, overridden_name};
use crate::npm::resolution::{
    Dependent, Link, Package, Resolution, Source, is_version, split_name,
};

const NEWEST_FORMAT: u32 = 9;

/// The major version of a document's format.
pub(super) fn format(document: Field) -> Option<u32> {
    document.text("lockfileVersion")?.split('.').next()?.parse().ok()
}

pub(super) fn resolve<'a>(outline: &Outline<'a>) -> Result<Resolution<'a>, String> {
    let mut resolution = Resolution::default();
    // pnpm 11 locks its own helpers in a document before the project's.
    for document in outline.documents().filter(|document| document.children().next().is_some()) {
        let format = format(document).ok_or("has no `lockfileVersion`")?;
        if format > NEWEST_FORMAT {
            return Err(format!("has format {format}, and nightmend reads up to {NEWEST_FORMAT}"));
        }
        let mut reader =
            Reader { document, format, resolution: &mut resolution, ids: HashMap::new() };
        reader.read_packages();
        reader.read_snapshots();
        reader.read_importers()?;
    }
    Ok(resolution)
}

struct Reader<'r, 'o, 'a> {
    document: Field<'o, 'a>,
    format: u32,
    resolution: &'r mut Resolution<'a>,
    /// Registry packages by name and version; others by no name and their whole key.
    ids: HashMap<(&'a str, &'a str), usize>,
}

impl<'a> Reader<'_, '_, 'a> {
    /// Without the suffix that names its peers or patch.
    fn bare(&self, reference: &'a str) -> &'a str {
        let has_underscore_suffix = self.format < 6 && is_version(reference);
        reference.split(if has_underscore_suffix { '_' } else { '(' }).next().unwrap_or(reference)
    }

    /// `/name/1.0.0_peers` in version 5, `/name@1.0.0(peers)` in 6, `name@1.0.0(peers)` in 9.
    fn id(&self, key: &'a str) -> (&'a str, &'a str) {
        let path = key.strip_prefix('/');
        let pair = match path {
            Some(path) if self.format < 6 => path.rsplit_once('/'),
            None if self.format < 7 => None,
            _ => split_name(path.unwrap_or(key)),
        };
        pair.map_or(("", self.bare(key)), |(name, reference)| (name, self.bare(reference)))
    }

    /// A reference is a version, or for an alias or another source a whole key.
    fn find(&self, key: &'a str, reference: &'a str) -> Option<usize> {
        let by_version = self.ids.get(&(key, self.bare(reference)));
        by_version.or_else(|| self.ids.get(&self.id(reference))).copied()
    }

    fn read_packages(&mut self) {
        for entry in self.document.under("packages") {
            let id = self.id(entry.key());
            if entry.under("resolution").next().is_none() {
                self.resolution.note_bad_entry(entry.line());
            }
            let package = package(entry, id);
            let packages = &mut self.resolution.packages;
            self.ids.entry(id).or_insert_with(|| {
                packages.push(package);
                packages.len() - 1
            });
        }
        let patches = self.document.under("patchedDependencies");
        self.resolution
            .patches
            .extend(patches.map(|patch| patch.text("path").unwrap_or(patch.key())));
    }

    fn read_snapshots(&mut self) {
        let mut seen = HashSet::new();
        let section = if self.format < 7 { "packages" } else { "snapshots" };
        let described: HashMap<&str, Field> =
            self.document.under("packages").map(|entry| (entry.key(), entry)).collect();
        for snapshot in self.document.under(section) {
            let Some(&from) = self.ids.get(&self.id(snapshot.key())) else {
                self.resolution.note_bad_entry(snapshot.line());
                continue;
            };
            seen.insert(from);
            let about = described.get(self.bare(snapshot.key())).copied().unwrap_or(snapshot);
            let peers: HashSet<&str> = about.under("peerDependencies").map(Field::key).collect();
            for needed in
                snapshot.under("dependencies").chain(snapshot.under("optionalDependencies"))
            {
                let peer = peers.contains(needed.key());
                self.link(Dependent::Package(from), needed.key(), needed.value(), None, peer);
            }
        }
        let lacking = self.ids.len() - seen.len();
        if lacking > 0 {
            let packages = nightmend_core::text::count(lacking, "package");
            self.resolution
                .flaw
                .get_or_insert(format!("is cut off: it has no snapshot of {packages}"));
        }
    }

    fn read_importers(&mut self) -> Result<(), String> {
        let importers = self.document.under("importers").map(|importer| (importer.key(), importer));
        let catalogs = self.document.under("catalogs");
        let catalogued: HashMap<_, _> = catalogs
            .flat_map(|catalog| {
                catalog.children().map(move |entry| ((catalog.key(), entry.key()), entry))
            })
            .collect();
        for (folder, importer) in importers.chain([(".", self.document)]) {
            let folder = if folder == "." { "" } else { folder };
            let specifiers: HashMap<_, _> =
                importer.under("specifiers").map(|entry| (entry.key(), entry.value())).collect();
            for table in importer.children().filter(|table| table.key().ends_with("ependencies")) {
                let dev = match table.key() {
                    "dependencies" | "optionalDependencies" => false,
                    "patchedDependencies"
                    | "onlyBuiltDependencies"
                    | "neverBuiltDependencies"
                    | "ignoredOptionalDependencies" => continue,
                    _ => true,
                };
                for needed in table.children() {
                    let key = needed.key();
                    let spec = needed.text("specifier").or(specifiers.get(key).copied());
                    let catalog = spec.and_then(|spec| spec.strip_prefix("catalog:"));
                    let spec = catalog
                        .and_then(|name| {
                            catalogued.get(&(if name.is_empty() { "default" } else { name }, key))
                        })
                        .map_or(spec, |entry| entry.text("specifier"));
                    let reference = needed.text("version").unwrap_or(needed.value());
                    self.link(
                        Dependent::Project { folder, dev: Some(dev) },
                        key,
                        reference,
                        spec,
                        false,
                    );
                }
            }
        }
        if self.ids.is_empty() && !self.resolution.missing.is_empty() {
            return Err("is cut off before its packages".to_owned());
        }
        Ok(())
    }

    fn link(
        &mut self,
        from: Dependent<'a>,
        key: &'a str,
        reference: &'a str,
        spec: Option<&'a str>,
        peer: bool,
    ) {
        match self.find(key, reference) {
            Some(to) => self.resolution.links.push(Link { from, to, key, spec, peer }),
            None if reference.starts_with("link:") => {}
            None => _ = self.resolution.missing.insert(key),
        }
    }
}

fn package<'a>(entry: Field<'_, 'a>, (name, reference): (&'a str, &'a str)) -> Package<'a> {
    let resolution = |key| entry.get("resolution")?.text(key);
    // Before version 7, a package from a second registry has that registry's host in its key.
    let hosted = || {
        let (_, path) = reference.split_once('/')?;
        let (scope, rest) =
            path.split_at(if path.starts_with('@') { path.find('/')? + 1 } else { 0 });
        let (name, version) = rest.split_once(['/', '@'])?;
        let version = version.split('_').next().filter(|version| is_version(version))?;
        Some((&path[..scope.len() + name.len()], version))
    };
    let (name, reference) = match entry.text("name") {
        Some(stated) => hosted()
            .filter(|(name, _)| *name == stated && resolution("integrity").is_some())
            .unwrap_or((stated, reference)),
        None if name.is_empty() => hosted().unwrap_or((reference, reference)),
        None => (name, reference),
    };
    // The key is what is installed; `version` is for the packages whose key has none.
    let version = Some(reference)
        .filter(|text| is_version(text))
        .or(entry.text("version"))
        .unwrap_or_default();
    let source = match (resolution("directory"), resolution("tarball")) {
        (Some(folder), _) => Source::Local(folder),
        (_, Some(url)) if !url.contains(':') && is_version(reference) => Source::Registry(None),
        (_, Some(url)) => Source::of_tarball(url, name, version),
        _ if is_version(reference) => Source::Registry(None),
        _ => Source::Foreign(resolution("repo").unwrap_or(reference)),
    };
    // A runtime such as Node is no npm package, whatever its version.
    let version = if reference.starts_with("runtime:") { "" } else { version };
    Package { name, version, line: entry.line(), source, checksum: resolution("integrity") }
}

/// What the root manifest asks for and the document does not know.
pub(super) fn unlocked<'a>(document: Field<'_, 'a>, manifests: &'a Manifests) -> BTreeSet<&'a str> {
    let importer = document.get("importers").and_then(|all| all.get(".")).unwrap_or(document);
    let tables = importer.children().filter(|table| table.key().ends_with("ependencies"));
    let locked: HashSet<&str> = tables.flat_map(Field::children).map(Field::key).collect();
    // An override may remove a dependency, and links may be left out.
    let removed: HashSet<&str> =
        document.under("overrides").map(|field| overridden_name(field.key())).collect();
    let declared = manifests
        .declared("")
        .filter(|declared| !declared.optional && !declared.spec.starts_with("link:"));
    declared
        .map(|declared| declared.key)
        .filter(|key| !locked.contains(key) && !removed.contains(key))
        .collect()
}
