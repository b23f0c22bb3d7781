//! The operator's Rust toolchain, and the registry that their Cargo uses.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use async_trait::async_trait;
use nightmend_packages::{Release, pattern};
use nightmend_sandbox::Command;
use nightmend_testenv::plan::PLACEHOLDER;
use nightmend_testenv::{EnvError, Patterns, Place, Registry, Result, Toolchain, Tooling};
use serde::Deserialize;
use url::Url;

use super::{Cargo, version};

/// The key, among the registry's settings, of the sandbox's `config.toml`.
pub(super) const CONFIG: &str = "config.toml";
/// Any small crate shows where the index and the downloads are.
const SAMPLE: (&str, &str) = ("itoa", "1.0.0");

/// The sparse indexes that a manifest may name with `registry = "…"`.
fn named_registries(config: &toml::Table) -> BTreeMap<String, String> {
    let tables = config.get("registries").and_then(toml::Value::as_table).into_iter().flatten();
    let in_file = tables
        .filter_map(|(name, table)| Some((name.clone(), table.get("index")?.as_str()?.to_owned())));
    let in_variables = std::env::vars_os().filter_map(|(key, index)| {
        let name = key.to_str()?.strip_prefix("CARGO_REGISTRIES_")?.strip_suffix("_INDEX")?;
        Some((name.to_lowercase().replace('_', "-"), index.into_string().ok()?))
    });
    let all = in_file.chain(in_variables);
    all.filter_map(|(name, index)| Some((name, index.strip_prefix("sparse+")?.to_owned())))
        .collect()
}

/// Cargo will not ask a registry that demands a token unless it has one. The proxy swaps it for the real one.
fn sandbox_config<'a>(
    indexes: &[Url],
    names: impl Iterator<Item = &'a String>,
    is_mirror: bool,
) -> String {
    let entry = |name: &str, index: &Url| {
        format!(
            "[registries.{}]\nindex = \"sparse+{index}\"\ntoken = \"{PLACEHOLDER}\"\ncredential-provider = \"cargo:token\"\n",
            toml::Value::from(name)
        )
    };
    let mut config: String =
        names.zip(&indexes[1..]).map(|(name, index)| entry(name, index)).collect();
    if is_mirror {
        let index = &indexes[0];
        config += &format!(
            "[source.crates-io]\nreplace-with = \"mirror\"\n[source.mirror]\nregistry = \"sparse+{index}\"\n"
        );
        if !indexes[1..].contains(index) {
            config += &entry("nightmend-mirror", index);
        }
    }
    config
}

fn sample_download(config: &str) -> Option<Url> {
    let config: serde_json::Value = serde_json::from_str(config).ok()?;
    let mut template = config["dl"].as_str()?.to_owned();
    if !template.contains('{') {
        template += "/{crate}/{version}/download";
    }
    Url::parse(&template.replace("{crate}", SAMPLE.0).replace("{version}", SAMPLE.1)).ok()
}

