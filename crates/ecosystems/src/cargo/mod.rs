//! Rust: `Cargo.lock`.

mod development;
mod lock;
pub(crate) mod manifest;
mod registry;
mod testing;
mod upgrade;
pub(crate) mod vendor;

use async_trait::async_trait;
use nightmend_core::files::{Edits, Files};
use nightmend_core::package::Ecosystem;
use nightmend_core::paths;
use nightmend_core::settings::{DockerSettings, Toolchains};
use nightmend_sandbox::{Command, ROOT};

use crate::inquiry::Place;
use crate::lockfile::Lockfile;
use crate::results::TestRun;
use crate::site::require_success;
use crate::version::Version;
use crate::{
    Horizon, Manager, Registry, Release, Runtime, Site, Toolchain, Trouble, Upgrade, words,
};

pub(crate) use manifest::rust_versions;

pub(crate) struct Cargo;

/// The crates that the tests compile. The lockfile also has other platforms' and features'.
const BUILT: &str = "built.txt";

fn version(text: &str) -> Option<Version> {
    Version::parse(Ecosystem::Cargo, text)
}

pub(crate) fn admits(requirement: &str, version: &Version) -> bool {
    semver::VersionReq::parse(requirement)
        .ok()
        .zip(version.semver())
        .is_some_and(|(requirement, version)| requirement.matches(version))
}

async fn cargo(site: &Site<'_>, arguments: &str) -> Result<Command, Trouble> {
    Ok(site.command().await?.args(["cargo"]).args(words(arguments)))
}

#[async_trait]
impl Manager for Cargo {
    fn ecosystem(&self) -> Ecosystem {
        Ecosystem::Cargo
    }

    fn recognises(&self, path: &str) -> bool {
        paths::file_name(path).eq_ignore_ascii_case("Cargo.lock")
    }

    fn read(&self, files: &dyn Files, path: &str, text: &str) -> Result<Lockfile, String> {
        Ok(lock::Lock::parse(text)?.lockfile(text, &development::dev_only(files, path)))
    }

    async fn is_risky(&self, site: &Site<'_>, upgrade: &Upgrade) -> Result<bool, Trouble> {
        let lock = lock::Lock::parse(&site.files.text_or_empty(site.project.name()))
            .map_err(Trouble::Blocked)?;
        lock.graph(&manifest::declarations(site, &Edits::new()))
            .0
            .is_risky(&site.catalogue, upgrade)
            .await
    }

    async fn upgrade(
        &self,
        site: &Site<'_>,
        upgrades: &[Upgrade],
        horizon: &Horizon,
    ) -> Result<Edits, Trouble> {
        upgrade::upgrade(site, upgrades, horizon).await
    }

    fn recipes(&self, site: &Site<'_>) -> Vec<&'static str> {
        if site.project.lockfiles.is_empty() {
            vec!["fetch"]
        } else {
            vec!["fetch --locked", "fetch"]
        }
    }

    async fn install(&self, site: &Site<'_>, recipe: &str) -> Result<(), Trouble> {
        site.write_plain(&site.project.lockfiles)?;
        site.fetch(cargo(site, recipe).await?).await?;
        // Fetching runs nothing, and building does.
        if !recipe.contains("--locked") {
            let locate =
                cargo(site, "locate-project --quiet --workspace --message-format plain").await?;
            let root = require_success(site.run(locate).await?)?.text;
            let root = root.trim().trim_start_matches(&format!("{ROOT}/{}/", Site::CHECKOUT));
            site.refuse_malicious_in(self, &paths::join(paths::parent(root), "Cargo.lock")).await?;
        }
        // The checkout is newer than anything in the cache, so Cargo builds all of it afresh.
        let build = words("cargo test --workspace --frozen --no-run");
        let mut built = site.run(site.project_command().await?.args(build.clone())).await?;
        // Macros may read CI's variables. Those come second, since no service that they name is up.
        if let Some(way) = site.plan.ways.first().filter(|way| way.env != site.plan.config.test.env)
            && built.exit.code().is_some_and(|code| code != 0)
        {
            built = site.run(site.command_with(&way.env).await?.args(build)).await?;
        }
        require_success(built)?;
        let tree =
            site.run(cargo(site, "tree --quiet --workspace --frozen --prefix none").await?).await?;
        Ok(site.workspace.write(BUILT, require_success(tree)?.text)?)
    }
}

#[async_trait]
impl Runtime for Cargo {
    fn manifests(&self) -> &'static [&'static str] {
        &["Cargo.toml"]
    }

