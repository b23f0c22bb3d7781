//! Installing its projects and running their tests.

use async_trait::async_trait;
use nightmend_core::Files;
use nightmend_packages::age_limit::AgeLimit;
use nightmend_packages::{Format, Minimum, Project};
use nightmend_sandbox::{Command, ROOT};
use nightmend_testenv::plan::Way;
use nightmend_testenv::{Manager, Result, Runtime, TestEnv, TestRun, words};

use super::bun::Bun;
use super::choice::{self, program};
use super::client::Family;
use super::package_lock::PackageLock;
use super::pnpm::PNPM;
use super::yarn::YARN;
use super::{Npm, age_limits, installed, manifest, npm_command, ranges, testing};

#[async_trait]
impl Runtime for Npm {
    async fn command(&self, env: &TestEnv<'_>) -> Result<Command> {
        let mut command = testing::watch_loads(env, npm_command(env).await?)?;
        command.path.insert(0, format!("{ROOT}/{}/node_modules/.bin", command.folder));
        match choice::client(env) {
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
        let (own, client) = (manifest(env), choice::client(env));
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

    async fn run_tests(&self, env: &TestEnv<'_>, command: Command) -> Result<TestRun> {
        testing::run(env, command).await
    }

    fn serially(&self, command: Command) -> Command {
        command.env("NIGHTMEND_SERIALLY", "1")
    }

    fn build_command(&self, env: &TestEnv<'_>) -> Option<Vec<String>> {
        let script = manifest(env)["scripts"]["build"].as_str()?.to_owned();
        (!script.contains("--watch")).then(|| words(&format!("{} run build", program(env))))
    }

    async fn linter(&self, env: &TestEnv<'_>) -> Result<Option<Vec<String>>> {
        let program = program(env);
        let has_script = manifest(env)["scripts"]["lint"].is_string();
        Ok(has_script.then(|| words(&format!("{program} run --silent lint"))))
    }

    fn manager(&self, project: &Project) -> &'static dyn Manager {
        match project.lockfiles.first() {
            Some(path) if PNPM.recognises(path) => &PNPM,
            Some(path) if YARN.recognises(path) => &YARN,
            Some(path) if Bun.recognises(path) => &Bun,
            _ => &PackageLock,
        }
    }

    fn watch_start(&self, env: &TestEnv<'_>, command: Command, way: &Way) -> Result<Command> {
        env.workspace.write("listening.cjs", include_str!("listening.cjs"))?;
        let own = way.env.get("NODE_OPTIONS").map_or("", String::as_str);
        Ok(command.env("NODE_OPTIONS", format!("--require {ROOT}/listening.cjs {own}")))
    }

    fn age_limits(&self, files: &dyn Files, project: &Project) -> Vec<AgeLimit> {
        age_limits::of_project(files, project)
    }

    fn minimum(&self, env: &TestEnv<'_>) -> Option<Minimum> {
        Minimum::stated(env.plan.versions.range.as_ref()?, "`engines`")
    }
}
