//! `pom.xml`. It is no lockfile: it gives direct dependencies only, and not always their versions.

mod lineage;
mod model;
mod repository;

use std::collections::BTreeSet;

use nightmend_packages::{Entry, Input, Lockfile, ReadOnly, is_named};

use lineage::Lineage;
use model::{Dependency, Pom};

pub(crate) use repository::Poms;

pub(crate) const MAVEN: ReadOnly =
    ReadOnly { recognises: is_pom, read, by_hand: "edit the version there" };

const REMEDY: &str = "mend it until `mvn validate` passes";
/// Each profile is resolved on its own, so their number multiplies the work.
const MAX_PROFILES: usize = 256;

fn is_pom(path: &str) -> bool {
    is_named(path, "pom.xml")
}

fn read(input: &Input<'_>) -> Result<Lockfile, String> {
    let pom = Pom::parse(input.text).map_err(|cause| format!("{cause}; {REMEDY}"))?;
    if pom.profiles.len() > MAX_PROFILES {
        return Err(format!("has more than {MAX_PROFILES} profiles; split it into modules"));
    }
    let poms = &*input.shared.get_or_init(|| Poms::of(input.files));
    let plain = poms.lineage(input.path, &pom, None);
    let mut found = resolve(poms, &plain, &pom.main.dependencies);
    for profile in &pom.profiles {
        found.extend(resolve(
            poms,
            &poms.lineage(input.path, &pom, Some(profile)),
            &profile.dependencies,
        ));
    }
    found.extend(overridden(poms, input.path, &plain));

    let mut lockfile = Lockfile { partial_graph: true, ..Lockfile::default() };
    let mut bad = Vec::new();
    for entry in found {
        if entry.name.split(':').any(str::is_empty) {
            bad.push(entry.line);
        } else if entry.name.contains("${") || crate::maven::version(&entry.version).is_none() {
            lockfile.unpinned.push(entry.name);
        } else {
            lockfile.entries.push(entry);
        }
    }
    lockfile.problems.extend(input.bad_lines(&bad, REMEDY));
    Ok(lockfile)
}

/// Inherited dependencies are reported where they are written, unless this project changes them.
fn overridden(poms: &Poms, path: &str, child: &Lineage<'_>) -> Vec<Entry> {
    let Some(((path, parent), reference)) =
        poms.parent(path, child.pom).zip(child.pom.parent.as_ref())
    else {
        return Vec::new();
    };
    let parent = poms.lineage(path, parent, None);
    let mut seen: BTreeSet<&String> =
        child.pom.main.dependencies.iter().map(|own| &own.name).collect();
    let all = parent.sections.iter().flat_map(|section| &section.dependencies);
    let inherited: Vec<&Dependency> =
        all.filter(|dependency| seen.insert(&dependency.name)).collect();
    let known: BTreeSet<_> = resolve(poms, &parent, inherited.iter().copied())
        .into_iter()
        .map(|e| (e.name, e.version))
        .collect();
    let mut changed = resolve(poms, child, inherited);
    changed.retain(|entry| !known.contains(&(entry.name.clone(), entry.version.clone())));
    changed.iter_mut().for_each(|entry| entry.line = reference.line);
    changed
}

/// Leaves out the repository's own modules. A version may still be empty, a range or `${…}`.
fn resolve<'a>(
    poms: &Poms,
    lineage: &Lineage<'_>,
    dependencies: impl IntoIterator<Item = &'a Dependency>,
) -> Vec<Entry> {
    let managed = std::cell::LazyCell::new(|| poms.managed(lineage));
    let entries = dependencies.into_iter().filter_map(|dependency| {
        let name = lineage.expand(&dependency.name);
        let fallback = managed.get(&(name.clone(), dependency.variant.as_str()));
        let choose = |own: &str, managed: Option<&String>| match managed {
            Some(managed) if own.is_empty() => managed.clone(),
            _ => lineage.expand(own),
        };
        let version = choose(&dependency.version, fallback.map(|(version, _)| version));
        let scope = choose(&dependency.scope, fallback.map(|(_, scope)| scope));
        // `[1.2]` is a range that holds one version.
        let version = version
            .strip_prefix('[')
            .and_then(|v| v.strip_suffix(']'))
            .filter(|v| !v.contains(','))
            .unwrap_or(&version)
            .trim();
        poms.module(&name, version).is_none().then(|| Entry {
            name,
            version: version.to_owned(),
            line: dependency.line,
            direct: Some(true),
            dev: Some(scope == "test"),
            ..Entry::default()
        })
    });
    entries.collect()
}
