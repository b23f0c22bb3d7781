//! Yarn 1, and Yarn 2 and later, which is called Berry.

mod berry;
mod classic;
mod entries;
mod lock;

use async_trait::async_trait;
use nightmend_packages::{Outline, Version};
use nightmend_testenv::{Result, TestEnv};

use super::client::{Client, Family};
use super::manifests::{Manifests, pairs};
use super::ranges::Edited;
use super::relock::{Relocked, Relocker, Round};
use super::resolution::Resolution;

struct Yarn;

pub(super) const LOCKFILE: &str = "yarn.lock";
pub(super) const YARN: Relocked =
    Relocked { lockfile: LOCKFILE, remedy: "restore it, or run `yarn install`", tool: &Yarn };

/// The release that writes the lockfile's own format.
pub(super) fn client(env: &TestEnv<'_>) -> Client {
    let lock = &env.files.text_or_empty(env.project.name());
    if !lock::is_berry(lock) {
        return Client { family: Family::YarnClassic, package: "yarn@1.22.22" };
    }
    let format =
        || lock::outline(lock).ok()?.root().get(lock::METADATA)?.text("version")?.parse().ok();
    let package = match format().unwrap_or(8u32) {
        ..=6 => "@yarnpkg/cli-dist@3.8.6",
        7 | 8 => "@yarnpkg/cli-dist@4.9.4",
        _ => "@yarnpkg/cli-dist@4.19.0",
    };
    Client { family: Family::Berry, package }
}

#[async_trait]
impl Relocker for Yarn {
    fn recipes(&self, env: &TestEnv<'_>) -> Vec<&'static str> {
        match lock::is_berry(&env.files.text_or_empty(env.project.name())) {
            true => vec!["--immutable", "--immutable --mode=skip-build", "--no-immutable"],
            false => {
                vec!["--frozen-lockfile", "--frozen-lockfile --ignore-scripts", "--pure-lockfile"]
            }
        }
    }

    async fn install(&self, env: &TestEnv<'_>, recipe: &str) -> Result<()> {
        Edited::default().write(env)?;
        let mut lock = env.original(env.project.name())?.unix();
        let mut arguments = format!("install {recipe}");
        if !lock::is_berry(&lock) {
            lock = classic::at_own_registries(&lock, env.registry().await?);
            arguments += " --non-interactive --no-progress --production=false";
        }
        env.write(env.project.name(), lock)?;
        if recipe == "--no-immutable" {
            env.fetch(client(env).command(env, "install --mode=update-lockfile").await?).await?;
            env.refuse_malicious_in(&YARN, env.project.name()).await?;
        } else if recipe == "--pure-lockfile" {
            // Yarn 1 cannot resolve without unpacking, but it can without running anything.
            env.fetch(client(env).command(env, &format!("{arguments} --ignore-scripts")).await?)
                .await?;
            env.refuse_malicious(env.installed()).await?;
        }
        env.fetch(client(env).command(env, &arguments).await?).await.map(drop)
    }

    fn outline<'a>(&self, lock: &'a str) -> Result<Outline<'a>, String> {
        lock::outline(lock)
    }

    fn resolve<'a>(
        &self,
        outline: &Outline<'a>,
        manifests: &'a Manifests,
    ) -> Result<Resolution<'a>, String> {
        lock::resolve(outline, manifests)
    }

    fn overrides<'a>(&self, _: &Outline<'a>, manifests: &'a Manifests) -> Vec<(&'a str, &'a str)> {
        pairs(&manifests.root()["resolutions"])
            .map(|(key, spec)| (key, lock::plain(spec)))
            .collect()
    }

    fn overrule(
        &self,
        env: &TestEnv<'_>,
        edited: &mut Edited,
        (parent, child, to): (&str, &str, &Version),
    ) -> Result<()> {
        // Yarn 1 reads a path from the project down, and Berry just the parent.
        let above =
            if lock::is_berry(&env.files.text_or_empty(env.project.name())) { "" } else { "**/" };
        edited.set(env, &["resolutions"], &format!("{above}{parent}/{child}"), &format!("^{to}"))
    }

    async fn make(&self, env: &TestEnv<'_>, lock: &str, round: &Round) -> Result<String> {
        match lock::is_berry(lock) {
            true => berry::make(env, lock, round).await,
            false => classic::make(env, lock, round).await,
        }
    }
}
