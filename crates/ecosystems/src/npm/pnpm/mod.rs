//! pnpm: `pnpm-lock.yaml`.

mod lock;
mod restyle;
pub(super) mod settings;
mod upgrade;

use async_trait::async_trait;
use nightmend_core::files::Edits;
use nightmend_core::paths;
use nightmend_packages::{CutOff, Format, Input, Lockfile, Notation, Outline, Upgrade, Version};
use nightmend_sandbox::{Command, ROOT};
use nightmend_testenv::{Manager, Result, TestEnv};

use super::client::{Client, Family, Setup};
use super::manifests::Manifests;
use super::ranges::Edited;
use super::relock::{self, Relocker, Round};
use super::resolution::Resolution;

pub(crate) struct Pnpm;

pub(super) const LOCKFILE: &str = "pnpm-lock.yaml";
const REMEDY: &str = "restore it, or run `pnpm install`";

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
    Client { family: Family::Pnpm, package, setup: &Pnpm }
}

#[async_trait]
impl Setup for Pnpm {
    async fn configure(&self, env: &TestEnv<'_>, _: Family, command: Command) -> Result<Command> {
        let mut command = command
            .env("npm_config_store_dir", format!("{ROOT}/{}/pnpm/store", TestEnv::CACHE))
            .env("npm_config_cache_dir", format!("{ROOT}/{}/pnpm/metadata", TestEnv::CACHE))
            .env("npm_config_manage_package_manager_versions", "false")
            .env("npm_config_package_manager_strict", "false")
            .env("npm_config_verify_deps_before_run", "false")
            .env("npm_config_strict_peer_dependencies", "false")
            .env("npm_config_engine_strict", "false");
        // The lockfile records these, and its author may have had them in no file of the project.
        let lock = env.files.text_or_empty(env.project.name());
        if let Some(settings) =
            Pnpm.outline(&lock).ok().as_ref().and_then(|outline| outline.root().get("settings"))
        {
            for (key, variable) in [
                ("autoInstallPeers", "npm_config_auto_install_peers"),
                ("excludeLinksFromLockfile", "npm_config_exclude_links_from_lockfile"),
            ] {
                command.env.extend(
                    settings.text(key).map(|value| (variable.to_owned(), value.to_owned())),
                );
            }
        }
        Ok(command)
    }
}

/// The documents before the project's own, which are pnpm 11's and no earlier release can read.
fn split_documents(lock: &str) -> (&str, &str) {
    let start = Pnpm.outline(lock).ok().and_then(|outline| {
        outline.documents().nth(1)?;
        Some(outline.root().children().next()?.span().start)
    });
    lock.split_at(start.unwrap_or(0))
}

impl Format for Pnpm {
    fn recognises(&self, path: &str) -> bool {
        paths::file_name(path).eq_ignore_ascii_case(LOCKFILE)
    }

    fn read(&self, &Input { files, path, text, .. }: &Input<'_>) -> Result<Lockfile, String> {
        relock::read(self, files, path, text, REMEDY)
    }
}

#[async_trait]
impl Manager for Pnpm {
    async fn is_risky(&self, env: &TestEnv<'_>, upgrade: &Upgrade) -> Result<bool> {
        relock::is_risky(self, env, upgrade).await
    }

    fn can_override(&self, _: &TestEnv<'_>) -> bool {
        true
    }

    async fn upgrade(
        &self,
        env: &TestEnv<'_>,
        upgrades: &[Upgrade],
        cut_off: &CutOff,
    ) -> Result<Edits> {
        relock::upgrade(self, env, upgrades, cut_off).await
    }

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
            env.refuse_malicious_in(self, path).await?;
        }
        let arguments = format!("install {recipe} --prefer-offline --prod=false");
        env.fetch(client(env).command(env, &arguments).await?).await.map(drop)
    }
}

#[async_trait]
impl Relocker for Pnpm {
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
