//! The releases of Yarn and pnpm that nightmend installs for itself.

use nightmend_packages::{Notation, Outline};
use nightmend_sandbox::{Command, Mount, PROXY_ADDRESS};
use nightmend_testenv::{Result, TestEnv, cache, words};
use serde_json::{Value, json};

use super::{admits, version};

const FOLDER: &str = "/opt/nightmend/node";
pub(super) const BERRY_SETTINGS: &str = ".yarnrc.yml";
/// Read in place of the project's settings while resolving, so that no plugin is loaded.
pub(super) const RESOLVING_SETTINGS: &str = ".nightmend-yarnrc.yml";

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Family {
    YarnClassic,
    Berry,
    Pnpm,
}

/// A package manager at a version that nightmend was tested with.
#[derive(Clone, Copy)]
pub(super) struct Client {
    pub family: Family,
    pub package: &'static str,
}

impl Client {
    pub fn program(self) -> &'static str {
        if self.family == Family::Pnpm { "pnpm" } else { "yarn" }
    }

    /// pnpm will not work in a project whose `engines` rules it out.
    async fn release(self, env: &TestEnv<'_>) -> Result<String> {
        let own = self.package.strip_prefix("pnpm@").and_then(version);
        let manifest = super::manifest(env);
        let refuses = |range: &&str| own.as_ref().is_some_and(|own| !admits(range, own));
        let Some(range) = manifest["engines"]["pnpm"].as_str().filter(refuses) else {
            return Ok(self.package.to_owned());
        };
        let wanted = format!("{range} by `engines`");
        Ok(format!("pnpm@{}", env.tool_release("pnpm", &|one| admits(range, one), &wanted).await?))
    }

    /// With none of the repository's programs on its path.
    pub async fn command(self, env: &TestEnv<'_>, arguments: &str) -> Result<Command> {
        let command = self.add_to(env, super::npm_command(env).await?).await?;
        Ok(command.args([self.program()]).args(words(arguments)))
    }

    /// Installs it on first use, and puts it first on the command's path.
    pub async fn add_to(self, env: &TestEnv<'_>, command: Command) -> Result<Command> {
        let package = self.release(env).await?;
        let install = async {
            let index = &env.registry().await?.indexes[0];
            let arguments =
                format!("npm install --ignore-scripts --no-audit --prefix tool --registry {index}");
            Ok(env.bare_command().await?.args(words(&arguments)).args([&package]))
        };
        let kept = env.keep_tool(self.program(), &[&package], install).await?;
        // A repository's own copy of Yarn is repository code.
        let mut command = match self.family {
            Family::YarnClassic => {
                configure_classic(env, command.env("YARN_IGNORE_PATH", "1")).await?
            }
            Family::Berry => configure_berry(env, command.env("YARN_IGNORE_PATH", "1")).await?,
            Family::Pnpm => configure_pnpm(env, command),
        };
        command.mounts.push(Mount { source: kept, target: FOLDER.into() });
        command.path.insert(0, format!("{FOLDER}/node_modules/.bin"));
        Ok(command)
    }
}

async fn configure_berry(env: &TestEnv<'_>, command: Command) -> Result<Command> {
    let registry = env.registry().await?;
    let scopes = registry.settings.iter().filter_map(|(key, url)| {
        Some((key.strip_prefix('@')?.strip_suffix(":registry")?, json!({"npmRegistryServer": url})))
    });
    let plain = registry.indexes.iter().filter(|index| index.scheme() == "http");
    // As the user's settings, so that the project's own still have the last word.
    let settings = json!({
        "npmRegistryServer": registry.indexes[0].as_str().trim_end_matches('/'),
        "npmScopes": scopes.collect::<Value>(),
        "unsafeHttpWhitelist": plain.filter_map(|index| index.host_str()).collect::<Value>(),
        "globalFolder": cache("berry"),
        "httpProxy": format!("http://{PROXY_ADDRESS}"),
        "httpsProxy": format!("http://{PROXY_ADDRESS}"),
        "enableTelemetry": false,
    });
    for name in [BERRY_SETTINGS, RESOLVING_SETTINGS] {
        env.workspace.write(&format!("home/{name}"), settings.to_string())?;
    }
    Ok(command)
}

async fn configure_classic(env: &TestEnv<'_>, command: Command) -> Result<Command> {
    let (index, folder) = (&env.registry().await?.indexes[0], cache("yarn"));
    let settings = format!(
        "registry \"{index}\"\ncache-folder \"{folder}\"\nignore-engines true\ndisable-self-update-check true\n"
    );
    env.workspace.write("home/.yarnrc", settings)?;
    Ok(command.env("SKIP_YARN_COREPACK_CHECK", "1"))
}

fn configure_pnpm(env: &TestEnv<'_>, command: Command) -> Command {
    let mut command = command
        .env("npm_config_store_dir", cache("pnpm/store"))
        .env("npm_config_cache_dir", cache("pnpm/metadata"))
        .env("npm_config_manage_package_manager_versions", "false")
        .env("npm_config_package_manager_strict", "false")
        .env("npm_config_verify_deps_before_run", "false")
        .env("npm_config_strict_peer_dependencies", "false")
        .env("npm_config_engine_strict", "false");
    // The lockfile records these, and its author may have had them in no file of the project.
    let lock = env.files.text_or_empty(env.project.name());
    let Ok(outline) = Outline::parse(&lock, Notation::Yaml) else { return command };
    for (key, variable) in [
        ("autoInstallPeers", "npm_config_auto_install_peers"),
        ("excludeLinksFromLockfile", "npm_config_exclude_links_from_lockfile"),
    ] {
        if let Some(value) = outline.root().get("settings").and_then(|all| all.text(key)) {
            command = command.env(variable, value);
        }
    }
    command
}
