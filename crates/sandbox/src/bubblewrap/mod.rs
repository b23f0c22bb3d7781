//! The sandbox that needs no daemon.

mod view;

use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::sync::Arc;
use std::time::Instant;

use async_trait::async_trait;
use nightmend_config::SandboxSettings;
use nightmend_core::Fault;

use view::View;

use crate::cgroup::Cgroup;
use crate::environment::Shared;
use crate::helper::Step;
use crate::supervise::{DiskWatch, supervise};
use crate::workspace::Area;
use crate::{Cap, Command, Exit, Output, Sandbox, Unavailable, Workspace, outcome};

pub struct Bubblewrap {
    name: String,
    program: PathBuf,
    helper: PathBuf,
    settings: SandboxSettings,
    area: Arc<Area>,
}

impl Bubblewrap {
    /// Proves that a sandbox starts here. `helper` is a binary whose `main` calls
    /// [`crate::helper::run_if_asked`]; workspaces are made under `folder`.
    pub async fn probe(
        settings: &SandboxSettings,
        helper: &Path,
        folder: &Path,
    ) -> Result<Self, Unavailable> {
        let path = std::env::var_os("PATH").unwrap_or_default();
        let mut programs = std::env::split_paths(&path).map(|folder| folder.join("bwrap"));
        let program = programs
            .find(|program| program.is_absolute() && program.is_file())
            .ok_or(Unavailable::NotInstalled)?;
        let version = tokio::process::Command::new(&program).arg("--version").output().await;
        let version = version.map_err(|error| Unavailable::Broken(error.to_string()))?;
        let mut sandbox = Self {
            name: String::from_utf8_lossy(&version.stdout).trim().to_owned(),
            program,
            helper: helper.to_owned(),
            settings: settings.clone(),
            area: Area::create(folder)?,
        };
        let (workspace, trial) = (sandbox.workspace()?, Command::default().args(["true"]));
        let mut outcome = sandbox.run(&workspace, &trial).await;
        // Some machines let us make a cgroup, but not enter it.
        if outcome.is_err() && std::mem::take(&mut sandbox.settings.cgroups) {
            outcome = sandbox.run(&workspace, &trial).await;
        }
        match outcome {
            Ok(output) if output.succeeded() => Ok(sandbox),
            Ok(output) => Err(Unavailable::Broken(output.exit.to_string())),
            Err(fault) if fault.is_disk_full => Err(fault.into()),
            Err(fault) => Err(Unavailable::Broken(fault.message)),
        }
    }

    async fn execute(
        &self,
        workspace: &Workspace,
        command: &Command,
    ) -> std::io::Result<(Shared, Exit, Vec<u8>)> {
        let shared = Shared::create(workspace, command, &self.settings, view::USER)?;
        let view = View::new(
            workspace,
            command,
            &shared,
            &self.helper,
            &self.settings,
            self.area.owner.is_some(),
        );
        let cgroup = Cgroup::create(&self.settings);
        let (program, sources) = view.with_program(&self.program);
        let launch = Step::Launch {
            parent: std::process::id(),
            cgroups: cgroup.folders(),
            demote: self.area.owner.map(|uid| (uid, sources)),
        };
        let disk = DiskWatch::new(&workspace.path, &self.settings);
        let (reader, writer) = std::io::pipe()?;
        // The environment is cleared here, not by bubblewrap, whose own would show in /proc/1.
        let child = tokio::process::Command::new(&self.helper)
            .args(launch.arguments())
            .arg(program)
            .args(&view.arguments)
            .env_clear()
            .current_dir("/")
            .process_group(0)
            .stdin(Stdio::null())
            .stdout(writer.try_clone()?)
            .stderr(writer)
            .kill_on_drop(true)
            .spawn()?;
        let reader = tokio::net::unix::pipe::Receiver::from_owned_fd(reader.into())?;
        let (exit, bytes) =
            supervise(child, reader, &cgroup, disk, &command.caps(&self.settings)).await?;
        Ok((shared, exit, bytes))
    }
}

#[async_trait]
impl Sandbox for Bubblewrap {
    fn name(&self) -> &str {
        &self.name
    }

    fn hard_caps(&self) -> Vec<Cap> {
        [Cgroup::create(&self.settings).caps(), vec![Cap::Processes, Cap::Time, Cap::Output]]
            .concat()
    }

    fn workspace(&self) -> Result<Workspace, Fault> {
        self.area.workspace()
    }

    async fn run(&self, workspace: &Workspace, command: &Command) -> Result<Output, Fault> {
        let started = Instant::now();
        let ended = self.execute(workspace, command).await;
        let (shared, exit, bytes) = ended.map_err(|error| Fault::io("start a sandbox", &error))?;
        outcome::interpret(exit, &bytes, shared, started, workspace, &self.settings)
    }
}
