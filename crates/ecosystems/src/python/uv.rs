//! `uv.lock`.

use std::collections::{BTreeMap, BTreeSet};

use async_trait::async_trait;
use nightmend_core::files::{Edits, Files};
use nightmend_core::package::Ecosystem;
use nightmend_core::paths;
use nightmend_sandbox::ROOT;
use serde::Deserialize;

use super::resolve::{Kept, Moves, Resolver, moves_for_lock};
use super::{environment, exports, normalise, pins, pyproject};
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

    fn project_of(&self, files: &dyn Files, path: &str) -> (String, Vec<String>) {
        exports::project_of(files, path)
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
        let kept = Kept::of(upgrades);
        for manifest in &manifests {
            pyproject::add_widened(site, manifest, &moves, &kept, &mut edits)?;
            pins::widen_setups(site, &[paths::parent(manifest)], &moves, &kept, &mut edits)?;
        }
        pins::raise_in_scripts(site, &moves, &kept, &mut edits)?;
        let flags = upgrade_flags(site, &moves, &kept, &lockfile).await?;
        let after = lock(site, &manifests, &edits, flags).await?;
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
        for path in &site.project.lockfiles[1..] {
            // The file's own command is used if it gives the same file today.
            let (own, before) = (site.original(path)?, export(site, path, &original.unix()).await?);
            let is_lines = super::Requirements.recognises(path);
            let is_faithful = before.is_some_and(|before| before == own.unix() || !is_lines);
            match export(site, path, &upgraded).await?.filter(|_| is_faithful) {
                Some(after) => _ = edits.insert(path.clone(), own.encode_unix(&after)),
                None if is_lines => exports::follow(site, path, &mut edits).await?,
                None => return Err(Trouble::Blocked(format!("{path} cannot be exported again"))),
            }
        }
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

async fn upgrade_flags(
    site: &Site<'_>,
    moves: &Moves,
    kept: &Kept,
    lockfile: &Lockfile,
) -> Result<Vec<String>, Trouble> {
    let mut flags = Vec::new();
    for (name, to) in moves {
        // A package locked once for each Python may keep several versions.
        let forked = lockfile.entries.iter().filter(|entry| entry.name == *name).count() > 1;
        flags.push(match kept.split(site, name, to).await? {
            Some(oldest) => {
                format!("--upgrade-package={name}=={to}; python_full_version >= '{oldest}'")
            }
            None => format!("--upgrade-package={name}{}{to}", if forked { ">=" } else { "==" }),
        });
    }
    Ok(flags)
}

/// What the command in an export's header makes of a lockfile, under that same header. `None` if it has none, or it fails.
async fn export(site: &Site<'_>, path: &str, lock: &str) -> Result<Option<String>, Trouble> {
    let own = site.original(path)?.unix();
    let Some(recorded) = exports::uv_arguments(&own) else { return Ok(None) };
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
    site.workspace.write(&output, "")?;
    site.write(site.project.name(), lock)?;
    let command = environment::command(site).await?.args(words("uv export --frozen --output-file"));
    let ran = site.run(command.args([format!("{ROOT}/{output}")]).args(arguments)).await?;
    let written = site.workspace.read_text(&output).filter(|_| ran.succeeded());
    let header = |text: &str| pattern!(r"\A(#.*\n)*").find(text).map_or(0, |found| found.end());
    Ok(written.map(|text| format!("{}{}", &own[..header(&own)], &text[header(&text)..])))
}

async fn lock(
    site: &Site<'_>,
    manifests: &[String],
    edits: &Edits,
    flags: Vec<String>,
) -> Result<String, Trouble> {
    let setups = manifests.iter().flat_map(|manifest| {
        ["setup.py", "setup.cfg"].map(|name| paths::join(paths::parent(manifest), name))
    });
    site.write_plain(
        manifests.iter().chain(&site.project.lockfiles).chain(&Vec::from_iter(setups)),
    )?;
    site.write_edits(edits)?;
    let command = environment::command(site).await?.args(words("uv lock --python"));
    site.fetch(command.args([environment::python(site).await?]).args(flags)).await?;
    site.read(site.project.name())
}
