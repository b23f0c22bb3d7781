//! `pylock.toml` and `pylock.NAME.toml`, the standard lockfile of PEP 751.

use nightmend_core::paths;
use nightmend_packages::{
    Entry, Input, Lines, Lockfile, ReadOnly, development_by_groups, is_development_group,
    is_variant, toml_text,
};
use serde::Deserialize;
use toml::Spanned;

use super::{normalise, pyproject};

pub(crate) const PYLOCK: ReadOnly = ReadOnly {
    recognises: |path| is_variant(path, "pylock.", ".toml"),
    read,
    by_hand: "lock again with the tool that made it",
};

#[derive(Deserialize)]
#[serde(rename_all = "kebab-case")]
struct Lock {
    created_by: Option<String>,
    #[serde(default)]
    packages: Vec<Package>,
}

#[derive(Deserialize)]
struct Package {
    name: Spanned<String>,
    version: Option<String>,
    index: Option<String>,
    #[serde(default)]
    marker: String,
    #[serde(default)]
    dependencies: Vec<Named>,
    directory: Option<Location>,
    #[serde(alias = "archive")]
    vcs: Option<Location>,
}

#[derive(Deserialize)]
struct Named {
    name: Option<String>,
}

#[derive(Deserialize)]
struct Location {
    url: Option<String>,
    path: Option<String>,
}

fn read(input: &Input<'_>) -> Result<Lockfile, String> {
    let lock: Lock = toml_text::parse(input.text, "pip lock")?;
    if lock.created_by.is_none() && lock.packages.is_empty() {
        return Err("has neither `packages` nor `created-by`; restore it, or lock again".to_owned());
    }
    let mut lockfile = Lockfile { partial_graph: true, ..Lockfile::default() };
    let lines = Lines::of(input.text);
    for package in lock.packages {
        let name = normalise(package.name.get_ref());
        for needed in package.dependencies.iter().filter_map(|needed| needed.name.as_ref()) {
            lockfile.add_edge(&name, &normalise(needed));
        }
        match (package.directory, package.vcs, package.version) {
            (Some(folder), ..) => lockfile.sources.extend(folder.path),
            (_, Some(from), _) => {
                lockfile.add_foreign(&name, &from.url.or(from.path).unwrap_or_default())
            }
            (.., None) => lockfile.unpinned.push(name),
            (.., Some(version)) => lockfile.entries.push(Entry {
                name,
                version,
                line: lines.at(package.name.span().start),
                dev: development_by_marker(&package.marker),
                origin: package.index,
                ..Entry::default()
            }),
        }
    }
    pyproject::classify(&input.beside("pyproject.toml").unwrap_or_default(), &mut lockfile);
    if paths::file_name(input.path).split('.').any(is_development_group) {
        lockfile.entries.iter_mut().for_each(|entry| _ = entry.dev.get_or_insert(true));
    }
    Ok(lockfile)
}

/// From clauses such as `'dev' in dependency_groups`.
fn development_by_marker(marker: &str) -> Option<bool> {
    let (clauses, _) = marker.rsplit_once(" in dependency_groups")?;
    let groups = clauses
        .split(" in dependency_groups")
        .filter_map(|clause| clause.rsplit(['"', '\'']).nth(1));
    development_by_groups(groups).filter(|_| !marker.contains(" in extras"))
}
