//! The npm registry and Node; npm itself, with `package-lock.json` in versions 1 to 3.

mod bun;
mod client;
mod installed;
mod lock;
mod manifests;
mod merge;
pub(crate) mod outline;
mod pnpm;
mod ranges;
#[cfg(test)]
mod reading_tests;
mod registry;
mod relock;
mod resolution;
mod testing;
mod upgrade;
mod yarn;

use async_trait::async_trait;
use nightmend_config::settings::{DockerSettings, Toolchains};
use nightmend_core::files::{Edits, Files};
use nightmend_core::package::Ecosystem;
use nightmend_core::paths;
use nightmend_sandbox::{Command, ROOT};
use serde_json::Value;

pub(crate) use bun::Bun;
use client::{Client, Family};

use crate::inquiry::Place;
use crate::lockfile::Lockfile;
use crate::results::TestRun;
use crate::version::Version;
use crate::{
    CutOff, EnvError, Manager, Registry, Release, Runtime, TestEnv, Toolchain, Upgrade, words,
};
pub use manifests::overridden_name;
pub(crate) use manifests::workspaces;
pub use outline::yaml_leaves;
pub(crate) use pnpm::Pnpm;
pub(crate) use yarn::Yarn;

pub(crate) struct Npm;

/// Turns off those that want `.git` or a browser's download, whose failure would cost every install script.
const HOPELESS_SCRIPTS: [(&str, &str); 7] = [
    ("HUSKY", "0"),
    ("HUSKY_SKIP_INSTALL", "1"),
    ("CYPRESS_INSTALL_BINARY", "0"),
    ("PUPPETEER_SKIP_DOWNLOAD", "1"),
    ("PUPPETEER_SKIP_CHROMIUM_DOWNLOAD", "1"),
    ("PLAYWRIGHT_SKIP_BROWSER_DOWNLOAD", "1"),
    ("CHROMEDRIVER_SKIP_DOWNLOAD", "true"),
];
const LOOSE_RECIPES: [&str; 2] = ["install --no-save", "install --no-save --legacy-peer-deps"];

pub(crate) fn version(text: &str) -> Option<Version> {
    Version::parse(Ecosystem::Npm, text)
}

/// A tag or a URL in place of a range admits nothing that we could choose.
pub(crate) fn admits(range: &str, version: &Version) -> bool {
    let range = if matches!(range.trim(), "" | "latest") { "*" } else { range };
    let parsed = nodejs_semver::Range::parse(range)
        .ok()
        .zip(nodejs_semver::Version::parse(version.as_str()).ok());
    parsed.is_some_and(|(range, version)| range.satisfies(&version))
}

/// The real name and the range behind a dependency, which may be an alias: `npm:name@range`.
pub(crate) fn unalias<'a>(key: &'a str, spec: &'a str) -> (&'a str, &'a str) {
    match spec.strip_prefix("npm:") {
        Some(target) => {
            target.rsplit_once('@').filter(|(name, _)| !name.is_empty()).unwrap_or((target, "*"))
        }
        None => (key, spec),
    }
}

fn manifest(env: &TestEnv<'_>) -> Value {
    serde_json::from_str(&env.text_or_empty("package.json")).unwrap_or_default()
}

