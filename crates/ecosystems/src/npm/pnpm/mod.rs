//! pnpm: `pnpm-lock.yaml`.

mod lock;
mod restyle;
pub(super) mod settings;
mod upgrade;

use async_trait::async_trait;
use nightmend_packages::{Notation, Outline, Version};
use nightmend_sandbox::Command;
use nightmend_testenv::{Result, TestEnv};

use super::client::{Client, Family};
use super::manifests::Manifests;
use super::ranges::Edited;
use super::relock::{Relocked, Relocker, Round};
use super::resolution::Resolution;

struct Pnpm;

pub(super) const LOCKFILE: &str = "pnpm-lock.yaml";
pub(super) const PNPM: Relocked =
    Relocked { lockfile: LOCKFILE, remedy: "restore it, or run `pnpm install`", tool: &Pnpm };

fn format(lock: &str) -> Option<u32> {
    lock::format(Pnpm.outline(lock).ok()?.root())
}

/// The release that writes the lockfile's own format. pnpm 9 and 10 share one, but hash differently.
pub(super) fn client(env: &TestEnv<'_>) -> Client {
    let (lock, manifest) = (&env.files.text_or_empty(env.project.name()), super::manifest(env));
    let wants_nine =
        manifest["packageManager"].as_str().is_some_and(|name| name.starts_with("pnpm@9."));
    let package = match format(lock) {
        Some(..=5) => "pnpm@7.33.7",
        Some(6) => "pnpm@8.15.9",
        _ if wants_nine => "pnpm@9.15.9",
        _ => "pnpm@10.34.10",
    };
    Client { family: Family::Pnpm, package }
}

/// The documents before the project's own, which are pnpm 11's and no earlier release can read.
fn split_documents(lock: &str) -> (&str, &str) {
    let start = Pnpm.outline(lock).ok().and_then(|outline| {
        outline.documents().nth(1)?;
        Some(outline.root().children().next()?.span().start)
    });
    lock.split_at(start.unwrap_or(0))
}

#[async_trait]
impl Relocker for Pnpm {
    fn recipes(&self, _: &TestEnv<'_>) -> Vec<&'static str> {
        vec!["--frozen-lockfile", "--frozen-lockfile --ignore-scripts", "--no-frozen-lockfile"]
    }

    async fn install(&self, env: &TestEnv<'_>, recipe: &str) -> Result<()> {
        settings::write(env, &Edited::default())?;
        let path = env.project.name();
        env.write(path, split_documents(&env.original(path)?.unix()).1)?;
        if recipe == "--no-frozen-lockfile" {
            let lock =
                format!("install {recipe} --lockfile-only --ignore-scripts --prefer-offline");
            env.fetch(client(env).command(env, &lock).await?).await?;
            env.refuse_malicious_in(&PNPM, path).await?;
        }
        let arguments = format!("install {recipe} --prefer-offline --prod=false");
        env.fetch(client(env).command(env, &arguments).await?).await.map(drop)
    }

    async fn rebuild(&self, env: &TestEnv<'_>) -> Result<Command> {
        client(env).command(env, "rebuild").await
    }

    fn outline<'a>(&self, lock: &'a str) -> Result<Outline<'a>, String> {
        Outline::parse(lock, Notation::Yaml)
    }

    fn resolve<'a>(
        &self,
        outline: &Outline<'a>,
        manifests: &'a Manifests,
    ) -> Result<Resolution<'a>, String> {
        let mut resolution = lock::resolve(outline)?;
        resolution.unlocked = lock::unlocked(outline.root(), manifests);
        Ok(resolution)
    }

    fn overrides<'a>(&self, outline: &Outline<'a>, _: &'a Manifests) -> Vec<(&'a str, &'a str)> {
        outline.root().under("overrides").map(|field| (field.key(), field.value())).collect()
    }

    fn overrule(
        &self,
        env: &TestEnv<'_>,
        edited: &mut Edited,
        (parent, child, to): (&str, &str, &Version),
    ) -> Result<()> {
        settings::overrule(env, edited, &format!("{parent}>{child}"), to)
    }

    async fn make(&self, env: &TestEnv<'_>, lock: &str, round: &Round) -> Result<String> {
        let (others, own) = split_documents(lock);
        Ok(others.to_owned() + &upgrade::make(env, own, round).await?)
    }
}