    fn source_extensions(&self) -> &'static [&'static str] {
        &["rs"]
    }

    fn declares_dependencies(&self, manifest: &str) -> bool {
        !manifest::declared_in("", manifest).is_empty()
    }

    fn image<'a>(&self, settings: &'a DockerSettings) -> Option<&'a str> {
        settings.cargo_image.as_deref()
    }

    async fn toolchain(&self, settings: &Toolchains, place: Place) -> Result<Toolchain, Trouble> {
        registry::toolchain(&settings.cargo, place).await
    }

    async fn registry(&self, asked: &Toolchain, _used: &Toolchain) -> Result<Registry, Trouble> {
        registry::registry(asked).await
    }

    async fn admit_downloads(&self, registry: &mut Registry) -> Result<(), Trouble> {
        registry::admit_downloads(registry).await
    }

    async fn releases(&self, registry: &Registry, name: &str) -> Result<Vec<Release>, Trouble> {
        registry::releases(registry, name).await
    }

    async fn command(&self, site: &Site<'_>) -> Result<Command, Trouble> {
        let cache = Site::CACHE;
        let config =
            site.registry().await?.settings.get(registry::CONFIG).cloned().unwrap_or_default();
        site.workspace.write(&format!("{cache}/cargo/config.toml"), config)?;
        Ok(site
            .bare_command()
            .await?
            .env("CARGO_HOME", format!("{ROOT}/{cache}/cargo"))
            .env("CARGO_TARGET_DIR", format!("{ROOT}/{cache}/target"))
            .env("CARGO_INCREMENTAL", "0")
            .env("CARGO_PROFILE_DEV_DEBUG", "false")
            .env("CARGO_PROFILE_TEST_DEBUG", "false")
            .env("CARGO_RESOLVER_INCOMPATIBLE_RUST_VERSIONS", "fallback"))
    }

    fn installed(&self, site: &Site<'_>) -> Vec<(String, String)> {
        let listed = site.workspace.read_text(BUILT).unwrap_or_default();
        let crates = listed.lines().filter_map(|line| {
            let (name, rest) = line.split_once(" v")?;
            Some((name.to_owned(), rest.split(' ').next()?.to_owned()))
        });
        crates.collect()
    }

    /// What is compiled into the tests is as near to loaded as a crate gets.
    fn loaded(&self, site: &Site<'_>) -> Option<Vec<(String, String)>> {
        Some(self.installed(site))
    }

    fn test_commands(&self, _: &Site<'_>) -> Vec<Vec<String>> {
        vec![words("cargo test --workspace --frozen --no-fail-fast")]
    }

    async fn run_tests(&self, site: &Site<'_>, command: Command) -> Result<TestRun, Trouble> {
        let output = site.run(command).await?;
        let mut run = TestRun::new(&output);
        testing::read_libtest(&mut run, &output.text);
        Ok(run)
    }

    async fn linter(&self, site: &Site<'_>) -> Result<Option<Vec<String>>, Trouble> {
        let used = site.has("clippy.toml")
            || site.has(".clippy.toml")
            || site.text_or_empty("Cargo.toml").contains("lints.clippy")
            || site.ci_runs("cargo clippy");
        Ok(used.then(|| words("cargo clippy --quiet --workspace --frozen --message-format short")))
    }
}