/// The package manager that runs the project's scripts.
pub(crate) fn program(env: &TestEnv<'_>) -> &'static str {
    Client::of(env).map_or("npm", Client::program)
}

/// Knows Node and the registry, and none of the project's programs.
async fn npm_command(env: &TestEnv<'_>) -> Result<Command, EnvError> {
    // As the user's settings, so that the project's own `.npmrc` still has the last word.
    let mut settings = format!(
        "cache={ROOT}/{}/npm\naudit=false\nfund=false\nupdate-notifier=false\n",
        TestEnv::CACHE
    );
    settings.extend(
        env.registry().await?.settings.iter().map(|(key, value)| format!("{key}={value}\n")),
    );
    // The later line wins, so that an addon is built for the Node that will load it.
    if settings.contains("\nnodedir=") {
        settings.extend(
            env.toolchain()
                .await?
                .program
                .ancestors()
                .nth(2)
                .map(|prefix| format!("nodedir={}\n", prefix.display())),
        );
    }
    env.workspace.write("home/.npmrc", settings)?;
    let command = env.bare_command().await?;
    Ok(HOPELESS_SCRIPTS.iter().fold(command, |command, (name, value)| command.env(name, *value)))
}

/// `.npmrc` could name another program as git.
async fn npm(env: &TestEnv<'_>, arguments: &str) -> Result<Command, EnvError> {
    Ok(env.command().await?.args(words(&format!("npm {arguments} --git=git"))))
}

#[async_trait]
impl Manager for Npm {
    fn ecosystem(&self) -> Ecosystem {
        Ecosystem::Npm
    }

    fn recognises(&self, path: &str) -> bool {
        ["package-lock.json", "npm-shrinkwrap.json"]
            .iter()
            .any(|name| paths::file_name(path).eq_ignore_ascii_case(name))
    }

    fn read(&self, files: &dyn Files, path: &str, text: &str) -> Result<Lockfile, String> {
        let manifest = files.text_or_empty(&paths::join(paths::parent(path), "package.json"));
        Ok(lock::Tree::parse(text, &manifest)?.lockfile(text))
    }

    async fn is_risky(&self, env: &TestEnv<'_>, upgrade: &Upgrade) -> Result<bool, EnvError> {
        let manifest = env.text_or_empty("package.json");
        let tree = lock::Tree::parse(&env.files.text_or_empty(env.project.name()), &manifest);
        tree.map_err(EnvError::Blocked)?
            .graph(&manifest)
            .graph
            .is_risky(&env.catalogue, upgrade)
            .await
    }

    /// Version 1 is npm 6's, which knows no overrides.
    fn can_override(&self, env: &TestEnv<'_>) -> bool {
        crate::pattern!(r#""lockfileVersion"\s*:\s*[2-9]"#)
            .is_match(&env.files.text_or_empty(env.project.name()))
    }

    async fn upgrade(
        &self,
        env: &TestEnv<'_>,
        upgrades: &[Upgrade],
        cut_off: &CutOff,
    ) -> Result<Edits, EnvError> {
        upgrade::upgrade(env, upgrades, cut_off).await
    }

    fn recipes(&self, env: &TestEnv<'_>) -> Vec<&'static str> {
        let strict = [
            "ci",
            "ci --legacy-peer-deps",
            "ci --ignore-scripts",
            "ci --legacy-peer-deps --ignore-scripts",
        ];
        if env.project.lockfiles.is_empty() {
            LOOSE_RECIPES.to_vec()
        } else {
            [&strict[..], &LOOSE_RECIPES].concat()
        }
    }

    async fn install(&self, env: &TestEnv<'_>, recipe: &str) -> Result<(), EnvError> {
        env.write_plain(env.project.lockfiles.iter().chain([&env.project.path("package.json")]))?;
        let mut flags = "--prefer-offline --include=dev".to_owned();
        // What no lockfile pins is locked and looked at first, and then installed as it was locked.
        if LOOSE_RECIPES.contains(&recipe) {
            flags += " --package-lock";
            let lock = recipe.replace("--no-save", "--package-lock-only --ignore-scripts --save");
            env.fetch(npm(env, &format!("{lock} {flags}")).await?).await?;
            let path = env.project.lockfiles.first().cloned();
            env.refuse_malicious_in(self, &path.unwrap_or(env.project.path("package-lock.json")))
                .await?;
        }
        env.fetch(npm(env, &format!("{recipe} {flags}")).await?).await.map(drop)
    }
}

#[async_trait]
impl Runtime for Npm {
    fn manifests(&self) -> &'static [&'static str] {
        &["package.json"]
    }

    fn source_extensions(&self) -> &'static [&'static str] {
        &["js", "cjs", "mjs", "jsx", "ts", "cts", "mts", "tsx", "vue", "svelte"]
    }

    fn declares_dependencies(&self, manifest: &str) -> bool {
        let manifest: Value = serde_json::from_str(manifest).unwrap_or_default();
        ["dependencies", "devDependencies"]
            .iter()
            .any(|key| manifest[key].as_object().is_some_and(|all| !all.is_empty()))
    }

    fn image<'a>(&self, settings: &'a DockerSettings) -> Option<&'a str> {
        settings.node_image.as_deref()
    }

    async fn toolchain(&self, settings: &Toolchains, place: Place) -> Result<Toolchain, EnvError> {
        registry::toolchain(&settings.node, place).await
    }

    async fn registry(&self, asked: &Toolchain, used: &Toolchain) -> Result<Registry, EnvError> {
        registry::registry(asked, used).await
    }

    async fn admit_downloads(&self, registry: &mut Registry) -> Result<(), EnvError> {
        registry::admit_downloads(registry).await
    }

    async fn releases(&self, registry: &Registry, name: &str) -> Result<Vec<Release>, EnvError> {
        registry::releases(registry, name).await
    }

    async fn command(&self, env: &TestEnv<'_>) -> Result<Command, EnvError> {
        let mut command = testing::watch_loads(env, npm_command(env).await?)?;
        command.path.insert(0, format!("{ROOT}/{}/node_modules/.bin", command.folder));
        match Client::of(env) {
            Some(client) => client.add_to(env, command).await,
            None => Ok(command),
        }
    }

    fn installed(&self, env: &TestEnv<'_>) -> Vec<(String, String)> {
        installed::packages(env)
    }

    fn loaded(&self, env: &TestEnv<'_>) -> Option<Vec<(String, String)>> {
        installed::loaded(env, &env.workspace.read_text(testing::LOADED)?)
    }

    fn test_commands(&self, env: &TestEnv<'_>) -> Vec<Vec<String>> {
        let (own, client) = (manifest(env), Client::of(env));
        if own["scripts"]["test"]
            .as_str()
            .is_some_and(|script| !script.contains("no test specified"))
        {
            return vec![vec![program(env).to_owned(), "test".to_owned()]];
        }
        let each_workspace = match client.map(|client| client.family) {
            Some(Family::Pnpm) if env.has(ranges::PNPM_WORKSPACE) => {
                "pnpm --recursive --no-bail --workspace-concurrency=1 --if-present run test"
            }
            _ if own["workspaces"].is_null() => return Vec::new(),
            Some(Family::Berry) => "yarn workspaces foreach --all run test",
            // Yarn 1 would stop at the first workspace that has no tests.
            _ => "npm test --workspaces --if-present",
        };
        vec![words(each_workspace)]
    }

    async fn run_tests(&self, env: &TestEnv<'_>, command: Command) -> Result<TestRun, EnvError> {
        testing::run(env, command).await
    }

    async fn linter(&self, env: &TestEnv<'_>) -> Result<Option<Vec<String>>, EnvError> {
        let program = program(env);
        let has_script = manifest(env)["scripts"]["lint"].is_string();
        Ok(has_script.then(|| words(&format!("{program} run --silent lint"))))
    }
}
