//! Yarn 1 cannot change its lockfile without installing, nor choose a transitive version. Its
//! file is a flat table from ranges to versions, so the new rows are written from the registry's
//! records, and Yarn then has to accept them unchanged.

use std::collections::{BTreeSet, HashMap};

use nightmend_core::paths;
use nightmend_packages::{Release, Version};
use nightmend_testenv::{EnvError, Registry, Result, TestEnv};
use url::Url;

use super::entries::{Descriptor, Entries, Entry, classic_word, meaning, owned};
use super::lock;
use crate::npm::admits;
use crate::npm::manifests::{Manifests, overridden_name, pairs};
use crate::npm::registry::index_of;
use crate::npm::relock::{self, Round};
use crate::npm::resolution::Source;

pub(super) async fn make(env: &TestEnv<'_>, lock: &str, round: &Round) -> Result<String> {
    let mut entries = Entries::parse(lock)?;
    let needed_before = needed(&entries, &round.manifests);
    let manifests = relock::manifests(env, &round.edited);
    let overridden: BTreeSet<String> = resolutions(&manifests).map(|(name, _)| name).collect();
    // Workspaces are needed and have no entry.
    let known = entries.descriptors();
    let absent: BTreeSet<Descriptor> =
        needed_before.iter().filter(|one| !known.contains(one)).cloned().collect();
    let mut sent: HashMap<Descriptor, Version> = HashMap::new();
    for entry in &mut entries.all {
        if let Some(to) = entry.destination(round) {
            let goes = |descriptor: &Descriptor| {
                overridden.contains(&descriptor.0) || admits(meaning(descriptor).1, to)
            };
            sent.extend(
                entry.descriptors.extract_if(.., goes).map(|descriptor| (descriptor, to.clone())),
            );
        }
    }
    let mut needed_now;
    loop {
        needed_now = needed(&entries, &manifests);
        let known = entries.descriptors();
        let lacking: Vec<&Descriptor> =
            needed_now.iter().filter(|one| !known.contains(one) && !absent.contains(one)).collect();
        if lacking.is_empty() {
            break;
        }
        for descriptor in lacking {
            let chosen =
                sent.get(descriptor).cloned().or_else(|| entries.known_fit(descriptor, round));
            add(env, &mut entries, descriptor, chosen, round).await?;
        }
    }
    for entry in &mut entries.all {
        // What was already unused is none of the upgrade's business.
        entry.descriptors.retain(|one| needed_now.contains(one) || !needed_before.contains(one));
    }
    Ok(entries.render())
}

fn resolutions(manifests: &Manifests) -> impl Iterator<Item = Descriptor> {
    pairs(&manifests.root()["resolutions"]).map(|(key, spec)| owned((overridden_name(key), spec)))
}

/// Every descriptor that the manifests lead to.
fn needed(entries: &Entries, manifests: &Manifests) -> BTreeSet<Descriptor> {
    let needs: HashMap<&Descriptor, &[Descriptor]> = entries
        .all
        .iter()
        .flat_map(|entry| entry.descriptors.iter().map(|descriptor| (descriptor, &entry.needs[..])))
        .collect();
    let declared = manifests.0.keys().flat_map(|folder| manifests.declared(folder));
    let mut pending: Vec<Descriptor> = declared
        .map(|declared| owned((declared.key, declared.spec)))
        .chain(resolutions(manifests))
        .collect();
    let mut reached = BTreeSet::new();
    while let Some(descriptor) = pending.pop() {
        let next = needs.get(&descriptor).copied().unwrap_or_default();
        if reached.insert(descriptor) {
            pending.extend_from_slice(next);
        }
    }
    reached
}

/// Without a `chosen` version it takes the newest that fits, as Yarn would.
async fn add(
    env: &TestEnv<'_>,
    entries: &mut Entries,
    descriptor: &Descriptor,
    chosen: Option<Version>,
    round: &Round,
) -> Result<()> {
    let (name, range) = meaning(descriptor);
    let releases = env.catalogue.releases(name).await?;
    let release = releases.iter().rfind(|release| match &chosen {
        Some(version) => release.version == *version,
        None => admits(range, &release.version) && release.came_before(round.before),
    });
    let release = release.ok_or_else(|| {
        EnvError::Blocked(format!(
            "the upgrade needs {name} {range}, which the registry does not have"
        ))
    })?;
    // An alias has an entry of its own.
    let is_home = |entry: &&mut Entry| {
        entry.is(name, &release.version)
            && entry.descriptors.iter().any(|(key, _)| *key == descriptor.0)
    };
    if let Some(entry) = entries.all.iter_mut().find(is_home) {
        entry.descriptors.insert(descriptor.clone());
    } else {
        entries.all.push(new_entry(entries, descriptor, release)?);
    }
    Ok(())
}

