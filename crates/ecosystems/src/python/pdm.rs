//! `pdm.lock`.

use std::collections::BTreeSet;

use nightmend_packages::{
    Entry, Input, Lines, Lockfile, ReadOnly, development_by_groups, is_named, toml_text,
};
use serde::Deserialize;
use serde::de::IgnoredAny;
use toml::Spanned;

use super::requirement::Requirement;
use super::{normalise, pyproject};

pub(crate) const PDM: ReadOnly =
    ReadOnly { recognises: |path| is_named(path, "pdm.lock"), read, by_hand: "use `pdm update`" };

#[derive(Deserialize)]
struct Lock {
    metadata: Option<IgnoredAny>,
    #[serde(default)]
    package: Vec<Package>,
}

#[derive(Deserialize)]
struct Package {
    name: Spanned<String>,
    version: Option<String>,
    #[serde(default)]
    groups: BTreeSet<String>,
    #[serde(default)]
    dependencies: Vec<String>,
    #[serde(alias = "git", alias = "hg", alias = "svn", alias = "bzr")]
    url: Option<String>,
    path: Option<String>,
}

fn read(input: &Input<'_>) -> Result<Lockfile, String> {
    let lock: Lock = toml_text::parse(input.text, "pdm lock")?;
    if lock.metadata.is_none() && lock.package.is_empty() {
        return Err("has neither packages nor metadata; restore it, or run `pdm lock`".to_owned());
    }
    let (mut lockfile, lines) = (Lockfile::default(), Lines::of(input.text));
    for package in lock.package {
        let name = normalise(package.name.get_ref());
        for needed in package.dependencies.iter().filter_map(|text| Requirement::parse(text)) {
            // A package is listed again for its extras, and then depends on itself.
            if needed.name != name {
                lockfile.add_edge(&name, &needed.name);
            }
        }
        match (package.path, package.url, package.version) {
            (Some(path), ..) => _ = lockfile.sources.insert(path),
            (_, Some(url), _) => lockfile.add_foreign(&name, &url),
            (.., None) => lockfile.unpinned.push(name),
            (.., Some(version)) => lockfile.entries.push(Entry {
                name,
                version,
                line: lines.at(package.name.span().start),
                dev: development_by_groups(package.groups.iter().map(String::as_str)),
                ..Entry::default()
            }),
        }
    }
    pyproject::classify(&input.beside("pyproject.toml").unwrap_or_default(), &mut lockfile);
    Ok(lockfile)
}
