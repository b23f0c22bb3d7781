//! Running commands in the sandbox, with the toolchain on their path.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::{MutexGuard, PoisonError};

use nightmend_core::metrics::process::Phase;
use nightmend_core::text::head_and_tail;
use nightmend_core::{Fault, paths};
use serde::{Deserialize, Serialize};

use nightmend_sandbox::{Cap, Command, Exit, Mount, Output, ROOT};

use crate::env::{Record, TestEnv};
use crate::error::{EnvError, Result};
use crate::plan::PLACEHOLDER;
use crate::results::{TestRun, without_colours};
use crate::toolbox::{Toolbox, downloads_in};

const LOG_EACH_END: usize = 10_000;

/// How compilers and the loader find what the operator has added.
const SEARCH_PATHS: [(&str, &str); 4] = [
    ("CPATH", "include"),
    ("LIBRARY_PATH", "lib"),
    ("LD_LIBRARY_PATH", "lib"),
    ("PKG_CONFIG_PATH", "lib/pkgconfig"),
];

#[derive(Serialize, Deserialize)]
pub struct Build {
    pub command: String,
    pub failure: Option<String>,
}

impl<'a> TestEnv<'a> {
    /// Runs the repository's linter with no network. `None` means that it has none.
    pub async fn lint(&self) -> Result<Option<Output>> {
        self.enter(Phase::Lint);
        let argv = match &self.plan.config.lint.command {
            Some(script) => Some(Command::default().shell(script).argv),
            None => self.runtime.linter(self).await?,
        };
        let Some(argv) = argv else { return Ok(None) };
        Ok(Some(self.run(self.project_command().await?.args(argv)).await?))
    }

    /// Builds the project with no network. `None` means that it has no build of its own.
    pub async fn build(&self) -> Result<Option<Build>> {
        let Some(argv) = self.runtime.build_command(self) else { return Ok(None) };
        self.enter(Phase::Build);
        let command = argv.join(" ");
        let output = self.run(self.project_command().await?.args(argv)).await?;
        let failure = (!output.succeeded()).then(|| self.toolbox.messages().complaint(&output));
        Ok(Some(Build { command, failure }))
    }

    /// Runs anyone's command at the repository's root, with the project's environment and no network.
    pub async fn shell(&self, argv: Vec<String>) -> Result<Output> {
        let command =
            Command { folder: Self::CHECKOUT.to_owned(), ..self.project_command().await? };
        Ok(self.run(command.args(argv)).await?)
    }

    /// Every command since the last call, with its output.
    pub fn take_log(&self) -> String {
        std::mem::take(&mut self.record().log)
    }

    /// The hosts that the proxy has refused.
    pub fn refused(&self) -> BTreeSet<String> {
        self.record().refused.clone()
    }

    /// Whether any command ran into a cap.
    pub fn breached(&self) -> bool {
        self.record().breached
    }

    /// Names what the commands from here on are for.
    pub(crate) fn enter(&self, phase: Phase) {
        self.record().phase = Some(phase);
    }

    pub(crate) fn record(&self) -> MutexGuard<'_, Record> {
        self.record.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// A command in the project's folder, with the toolchain on its path.
    pub async fn bare_command(&self) -> Result<Command> {
        let toolchain = self.toolchain().await?;
        let mut command = Command {
            folder: format!("{}/{}", Self::CHECKOUT, self.project.folder),
            mounts: toolchain.mounts.clone(),
            image: toolchain.place.image().cloned(),
            path: toolchain.path.clone(),
            ..Command::default()
        };
        let folders = &self.plan.additions.folders;
        if let Some(absent) = folders.iter().find(|folder| !folder.is_dir()) {
            return Err(EnvError::Blocked(format!(
                "{}, which `toolchains.repositories` names, is not a folder",
                absent.display()
            )));
        }
        let below = |name: &str| {
            Vec::from_iter(folders.iter().map(|folder| folder.join(name).display().to_string()))
        };
        command.mounts.extend(folders.iter().map(Mount::in_place));
        command.path.extend(below("bin"));
        for (variable, name) in SEARCH_PATHS.into_iter().filter(|_| !folders.is_empty()) {
            command = command.env(variable, below(name).join(":"));
        }
        Ok(command.env("NO_COLOR", "1"))
    }

