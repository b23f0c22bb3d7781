//! `poetry.lock`.

mod restyle;

use std::collections::BTreeMap;

use async_trait::async_trait;
use nightmend_core::{Edits, Files, paths};
use nightmend_packages::{
    CutOff, Entry, Format, Input, Lockfile, Upgrade, development_by_groups, toml_text,
};
use nightmend_sandbox::Command;
use nightmend_testenv::{EnvError, Manager, Result, TestEnv, cache, words};
use serde::Deserialize;
use serde::de::IgnoredAny;

use super::environment::{self, Tool};
use super::moves::Kept;
use super::resolve::{Resolver, moves_for_lock};
use super::{exports, normalise, pins, pyproject};

// The plugin makes Poetry use the operator's index without naming it in the lockfile.
// Poetry runs the last two on the project's own Python, which may be old.
const POETRY_1: Tool = Tool {
    name: "poetry",
    requirements: "poetry==1.8.5 poetry-plugin-pypi-mirror==0.4.2 packaging==24.0 virtualenv==20.26.6",
};
const POETRY_2: Tool = Tool {
    name: "poetry",
    requirements: "poetry==2.2.1 poetry-plugin-pypi-mirror==0.6.2 packaging==24.2 virtualenv==20.26.6",
};

pub(crate) struct Poetry;

#[derive(Deserialize)]
struct Lock {
    #[serde(default)]
    package: Vec<Package>,
    #[serde(default)]
    metadata: Metadata,
}

#[derive(Default, Deserialize)]
struct Metadata {
    #[serde(default)]
    files: BTreeMap<String, Vec<File>>,
}

#[derive(Deserialize)]
struct Package {
    name: String,
    version: String,
    #[serde(default)]
    dependencies: BTreeMap<String, IgnoredAny>,
    #[serde(default)]
    files: Vec<File>,
    source: Option<Source>,
    #[serde(default)]
    groups: Vec<String>,
    /// Before Poetry 1.5: `main` or `dev`.
    category: Option<String>,
}

#[derive(Deserialize)]
struct File {
    hash: String,
}

#[derive(Deserialize)]
struct Source {
    #[serde(default, rename = "type")]
    kind: String,
    #[serde(default)]
    url: String,
}

impl Format for Poetry {
    fn recognises(&self, path: &str) -> bool {
        paths::file_name(path).eq_ignore_ascii_case("poetry.lock")
    }

    fn read(&self, &Input { files, path, text, .. }: &Input<'_>) -> Result<Lockfile, String> {
        let lock: Lock = toml_text::parse(text, "poetry lock")?;
        let old_files: BTreeMap<_, _> =
            lock.metadata.files.iter().map(|(name, files)| (normalise(name), files)).collect();
        let mut lockfile = Lockfile::default();
        for (package, line) in lock.package.iter().zip(toml_text::package_lines(text)) {
            let name = normalise(&package.name);
            package
                .dependencies
                .keys()
                .for_each(|dependency| lockfile.add_edge(&name, &normalise(dependency)));
            match &package.source {
                Some(source) if source.kind == "directory" => {
                    lockfile.sources.extend([source.url.clone()])
                }
                Some(source) if ["git", "url", "file"].contains(&source.kind.as_str()) => {
                    lockfile.add_foreign(&name, &source.url)
                }
                source => lockfile.entries.push(Entry {
                    dev: development_by_groups(
                        package.groups.iter().chain(&package.category).map(String::as_str),
                    ),
                    version: package.version.clone(),
                    line,
                    direct: None,
                    origin: source.as_ref().map(|source| source.url.clone()),
                    checksums: old_files
                        .get(&name)
                        .map_or(&package.files, |files| files)
                        .iter()
                        .map(|f| f.hash.clone())
                        .collect(),
                    name,
                }),
            }
        }
        let manifest = files.text_or_empty(&paths::join(paths::parent(path), "pyproject.toml"));
        pyproject::classify(&manifest, &mut lockfile);
        Ok(lockfile)
    }

    fn project_of(&self, files: &dyn Files, path: &str) -> (String, Vec<String>) {
        exports::project_of(files, path)
    }
}

