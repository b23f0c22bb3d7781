//! The operator's Node, and the registries that their npm uses.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use async_trait::async_trait;
use nightmend_packages::Release;
use nightmend_sandbox::{Command, Mount};
use nightmend_testenv::{Patterns, Place, Registry, Result, Toolchain, Tooling};
use serde::Deserialize;
use serde_json::Value;
use url::Url;

use super::{Npm, unalias, version};

/// The short form has no dates.
const ACCEPT: &str = "application/json";
/// Any small package shows where the tarballs are.
const SAMPLE: &str = "ms";

fn npm(path: &[String]) -> Command {
    Command { path: path.to_vec(), ..Command::default() }.args(["npm"])
}

#[derive(Deserialize)]
struct Packument {
    #[serde(default)]
    versions: BTreeMap<String, Value>,
    #[serde(default)]
    time: BTreeMap<String, Value>,
}

/// A scope may have a registry of its own.
pub(super) fn index_of(registry: &Registry, name: &str) -> Url {
    let scoped = name.split_once('/').and_then(|(scope, _)| {
        Url::parse(registry.settings.get(&format!("{scope}:registry"))?).ok()
    });
    scoped.unwrap_or_else(|| registry.indexes[0].clone())
}

#[async_trait]
impl Tooling for Npm {
    async fn toolchain(&self, program: &str, place: Place) -> Result<Toolchain> {
        let script = "process.version + '\\n' + require('fs').realpathSync(process.execPath)";
        let answer = place.ask(Command::default().args([program, "-p", script]), "node").await?;
        let (node_version, executable) = answer.split_once('\n').unwrap_or_default();
        let bin = Path::new(executable).parent().unwrap_or("/usr/bin".as_ref());
        let path = vec![bin.display().to_string()];
        // Starting npm takes far longer than reading which one came with this Node.
        let manifest = bin.join("npm").canonicalize().ok().filter(|_| place.image().is_none());
        let manifest = manifest
            .and_then(|script| std::fs::read(script.parent()?.with_file_name("package.json")).ok());
        let manifest = manifest
            .and_then(|bytes| serde_json::from_slice::<Value>(&bytes).ok())
            .unwrap_or_default();
        let npm_version = match manifest["version"].as_str().filter(|_| manifest["name"] == "npm") {
            Some(version) => version.to_owned(),
            None => place.ask(npm(&path).args(["--version"]), "node").await?,
        };
        // Not the whole prefix: its `etc/npmrc` may hold tokens.
        let prefix = place.mount(bin.parent().unwrap_or(bin))?;
        let parts = prefix
            .iter()
            .flat_map(|prefix| ["bin", "lib", "include"].map(|name| prefix.source.join(name)));
        Ok(Toolchain {
            description: format!(
                "Node {}, npm {npm_version}",
                node_version.trim_start_matches('v')
            ),
            mounts: parts.filter(|folder| folder.is_dir()).map(Mount::in_place).collect(),
            place,
            program: executable.into(),
            path,
        })
    }

    async fn registry(&self, asked: &Toolchain, used: &Toolchain) -> Result<Registry> {
        let listed =
            asked.place.ask(npm(&asked.path).args(["config", "list", "--json"]), "node").await?;
        let config: BTreeMap<String, Value> = serde_json::from_str(&listed).unwrap_or_default();
        let scoped =
            config.keys().filter(|key| key.starts_with('@') && key.ends_with(":registry")).cloned();
        let keys: Vec<String> = ["registry".to_owned()].into_iter().chain(scoped).collect();
        let text =
            |key: &str| config.get(key).and_then(Value::as_str).unwrap_or_default().to_owned();
        let authorities = Some(text("cafile")).filter(|file| !file.is_empty()).map(PathBuf::from);
        let mut registry = Registry::new(
            &keys.iter().map(|key| text(key)).collect::<Vec<_>>(),
            Vec::from_iter(authorities),
        )?;
        registry.settings =
            keys.into_iter().zip(registry.indexes.iter().map(Url::to_string)).collect();
        registry.age_limits = super::age_limits::of_settings(
            &Value::from_iter(config),
            "this machine's npm settings",
        );
        // Native addons would otherwise download Node's headers.
        if let Some(prefix) = used.program.ancestors().nth(2)
            && used.place.has_folder(&prefix.join("include/node")).await?
        {
            registry.settings.insert("nodedir".to_owned(), prefix.display().to_string());
        }
        Ok(registry)
    }

    async fn admit_downloads(&self, registry: &mut Registry) -> Result<()> {
        let sample = self.releases(registry, SAMPLE).await?.pop();
        if let Some(tarball) =
            sample.and_then(|release| Url::parse(release.record["dist"]["tarball"].as_str()?).ok())
        {
            registry.admit_download(&tarball).await;
        }
        Ok(())
    }

    /// Each release's record is its manifest.
    async fn releases(&self, registry: &Registry, name: &str) -> Result<Vec<Release>> {
        let page =
            registry.get(&index_of(registry, name), &name.replace('/', "%2f"), ACCEPT).await?;
        let Some(Ok(packument)) = page.map(|(_, body)| serde_json::from_str::<Packument>(&body))
        else {
            return Ok(Vec::new());
        };
        let releases = packument.versions.into_iter().filter_map(|(number, mut record)| {
            // Whole manifests add up.
            record.as_object_mut()?.retain(|key, _| {
                !["readme", "devDependencies", "maintainers", "contributors"]
                    .contains(&key.as_str())
            });
            let fields = ["dependencies", "optionalDependencies", "peerDependencies"];
            let ranges = fields.iter().filter_map(|field| record[field].as_object()).flatten();
            let requires = ranges.filter_map(|(key, spec)| Some(unalias(key, spec.as_str()?)));
            let requires =
                requires.map(|(name, range)| (name.to_owned(), range.to_owned())).collect();
            let published = packument
                .time
                .get(&number)
                .and_then(|time| nightmend_core::time::parse(time.as_str()?));
            let runtime = record["engines"]["node"].as_str().map(str::to_owned);
            Some(Release {
                version: version(&number)?,
                yanked: false,
                published,
                runtime,
                requires,
                record,
            })
        });
        Ok(releases.collect())
    }

    fn shares_downloads(&self) -> bool {
        true
    }

    fn registry_variables(&self) -> &'static [&'static str] {
        &["NPM_CONFIG_REGISTRY", "npm_config_registry"]
    }

    fn patterns(&self) -> &'static Patterns {
        &Patterns {
            outage: &[
                r"npm (error|ERR!) code (E5\d\d|E429|ECONNRESET|ETIMEDOUT)|ERR_PNPM_FETCH_(5\d\d|429)",
            ],
            noise: &[
                r"^(npm (warn|notice)|Progress: )|YN00(00|02|13|60|86)|complete log|_logs/|^npm (error|ERR!)$",
            ],
            start: &[r"\W*ERR_PNPM|➤ YN|npm (error|ERR!)"],
            decoration: &[r"npm (error|ERR!) ?"],
        }
    }
}
