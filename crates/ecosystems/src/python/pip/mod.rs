//! Installing and upgrading requirements files.

mod edit;
mod install;
mod upgrade;

use async_trait::async_trait;
use nightmend_core::Edits;
use nightmend_packages::{CutOff, Upgrade};
use nightmend_testenv::{Manager, Result, TestEnv};

use super::requirements::Requirements;

pub(super) use upgrade::follow_lock;

#[async_trait]
impl Manager for Requirements {
    async fn is_risky(&self, env: &TestEnv<'_>, upgrade: &Upgrade) -> Result<bool> {
        upgrade::require_movable(env, upgrade).await.map(|()| upgrade.is_major())
    }

    async fn upgrade(
        &self,
        env: &TestEnv<'_>,
        upgrades: &[Upgrade],
        cut_off: &CutOff,
    ) -> Result<Edits> {
        upgrade::upgrade(env, upgrades, cut_off).await
    }

    fn installed_folders(&self, env: &TestEnv<'_>, _: &str) -> Vec<String> {
        if env.project.lockfiles.is_empty() { Vec::new() } else { super::environment::folders() }
    }

    fn floats(&self) -> bool {
        true
    }

    async fn todays_versions(&self, env: &TestEnv<'_>) -> Result<Vec<(String, String)>> {
        install::todays_versions(env).await
    }

    fn recipes(&self, env: &TestEnv<'_>) -> Vec<&'static str> {
        install::recipes(env)
    }

    async fn install(&self, env: &TestEnv<'_>, recipe: &str) -> Result<()> {
        install::install(env, recipe).await
    }
}
