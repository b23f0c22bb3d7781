//! The steps that nightmend's own binary performs for a sandbox: one just outside it, before
//! bubblewrap starts, and one inside, as the parent of the command.

use std::ffi::OsString;
use std::fs;
use std::io::{self, Write};
use std::os::fd::AsRawFd;
use std::os::unix::fs::{OpenOptionsExt, PermissionsExt};
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::path::PathBuf;

use nightmend_config::{MB, SandboxSettings};
use nix::mount::{MsFlags, mount};
use nix::sched::{CloneFlags, CpuSet, sched_getaffinity, sched_setaffinity, unshare};
use nix::sys::resource::{Resource, getrlimit, setrlimit};
use nix::unistd::{self, Gid, Pid, Uid};
use serde::{Deserialize, Serialize};

use crate::forwarder::listen_for_proxy;
use crate::outcome::READY;

const ARGUMENT: &str = "--sandbox-helper";
const STAGE: &str = "/tmp";
/// Lets the watchdog see the process cap being passed before the hard limit hides it.
const PROCESS_SLACK: u64 = 16;

#[derive(Serialize, Deserialize)]
pub(crate) enum Step {
    Launch {
        parent: u32,
        cgroups: Vec<PathBuf>,
        /// Bubblewrap started by root stays root on the host, whatever uid it shows inside.
        /// So root first shows these paths where an unused uid can reach them, then becomes it.
        demote: Option<(u32, Vec<PathBuf>)>,
    },
    Init {
        limits: ResourceLimits,
        proxy: Option<PathBuf>,
    },
    /// The same within a container, which has no first process but this.
    Contain {
        limits: ResourceLimits,
        proxy: Option<PathBuf>,
        folder: PathBuf,
    },
}

#[derive(Serialize, Deserialize)]
pub(crate) struct ResourceLimits {
    pub processes: u64,
    pub file_bytes: u64,
    pub cpus: u64,
    /// Spreads sandboxes over the CPUs.
    pub seed: usize,
}

impl ResourceLimits {
    pub fn new(settings: &SandboxSettings) -> Self {
        Self {
            processes: settings.processes + PROCESS_SLACK,
            file_bytes: (settings.disk_mb + 1) * MB,
            cpus: settings.cpus,
            seed: usize::from(uuid::Uuid::new_v4().as_bytes()[0]),
        }
    }
}

impl Step {
    /// The arguments that select this step. The command to run follows them.
    pub fn arguments(&self) -> [String; 2] {
        [ARGUMENT.into(), serde_json::to_string(self).unwrap_or_default()]
    }
}

/// Where the launcher shows the source numbered `index`.
pub(crate) fn staged(index: usize) -> PathBuf {
    PathBuf::from(format!("{STAGE}/{index}"))
}

/// Call first in `main`. It does not return if this process was started as a helper.
pub fn run_if_asked() {
    let arguments: Vec<OsString> = std::env::args_os().skip(1).collect();
    let [flag, step, program, rest @ ..] = arguments.as_slice() else { return };
    if flag != ARGUMENT {
        return;
    }
    let mut command = std::process::Command::new(program);
    command.args(rest);
    let outcome = match serde_json::from_slice(step.as_encoded_bytes()) {
        Ok(Step::Launch { parent, cgroups, demote }) => {
            prepare_launch(parent, &cgroups, demote).and_then(|()| Err(command.exec()))
        }
        Ok(Step::Init { limits, proxy }) => {
            restrain(limits).and_then(|()| run_command(command, proxy))
        }
        Ok(Step::Contain { limits, proxy, folder }) => {
            restrain(limits).and_then(|()| crate::container_init::run(command, &folder, proxy))
        }
        Err(error) => Err(error.into()),
    };
    std::process::exit(outcome.unwrap_or_else(|error| {
        eprintln!("{}: {error}", program.display());
        127
    }));
}

fn prepare_launch(
    parent: u32,
    cgroups: &[PathBuf],
    demote: Option<(u32, Vec<PathBuf>)>,
) -> io::Result<()> {
    for cgroup in cgroups {
        fs::write(cgroup.join("cgroup.procs"), std::process::id().to_string())?;
    }
    if let Some((uid, sources)) = demote {
        stage(&sources)?;
        unistd::setgroups(&[])?;
        unistd::setgid(Gid::from_raw(uid))?;
        unistd::setuid(Uid::from_raw(uid))?;
    }
    nix::sys::prctl::set_pdeathsig(nix::sys::signal::SIGKILL)?;
    if unistd::getppid().as_raw() as u32 != parent {
        return Err(io::Error::other("nightmend has gone"));
    }
    Ok(())
}

fn stage(sources: &[PathBuf]) -> io::Result<()> {
    const NONE: Option<&str> = None;
    unshare(CloneFlags::CLONE_NEWNS)?;
    mount(NONE, "/", NONE, MsFlags::MS_REC | MsFlags::MS_PRIVATE, NONE)?;
    // Opened first, because some of them may lie under the folder about to be covered.
    let open = |source| fs::File::options().read(true).custom_flags(nix::libc::O_PATH).open(source);
    let sources: Vec<fs::File> = sources.iter().map(open).collect::<io::Result<_>>()?;
    mount(Some("tmpfs"), STAGE, Some("tmpfs"), MsFlags::empty(), NONE)?;
    fs::set_permissions(STAGE, PermissionsExt::from_mode(0o755))?;
    for (index, source) in sources.iter().enumerate() {
        let place = staged(index);
        if source.metadata()?.is_dir() {
            fs::create_dir(&place)?
        } else {
            fs::write(&place, "")?
        }
        let descriptor = format!("/proc/self/fd/{}", source.as_raw_fd());
        mount(Some(descriptor.as_str()), &place, NONE, MsFlags::MS_BIND | MsFlags::MS_REC, NONE)?;
    }
    Ok(())
}

fn restrain(
    ResourceLimits { processes, file_bytes, cpus, seed }: ResourceLimits,
) -> io::Result<()> {
    for (resource, limit) in [
        (Resource::RLIMIT_NPROC, processes),
        (Resource::RLIMIT_FSIZE, file_bytes),
        (Resource::RLIMIT_CORE, 0),
    ] {
        let limit = limit.min(getrlimit(resource)?.1);
        setrlimit(resource, limit, limit)?;
    }
    nix::sys::stat::umask(nix::sys::stat::Mode::from_bits_truncate(0o022));
    // Tools size their thread pools by the CPUs that they see.
    let allowed = sched_getaffinity(Pid::from_raw(0))?;
    let usable: Vec<usize> =
        (0..CpuSet::count()).filter(|cpu| allowed.is_set(*cpu) == Ok(true)).collect();
    let mut chosen = CpuSet::new();
    for cpu in usable.iter().cycle().skip(seed).take(usable.len().min(cpus.max(1) as usize)) {
        chosen.set(*cpu)?;
    }
    Ok(sched_setaffinity(Pid::from_raw(0), &chosen)?)
}

fn run_command(command: std::process::Command, proxy: Option<PathBuf>) -> io::Result<i32> {
    tokio::runtime::Builder::new_current_thread().enable_io().build()?.block_on(async {
        listen_for_proxy(proxy).await?;
        io::stdout().write_all(READY)?;
        io::stdout().flush()?;
        let status = tokio::process::Command::from(command).status().await?;
        Ok(status.code().unwrap_or(128 + status.signal().unwrap_or(0)))
    })
}
