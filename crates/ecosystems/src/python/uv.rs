//! `uv.lock`.

use std::collections::{BTreeMap, BTreeSet};

use async_trait::async_trait;
use nightmend_core::{Edits, Files, paths};
use nightmend_packages::toml_text::{self, Blocks};
use nightmend_packages::{
    CutOff, Entry, Format, Input, Lockfile, Upgrade, development_by_groups, is_development_group,
    origin_of, pattern,
};
use nightmend_sandbox::ROOT;
use nightmend_testenv::{EnvError, Manager, Result, TestEnv, words};
use serde::Deserialize;

use super::moves::{Kept, Moves};
use super::resolve::{Resolver, moves_for_lock};
use super::{environment, exports, normalise, pins, pyproject};

pub(crate) struct Uv;

#[derive(Deserialize)]
struct Lock {
    #[serde(default, alias = "distribution")]
    package: Vec<Package>,
}

#[derive(Deserialize)]
#[serde(rename_all = "kebab-case")]
struct Package {
    name: String,
    #[serde(default)]
    version: String,
    #[serde(default)]
    source: BTreeMap<String, String>,
    #[serde(default)]
    dependencies: Vec<Named>,
    #[serde(default)]
    optional_dependencies: BTreeMap<String, Vec<Named>>,
    #[serde(default)]
    dev_dependencies: BTreeMap<String, Vec<Named>>,
    sdist: Option<Download>,
    #[serde(default)]
    wheels: Vec<Download>,
}

#[derive(Deserialize)]
struct Named {
    name: String,
}

#[derive(Deserialize)]
struct Download {
    url: Option<String>,
    hash: Option<String>,
}

impl Package {
    /// The folder of one of the project's own packages.
    fn folder(&self) -> Option<&String> {
        ["editable", "virtual", "directory"].iter().find_map(|kind| self.source.get(*kind))
    }

    /// Each dependency, and whether it is only for development.
    fn purposes(&self) -> impl Iterator<Item = (String, Option<bool>)> {
        let extras = self
            .optional_dependencies
            .iter()
            .map(|(extra, list)| (list, Some(is_development_group(extra))));
        let groups = self
            .dev_dependencies
            .iter()
            .map(|(group, list)| (list, development_by_groups([group.as_str()])));
        let lists = extras.chain(groups).chain([(&self.dependencies, Some(false))]);
        lists.flat_map(|(list, dev)| list.iter().map(move |needed| (normalise(&needed.name), dev)))
    }
}

impl Format for Uv {
    fn recognises(&self, path: &str) -> bool {
        paths::file_name(path).eq_ignore_ascii_case("uv.lock")
    }

    fn read(&self, &Input { text, .. }: &Input<'_>) -> Result<Lockfile, String> {
        let packages = toml_text::parse::<Lock>(text, "uv lock")?.package;
        let (own, others): (Vec<_>, Vec<_>) = packages
            .iter()
            .zip(toml_text::package_lines(text))
            .partition(|(package, _)| package.folder().is_some());
        let roots = Vec::from_iter(own.iter().flat_map(|(package, _)| package.purposes()));
        let direct = BTreeSet::from_iter(roots.iter().map(|(name, _)| name));
        let mut lockfile = Lockfile::default();
        for (package, line) in others {
            let name = normalise(&package.name);
            package.purposes().for_each(|(dependency, _)| lockfile.add_edge(&name, &dependency));
            let Some(registry) = package.source.get("registry") else {
                lockfile.add_foreign(&name, package.source.values().next().unwrap_or(&name));
                continue;
            };
            let downloads = || package.sdist.iter().chain(&package.wheels);
            lockfile
                .sources
                .extend(downloads().filter_map(|file| file.url.as_deref().map(origin_of)));
            lockfile.entries.push(Entry {
                dev: None,
                direct: Some(direct.contains(&name)),
                name,
                version: package.version.clone(),
                line,
                origin: Some(registry.clone()),
                checksums: downloads().filter_map(|file| file.hash.clone()).collect(),
            });
        }

        lockfile.mark_development(roots.iter().map(|(name, dev)| (name.as_str(), *dev)));
        Ok(lockfile)
    }

    fn project_of(&self, files: &dyn Files, path: &str) -> (String, Vec<String>) {
        exports::project_of(files, path)
    }
}