fn new_entry(entries: &Entries, descriptor: &Descriptor, release: &Release) -> Result<Entry> {
    let (name, Release { version, record, .. }) = (meaning(descriptor).0, release);
    let mut place = tarball(entries, name, version).ok_or_else(|| {
        EnvError::Blocked(format!("the lockfile does not show where {name} would come from"))
    })?;
    if let Some(sum) = record["dist"]["shasum"].as_str() {
        place = format!("{place}#{sum}");
    }
    let mut body = format!(
        "  version {}\n  resolved {}",
        classic_word(version.as_str()),
        classic_word(&place)
    );
    let has_integrity = entries.all.iter().any(|entry| entry.body.contains(" integrity "));
    if let Some(integrity) = record["dist"]["integrity"].as_str().filter(|_| has_integrity) {
        body += &format!("\n  integrity {}", classic_word(integrity));
    }
    let optional: BTreeSet<_> = pairs(&record["optionalDependencies"]).collect();
    let required: BTreeSet<_> = pairs(&record["dependencies"])
        .filter(|(key, _)| record["optionalDependencies"][key].is_null())
        .collect();
    for (table, ranges) in [("dependencies", &required), ("optionalDependencies", &optional)] {
        if !ranges.is_empty() {
            body += &format!("\n  {table}:");
        }
        body.extend(
            ranges
                .iter()
                .map(|(key, spec)| format!("\n    {} {}", classic_word(key), classic_word(spec))),
        );
    }
    Ok(Entry {
        descriptors: [descriptor.clone()].into(),
        heading: None,
        body,
        name: name.to_owned(),
        version: Some(version.clone()),
        place,
        needs: required.into_iter().chain(optional).map(owned).collect(),
    })
}

/// On the host that the file uses for its nearest kin: that may be public where ours is a mirror.
fn tarball(entries: &Entries, name: &str, version: &Version) -> Option<String> {
    let registries = entries.all.iter().filter(|entry| entry.version.is_some());
    let registries: Vec<_> = registries
        .filter_map(|entry| Some((entry, registry_of(&entry.place, &entry.name)?)))
        .collect();
    let mut uses: HashMap<&str, usize> = HashMap::new();
    registries.iter().for_each(|(_, registry)| *uses.entry(registry).or_default() += 1);
    let (_, registry) = registries.iter().max_by_key(|(entry, registry)| {
        (entry.name == name, paths::parent(&entry.name) == paths::parent(name), uses[registry])
    })?;
    Some(tarball_at(registry, name, version.as_str()))
}

fn registry_of<'a>(url: &'a str, name: &str) -> Option<&'a str> {
    let spellings = [name.to_owned(), name.replace('/', "%2f"), name.replace('/', "%2F")];
    spellings.iter().find_map(|name| Some(url.rsplit_once(&format!("/{name}/-/"))?.0))
}

fn tarball_at(registry: &str, name: &str, version: &str) -> String {
    format!("{}/{name}/-/{}-{version}.tgz", registry.trim_end_matches('/'), paths::file_name(name))
}

/// The lockfile for the sandbox only. Yarn 1 downloads from the very addresses in it, so those out
/// of reach are sent to the operator's registry, if a checksum proves the package the same.
pub(super) fn at_own_registries(text: &str, registry: &Registry) -> String {
    let Ok(outline) = lock::outline(text) else { return text.to_owned() };
    let (mut result, mut copied) = (String::with_capacity(text.len()), 0);
    for entry in outline.root().children() {
        let Some((package, field)) = lock::package(entry, false).zip(entry.get("resolved")) else {
            continue;
        };
        let Source::Registry(Some(url)) = package.source else { continue };
        let index = index_of(registry, package.name);
        let is_own = Url::parse(url).is_ok_and(|url| url.origin() == index.origin());
        if package.checksum.is_some() && !is_own {
            let fragment = url.find('#').map_or("", |at| &url[at..]);
            let moved = tarball_at(index.as_str(), package.name, package.version) + fragment;
            result += &text[copied..field.span().start];
            result += &field.source().replacen(url, &moved, 1);
            copied = field.span().end;
        }
    }
    result + &text[copied..]
}
