//! Raises the requirements, and lets Go raise whatever the new versions need.

use std::collections::BTreeMap;

use nightmend_core::Edits;
use nightmend_packages::range::lowest;
use nightmend_packages::{Upgrade, Version};
use nightmend_testenv::{EnvError, Result, TestEnv};

use super::lock::{Replacements, lockfile, sum_line};
use super::modfile::{ModFile, Module};
use super::{MODULE, SUMS, go, version};

/// One module may raise another to a version that is affected too, which another round then moves.
const MAX_ROUNDS: usize = 5;
/// What Go assumes of a file that names no release. Left to itself, it would write in its own.
const ASSUMED_RELEASE: &str = "\ngo 1.16\n";

/// The two files, as the sandbox has them.
#[derive(PartialEq)]
struct Pair {
    module: String,
    sums: String,
}

impl Pair {
    fn read(env: &TestEnv<'_>) -> Result<Self> {
        let sums = env.read(&env.project.path(SUMS)).unwrap_or_default();
        Ok(Self { module: env.read(&env.project.path(MODULE))?, sums })
    }

    fn write(&self, env: &TestEnv<'_>) -> Result<()> {
        env.write(&env.project.path(MODULE), &self.module)?;
        Ok(env.write(&env.project.path(SUMS), &self.sums)?)
    }
}

fn parse(text: &str) -> Result<ModFile<'_>> {
    ModFile::parse(text).map_err(|cause| EnvError::Blocked(format!("{MODULE} {cause}")))
}

pub(super) async fn upgrade(env: &TestEnv<'_>, upgrades: &[Upgrade]) -> Result<Edits> {
    let original = env.original(env.project.name())?;
    let own_text = original.unix();
    let own = parse(&own_text)?;
    let module = own_text.clone() + if own.go.is_none() { ASSUMED_RELEASE } else { "" };
    let mut pair = Pair { module, sums: env.text_or_empty(SUMS) };
    let settle = env.untouched.get_or_init(|| settling_command(env, &pair)).await.clone()?;
    for round in 0.. {
        let flags = edit_flags(&pair, upgrades)?;
        if flags.is_empty() && round > 0 {
            break;
        } else if round == MAX_ROUNDS {
            return Err(EnvError::Blocked(format!("Go does not keep {}", flags.join(" "))));
        }
        pair.write(env)?;
        if !flags.is_empty() {
            env.require_success(env.run(go(env, "mod edit").await?.args(flags)).await?)?;
        }
        env.fetch(go(env, &settle).await?).await?;
        pair = Pair::read(env)?;
    }
    keep_minimum(&own, &parse(&pair.module)?)?;
    let mut edits = Edits::new();
    edits.insert(
        env.project.name().to_owned(),
        original.encode_unix(&without_additions(&pair.module, &own)),
    );
    let (path, sums) = (env.project.path(SUMS), without_affected(&pair.sums, upgrades));
    let encoded = env
        .original(&path)
        .map_or_else(|_| sums.clone().into_bytes(), |text| text.encode_unix(&sums));
    edits.insert(path, encoded);
    Ok(edits)
}

/// Go raises the `go` line by itself, to the highest that any module asks for.
fn keep_minimum(own: &ModFile<'_>, upgraded: &ModFile<'_>) -> Result<()> {
    let Some(((old, _), (new, _))) = own.go.zip(upgraded.go) else { return Ok(()) };
    let line = |release: &str| lowest(release).unwrap_or_default().into_iter().take(2);
    if line(new).gt(line(old)) {
        return Err(EnvError::Blocked(format!(
            "it needs Go {new}, and the project supports {old} by the `go` line of {MODULE}; raise that to take it"
        )));
    }
    Ok(())
}

/// `go mod tidy` where the project is tidy. Elsewhere it would make changes of its own, so Go is
/// only let add what the build lacks.
async fn settling_command(env: &TestEnv<'_>, own: &Pair) -> Result<String> {
    const TIDY: &str = "mod tidy";
    own.write(env)?;
    let is_tidy = match env.fetch(go(env, TIDY).await?).await {
        Ok(_) => Pair::read(env)? == *own,
        Err(EnvError::Blocked(_)) => false,
        Err(fault) => return Err(fault),
    };
    Ok(if is_tidy { TIDY } else { "list -mod=mod -deps -test ./..." }.to_owned())
}

/// The version of each module that is built: the highest that the files name.
fn selected(pair: &Pair) -> Result<BTreeMap<String, Version>> {
    let entries = lockfile(&parse(&pair.module)?, SUMS, &pair.sums).entries;
    let mut versions: Vec<_> = entries
        .into_iter()
        .filter_map(|entry| Some((entry.name, version(&entry.version)?)))
        .collect();
    versions.sort();
    Ok(versions.into_iter().collect())
}

fn edit_flags(pair: &Pair, upgrades: &[Upgrade]) -> Result<Vec<String>> {
    let (file, selected) = (parse(&pair.module)?, selected(pair)?);
    let replacements = Replacements::of(&file);
    let mut flags = Vec::new();
    for upgrade @ Upgrade { name, affected, .. } in upgrades {
        let Some(copy) = selected.get(name).filter(|copy| affected.contains(copy)) else {
            continue;
        };
        let is_allowed =
            |to: &&Version| !file.excluded.contains(&Module { path: name, version: to.as_str() });
        let to = upgrade.choices(copy).iter().find(is_allowed).ok_or_else(|| {
            EnvError::Blocked(format!(
                "no version of {name} after {copy} will do that {MODULE} does not exclude"
            ))
        })?;
        let mut in_force =
            file.requirements.iter().filter_map(|needed| replacements.find(needed.module));
        flags.push(
            match in_force.find(|replacement| replacement.new.path == name).map(|found| found.old) {
                Some(Module { path, version: "" }) => format!("-replace={path}={name}@v{to}"),
                Some(Module { path, version }) => {
                    format!("-replace={path}@v{version}={name}@v{to}")
                }
                None => format!("-require={name}@v{to}"),
            },
        );
    }
    Ok(flags)
}

/// Without the `go` and `toolchain` lines that Go adds to record itself.
fn without_additions(module: &str, own: &ModFile<'_>) -> String {
    let mut text = module.to_owned();
    if own.go.is_none() {
        text = text.replacen(ASSUMED_RELEASE, "", 1);
    }
    let added =
        module.lines().find(|line| line.starts_with("toolchain go") && own.toolchain.is_none());
    added.map_or(text.clone(), |line| text.replacen(&format!("\n{line}\n"), "", 1))
}

/// Without the checksums of affected versions that are no longer built, which scanners would report.
fn without_affected(sums: &str, upgrades: &[Upgrade]) -> String {
    let is_affected = |line: &str| {
        sum_line(line).is_some_and(|(module, _)| {
            let locked = version(module.version).filter(|_| !module.version.ends_with("/go.mod"));
            let mut own = upgrades.iter().filter(|upgrade| upgrade.name == module.path);
            locked.is_some_and(|locked| own.any(|upgrade| upgrade.affected.contains(&locked)))
        })
    };
    sums.split_inclusive('\n').filter(|line| !is_affected(line)).collect()
}
