//! The sandbox for machines that have a Docker engine: one hardened container a command.

mod container;
mod host_paths;
mod portable;
mod reaper;

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Instant;

use async_trait::async_trait;
use bollard::errors::Error as DockerError;
use bollard::models::{
    ContainerCreateBody, HostConfig, HostConfigLogConfig, Mount, MountType, ResourcesUlimits,
};
use nightmend_config::{DockerSettings, MB, SandboxSettings};
use nightmend_core::Fault;
use nightmend_core::text::root_cause;
use tokio::task::JoinHandle;

use host_paths::HostPaths;
use portable::PortableHelper;

use crate::environment::{ETC_FILES, SHARED, SYSTEM_PATH, Shared, command_line};
use crate::helper::{ResourceLimits, Step};
use crate::workspace::Area;
use crate::{Cap, Command, Image, Output, ROOT, Sandbox, Unavailable, Workspace, outcome};

const DEFAULT_SOCKET: &str = "unix:///var/run/docker.sock";

pub struct Docker {
    name: String,
    client: bollard::Docker,
    default_image: String,
    settings: SandboxSettings,
    hard_caps: Vec<Cap>,
    /// How many the engine's machine has; it refuses to promise more.
    cpus: u64,
    paths: HostPaths,
    helper: PortableHelper,
    reaper: JoinHandle<()>,
    area: Arc<Area>,
}

impl Docker {
    /// Proves that a sandbox starts here. `helper` is a binary whose `main` calls
    /// [`crate::helper::run_if_asked`]; workspaces are made under `folder`.
    pub async fn probe(
        settings: &SandboxSettings,
        docker: &DockerSettings,
        helper: &Path,
        folder: &Path,
    ) -> Result<Self, Unavailable> {
        let socket = docker
            .host
            .clone()
            .or(std::env::var("DOCKER_HOST").ok().filter(|host| !host.is_empty()));
        let socket = socket.unwrap_or(DEFAULT_SOCKET.to_owned());
        if !socket.starts_with("unix://") {
            let cause = "the engine must be on this machine, so `docker.host` or DOCKER_HOST must start with unix://";
            return Err(Unavailable::Docker(cause.to_owned()));
        }
        let unreachable = |error: DockerError| {
            Unavailable::Docker(format!(
                "no engine answers at {socket} ({}); start one, or set `docker.host`",
                root_cause(&error)
            ))
        };
        let client = bollard::Docker::connect_with_unix(&socket, 120, bollard::API_DEFAULT_VERSION)
            .map_err(unreachable)?;
        let client = client.negotiate_version().await.map_err(unreachable)?;
        let engine = client.info().await.map_err(unreachable)?;
        let enforced = [
            (Cap::Memory, engine.memory_limit),
            (Cap::Processes, engine.pids_limit),
            (Cap::Cpu, engine.cpu_cfs_quota),
        ];
        if let Some((cap, _)) = enforced[..2].iter().find(|(_, enforced)| *enforced != Some(true)) {
            return Err(Unavailable::Docker(format!(
                "the engine cannot enforce the {}; give it cgroups",
                cap.describe(settings)
            )));
        }
        let enforced = enforced.into_iter().filter_map(|(cap, enforced)| enforced?.then_some(cap));
        let area = Area::create(folder)?;
        reaper::reap(&client, &area).await;
        let sandbox = Self {
            name: format!("Docker {}", engine.server_version.unwrap_or_default()),
            default_image: docker.image.clone(),
            settings: settings.clone(),
            hard_caps: enforced.chain([Cap::Time, Cap::Output]).collect(),
            cpus: engine.ncpu.unwrap_or(1).unsigned_abs(),
            paths: HostPaths::discover(&client).await,
            helper: PortableHelper::copy(helper, &area.path)
                .await
                .map_err(|error| Fault::io("copy nightmend for the sandbox", &error))?,
            reaper: tokio::spawn(reaper::keep_reaping(client.clone(), Arc::downgrade(&area))),
            client,
            area,
        };
        sandbox.try_out().await.map_err(|fault| {
            if fault.is_disk_full { fault.into() } else { Unavailable::Docker(fault.message) }
        })?;
        Ok(sandbox)
    }

    async fn try_out(&self) -> Result<(), Fault> {
        let workspace = self.workspace()?;
        let output = self.run(&workspace, &Command::default().shell("echo > proof")).await?;
        match workspace.read("proof") {
            Some(_) => Ok(()),
            None => Err(Fault::new(format!(
                "a container cannot write to its workspace ({}); rootless and user-remapped engines are not supported",
                nightmend_core::text::one_line(&output.text, 200)
            ))),
        }
    }

    async fn inspect(&self, name: &str) -> Result<Image, Fault> {
        let image = self.client.inspect_image(name).await.map_err(|error| match error {
            DockerError::DockerResponseServerError { status_code: 404, .. } => Fault::new(format!(
                "the engine has no image `{name}`; pull it, or build images/sandbox.Dockerfile under that name"
            )),
            other => container::fault(other),
        })?;
        let variables = image.config.and_then(|config| config.env).unwrap_or_default();
        let path = variables.iter().find_map(|variable| variable.strip_prefix("PATH="));
        Ok(Image { id: image.id.unwrap_or_default(), path: path.unwrap_or(SYSTEM_PATH).to_owned() })
    }

