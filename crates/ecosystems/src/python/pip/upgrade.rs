//! Upgrades a family of requirements files, and the inputs that they were compiled from.

use std::collections::BTreeSet;

use nightmend_core::text::Text;
use nightmend_core::{Edits, paths};
use nightmend_packages::{CutOff, Lockfile, Upgrade};
use nightmend_testenv::{EnvError, Result, TestEnv};

use super::edit::{Addition, Hashes, edit, remove};
use crate::python::moves::{Kept, Moves, pythons_of};
use crate::python::requirements::family::with_includes;
use crate::python::requirements::inputs;
use crate::python::requirements::names_public_index;
use crate::python::requirements::syntax::{Item, parse};
use crate::python::resolve::{Need, Resolution, Resolver};
use crate::python::{pins, specifier, version};

pub(super) async fn upgrade(
    env: &TestEnv<'_>,
    upgrades: &[Upgrade],
    cut_off: &CutOff,
) -> Result<Edits> {
    for upgrade in upgrades {
        require_movable(env, upgrade).await?;
    }
    let (mut resolver, mut kept) = (resolver(env), Kept::of(upgrades));
    let before = untouched(&resolver).await?;
    for need in before.iter().flat_map(|before| for_other_pythons(&resolver, before)) {
        kept.0.extend(need.pin.clone().map(|pin| (need.requirement.name.clone(), pin)));
    }
    resolver.needs.retain(|need| need.pin.is_none() || !kept.holds(&need.requirement));
    resolver.hold_back(cut_off);
    let (moves, after) = match before {
        Some(_) => resolver.plan(upgrades).await?,
        // A project that does not resolve as it stands can still be offered new pins, unverified.
        None => (Resolver::targets(upgrades), Resolution::default()),
    };
    let before = before.unwrap_or_default();
    let change = Change { moves: &moves, kept: &kept, before: &before, after: &after };
    let (files, lockfiles) = (&*env.files, &env.project.lockfiles);
    let inputs = BTreeSet::from_iter(lockfiles.iter().flat_map(|path| inputs::of(files, path)));
    let (manifests, lists): (Vec<_>, Vec<_>) =
        inputs.iter().partition(|path| inputs::is_manifest(path));
    let mut edits = Edits::new();
    for path in lockfiles.iter().chain(lists).filter(|path| files.has(path)) {
        change.make(env, path, &mut edits).await?;
    }
    let folders = manifests.iter().map(|path| paths::parent(path)).chain([&*env.project.folder]);
    for folder in BTreeSet::from_iter(folders) {
        // Another tool's lockfile would no longer agree with it, and that tool would refuse to install.
        let locks = ["poetry.lock", "uv.lock", "pdm.lock"];
        if !locks.iter().any(|name| files.has(&paths::join(folder, name))) {
            pins::widen_manifests(env, folder, &moves, &kept, &mut edits)?;
        }
    }
    for path in inputs::outputs(files, &Vec::from_iter(edits.keys())) {
        if !edits.contains_key(&path) && !lockfiles.contains(&path) {
            change.make(env, &path, &mut edits).await?;
            require_installable(env, &path, &moves, &edits).await?;
        }
    }
    pins::raise_in_scripts(env, &moves, &kept, &mut edits)?;
    Ok(edits)
}

struct Change<'a> {
    moves: &'a Moves,
    kept: &'a Kept,
    before: &'a Resolution,
    after: &'a Resolution,
}

impl Change<'_> {
    async fn make(&self, env: &TestEnv<'_>, path: &str, edits: &mut Edits) -> Result<()> {
        let text = env.original(path)?;
        let lines = parse(&text.content);
        let is_compiled = lines.iter().any(|line| !line.hashes.is_empty() || !line.via.is_empty());
        let edited = self.edited(env, path, &text, is_compiled).await?;
        if edited != text.content {
            edits.insert(path.to_owned(), text.encode(&edited));
        }
        Ok(())
    }

    /// A file that `is_complete` lists all that its entries need.
    async fn edited(
        &self,
        env: &TestEnv<'_>,
        path: &str,
        text: &Text,
        is_complete: bool,
    ) -> Result<String> {
        let additions =
            if is_complete { additions(env, path, self.before, self.after) } else { Vec::new() };
        let hashes = match parse(&text.content).iter().any(|line| !line.hashes.is_empty()) {
            true => hashes(env, &text.content, self.moves, &additions).await?,
            false => Hashes::new(),
        };
        Ok(edit(&text.content, text.newline(), self.moves, self.kept, &additions, &hashes))
    }
}

