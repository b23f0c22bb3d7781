//! Upgrades a family of requirements files, and the inputs that they were compiled from.

use nightmend_core::files::Edits;

use super::edit::{Addition, Hashes, edit};
use super::family::with_includes;
use super::syntax::{Item, Line, parse};
use crate::python::resolve::{Moves, Need, Resolution, Resolver};
use crate::python::{pyproject, version};
use crate::{Horizon, Site, Trouble, Upgrade};

pub(super) async fn upgrade(
    site: &Site<'_>,
    upgrades: &[Upgrade],
    horizon: &Horizon,
) -> Result<Edits, Trouble> {
    let mut resolver = resolver(site);
    let untouched = site.untouched.get_or_init(|| resolver.untouched()).await;
    resolver.hold_back(horizon);
    let (moves, before, after) = match untouched {
        Ok(untouched) => {
            let (moves, after) = resolver.plan(upgrades).await?;
            (moves, Resolution::parse(untouched), after)
        }
        // A project that does not resolve as it stands can still be offered new pins, unverified.
        Err(Trouble::Blocked(_)) => {
            (Resolver::targets(upgrades), Resolution::default(), Resolution::default())
        }
        Err(fault) => return Err(fault.clone()),
    };
    refuse_other_pythons(&resolver, &moves, &before)?;
    let inputs = site
        .project
        .lockfiles
        .iter()
        .filter_map(|path| Some(format!("{}.in", path.rsplit_once('.')?.0)));
    let mut edits = Edits::new();
    for path in
        site.project.lockfiles.iter().cloned().chain(inputs).filter(|path| site.files.has(path))
    {
        let text = site.original(&path)?;
        let lines = parse(&text.content);
        let hashed = lines.iter().any(|line| !line.hashes.is_empty());
        let compiled = hashed || lines.iter().any(|line| !line.via.is_empty());
        let additions = if compiled { additions(site, &path, &before, &after) } else { Vec::new() };
        let hashes =
            if hashed { hashes(site, &lines, &moves, &additions).await? } else { Hashes::new() };
        let edited = edit(&text.content, text.newline(), &moves, &additions, &hashes);
        if edited != text.content {
            edits.insert(path, text.encode(&edited));
        }
    }
    // Another tool's lockfile would no longer agree with it, and that tool would refuse to install.
    if !["poetry.lock", "uv.lock", "pdm.lock"].iter().any(|name| site.has(name)) {
        pyproject::add_widened(site, &site.project.path("pyproject.toml"), &moves, &mut edits)?;
    }
    Ok(edits)
}

/// A pin that is kept for another Python may have no newer release that installs there.
fn refuse_other_pythons(
    resolver: &Resolver<'_>,
    moves: &Moves,
    installed: &Resolution,
) -> Result<(), Trouble> {
    let elsewhere = resolver.needs.iter().find(|Need { requirement, pin, .. }| {
        let here = installed.0.get(&requirement.name).map(|(version, _)| version);
        let rises =
            pin.as_ref().zip(moves.get(&requirement.name)).is_some_and(|(pin, to)| pin < to);
        rises
            && requirement.marker.contains("python_")
            && here.is_some_and(|here| Some(here) != pin.as_ref())
    });
    elsewhere.map_or(Ok(()), |Need { requirement, .. }| {
        let (name, marker) = (&requirement.name, &requirement.marker);
        Err(Trouble::Blocked(format!(
            "{name} is pinned separately for `{marker}`, which cannot be tested here"
        )))
    })
}

fn resolver<'a>(site: &'a Site<'a>) -> Resolver<'a> {
    let mut resolver = Resolver { site, needs: Vec::new(), options: Vec::new() };
    let required = super::install::required_files(site);
    for path in &site.project.lockfiles {
        for line in parse(&site.files.text_or_empty(path)) {
            match line.item {
                Item::Requirement(requirement) if requirement.url.is_none() => {
                    // Where two files pin a package differently, the main file speaks.
                    let rival = resolver.needs.iter().find(|need| {
                        need.pin.is_some()
                            && need.requirement.name == requirement.name
                            && need.requirement.marker == requirement.marker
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

fn names(lines: Vec<Line>) -> impl Iterator<Item = String> {
    lines.into_iter().filter_map(|line| {
        if let Item::Requirement(requirement) = line.item { Some(requirement.name) } else { None }
    })
}

/// The packages that this file's entries have newly come to need.
fn additions(
    site: &Site<'_>,
    path: &str,
    before: &Resolution,
    after: &Resolution,
) -> Vec<Addition> {
    let names_in = |path: &String| names(parse(&site.files.text_or_empty(path)));
    let listed: Vec<String> = with_includes(&*site.files, vec![path.to_owned()], false)
        .iter()
        .flat_map(names_in)
        .collect();
    let mut own: Vec<String> = names_in(&path.to_owned()).collect();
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
    site: &Site<'_>,
    lines: &[Line],
    moves: &Moves,
    additions: &[Addition],
) -> Result<Hashes, Trouble> {
    let listed: Vec<String> = names(lines.to_vec()).collect();
    let moved = moves.iter().filter(|(name, _)| listed.contains(name));
    let wanted: Vec<_> =
        moved.chain(additions.iter().map(|addition| (&addition.name, &addition.version))).collect();
    let mut hashes = Hashes::new();
    for (name, version) in wanted {
        let releases = site.catalogue.releases(name).await?;
        let record = releases
            .iter()
            .find(|release| release.version == *version)
            .map(|release| release.record.clone());
        let found: Vec<String> =
            serde_json::from_value(record.unwrap_or_default()).unwrap_or_default();
        if found.is_empty() {
            return Err(Trouble::Blocked(format!(
                "the index gives no hashes for {name} {version}"
            )));
        }
        hashes.insert(name.clone(), found);
    }
    Ok(hashes)
}
