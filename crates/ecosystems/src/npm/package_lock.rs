//! npm itself, with `package-lock.json` in versions 1 to 3.

use async_trait::async_trait;
use nightmend_core::{Edits, paths};
use nightmend_packages::{CutOff, Format, Input, Lockfile, Upgrade, pattern};
use nightmend_testenv::{EnvError, Manager, Result, TestEnv};

use super::{layered, lock, npm, upgrade};

pub(super) struct PackageLock;

pub(super) const LOOSE_RECIPES: [&str; 2] =
    ["install --no-save", "install --no-save --legacy-peer-deps"];

impl Format for PackageLock {
    fn recognises(&self, path: &str) -> bool {
        ["package-lock.json", "npm-shrinkwrap.json"]
            .iter()
            .any(|name| paths::file_name(path).eq_ignore_ascii_case(name))
    }

    fn read(&self, &Input { files, path, text, .. }: &Input<'_>) -> Result<Lockfile, String> {
        let manifest = files.text_or_empty(&paths::join(paths::parent(path), "package.json"));
        Ok(lock::Tree::parse(text, &manifest)?.lockfile(text))
    }
}

#[async_trait]
impl Manager for PackageLock {
    async fn is_risky(&self, env: &TestEnv<'_>, upgrade: &Upgrade) -> Result<bool> {
        let manifest = env.text_or_empty("package.json");
        let tree = lock::Tree::parse(&env.files.text_or_empty(env.project.name()), &manifest);
        tree.map_err(EnvError::Blocked)?
            .graph(&manifest)
            .graph
            .is_risky(&env.catalogue, upgrade)
            .await
    }

    /// Version 1 is npm 6's, which knows no overrides.
    fn can_override(&self, env: &TestEnv<'_>) -> bool {
        pattern!(r#""lockfileVersion"\s*:\s*[2-9]"#)
            .is_match(&env.files.text_or_empty(env.project.name()))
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
        let strict = [
            "ci",
            "ci --legacy-peer-deps",
            "ci --ignore-scripts",
            "ci --legacy-peer-deps --ignore-scripts",
        ];
        if env.project.lockfiles.is_empty() {
            LOOSE_RECIPES.to_vec()
        } else {
            [&strict[..], &LOOSE_RECIPES].concat()
        }
    }

    fn installed_folders(&self, env: &TestEnv<'_>, recipe: &str) -> Vec<String> {
        if LOOSE_RECIPES.contains(&recipe) { Vec::new() } else { layered::folders(env) }
    }

    async fn install(&self, env: &TestEnv<'_>, recipe: &str) -> Result<()> {
        env.write_plain(env.project.lockfiles.iter().chain([&env.project.path("package.json")]))?;
        // With `--prefer-offline`, a kept list of releases would hide the later ones.
        let mut flags = "--include=dev".to_owned();
        if env.is_layered {
            // `ci` would empty the folder, but it alone refuses a lockfile that is out of step.
            let (folder, aside) = (layered::folder(env), "set-aside");
            env.workspace.rename(&folder, aside)?;
            env.fetch(npm(env, &format!("{recipe} {flags} --dry-run --ignore-scripts")).await?)
                .await?;
            env.workspace.rename(aside, &folder)?;

            let in_place = recipe.replacen("ci", "install --no-save --package-lock", 1);
            let install = async {
                env.fetch(npm(env, &format!("{in_place} {flags}")).await?).await.map(drop)
            };
            return layered::around(env, recipe, install, npm(env, "rebuild")).await;
        }
        // What no lockfile pins is locked and looked at first, and then installed as it was locked.
        if LOOSE_RECIPES.contains(&recipe) {
            flags += " --package-lock";
            let lock = recipe.replace("--no-save", "--package-lock-only --ignore-scripts --save");
            env.fetch(npm(env, &format!("{lock} {flags}")).await?).await?;
            let path = env.project.lockfiles.first().cloned();
            env.refuse_malicious_in(self, &path.unwrap_or(env.project.path("package-lock.json")))
                .await?;
        }
        env.fetch(npm(env, &format!("{recipe} {flags}")).await?).await.map(drop)
    }
}