    pub async fn command(&self) -> Result<Command> {
        self.runtime.command(self).await
    }

    /// With the variables that the repository sets for its tests.
    pub async fn project_command(&self) -> Result<Command> {
        self.command_with(&self.plan.config.test.env).await
    }

    pub async fn command_with(&self, env: &BTreeMap<String, String>) -> Result<Command> {
        let mut command = self.command().await?;
        let plain = |name: &str| {
            !name.is_empty() && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')
        };
        for name in &self.placeholders {
            command.env.entry(name.clone()).or_insert_with(|| PLACEHOLDER.to_owned());
        }
        command.env.extend(env.clone().into_iter().filter(|(name, _)| plain(name)));
        Ok(command)
    }

    pub async fn run(&self, command: Command) -> Result<Output, Fault> {
        let phase = match self.record().phase {
            Some(Phase::Install) if command.egress.is_none() => Phase::Build,
            phase => phase.unwrap_or(Phase::Resolve),
        };
        let command = Command { phase: Some(phase), ..command };
        let running = self.toolbox.sandbox.run(&self.workspace, &command);
        let mut output = match &self.watch {
            Some(watch) => tokio::select! {
                output = running => output?,
                never = watch.follow() => match never {},
            },
            None => running.await?,
        };
        output.text = without_colours(&output.text);
        if let Exit::Breach { cap: Cap::Time, description } = &mut output.exit
            && let Some(most) = command.most_seconds.filter(|most| output.seconds >= *most as f64)
        {
            *description =
                format!("time cap of {most} s, for tests that were far quicker on the base");
        }
        let mut record = self.record();
        let (line, text) =
            (command.argv.join(" "), head_and_tail(output.text.trim_end(), LOG_EACH_END));
        record.log +=
            &format!("$ {line}\n{text}\n[{} after {:.1} s]\n", output.exit, output.seconds);
        for host in &output.refused {
            record.log += &format!("[the proxy refused {host}]\n");
        }
        record.breached |= output.exit.breached().is_some();
        record.refused.extend(output.refused.iter().cloned());
        Ok(output)
    }

    /// Runs a command that may reach the registries and must succeed.
    pub async fn fetch(&self, command: Command) -> Result<Output> {
        let (registry, Toolbox { cache, settings, .. }) = (self.registry().await?, self.toolbox);
        let is_shared =
            self.record().phase == Some(Phase::Install) && self.runtime.shares_downloads();
        let checksums = || self.entries().flat_map(|entry| &entry.checksums).map(String::as_str);
        let egress = match is_shared
            .then(|| downloads_in(cache, settings).for_lockfile(checksums()))
            .flatten()
        {
            Some(downloads) => registry.egress_with(downloads)?,
            None => registry.egress.clone(),
        };
        match self.require_success(self.run(command.online(&egress)).await?) {
            Err(EnvError::Blocked(cause)) => {
                Err(EnvError::Blocked(self.runtime.explain(self, cause).await?))
            }
            outcome => outcome,
        }
    }

    pub fn require_success(&self, output: Output) -> Result<Output> {
        self.toolbox.messages().require_success(output)
    }

    /// A run with no tests in it yet.
    pub fn test_run(&self, output: &Output) -> TestRun {
        TestRun::new(output, self.toolbox.messages())
    }
}

pub fn words(line: &str) -> Vec<String> {
    line.split_whitespace().map(str::to_owned).collect()
}

/// A workspace's path as a command sees it.
pub fn inside(path: &str) -> String {
    format!("{ROOT}/{path}")
}

/// A folder in the cache, as a command sees it.
pub fn cache(name: &str) -> String {
    inside(&paths::join(TestEnv::CACHE, name))
}
