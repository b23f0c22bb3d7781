//! Bun: `bun.lock` is read, and not upgraded.

use std::collections::HashMap;

use async_trait::async_trait;
use nightmend_core::{Problem, paths};
use nightmend_packages::{
    Field, Format, Input, Lockfile, Notation, Outline, PartialFormat, Unlocked,
};
use nightmend_testenv::{Manager, Result, TestEnv};

use super::package_lock::{LOOSE_RECIPES, PackageLock};
use super::resolution::{Dependent, Link, Package, Resolution, Source, is_version, split_name};

pub(crate) struct Bun;

const REMEDY: &str = "restore it, or run `bun install`";
const TABLES: [&str; 4] =
    ["dependencies", "optionalDependencies", "peerDependencies", "devDependencies"];

pub(super) const BINARY: PartialFormat = PartialFormat {
    recognises: |path| paths::file_name(path) == "bun.lockb",
    read: |files, path| {
        let cause = "is binary; make a bun.lock with `bun install --save-text-lockfile`";
        let is_superseded = files.has(&paths::join(paths::parent(path), "bun.lock"));
        (!is_superseded).then(|| Unlocked {
            problem: Some(Problem::unread(path, cause)),
            ..Unlocked::default()
        })
    },
};

impl Format for Bun {
    fn recognises(&self, path: &str) -> bool {
        paths::file_name(path).eq_ignore_ascii_case("bun.lock")
    }

    fn read(&self, &Input { path, text, .. }: &Input<'_>) -> Result<Lockfile, String> {
        let resolution = Outline::parse(text, Notation::Json).and_then(|outline| resolve(&outline));
        Ok(resolution.map_err(|cause| format!("{cause}; {REMEDY}"))?.lockfile(path, true, REMEDY))
    }

    fn by_hand(&self) -> Option<&'static str> {
        Some("use `bun update`")
    }

    fn can_install(&self) -> bool {
        true
    }
}

#[async_trait]
impl Manager for Bun {
    /// npm can still test a patch to the source.
    fn recipes(&self, _: &TestEnv<'_>) -> Vec<&'static str> {
        LOOSE_RECIPES.to_vec()
    }

    async fn install(&self, env: &TestEnv<'_>, recipe: &str) -> Result<()> {
        PackageLock.install(env, recipe).await
    }
}

fn resolve<'a>(outline: &Outline<'a>) -> Result<Resolution<'a>, String> {
    let root = outline.root();
    root.text("lockfileVersion").ok_or("has no `lockfileVersion`")?;
    let mut resolution = Resolution::default();
    let mut places = HashMap::new();
    for entry in root.under("packages") {
        let Some(package) = package(entry) else {
            resolution.note_bad_entry(entry.line());
            continue;
        };
        places.insert(entry.key(), resolution.packages.len());
        resolution.packages.push(package);
    }
    let workspaces = root.under("workspaces").map(|workspace| {
        let place = workspace.text("name").filter(|_| !workspace.key().is_empty());
        (Err(workspace.key()), place.unwrap_or_default(), workspace)
    });
    let packages = root.under("packages").filter_map(|entry| {
        Some((
            Ok(*places.get(entry.key())?),
            entry.key(),
            entry.children().find(|part| part.children().next().is_some())?,
        ))
    });
    for (holder, place, tables) in workspaces.chain(packages) {
        for table in TABLES {
            let from = match holder {
                Ok(index) => Dependent::Package(index),
                Err(folder) => Dependent::Project { folder, dev: Some(table == "devDependencies") },
            };
            for needed in tables.under(table) {
                let (key, spec, peer) =
                    (needed.key(), Some(needed.value()), table == "peerDependencies");
                match nearest(&places, place, key) {
                    // A workspace's peer is its user's to supply; here it serves only the tests.
                    Some(_)
                        if peer
                            && holder.is_err()
                            && tables.under("devDependencies").any(|dev| dev.key() == key) => {}
                    Some(to) => resolution.links.push(Link { from, to, key, spec, peer }),
                    None => {}
                }
            }
        }
    }
    resolution.patches.extend(root.under("patchedDependencies").map(Field::value));
    Ok(resolution)
}

/// Keys are install paths without the `node_modules`, and the nearest on the way up wins.
fn nearest(places: &HashMap<&str, usize>, from: &str, key: &str) -> Option<usize> {
    const MAX_DEPTH: usize = 64;
    let above = paths::ancestors(from);
    let mut packages =
        above.take(MAX_DEPTH).filter(|place| !paths::file_name(place).starts_with('@'));
    packages.find_map(|place| places.get(paths::join(place, key).as_str()).copied())
}

/// `["name@version", tarball or "", {…}, checksum]`, and shorter for other sources.
fn package<'a>(entry: Field<'_, 'a>) -> Option<Package<'a>> {
    let mut parts = entry.children().map(Field::value);
    let (name, reference) = split_name(parts.next()?)?;
    let is_folder =
        ["workspace:", "link:", "file:", "root:"].iter().any(|start| reference.starts_with(start));
    let (version, source) = match parts.next().filter(|url| !url.is_empty()) {
        _ if is_folder && !reference.ends_with(".tgz") => ("", Source::Local(reference)),
        _ if !is_version(reference) => ("", Source::Foreign(reference)),
        url => (reference, Source::Registry(url)),
    };
    let checksum = parts.nth(1).filter(|checksum| !checksum.is_empty());
    Some(Package { name, version, line: entry.line(), source, checksum })
}