#[async_trait]
impl Manager for Uv {
    async fn upgrade(
        &self,
        env: &TestEnv<'_>,
        upgrades: &[Upgrade],
        cut_off: &CutOff,
    ) -> Result<Edits> {
        let path = env.project.name();
        let original = env.original(path)?;
        let lockfile = env.project.read(&*env.files, path).map_err(EnvError::Blocked)?;
        let manifests = manifests(env, &original.unix());
        let mut edits = Edits::new();
        let before = env
            .untouched
            .get_or_init(|| lock(env, &manifests, &edits, Vec::new()))
            .await
            .clone()?;
        let moves =
            moves_for_lock(&Resolver::for_lock(env, &manifests, &lockfile), upgrades, cut_off)
                .await?;
        let kept = Kept::of(upgrades);
        for manifest in &manifests {
            pins::widen_manifests(env, paths::parent(manifest), &moves, &kept, &mut edits)?;
        }
        pins::raise_in_scripts(env, &moves, &kept, &mut edits)?;
        let flags = upgrade_flags(env, &moves, &kept, &lockfile).await?;
        let after = lock(env, &manifests, &edits, flags).await?;
        let mut blocks = Blocks::parse(&original.unix(), normalise);
        let dated =
            original.content.contains("upload-time") || original.content.contains("upload_time");
        blocks.merge(
            &Blocks::parse(&before, normalise),
            &Blocks::parse(&after, normalise),
            |_, block| {
                if dated {
                    block.to_owned()
                } else {
                    pattern!(r#", upload-time = "[^"]*""#).replace_all(block, "").into_owned()
                }
            },
        );
        let upgraded = blocks.render();
        edits.insert(path.to_owned(), original.encode_unix(&upgraded));
        for path in &env.project.lockfiles[1..] {
            // The file's own command is used if it gives the same file today.
            let (own, before) = (env.original(path)?, export(env, path, &original.unix()).await?);
            let is_lines = super::requirements::Requirements.recognises(path);
            let is_faithful = before.is_some_and(|before| before == own.unix() || !is_lines);
            match export(env, path, &upgraded).await?.filter(|_| is_faithful) {
                Some(after) => _ = edits.insert(path.clone(), own.encode_unix(&after)),
                None if is_lines => exports::follow(env, path, &mut edits).await?,
                None => return Err(EnvError::Blocked(format!("{path} cannot be exported again"))),
            }
        }
        Ok(edits)
    }

    fn recipes(&self, _: &TestEnv<'_>) -> Vec<&'static str> {
        // `--locked` also checks that the lockfile agrees with the manifest.
        vec![
            "--locked --all-extras --all-groups",
            "--locked",
            "--frozen --all-extras --all-groups",
            "--frozen",
        ]
    }

    async fn install(&self, env: &TestEnv<'_>, recipe: &str) -> Result<()> {
        environment::create(env).await?;
        env.write_plain([&env.project.lockfiles[0], &env.project.path("pyproject.toml")])?;
        let mut sync = words(&format!("uv sync {recipe} --all-packages --python"));
        sync.push(environment::python(env).await?);
        if !recipe.contains("--all-extras") {
            let manifest = env.text_or_empty("pyproject.toml");
            for (flag, table) in [
                ("--extra", &["project", "optional-dependencies"][..]),
                ("--group", &["dependency-groups"]),
            ] {
                sync.extend(
                    pyproject::test_sets(&manifest, table)
                        .into_iter()
                        .flat_map(|set| [flag.to_owned(), set]),
                );
            }
        }
        env.fetch(environment::command(env).await?.args(sync)).await?;
        crate::python::testing::complete(env).await
    }

    fn installed_folders(&self, _: &TestEnv<'_>, _: &str) -> Vec<String> {
        environment::folders()
    }

    fn holds_all_to_minimum(&self) -> bool {
        true
    }
}

/// The `pyproject.toml` of each workspace member.
fn manifests(env: &TestEnv<'_>, lock: &str) -> Vec<String> {
    let packages =
        toml_text::parse::<Lock>(lock, "uv lock").map(|lock| lock.package).unwrap_or_default();
    let folders = packages
        .iter()
        .filter_map(|package| paths::resolve(&env.project.folder, package.folder()?));
    let all: BTreeSet<String> = folders
        .chain([env.project.folder.clone()])
        .map(|f| paths::join(&f, "pyproject.toml"))
        .collect();
    all.into_iter().collect()
}

async fn upgrade_flags(
    env: &TestEnv<'_>,
    moves: &Moves,
    kept: &Kept,
    lockfile: &Lockfile,
) -> Result<Vec<String>> {
    let mut flags = Vec::new();
    for (name, to) in moves {
        // A package locked once for each Python may keep several versions.
        let forked = lockfile.entries.iter().filter(|entry| entry.name == *name).count() > 1;
        flags.push(match kept.split(env, name, to).await? {
            Some(oldest) => {
                format!("--upgrade-package={name}=={to}; python_full_version >= '{oldest}'")
            }
            None => format!("--upgrade-package={name}{}{to}", if forked { ">=" } else { "==" }),
        });
    }
    Ok(flags)
}

/// What the command in an export's header makes of a lockfile, under that same header. `None` if it has none, or it fails.
async fn export(env: &TestEnv<'_>, path: &str, lock: &str) -> Result<Option<String>> {
    let own = env.original(path)?.unix();
    let Some(recorded) = super::requirements::exported::uv_arguments(&own) else { return Ok(None) };
    let (mut arguments, mut recorded) = (Vec::new(), recorded.into_iter());
    while let Some(word) = recorded.next() {
        match word.as_str() {
            "-o" | "--output-file" | "--directory" | "--project" => _ = recorded.next(),
            _ if pattern!(r"^(-o|--(output-file|directory|project|locked|frozen)\b)")
                .is_match(&word) => {}
            _ => arguments.push(word),
        }
    }
    // uv tells the format by the file's name.
    let output = format!("exported/{}", paths::file_name(path));
    env.workspace.write(&output, "")?;
    env.write(env.project.name(), lock)?;
    let command = environment::command(env).await?.args(words("uv export --frozen --output-file"));
    let ran = env.run(command.args([format!("{ROOT}/{output}")]).args(arguments)).await?;
    let written = env.workspace.read_text(&output).filter(|_| ran.succeeded());
    let header = |text: &str| pattern!(r"\A(#.*\n)*").find(text).map_or(0, |found| found.end());
    Ok(written.map(|text| format!("{}{}", &own[..header(&own)], &text[header(&text)..])))
}

async fn lock(
    env: &TestEnv<'_>,
    manifests: &[String],
    edits: &Edits,
    flags: Vec<String>,
) -> Result<String> {
    let setups = manifests.iter().flat_map(|manifest| {
        ["setup.py", "setup.cfg"].map(|name| paths::join(paths::parent(manifest), name))
    });
    env.write_plain(manifests.iter().chain(&env.project.lockfiles).chain(&Vec::from_iter(setups)))?;
    env.write_edits(edits)?;
    let command = environment::command(env).await?.args(words("uv lock --python"));
    env.fetch(command.args([environment::python(env).await?]).args(flags)).await?;
    env.read(env.project.name())
}
