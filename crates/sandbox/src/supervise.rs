//! Watches a running sandbox: collects its output, and kills it at the first breach of a cap.

use std::os::unix::process::ExitStatusExt;
use std::path::Path;
use std::time::{Duration, Instant};

use nightmend_cache::bytes_below;
use nightmend_config::{MB, SandboxSettings};
use tokio::io::{AsyncRead, AsyncReadExt};
use tokio::process::Child;

use crate::cgroup::Cgroup;
use crate::usage::{ProcessTree, free_bytes};
use crate::{Cap, Exit};

const TICK: Duration = Duration::from_millis(50);
const DISK_CENSUS: Duration = Duration::from_secs(30);

pub(crate) async fn supervise(
    mut child: Child,
    output: impl AsyncRead + Unpin,
    cgroup: &Cgroup,
    mut disk: DiskWatch<'_>,
    settings: &SandboxSettings,
) -> std::io::Result<(Exit, Vec<u8>)> {
    let (pid, most) = (child.id().unwrap_or_default(), settings.output_mb * MB);
    let mut output = output.take(most + 1);
    let mut bytes = Vec::new();
    let finish = async {
        while output.read_buf(&mut bytes).await? > 0 {}
        if bytes.len() as u64 > most { Ok(Err(Cap::Output)) } else { child.wait().await.map(Ok) }
    };
    let ended = tokio::select! {
        ended = finish => ended?,
        cap = watch(pid, cgroup, &mut disk, settings) => Err(cap),
        () = tokio::time::sleep(Duration::from_secs(settings.command_seconds)) => Err(Cap::Time),
    };
    let late = match cgroup.breach() {
        None if ended.is_ok() => disk.is_over().await.then_some(Cap::Disk),
        breach => breach,
    };
    let exit = match (late, ended) {
        (Some(cap), _) | (None, Err(cap)) => {
            child.kill().await?;
            // The pipe closes when the last process has died; only then is the workspace safe to read.
            let (mut rest, mut sink) = (output.into_inner(), tokio::io::sink());
            let _ = tokio::time::timeout(
                Duration::from_secs(10),
                tokio::io::copy(&mut rest, &mut sink),
            )
            .await;
            Exit::Breach { cap, description: cap.describe(settings) }
        }
        (None, Ok(status)) => {
            Exit::Code(status.code().unwrap_or(128 + status.signal().unwrap_or(0)))
        }
    };
    Ok((exit, bytes))
}

async fn watch(
    pid: u32,
    cgroup: &Cgroup,
    disk: &mut DiskWatch<'_>,
    settings: &SandboxSettings,
) -> Cap {
    let hard = cgroup.caps();
    loop {
        tokio::time::sleep(TICK).await;
        if let Some(cap) = cgroup.breach() {
            return cap;
        }
        if !(hard.contains(&Cap::Memory) && hard.contains(&Cap::Processes)) {
            let family = ProcessTree::of(pid);
            if family.threads() > settings.processes {
                return Cap::Processes;
            }
            if family.uses_more_than(settings.memory_mb * MB) {
                return Cap::Memory;
            }
        }
        if disk.is_over().await {
            return Cap::Disk;
        }
    }
}

/// Adding up a workspace is slow, so it is done only now and then, or when the disk has lost
/// enough free space for the cap to be in reach.
pub(crate) struct DiskWatch<'a> {
    folder: &'a Path,
    cap: u64,
    used: u64,
    free: u64,
    measured: Instant,
}

impl<'a> DiskWatch<'a> {
    pub fn new(folder: &'a Path, settings: &SandboxSettings) -> Self {
        Self {
            folder,
            cap: settings.disk_mb * MB,
            used: 0,
            free: free_bytes(folder),
            measured: Instant::now(),
        }
    }

    pub async fn until_over(&mut self) {
        while !self.is_over().await {
            tokio::time::sleep(TICK).await;
        }
    }

    pub async fn is_over(&mut self) -> bool {
        let free = free_bytes(self.folder);
        let moved = self.free.abs_diff(free);
        if self.used + moved > self.cap || self.measured.elapsed() > DISK_CENSUS {
            let folder = self.folder.to_owned();
            self.used =
                tokio::task::spawn_blocking(move || bytes_below(&folder)).await.unwrap_or(0);
            (self.free, self.measured) = (free, Instant::now());
        }
        self.used > self.cap
    }
}
