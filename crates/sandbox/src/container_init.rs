//! A container's first process. When it exits, the kernel kills all the others.

use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::time::Duration;

use nix::sys::signal::{Signal, kill};
use nix::sys::wait::{WaitStatus, waitpid};
use nix::unistd::Pid;
use serde::{Deserialize, Serialize};

use crate::Cap;
use crate::cgroup::breach_in;
use crate::forwarder::listen_for_proxy;
use crate::outcome::READY;

const REPORT: &[u8] = b"\0report\0";

/// The last thing that a container prints.
#[derive(Serialize, Deserialize)]
pub(crate) struct Report {
    pub code: i32,
    pub breach: Option<Cap>,
}

impl Report {
    pub fn take_from(output: &mut Vec<u8>) -> Option<Self> {
        let start = output.windows(REPORT.len()).rposition(|window| window == REPORT)?;
        let report = serde_json::from_slice(&output[start + REPORT.len()..]).ok()?;
        output.truncate(start);
        Some(report)
    }
}

pub(crate) fn run(
    mut command: std::process::Command,
    folder: &Path,
    proxy: Option<PathBuf>,
) -> io::Result<i32> {
    if std::process::id() != 1 {
        return Err(io::Error::other("this step runs only as a container's first process"));
    }
    // The command has the same uid, and must not be able to trace this process or take its lifeline.
    nix::sys::prctl::set_dumpable(false)?;
    nix::unistd::dup2_stderr(io::stdout())?;
    std::thread::spawn(|| {
        let _ = io::stdin().read(&mut [0]);
        std::process::exit(137)
    });
    std::thread::spawn(|| {
        while breach().is_none() {
            std::thread::sleep(Duration::from_millis(50));
        }
        kill_the_rest();
    });
    let runtime = tokio::runtime::Builder::new_current_thread().enable_io().build()?;
    runtime.block_on(listen_for_proxy(proxy))?;
    std::thread::spawn(move || runtime.block_on(std::future::pending::<()>()));
    std::env::set_current_dir(folder)?;
    print(READY)?;
    let child = Pid::from_raw(command.stdin(Stdio::null()).spawn()?.id() as i32);
    let code = loop {
        match waitpid(None, None) {
            Ok(WaitStatus::Exited(pid, code)) if pid == child => break code,
            Ok(WaitStatus::Signaled(pid, signal, _)) if pid == child => break 128 + signal as i32,
            Err(nix::errno::Errno::ECHILD) => break 128,
            // An orphan, reaped.
            _ => {}
        }
    };
    // Nothing may print after the report.
    kill_the_rest();
    while waitpid(None, None) != Err(nix::errno::Errno::ECHILD) {}
    print(&[REPORT, &serde_json::to_vec(&Report { code, breach: breach() })?].concat())?;
    Ok(code)
}

/// The command may have left the shared pipe non-blocking.
fn print(bytes: &[u8]) -> io::Result<()> {
    nix::fcntl::fcntl(io::stdout(), nix::fcntl::F_SETFL(nix::fcntl::OFlag::empty()))?;
    io::stdout().write_all(bytes)?;
    io::stdout().flush()
}

/// From the first process of a namespace, -1 means all the others in it.
fn kill_the_rest() {
    let _ = kill(Pid::from_raw(-1), Signal::SIGKILL);
}

fn breach() -> Option<Cap> {
    let root = Path::new("/sys/fs/cgroup");
    let places = [(Cap::Memory, "memory"), (Cap::Processes, "pids")];
    let breached = |(cap, controller): &(Cap, &str)| {
        breach_in(root, *cap) || breach_in(&root.join(controller), *cap)
    };
    places.into_iter().find(breached).map(|(cap, _)| cap)
}