#[async_trait]
impl Manager for Poetry {
    async fn upgrade(
        &self,
        env: &TestEnv<'_>,
        upgrades: &[Upgrade],
        cut_off: &CutOff,
    ) -> Result<Edits> {
        let (path, manifest) = (env.project.name(), env.project.path("pyproject.toml"));
        let original = env.original(path)?;
        let lockfile = env.project.read(&*env.files, path).map_err(EnvError::Blocked)?;
        env.write_plain(&env.project.lockfiles)?;
        let unchanged = env.original(&manifest)?.content;
        let before = env.untouched.get_or_init(|| lock(env, &unchanged)).await.clone()?;
        let resolver = Resolver::for_lock(env, std::slice::from_ref(&manifest), &lockfile);
        let moves = moves_for_lock(&resolver, upgrades, cut_off).await?;
        let (mut edits, kept) = (Edits::new(), Kept::of(upgrades));
        let widened = pins::widen_manifests(env, &env.project.folder, &moves, &kept, &mut edits)?;
        pins::raise_in_scripts(env, &moves, &kept, &mut edits)?;
        // Poetry cannot be told a version, so a passing group demands them and is then taken away.
        let mut pins = String::new();
        for (name, to) in &moves {
            let python = kept.split(env, name, to).await?;
            let python =
                python.map(|oldest| format!(", python = \">={oldest}\"")).unwrap_or_default();
            pins += &format!("\"{name}\" = {{ version = \"=={to}\"{python} }}\n");
        }
        env.write(path, &before)?;
        lock(env, &format!("{widened}\n[tool.poetry.group.nightmend.dependencies]\n{pins}"))
            .await?;
        let after = lock(env, &widened).await?;
        edits.insert(
            path.to_owned(),
            original.encode_unix(&restyle::merge(&original.unix(), &before, &after)),
        );
        for export in &env.project.lockfiles[1..] {
            exports::follow(env, export, &mut edits).await?;
        }
        Ok(edits)
    }

    fn recipes(&self, _: &TestEnv<'_>) -> Vec<&'static str> {
        vec!["install --all-extras", "install", "install --no-root"]
    }

    async fn install(&self, env: &TestEnv<'_>, recipe: &str) -> Result<()> {
        environment::create(env).await?;
        env.write_plain([&env.project.lockfiles[0], &env.project.path("pyproject.toml")])?;
        let mut command =
            poetry(env).await?.args(words(recipe)).args(env.is_layered.then_some("--sync"));
        let manifest = env.text_or_empty("pyproject.toml");
        for group in ["test", "tests", "testing", "dev"] {
            // Optional groups are left out unless named.
            if manifest.contains(&format!("[tool.poetry.group.{group}]")) {
                command = command.args(["--with", group]);
            }
        }
        env.fetch(command).await?;
        crate::python::testing::complete(env).await
    }

    fn installed_folders(&self, _: &TestEnv<'_>, _: &str) -> Vec<String> {
        environment::folders()
    }

    fn holds_all_to_minimum(&self) -> bool {
        true
    }
}

/// Poetry 2 writes lock version 2.1 whatever it finds, so older files get Poetry 1.
fn is_modern(env: &TestEnv<'_>) -> bool {
    let lock = env.files.text_or_empty(env.project.name());
    lock.lines()
        .find_map(|line| line.strip_prefix("lock-version = "))
        .is_some_and(|version| version > "\"2.0\"")
}

async fn poetry(env: &TestEnv<'_>) -> Result<Command> {
    let tool = if is_modern(env) { POETRY_2 } else { POETRY_1 };
    let manifest: toml::Table =
        toml::from_str(&env.text_or_empty("pyproject.toml")).unwrap_or_default();
    let required = manifest
        .get("tool")
        .and_then(|tools| tools.get("poetry")?.get("requires-poetry")?.as_str());
    let other = tool.release_for(env, required, "`requires-poetry`").await?;
    let other = other.map(|release| format!("poetry=={release} poetry-plugin-pypi-mirror"));
    let tool = Tool { requirements: other.as_deref().unwrap_or(tool.requirements), ..tool };
    let command = tool.add_to(env, environment::command(env).await?).await?;
    Ok(command
        .env("POETRY_PYPI_MIRROR_URL", env.registry().await?.indexes[0].as_str())
        .env("POETRY_CACHE_DIR", cache("poetry"))
        .env("POETRY_KEYRING_ENABLED", "false")
        .env("POETRY_REQUESTS_TIMEOUT", "180")
        .args([format!("{}/bin/python", tool.folder())])
        .args(words("-m poetry --no-interaction --no-ansi")))
}

/// Locks under this manifest, moving only what it forces to move.
async fn lock(env: &TestEnv<'_>, manifest: &str) -> Result<String> {
    if env.workspace.list("env").is_empty() {
        environment::create(env).await?;
    }
    env.write(&env.project.path("pyproject.toml"), manifest)?;
    let arguments = if is_modern(env) { "lock" } else { "lock --no-update" };
    env.fetch(poetry(env).await?.args(words(arguments))).await?;
    env.read(env.project.name())
}