/// Makes in an export the changes between two versions of its lockfile.
pub(in crate::python) async fn follow_lock(
    env: &TestEnv<'_>,
    path: &str,
    locks: [&Lockfile; 2],
    moves: &Moves,
    kept: &Kept,
    edits: &mut Edits,
) -> Result<()> {
    let [before, after] = locks.map(|lock| {
        let via = |name: &str| {
            lock.edges.iter().filter(|(_, to)| to == name).map(|(from, _)| from.clone()).collect()
        };
        let entries = lock.entries.iter();
        Resolution(
            entries
                .filter_map(|one| {
                    Some((one.name.clone(), (version(&one.version)?, via(&one.name))))
                })
                .collect(),
        )
    });
    let (text, change) =
        (env.original(path)?, Change { moves, kept, before: &before, after: &after });
    let edited = change.edited(env, path, &text, true).await?;
    edits
        .insert(path.to_owned(), text.encode(&remove(&edited, |name| !after.0.contains_key(name))));
    Ok(())
}

/// A file that is compiled from the same input for another Python must be able to follow.
async fn require_installable(
    env: &TestEnv<'_>,
    path: &str,
    moves: &Moves,
    edits: &Edits,
) -> Result<()> {
    let text = env.files.text_or_empty(path);
    let python = inputs::compiled_for(path, &text).filter(|_| edits.contains_key(path));
    let Some(python) = python else { return Ok(()) };
    let newest = version(&format!("{python}.999"));
    for name in names(&text) {
        let Some(to) = moves.get(&name) else { continue };
        let range = pythons_of(env, &name, to).await?;
        if range
            .zip(newest.as_ref())
            .is_some_and(|(range, python)| !specifier::allows(&range, python))
        {
            return Err(EnvError::Blocked(format!(
                "{path} is compiled from the same input for Python {python}, where {name} {to} does not install"
            )));
        }
    }
    Ok(())
}

/// The project as it stands; `None` if it does not resolve.
async fn untouched(resolver: &Resolver<'_>) -> Result<Option<Resolution>> {
    match resolver.env.untouched.get_or_init(|| resolver.untouched()).await {
        Ok(compiled) => Ok(Some(Resolution::parse(compiled))),
        Err(EnvError::Blocked(_)) => Ok(None),
        Err(fault) => Err(fault.clone()),
    }
}

/// The pins that are kept for another Python, which may have no newer release that installs there.
fn for_other_pythons<'r>(resolver: &'r Resolver<'_>, untouched: &Resolution) -> Vec<&'r Need> {
    let elsewhere = resolver.needs.iter().filter(|Need { requirement, pin, .. }| {
        let here = untouched.0.get(&requirement.name).map(|(version, _)| version);
        requirement.marker.contains("python_")
            && here.zip(pin.as_ref()).is_some_and(|(here, pin)| here != pin)
    });
    elsewhere.collect()
}

pub(super) async fn require_movable(env: &TestEnv<'_>, upgrade: &Upgrade) -> Result<()> {
    for path in &env.project.lockfiles {
        if let Some(lock) = crate::python::requirements::exported::lock_of(&*env.files, path)
            && names(&env.files.text_or_empty(path)).contains(&upgrade.name)
        {
            return Err(EnvError::Blocked(format!(
                "{path} repeats {lock}, which nightmend does not change; upgrade that, and export it again"
            )));
        }
    }
    let (resolver, name) = (resolver(env), &upgrade.name);
    if BTreeSet::from_iter(resolver.needs_of(name).filter_map(|need| need.pin.as_ref())).len() < 2 {
        return Ok(());
    }
    let before = untouched(&resolver).await?.unwrap_or_default();
    let stuck = for_other_pythons(&resolver, &before).into_iter().find(|need| {
        need.requirement.name == *name
            && need.pin.as_ref().is_some_and(|pin| upgrade.from.contains(pin))
    });
    stuck.map_or(Ok(()), |Need { requirement, .. }| {
        let marker = &requirement.marker;
        Err(EnvError::Blocked(format!(
            "{name} is pinned separately for `{marker}`, which cannot be tested here"
        )))
    })
}

