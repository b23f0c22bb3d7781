//! Installing its projects and running their tests.

use async_trait::async_trait;
use nightmend_core::Edits;
use nightmend_packages::{CutOff, Project, Upgrade, pattern};
use nightmend_sandbox::Command;
use nightmend_testenv::plan::{Conventions, Repo, TestCommand};
use nightmend_testenv::{Manager, Result, Runtime, TestEnv, TestRun, cache, words};

use super::{Go, MODULE, SUMS, testing, upgrade, vendor};

/// The modules that the tests compile. `go.mod` also has other platforms' and tools'.
const BUILT: &str = "built.txt";
const MODULE_OF_PACKAGE: &str =
    "{{with .Module}}{{with or .Replace .}}{{.Path}} {{.Version}}{{end}}{{end}}";

#[async_trait]
impl Manager for Go {
    async fn upgrade(&self, env: &TestEnv<'_>, upgrades: &[Upgrade], _: &CutOff) -> Result<Edits> {
        upgrade::upgrade(env, upgrades).await
    }

    fn recipes(&self, env: &TestEnv<'_>) -> Vec<&'static str> {
        if vendor::is_used(env) { vec!["-mod=vendor"] } else { vec!["-mod=readonly", "-mod=mod"] }
    }

    async fn install(&self, env: &TestEnv<'_>, recipe: &str) -> Result<()> {
        env.write_plain(&[MODULE, SUMS].map(|name| env.project.path(name)))?;
        if vendor::is_used(env) {
            vendor::require_unaltered(env).await?;
        }
        let list = env.project_command().await?.args(words("go list -deps -test"));
        env.fetch(list.clone().args([recipe, "./..."])).await?;
        // `-export` compiles too, so that candidates inherit a warm cache even if the base's
        // results are already known. What does not compile is for the test run to report.
        env.run(list.clone().args(words("-e -export ./..."))).await?;
        let listed = env.run(list.args(["-f", MODULE_OF_PACKAGE, "./..."])).await?;
        Ok(env.workspace.write(BUILT, env.require_success(listed)?.text)?)
    }
}

#[async_trait]
impl Runtime for Go {
    async fn command(&self, env: &TestEnv<'_>) -> Result<Command> {
        let mut command = env.bare_command().await?;
        command.env.extend(env.registry().await?.settings.clone());
        Ok(command
            .env("GOMODCACHE", cache("go/modules"))
            .env("GOCACHE", cache("go/build"))
            // The workspace must be deletable, and nobody will debug the tests.
            .env("GOFLAGS", "-modcacherw -gcflags=all=-dwarf=false")
            .env("GOTOOLCHAIN", "local")
            // A `go.work` would test other versions than this module's own.
            .env("GOWORK", "off"))
    }

    fn installed(&self, env: &TestEnv<'_>) -> Vec<(String, String)> {
        let listed = env.workspace.read_text(BUILT).unwrap_or_default();
        let modules = listed.lines().filter_map(|line| line.split_once(" v"));
        modules.map(|(name, version)| (name.to_owned(), version.to_owned())).collect()
    }

    /// It lists only the modules that the tests are compiled from.
    fn loaded(&self, env: &TestEnv<'_>) -> Option<Vec<(String, String)>> {
        Some(self.installed(env))
    }

    /// A newer Go's `vet` would fail old code that nobody has changed.
    fn test_commands(&self, env: &TestEnv<'_>) -> Vec<Vec<String>> {
        let has_tests = env.own_paths().any(|path| path.ends_with("_test.go"));
        Vec::from_iter(has_tests.then(|| words("go test -json -count=1 -vet=off ./...")))
    }

    async fn run_tests(&self, env: &TestEnv<'_>, command: Command) -> Result<TestRun> {
        Ok(testing::read(env.run(command).await?, env.toolbox.messages()))
    }

    fn serially(&self, command: Command) -> Command {
        command.env("GOMAXPROCS", "1")
    }

    async fn linter(&self, env: &TestEnv<'_>) -> Result<Option<Vec<String>>> {
        Ok(env.ci_runs("go vet").then(|| words("go vet ./...")))
    }

    fn manager(&self, _: &Project) -> &'static dyn Manager {
        &Self
    }
}

impl Conventions for Go {
    fn test_command(&self, _: &Repo<'_>, command: &str) -> Option<TestCommand> {
        pattern!(r"^go\b.*\btest\b").is_match(command).then_some(TestCommand::Usual)
    }

    fn reserves(&self, variable: &str) -> bool {
        ["GOFLAGS", "GOPROXY", "GOPATH", "GOTOOLCHAIN"].contains(&variable)
    }
}
