//! The operator's Rust toolchain, and the registry that their Cargo uses.

use std::path::{Path, PathBuf};

use nightmend_core::stage::Fault;
use serde::Deserialize;
use url::Url;

use super::version;
use crate::toolbox::{ask_host, toolchain_mount};
use crate::{Registry, Release, Toolchain, Trouble};

/// The key, among the registry's settings, of the sandbox's `config.toml`.
pub(super) const CONFIG: &str = "config.toml";
/// Any small crate shows where the index and the downloads are.
const SAMPLE: (&str, &str) = ("itoa", "1.0.0");

pub(super) async fn toolchain(program: &str) -> Result<Toolchain, Trouble> {
    let rustc = Path::new(program).with_file_name("rustc");
    let sysroot =
        ask_host(tokio::process::Command::new(rustc).args(["--print", "sysroot"]), "cargo").await?;
    let cargo = Path::new(&sysroot).join("bin/cargo");
    let version = ask_host(tokio::process::Command::new(&cargo).arg("--version"), "cargo").await?;
    Ok(Toolchain {
        description: format!("Rust {}", version.split(' ').nth(1).unwrap_or_default()),
        program: cargo,
        mounts: Vec::from_iter(toolchain_mount(sysroot.as_ref())?),
        path: vec![format!("{sysroot}/bin")],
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
    Ok(registry)
}

/// Cargo does not print its built-in index, but names a folder after it as soon as it resolves.
async fn default_index(toolchain: &Toolchain) -> Result<String, Trouble> {
    let prepare = || {
        let folder = tempfile::tempdir()?;
        let manifest = format!(
            "[package]\nname = \"probe\"\n[lib]\npath = \"x.rs\"\n[workspace]\n[dependencies]\n{} = \"{}\"\n",
            SAMPLE.0, SAMPLE.1
        );
        std::fs::write(folder.path().join("Cargo.toml"), manifest).map(|()| folder)
    };
    let folder = prepare().map_err(|error| Fault::io("create a temporary folder", &error))?;
    let mut command = tokio::process::Command::new(&toolchain.program);
    command.args(["generate-lockfile", "--manifest-path"]).arg(folder.path().join("Cargo.toml"));
    command
        .env("CARGO_HOME", folder.path())
        .env("RUSTC", toolchain.program.with_file_name("rustc"));
    ask_host(&mut command, "cargo")
        .await
        .map_err(|cause| Fault(format!("Cargo cannot reach its registry: {cause}")))?;
    let folders =
        std::fs::read_dir(folder.path().join("registry/index")).into_iter().flatten().flatten();
    let host = folders
        .filter_map(|entry| Some(entry.file_name().to_str()?.rsplit_once('-')?.0.to_owned()))
        .next();
    host.map(|host| format!("https://{host}/"))
        .ok_or_else(|| Trouble::Blocked("Cargo names no registry".to_owned()))
}

#[derive(Deserialize)]
struct IndexLine {
    vers: String,
    #[serde(default)]
    yanked: bool,
    deps: Vec<Dependency>,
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
            requires,
            record: serde_json::Value::Null,
        })
    });
    Ok(releases.collect())
}