/// Cargo does not print its built-in index, but names a folder after it as soon as it resolves,
/// and names it in its complaint if it is offline.
async fn default_index(toolchain: &Toolchain) -> Result<String> {
    let script = r#"printf '[package]\nname = "probe"\n[lib]\npath = "x.rs"\n[workspace]\n[dependencies]\n%s = "1"\n' "$0" > Cargo.toml
        CARGO_HOME=$PWD CARGO_NET_RETRY=0 cargo generate-lockfile 2>&1; ls -d registry/index/*; true"#;
    let command = Command { path: toolchain.path.clone(), ..Command::default() }.shell(script);
    let said = toolchain.place.ask(command.args([SAMPLE.0]), "cargo").await?;
    let found =
        pattern!(r"registry/index/(\S+)-[0-9a-f]+|https://([^/\s]+)/config\.json").captures(&said);
    let index = found
        .and_then(|found| found.get(1).or(found.get(2)))
        .map(|host| format!("https://{}/", host.as_str()));
    index.ok_or_else(|| EnvError::Blocked("Cargo names no registry".to_owned()))
}

#[derive(Deserialize)]
struct IndexLine {
    vers: String,
    #[serde(default)]
    yanked: bool,
    deps: Vec<Dependency>,
    pubtime: Option<String>,
    rust_version: Option<String>,
}

#[derive(Deserialize)]
struct Dependency {
    name: String,
    req: String,
    kind: Option<String>,
    package: Option<String>,
}

#[async_trait]
impl Tooling for Cargo {
    async fn toolchain(&self, program: &str, place: Place) -> Result<Toolchain> {
        let rustc = Path::new(program).with_file_name("rustc").display().to_string();
        let sysroot =
            place.ask(Command::default().args([&*rustc, "--print", "sysroot"]), "cargo").await?;
        let cargo = format!("{sysroot}/bin/cargo");
        let version = place.ask(Command::default().args([&*cargo, "--version"]), "cargo").await?;
        Ok(Toolchain {
            description: format!("Rust {}", version.split(' ').nth(1).unwrap_or_default()),
            program: cargo.into(),
            mounts: Vec::from_iter(place.mount(sysroot.as_ref())?),
            path: vec![format!("{sysroot}/bin")],
            place,
        })
    }

    async fn registry(&self, asked: &Toolchain, _used: &Toolchain) -> Result<Registry> {
        let home = std::env::var_os("CARGO_HOME")
            .map(PathBuf::from)
            .or_else(|| Some(std::env::home_dir()?.join(".cargo")));
        let text = ["config.toml", "config"]
            .iter()
            .find_map(|name| std::fs::read_to_string(home.as_ref()?.join(name)).ok());
        let config: toml::Table = toml::from_str(&text.unwrap_or_default()).unwrap_or_default();
        let setting = |keys: &[&str]| {
            keys[1..].iter().try_fold(config.get(keys[0])?, |value, key| value.get(key))?.as_str()
        };
        let mirror = setting(&["source", "crates-io", "replace-with"]).and_then(|name| {
            setting(&["source", name, "registry"])
                .or_else(|| setting(&["registries", name, "index"]))
        });
        let index = match mirror {
            Some(mirror) => mirror.strip_prefix("sparse+").map(str::to_owned).ok_or_else(|| {
                EnvError::Blocked(
                "Cargo's mirror is a git index, which cannot be queried; use its `sparse+` address"
                    .to_owned(),
            )
            })?,
            None => default_index(asked).await?,
        };
        let authority = std::env::var("CARGO_HTTP_CAINFO")
            .ok()
            .or(setting(&["http", "cainfo"]).map(str::to_owned));
        let named = named_registries(&config);
        let indexes = Vec::from_iter([index].into_iter().chain(named.values().cloned()));
        let mut registry =
            Registry::new(&indexes, authority.into_iter().map(PathBuf::from).collect())?;
        let config = sandbox_config(&registry.indexes, named.keys(), mirror.is_some());
        registry.settings.insert(CONFIG.to_owned(), config);
        Ok(registry)
    }

    async fn admit_downloads(&self, registry: &mut Registry) -> Result<()> {
        for (number, index) in registry.indexes.clone().iter().enumerate() {
            let page = match registry.get(index, "config.json", "*/*").await {
                // Only the projects that name a further registry need it to answer.
                Err(_) if number > 0 => None,
                page => page?,
            };
            if let Some(download) = page.and_then(|(_, body)| sample_download(&body)) {
                registry.admit_download(&download).await;
            }
        }
        Ok(())
    }

    async fn releases(&self, registry: &Registry, name: &str) -> Result<Vec<Release>> {
        let name = name.to_ascii_lowercase();
        let path = match name.len() {
            length @ 0..=2 => format!("{length}/{name}"),
            3 => format!("3/{}/{name}", &name[..1]),
            _ => format!("{}/{}/{name}", &name[..2], &name[2..4]),
        };
        let mut body = String::new();
        for index in &registry.indexes {
            if let Some((_, page)) = registry.get(index, &path, "*/*").await? {
                body = page;
                break;
            }
        }
        let releases = body.lines().filter_map(|line| {
            let line: IndexLine = serde_json::from_str(line).ok()?;
            let needed = line
                .deps
                .into_iter()
                .filter(|dependency| dependency.kind.as_deref() != Some("dev"));
            let requires = needed
                .map(|dependency| (dependency.package.unwrap_or(dependency.name), dependency.req))
                .collect();
            Some(Release {
                version: version(&line.vers)?,
                yanked: line.yanked,
                published: line.pubtime.as_deref().and_then(nightmend_core::time::parse),
                runtime: line.rust_version,
                requires,
                record: serde_json::Value::Null,
            })
        });
        Ok(releases.collect())
    }

    fn patterns(&self) -> &'static Patterns {
        &Patterns { outage: &[r"spurious network error"], ..Patterns::NONE }
    }
}
