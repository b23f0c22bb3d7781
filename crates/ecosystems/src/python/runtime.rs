//! Installing its projects and running their tests.

use async_trait::async_trait;
use nightmend_core::{Fault, Files};
use nightmend_packages::age_limit::AgeLimit;
use nightmend_packages::{Format, Minimum, Project};
use nightmend_sandbox::Command;
use nightmend_testenv::{ByHand, Manager, Result, Runtime, TestEnv, TestRun};

use super::poetry::Poetry;
use super::requirements::{self, Requirements};
use super::uv::Uv;
use super::{PyPi, age_limits, constraints, environment, testing};

#[async_trait]
impl Runtime for PyPi {
    async fn command(&self, env: &TestEnv<'_>) -> Result<Command> {
        environment::command(env).await
    }

    fn installed(&self, env: &TestEnv<'_>) -> Vec<(String, String)> {
        environment::installed(env)
    }

    fn loaded(&self, env: &TestEnv<'_>) -> Option<Vec<(String, String)>> {
        testing::loaded(env)
    }

    fn test_commands(&self, env: &TestEnv<'_>) -> Vec<Vec<String>> {
        testing::commands(env)
    }

    async fn run_tests(&self, env: &TestEnv<'_>, command: Command) -> Result<TestRun> {
        testing::run(env, command).await
    }

    fn serially(&self, command: Command) -> Command {
        command.env("PYTEST_XDIST_AUTO_NUM_WORKERS", "1").env("DJANGO_TEST_PROCESSES", "1")
    }

    async fn linter(&self, env: &TestEnv<'_>) -> Result<Option<Vec<String>>> {
        testing::linter(env).await
    }

    fn manager(&self, project: &Project) -> &'static dyn Manager {
        match project.lockfiles.first() {
            Some(path) if Uv.recognises(path) => &Uv,
            Some(path) if Poetry.recognises(path) => &Poetry,
            _ if project.can_upgrade() => &Requirements,
            _ => &ByHand,
        }
    }

    async fn setup_command(&self, env: &TestEnv<'_>) -> Result<Command> {
        Ok(environment::constrain(env, env.project_command().await?).await?)
    }

    async fn explain(&self, env: &TestEnv<'_>, complaint: String) -> Result<String, Fault> {
        constraints::explain(env, complaint).await
    }

    fn age_limits(&self, files: &dyn Files, project: &Project) -> Vec<AgeLimit> {
        age_limits::of_project(files, project)
    }

    fn minimum(&self, env: &TestEnv<'_>) -> Option<Minimum> {
        let name = env.project.name();
        let compiled = requirements::compiled_for(name, &env.files.text_or_empty(name));
        let stated = || Minimum::stated(env.plan.versions.range.as_ref()?, "its manifest");
        compiled.and_then(|python| Minimum::stated(&python, name)).or_else(stated)
    }
}