    fn user(&self) -> (u32, u32) {
        let own = (nix::unistd::geteuid().as_raw(), nix::unistd::getegid().as_raw());
        self.area.owner.map_or(own, |uid| (uid, uid))
    }

    fn mounts(
        &self,
        workspace: &Workspace,
        command: &Command,
        shared: &Shared,
    ) -> Result<Vec<Mount>, Fault> {
        let mut mounts: Vec<(PathBuf, PathBuf, bool)> = vec![
            (workspace.root(), ROOT.into(), false),
            (workspace.temporary(), "/tmp".into(), false),
            (shared.folder().into(), SHARED.into(), true),
            (self.helper.folder.clone(), portable::PLACE.into(), true),
        ];
        mounts.extend(
            ETC_FILES.map(|name| (shared.folder().join(name), Path::new("/etc").join(name), true)),
        );
        mounts.extend(
            command.mounts.iter().map(|mount| (mount.source.clone(), mount.target.clone(), true)),
        );
        let bind = |(source, target, read_only): (PathBuf, PathBuf, bool)| {
            Ok(Mount {
                typ: Some(MountType::BIND),
                source: Some(self.paths.translate(&source)?.display().to_string()),
                target: Some(target.display().to_string()),
                read_only: Some(read_only),
                ..Mount::default()
            })
        };
        mounts.into_iter().map(bind).collect()
    }

    async fn describe(
        &self,
        workspace: &Workspace,
        command: &Command,
        shared: &Shared,
    ) -> Result<ContainerCreateBody, Fault> {
        let image = match &command.image {
            Some(image) => image.clone(),
            None => self.inspect(&self.default_image).await?,
        };
        let (settings, (uid, gid)) = (&self.settings, self.user());
        let signed = |number: u64| Some(i64::try_from(number).unwrap_or(i64::MAX));
        // The cgroup counts processes. The rlimit would count all of this uid's, in every container.
        let limits = ResourceLimits { processes: u64::MAX, ..ResourceLimits::new(settings) };
        let step = Step::Contain {
            limits,
            proxy: shared.socket(),
            folder: format!("{ROOT}/{}", command.folder).into(),
        };
        let host = HostConfig {
            mounts: Some(self.mounts(workspace, command, shared)?),
            network_mode: Some("none".to_owned()),
            readonly_rootfs: Some(true),
            cap_drop: Some(vec!["ALL".to_owned()]),
            security_opt: Some(vec!["no-new-privileges".to_owned()]),
            init: Some(false),
            memory: signed(settings.memory_mb.saturating_mul(MB)),
            memory_swap: signed(settings.memory_mb.saturating_mul(MB)),
            pids_limit: signed(settings.processes),
            nano_cpus: signed(settings.cpus.clamp(1, self.cpus) * 1_000_000_000)
                .filter(|_| self.hard_caps.contains(&Cap::Cpu)),
            ulimits: Some(vec![ResourcesUlimits {
                name: Some("core".to_owned()),
                soft: Some(0),
                hard: Some(0),
            }]),
            // The output comes through the attachment, and need not fill the engine's disk too.
            log_config: Some(HostConfigLogConfig { typ: Some("none".to_owned()), config: None }),
            ..HostConfig::default()
        };
        Ok(ContainerCreateBody {
            entrypoint: Some([self.helper.invocation.clone(), step.arguments().into()].concat()),
            cmd: Some(command_line(command, &image.path)),
            image: Some(image.id),
            user: Some(format!("{uid}:{gid}")),
            hostname: Some("sandbox".to_owned()),
            working_dir: Some("/".to_owned()),
            labels: Some(reaper::labels(&self.area, settings)),
            healthcheck: Some(bollard::models::HealthConfig {
                test: Some(vec!["NONE".to_owned()]),
                ..Default::default()
            }),
            // Standard input is a lifeline: it closes when this process dies, and the container then ends.
            attach_stdin: Some(true),
            open_stdin: Some(true),
            stdin_once: Some(true),
            host_config: Some(host),
            ..ContainerCreateBody::default()
        })
    }
}

impl Drop for Docker {
    fn drop(&mut self) {
        self.reaper.abort();
    }
}

#[async_trait]
impl Sandbox for Docker {
    fn name(&self) -> &str {
        &self.name
    }

    fn hard_caps(&self) -> Vec<Cap> {
        self.hard_caps.clone()
    }

    fn workspace(&self) -> Result<Workspace, Fault> {
        self.area.workspace()
    }

    async fn image(&self, name: Option<&str>) -> Result<Option<Image>, Fault> {
        self.inspect(name.unwrap_or(&self.default_image)).await.map(Some)
    }

    async fn run(&self, workspace: &Workspace, command: &Command) -> Result<Output, Fault> {
        let started = Instant::now();
        let shared = Shared::create(workspace, command, &self.settings, self.user());
        let shared = shared.map_err(|error| Fault::io("start a sandbox", &error))?;
        let description = self.describe(workspace, command, &shared).await?;
        let (exit, bytes) = container::run(
            &self.client,
            description,
            &workspace.path,
            &command.caps(&self.settings),
        )
        .await?;
        outcome::interpret(exit, &bytes, shared, started, workspace, &self.settings)
    }
}
