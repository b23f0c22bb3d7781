//! Python: requirements files, and the lockfiles of uv, Poetry, Pipenv, PDM and PEP 751.

mod environment;
mod exports;
mod index;
mod layout;
mod pdm;
mod pins;
pub(crate) mod pipenv;
mod poetry;
mod pylock;
pub(crate) mod pyproject;
pub(crate) mod requirement;
pub(crate) mod requirements;
mod resolve;
mod specifier;
mod testing;
mod tools;
mod uv;

use async_trait::async_trait;
use nightmend_config::settings::{DockerSettings, Toolchains};
use nightmend_core::package::Ecosystem;
use nightmend_sandbox::Command;

pub(crate) use environment::constrain;
pub(crate) use exports::lock_of as lock_of_export;
pub(crate) use layout::Layout;
pub(crate) use pdm::PDM;
pub(crate) use pins::pinned_in;
pub use pins::repinned;
pub(crate) use pipenv::PIPENV;
pub(crate) use poetry::Poetry;
pub(crate) use pylock::PYLOCK;
pub(crate) use requirements::{Requirements, compiled_for, is_primary};
pub(crate) use specifier::allows as admits;
pub use tools::python_program;
pub(crate) use uv::Uv;

use crate::inquiry::Place;
use crate::results::TestRun;
use crate::{EnvError, Registry, Release, Runtime, TestEnv, Toolchain};

pub(crate) struct Python;

fn normalise(name: &str) -> String {
    Ecosystem::PyPi.normalise(name)
}

fn version(text: &str) -> Option<crate::version::Version> {
    crate::version::Version::parse(Ecosystem::PyPi, text)
}

#[async_trait]
impl Runtime for Python {
    fn manifests(&self) -> &'static [&'static str] {
        &["pyproject.toml", "setup.py", "setup.cfg", "Pipfile"]
    }

    fn source_extensions(&self) -> &'static [&'static str] {
        &["py", "pyi", "in"]
    }

    fn declares_dependencies(&self, manifest: &str) -> bool {
        manifest.contains("install_requires")
            || manifest.contains("[packages]")
            || !pyproject::declared(manifest).is_empty()
    }

    fn image<'a>(&self, settings: &'a DockerSettings) -> Option<&'a str> {
        settings.python_image.as_deref()
    }

    async fn toolchain(&self, settings: &Toolchains, place: Place) -> Result<Toolchain, EnvError> {
        environment::toolchain(&settings.python, place).await
    }

    async fn registry(&self, asked: &Toolchain, _used: &Toolchain) -> Result<Registry, EnvError> {
        index::registry(asked).await
    }

    async fn admit_downloads(&self, registry: &mut Registry) -> Result<(), EnvError> {
        index::admit_downloads(registry).await
    }

    async fn releases(&self, registry: &Registry, name: &str) -> Result<Vec<Release>, EnvError> {
        index::releases(registry, name).await
    }

    async fn command(&self, env: &TestEnv<'_>) -> Result<Command, EnvError> {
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

    async fn run_tests(&self, env: &TestEnv<'_>, command: Command) -> Result<TestRun, EnvError> {
        testing::run(env, command).await
    }

    async fn linter(&self, env: &TestEnv<'_>) -> Result<Option<Vec<String>>, EnvError> {
        testing::linter(env).await
    }
}
