//! Berry describes each planned version when asked for it under a passing alias. The ranges are
//! then handed to those entries, and Berry tidies up.

use std::collections::{BTreeSet, HashMap};

use nightmend_packages::{Notation, Outline};
use nightmend_testenv::{EnvError, Result, TestEnv};

use super::entries::{Entries, Entry, meaning};
use super::lock::{self, METADATA};
use crate::npm::admits;
use crate::npm::client::{BERRY_SETTINGS, RESOLVING_SETTINGS};
use crate::npm::relock::Round;

const ALIAS: &str = "nightmend-pin-";
/// The settings that decide what is locked, none of which names code to run.
const KEPT_SETTINGS: [&str; 10] = [
    "catalog",
    "catalogs",
    "compressionLevel",
    "defaultProtocol",
    "enableTransparentWorkspaces",
    "nodeLinker",
    "npmRegistryServer",
    "npmScopes",
    "packageExtensions",
    "supportedArchitectures",
];

pub(super) async fn make(env: &TestEnv<'_>, lock: &str, round: &Round) -> Result<String> {
    let own = Entries::parse(lock)?;
    let mut aliased = round.edited.clone();
    for (number, (node, to)) in round.moves().enumerate() {
        let (alias, target) = (format!("{ALIAS}{number}"), format!("npm:{}@{to}", node.name));
        aliased.set(env, &["dependencies"], &alias, &target)?;
    }
    aliased.write(env)?;
    let mut entries = Entries::parse(&update_lockfile(env, lock).await?)?;
    hand_over_ranges(&mut entries, &own, round);
    round.edited.write(env)?;
    let made = update_lockfile(env, &entries.render()).await?;
    if let Some((old, new)) = cache_key(lock).zip(cache_key(&made)).filter(|(old, new)| old != new)
    {
        return Err(EnvError::Blocked(format!(
            "the lockfile's checksums are of kind {old}, and nightmend's Yarn writes {new}; renew it with Yarn 3 or later"
        )));
    }
    Ok(keep_own_text(Entries::parse(&made)?, own))
}

async fn update_lockfile(env: &TestEnv<'_>, lock: &str) -> Result<String> {
    // One that the repository brings, at any level, would load plugins after all.
    for path in env.files.listing().keys().filter(|path| path.ends_with(RESOLVING_SETTINGS)) {
        env.write(path, "")?;
    }
    env.write(
        &env.project.path(RESOLVING_SETTINGS),
        harmless_settings(&env.text_or_empty(BERRY_SETTINGS))?,
    )?;
    env.write(env.project.name(), lock)?;
    let command = super::client(env).command(env, "install --mode=update-lockfile").await?;
    env.fetch(command.env("YARN_RC_FILENAME", RESOLVING_SETTINGS).env("YARN_ENABLE_SCRIPTS", "0"))
        .await?;
    env.read(env.project.name())
}

fn harmless_settings(text: &str) -> Result<String> {
    let outline = Outline::parse(text, Notation::Yaml)
        .map_err(|cause| EnvError::Blocked(format!("{BERRY_SETTINGS} {cause}")))?;
    let kept = outline.root().children().filter(|field| KEPT_SETTINGS.contains(&field.key()));
    let settings: String = kept.map(|field| format!("{}\n", field.source())).collect();
    // A second line of defence, should Yarn split the file otherwise than we did.
    Ok(format!("plugins: []\n{settings}"))
}

fn hand_over_ranges(entries: &mut Entries, own: &Entries, round: &Round) {
    let old = own.descriptors();
    let mut handed = Vec::new();
    for (from, entry) in entries.all.iter().enumerate().filter(|(_, entry)| entry.version.is_some())
    {
        for descriptor in entry.descriptors.iter().filter(|(key, _)| !key.starts_with(ALIAS)) {
            let version = match old.contains(descriptor) {
                true => {
                    entry.destination(round).filter(|to| admits(meaning(descriptor).1, to)).cloned()
                }
                false => own.known_fit(descriptor, round),
            };
            let to = version.and_then(|version| {
                entries.all.iter().position(|other| other.is(&entry.name, &version))
            });
            handed.extend(to.map(|to| (descriptor.clone(), from, to)));
        }
    }
    let mut names = BTreeSet::new();
    for (descriptor, from, to) in handed {
        entries.all[from].descriptors.remove(&descriptor);
        entries.all[to].descriptors.insert(descriptor);
        names.insert(entries.all[to].name.clone());
    }
    // Berry's built-in patches name the version that they lie on, and are made anew.
    entries.all.retain(|entry| !(names.contains(&entry.name) && entry.place.contains("builtin<")));
}

fn cache_key(lock: &str) -> Option<&str> {
    lock::outline(lock).ok()?.root().get(METADATA)?.text("cacheKey")
}

/// Takes from Berry's output only the entries that are new, and no mirror's address with them.
fn keep_own_text(mut made: Entries, own: Entries) -> String {
    // The hash of a built-in patch varies with the release of Yarn.
    let identity =
        |entry: &Entry| entry.place.split("&hash=").next().unwrap_or_default().to_owned();
    let bodies: HashMap<String, &String> =
        own.all.iter().map(|entry| (identity(entry), &entry.body)).collect();
    for entry in made.all.iter_mut().filter(|entry| !entry.place.contains("@workspace:")) {
        if let Some(body) = bodies.get(&identity(entry)) {
            entry.body.clone_from(body);
        } else if let Some((place, _)) = entry.place.split_once("::__archiveUrl=") {
            entry.body = entry.body.replace(&entry.place, place);
        }
    }
    made.head = own.head;
    made.render()
}