fn resolver<'a>(env: &'a TestEnv<'a>) -> Resolver<'a> {
    let mut resolver = Resolver { env, needs: Vec::new(), options: Vec::new() };
    let required = super::install::required_files(env);
    for path in &env.project.lockfiles {
        for line in parse(&env.files.text_or_empty(path)) {
            match line.item {
                item if names_public_index(&item) => {}
                Item::Requirement(requirement) if requirement.url.is_none() => {
                    // Where two files pin a package differently, the main file speaks.
                    let rival = resolver.needs_of(&requirement.name).find(|need| {
                        need.pin.is_some() && need.requirement.marker == requirement.marker
                    });
                    let own = requirement.pin().and_then(|(pin, _)| version(pin));
                    let pin =
                        own.map(|own| rival.and_then(|rival| rival.pin.clone()).unwrap_or(own));
                    resolver.needs.push(Need { requirement, pin, wanted: required.contains(path) });
                }
                Item::Index(option)
                    if !option.starts_with("--find-links") || option.contains("://") =>
                {
                    resolver.options.push(option)
                }
                _ => {}
            }
        }
    }
    resolver
}

fn names(text: &str) -> Vec<String> {
    parse(text).iter().filter_map(|line| Some(line.requirement()?.name.clone())).collect()
}

/// The packages that this file's entries have newly come to need.
fn additions(
    env: &TestEnv<'_>,
    path: &str,
    before: &Resolution,
    after: &Resolution,
) -> Vec<Addition> {
    let included = with_includes(&*env.files, vec![path.to_owned()], false);
    let listed =
        Vec::from_iter(included.iter().flat_map(|path| names(&env.files.text_or_empty(path))));
    let mut own = names(&env.files.text_or_empty(path));
    let old = own.len();
    let mut additions: Vec<Addition> = Vec::new();
    loop {
        let next = after
            .0
            .iter()
            .filter(|(name, _)| !listed.contains(name) && !own.contains(name))
            .find_map(|(name, (version, via))| {
                let was_needed_by = |parent: &String| {
                    before.0.get(name).is_some_and(|(_, via)| via.contains(parent))
                };
                let via: Vec<String> =
                    via.iter().filter(|parent| own.contains(parent)).cloned().collect();
                let is_new =
                    via.iter().any(|parent| own[old..].contains(parent) || !was_needed_by(parent));
                is_new.then(|| Addition { name: name.clone(), version: version.clone(), via })
            });
        let Some(next) = next else { break };
        own.push(next.name.clone());
        additions.push(next);
    }
    additions.sort_by(|a, b| a.name.cmp(&b.name));
    additions
}

async fn hashes(
    env: &TestEnv<'_>,
    text: &str,
    moves: &Moves,
    additions: &[Addition],
) -> Result<Hashes> {
    let listed = names(text);
    let moved = moves.iter().filter(|(name, _)| listed.contains(name));
    let wanted: Vec<_> =
        moved.chain(additions.iter().map(|addition| (&addition.name, &addition.version))).collect();
    let mut hashes = Hashes::new();
    for (name, version) in wanted {
        let releases = env.catalogue.releases(name).await?;
        let record = releases
            .iter()
            .find(|release| release.version == *version)
            .map(|release| release.record.clone());
        let found: Vec<String> =
            serde_json::from_value(record.unwrap_or_default()).unwrap_or_default();
        if found.is_empty() {
            return Err(EnvError::Blocked(format!(
                "the index gives no hashes for {name} {version}"
            )));
        }
        hashes.insert(name.clone(), found);
    }
    Ok(hashes)
}
