//! The releases of Yarn and pnpm that nightmend installs for itself.

use async_trait::async_trait;
use nightmend_sandbox::{Command, Mount};
use nightmend_testenv::{Result, TestEnv, words};

use super::{admits, version};

const FOLDER: &str = "/opt/nightmend/node";

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Family {
    YarnClassic,
    Berry,
    Pnpm,
}

/// A package manager at a version that nightmend was tested with.
#[derive(Clone, Copy)]
pub(super) struct Client {
    pub family: Family,
    pub package: &'static str,
    pub setup: &'static dyn Setup,
}

#[async_trait]
pub(super) trait Setup: Sync {
    /// Points it at the registry and the cache.
    async fn configure(
        &self,
        env: &TestEnv<'_>,
        family: Family,
        command: Command,
    ) -> Result<Command>;
}

impl Client {
    pub fn program(self) -> &'static str {
        if self.family == Family::Pnpm { "pnpm" } else { "yarn" }
    }

    /// pnpm will not work in a project whose `engines` rules it out.
    async fn release(self, env: &TestEnv<'_>) -> Result<String> {
        let own = self.package.strip_prefix("pnpm@").and_then(version);
        let manifest = super::manifest(env);
        match manifest["engines"]["pnpm"]
            .as_str()
            .zip(own)
            .filter(|(range, own)| !admits(range, own))
        {
            Some((range, _)) => {
                let wanted = format!("{range} by `engines`");
                Ok(format!(
                    "pnpm@{}",
                    env.tool_release("pnpm", &|one| admits(range, one), &wanted).await?
                ))
            }
            None => Ok(self.package.to_owned()),
        }
    }

    /// With none of the repository's programs on its path.
    pub async fn command(self, env: &TestEnv<'_>, arguments: &str) -> Result<Command> {
        let command = self.add_to(env, super::npm_command(env).await?).await?;
        Ok(command.args([self.program()]).args(words(arguments)))
    }

    /// Installs it on first use, and puts it first on the command's path.
    pub async fn add_to(self, env: &TestEnv<'_>, command: Command) -> Result<Command> {
        let package = self.release(env).await?;
        let install = async {
            let index = &env.registry().await?.indexes[0];
            let arguments =
                format!("npm install --ignore-scripts --no-audit --prefix tool --registry {index}");
            Ok(env.bare_command().await?.args(words(&arguments)).args([&package]))
        };
        let kept = env.keep_tool(self.program(), &[&package], install).await?;
        let mut command = self.setup.configure(env, self.family, command).await?;
        command.mounts.push(Mount { source: kept, target: FOLDER.into() });
        command.path.insert(0, format!("{FOLDER}/node_modules/.bin"));
        Ok(command)
    }
}
