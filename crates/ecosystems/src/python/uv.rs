//! `uv.lock`.

use std::collections::{BTreeMap, BTreeSet};

use async_trait::async_trait;
use nightmend_core::files::{Edits, Files};
use nightmend_core::package::Ecosystem;
use nightmend_core::paths;
use serde::Deserialize;

use super::resolve::{Moves, Resolver, moves_for_lock};
use super::{environment, normalise, pyproject};
use crate::lockfile::{Entry, Lockfile, origin_of};
use crate::reading::{development_by_groups, is_development_group};
use crate::toml_text::{self, Blocks};
use crate::{Horizon, Manager, Site, Trouble, Upgrade, pattern, project, words};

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

    fn needs(&self) -> impl Iterator<Item = String> {
        let optional =
            self.optional_dependencies.values().chain(self.dev_dependencies.values()).flatten();
        self.dependencies.iter().chain(optional).map(|dependency| normalise(&dependency.name))
    }
}

#[async_trait]
impl Manager for Uv {
    fn ecosystem(&self) -> Ecosystem {
        Ecosystem::PyPi
    }

    fn recognises(&self, path: &str) -> bool {
        paths::file_name(path).eq_ignore_ascii_case("uv.lock")
    }

    fn read(&self, _: &dyn Files, _: &str, text: &str) -> Result<Lockfile, String> {
        let packages = toml_text::parse::<Lock>(text, "uv lock")?.package;
        let direct: BTreeSet<String> =
            packages.iter().filter(|p| p.folder().is_some()).flat_map(Package::needs).collect();
        let mut lockfile = Lockfile::default();
        for (package, line) in packages
            .iter()
            .zip(toml_text::package_lines(text))
            .filter(|(p, _)| p.folder().is_none())
        {
            let name = normalise(&package.name);
            package.needs().for_each(|dependency| lockfile.add_edge(&name, &dependency));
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
        let own = packages.iter().filter(|package| package.folder().is_some());
        let roots: Vec<_> = own.flat_map(Package::purposes).collect();
        lockfile.mark_development(roots.iter().map(|(name, dev)| (name.as_str(), *dev)));
        Ok(lockfile)
    }

    async fn upgrade(
        &self,
        site: &Site<'_>,
        upgrades: &[Upgrade],
        horizon: &Horizon,
    ) -> Result<Edits, Trouble> {
        let path = site.project.name();
        let original = site.original(path)?;
        let lockfile = project::read(self, &*site.files, path).map_err(Trouble::Blocked)?;
        let manifests = manifests(site, &original.unix());
        let mut edits = Edits::new();
        let before = site
            .untouched
            .get_or_init(|| lock(site, &manifests, &edits, Vec::new()))
            .await
            .clone()?;
        let moves =
            moves_for_lock(&Resolver::for_lock(site, &manifests, &lockfile), upgrades, horizon)
                .await?;
        for manifest in &manifests {
            pyproject::add_widened(site, manifest, &moves, &mut edits)?;
        }
        let after = lock(site, &manifests, &edits, upgrade_flags(&moves, &lockfile)).await?;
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
        edits.insert(path.to_owned(), original.encode_unix(&blocks.render()));
        Ok(edits)
    }

    fn recipes(&self, _: &Site<'_>) -> Vec<&'static str> {
        // `--locked` also checks that the lockfile agrees with the manifest.
        vec![
            "--locked --all-extras --all-groups",
            "--locked",
            "--frozen --all-extras --all-groups",
            "--frozen",
        ]
    }

    async fn install(&self, site: &Site<'_>, recipe: &str) -> Result<(), Trouble> {
        environment::create(site).await?;
        site.write_plain([&site.project.lockfiles[0], &site.project.path("pyproject.toml")])?;
        let mut sync = words(&format!("uv sync {recipe} --all-packages --python"));
        sync.push(environment::python(site).await?);
        if !recipe.contains("--all-extras") {
            let manifest = site.text_or_empty("pyproject.toml");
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
        site.fetch(environment::command(site).await?.args(sync)).await?;
        environment::complete(site).await
    }
}

/// The `pyproject.toml` of each workspace member.
fn manifests(site: &Site<'_>, lock: &str) -> Vec<String> {
    let packages =
        toml_text::parse::<Lock>(lock, "uv lock").map(|lock| lock.package).unwrap_or_default();
    let folders = packages
        .iter()
        .filter_map(|package| paths::resolve(&site.project.folder, package.folder()?));
    let all: BTreeSet<String> = folders
        .chain([site.project.folder.clone()])
        .map(|f| paths::join(&f, "pyproject.toml"))
        .collect();
    all.into_iter().collect()
}

fn upgrade_flags(moves: &Moves, lockfile: &Lockfile) -> Vec<String> {
    let flags = moves.iter().map(|(name, to)| {
        // A package locked once for each Python may keep several versions.
        let forked = lockfile.entries.iter().filter(|entry| entry.name == *name).count() > 1;
        format!("--upgrade-package={name}{}{to}", if forked { ">=" } else { "==" })
    });
    flags.collect()
}

async fn lock(
    site: &Site<'_>,
    manifests: &[String],
    edits: &Edits,
    flags: Vec<String>,
) -> Result<String, Trouble> {
    site.write_plain(manifests.iter().chain(&site.project.lockfiles))?;
    site.write_edits(edits)?;
    let command = environment::command(site).await?.args(words("uv lock --python"));
    site.fetch(command.args([environment::python(site).await?]).args(flags)).await?;
    site.read(site.project.name())
}
