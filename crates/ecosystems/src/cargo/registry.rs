//! The operator's Rust toolchain, and the registry that their Cargo uses.

use std::path::{Path, PathBuf};

use nightmend_sandbox::Command;
use serde::Deserialize;
use url::Url;

use super::version;
use crate::inquiry::Place;
use crate::{Registry, Release, Toolchain, Trouble, pattern};

/// The key, among the registry's settings, of the sandbox's `config.toml`.
pub(super) const CONFIG: &str = "config.toml";
/// Any small crate shows where the index and the downloads are.
const SAMPLE: (&str, &str) = ("itoa", "1.0.0");

pub(super) async fn toolchain(program: &str, place: Place) -> Result<Toolchain, Trouble> {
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

pub(super) async fn registry(toolchain: &Toolchain) -> Result<Registry, Trouble> {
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
        setting(&["source", name, "registry"]).or_else(|| setting(&["registries", name, "index"]))
    });
    let index = match mirror {
        Some(mirror) => mirror.strip_prefix("sparse+").map(str::to_owned).ok_or_else(|| {
            Trouble::Blocked(
                "Cargo's mirror is a git index, which cannot be queried; use its `sparse+` address"
                    .to_owned(),
            )
        })?,
        None => default_index(toolchain).await?,
    };
    let authority =
        std::env::var("CARGO_HTTP_CAINFO").ok().or(setting(&["http", "cainfo"]).map(str::to_owned));
    let mut registry = Registry::new(&[index], authority.into_iter().map(PathBuf::from).collect())?;
    if mirror.is_some() {
        let index = &registry.indexes[0];
        let config = format!(
            "[source.crates-io]\nreplace-with = \"mirror\"\n[source.mirror]\nregistry = \"sparse+{index}\"\n"
        );
        registry.settings.insert(CONFIG.to_owned(), config);
    }
    Ok(registry)
}

pub(super) async fn admit_downloads(registry: &mut Registry) -> Result<(), Trouble> {
    let page = registry.get(&registry.indexes[0], "config.json", "*/*").await?;
    let config = page
        .and_then(|(_, body)| serde_json::from_str::<serde_json::Value>(&body).ok())
        .unwrap_or_default();
    if let Some(template) = config["dl"].as_str() {
        let template = if template.contains('{') {
            template.to_owned()
        } else {
            format!("{template}/{{crate}}/{{version}}/download")
        };
        if let Ok(download) =
            Url::parse(&template.replace("{crate}", SAMPLE.0).replace("{version}", SAMPLE.1))
        {
            registry.admit_download(&download).await;
        }
    }
    Ok(())
}

/// Cargo does not print its built-in index, but names a folder after it as soon as it resolves,
/// and names it in its complaint if it is offline.
async fn default_index(toolchain: &Toolchain) -> Result<String, Trouble> {
    let script = r#"printf '[package]\nname = "probe"\n[lib]\npath = "x.rs"\n[workspace]\n[dependencies]\n%s = "1"\n' "$0" > Cargo.toml
        CARGO_HOME=$PWD CARGO_NET_RETRY=0 cargo generate-lockfile 2>&1; ls -d registry/index/*; true"#;
    let command = Command { path: toolchain.path.clone(), ..Command::default() }.shell(script);
    let said = toolchain.place.ask(command.args([SAMPLE.0]), "cargo").await?;
    let found =
        pattern!(r"registry/index/(\S+)-[0-9a-f]+|https://([^/\s]+)/config\.json").captures(&said);
    let index = found
        .and_then(|found| found.get(1).or(found.get(2)))
        .map(|host| format!("https://{}/", host.as_str()));
    index.ok_or_else(|| Trouble::Blocked("Cargo names no registry".to_owned()))
}

#[derive(Deserialize)]
struct IndexLine {
    vers: String,
    #[serde(default)]
    yanked: bool,
    deps: Vec<Dependency>,
    pubtime: Option<String>,
}

#[derive(Deserialize)]
struct Dependency {
    name: String,
    req: String,
    kind: Option<String>,
    package: Option<String>,
}

pub(super) async fn releases(registry: &Registry, name: &str) -> Result<Vec<Release>, Trouble> {
    let name = name.to_ascii_lowercase();
    let path = match name.len() {
        length @ 0..=2 => format!("{length}/{name}"),
        3 => format!("3/{}/{name}", &name[..1]),
        _ => format!("{}/{}/{name}", &name[..2], &name[2..4]),
    };
    let body = registry
        .get(&registry.indexes[0], &path, "*/*")
        .await?
        .map(|(_, body)| body)
        .unwrap_or_default();
    let releases = body.lines().filter_map(|line| {
        let line: IndexLine = serde_json::from_str(line).ok()?;
        let needed =
            line.deps.into_iter().filter(|dependency| dependency.kind.as_deref() != Some("dev"));
        let requires = needed
            .map(|dependency| (dependency.package.unwrap_or(dependency.name), dependency.req))
            .collect();
        Some(Release {
            version: version(&line.vers)?,
            yanked: line.yanked,
            published: line.pubtime.as_deref().and_then(nightmend_core::time::parse),
            requires,
            record: serde_json::Value::Null,
        })
    });
    Ok(releases.collect())
}
