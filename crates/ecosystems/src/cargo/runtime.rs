//! Installing its projects and running their tests.

use async_trait::async_trait;
use nightmend_core::{Edits, paths};
use nightmend_packages::{CutOff, Minimum, Project, Upgrade};
use nightmend_sandbox::{Command, ROOT};
use nightmend_testenv::{EnvError, Manager, Result, Runtime, TestEnv, TestRun, words};

use super::{Cargo, cargo, lock, manifest, registry, testing, upgrade};

#[async_trait]
impl Manager for Cargo {
    async fn is_risky(&self, env: &TestEnv<'_>, upgrade: &Upgrade) -> Result<bool> {
        let lock = lock::Lock::parse(&env.files.text_or_empty(env.project.name()))
            .map_err(EnvError::Blocked)?;
        lock.graph(&manifest::declarations(env, &Edits::new()))
            .0
            .is_risky(&env.catalogue, upgrade)
            .await
    }

    async fn upgrade(
        &self,
        env: &TestEnv<'_>,
        upgrades: &[Upgrade],
        cut_off: &CutOff,
    ) -> Result<Edits> {
        upgrade::upgrade(env, upgrades, cut_off).await
    }

    fn recipes(&self, env: &TestEnv<'_>) -> Vec<&'static str> {
        if env.project.lockfiles.is_empty() {
            vec!["fetch"]
        } else {
            vec!["fetch --locked", "fetch"]
        }
    }

    async fn install(&self, env: &TestEnv<'_>, recipe: &str) -> Result<()> {
        env.write_plain(&env.project.lockfiles)?;
        env.fetch(cargo(env, recipe).await?).await?;
        // Fetching runs nothing, and building does.
        if !recipe.contains("--locked") {
            let locate =
                cargo(env, "locate-project --quiet --workspace --message-format plain").await?;
            let root = env.require_success(env.run(locate).await?)?.text;
            let root = root.trim().trim_start_matches(&format!("{ROOT}/{}/", TestEnv::CHECKOUT));
            env.refuse_malicious_in(self, &paths::join(paths::parent(root), "Cargo.lock")).await?;
        }
        // The checkout is newer than anything in the cache, so Cargo builds all of it afresh.
        let build = words("cargo test --workspace --frozen --no-run");
        let mut built = env.run(env.project_command().await?.args(build.clone())).await?;
        // Macros may read CI's variables. Those come second, since no service that they name is up.
        if let Some(way) = env.plan.ways.first().filter(|way| way.env != env.plan.config.test.env)
            && built.exit.code().is_some_and(|code| code != 0)
        {
            built = env.run(env.command_with(&way.env).await?.args(build)).await?;
        }
        env.require_success(built)?;
        // The crates that the tests compile. The lockfile also has other platforms' and features'.
        let tree = cargo(env, "tree --quiet --workspace --frozen --prefix none").await?;
        let tree = env.require_success(env.run(tree).await?)?.text;
        env.record_packages(tree.lines().filter_map(|line| {
            let (name, rest) = line.split_once(" v")?;
            Some((name, rest.split(' ').next()?))
        }))
    }

    fn holds_all_to_minimum(&self) -> bool {
        true
    }

    fn pins_within_line(&self) -> bool {
        true
    }
}

#[async_trait]
impl Runtime for Cargo {
    async fn command(&self, env: &TestEnv<'_>) -> Result<Command> {
        let cache = TestEnv::CACHE;
        let config =
            env.registry().await?.settings.get(registry::CONFIG).cloned().unwrap_or_default();
        env.workspace.write(&format!("{cache}/cargo/config.toml"), config)?;
        Ok(env
            .bare_command()
            .await?
            .env("CARGO_HOME", format!("{ROOT}/{cache}/cargo"))
            .env("CARGO_TARGET_DIR", format!("{ROOT}/{cache}/target"))
            .env("CARGO_INCREMENTAL", "0")
            .env("CARGO_PROFILE_DEV_DEBUG", "false")
            .env("CARGO_PROFILE_TEST_DEBUG", "false")
            .env("CARGO_RESOLVER_INCOMPATIBLE_RUST_VERSIONS", "fallback"))
    }

    /// What is compiled into the tests is as near to loaded as a crate gets.
    fn loaded(&self, env: &TestEnv<'_>) -> Option<Vec<(String, String)>> {
        Some(self.installed(env))
    }

    fn test_commands(&self, _: &TestEnv<'_>) -> Vec<Vec<String>> {
        vec![words("cargo test --workspace --frozen --no-fail-fast")]
    }

    async fn run_tests(&self, env: &TestEnv<'_>, command: Command) -> Result<TestRun> {
        let output = env.run(command).await?;
        let mut run = env.test_run(&output);
        testing::read_libtest(&mut run, &output.text);
        Ok(run)
    }

    fn serially(&self, command: Command) -> Command {
        command.env("RUST_TEST_THREADS", "1")
    }

    async fn linter(&self, env: &TestEnv<'_>) -> Result<Option<Vec<String>>> {
        let used = env.has("clippy.toml")
            || env.has(".clippy.toml")
            || env.text_or_empty("Cargo.toml").contains("lints.clippy")
            || env.ci_runs("cargo clippy");
        Ok(used.then(|| words("cargo clippy --quiet --workspace --frozen --message-format short")))
    }

    fn manager(&self, _: &Project) -> &'static dyn Manager {
        &Self
    }

    fn minimum(&self, env: &TestEnv<'_>) -> Option<Minimum> {
        let members = manifest::rust_versions(env).into_iter();
        let members = members.filter_map(|version| Minimum::stated(&version, "`rust-version`"));
        let pinned =
            || Minimum::stated(env.plan.versions.named.first()?.first()?, "its toolchain file");
        members.min_by(|one, other| one.version.cmp(&other.version)).or_else(pinned)
    }
}
