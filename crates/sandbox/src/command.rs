//! What to run in a sandbox, and how it went.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;
use std::path::PathBuf;
use std::sync::Arc;

use nightmend_config::SandboxSettings;
use nightmend_core::metrics::process::Phase;
use serde::{Deserialize, Serialize};

use crate::{Gateway, Locked};

/// A host path shown read-only.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Mount {
    pub source: PathBuf,
    pub target: PathBuf,
}

impl Mount {
    pub fn in_place(path: impl Into<PathBuf>) -> Self {
        let path = path.into();
        Self { source: path.clone(), target: path }
    }
}

/// One exact image, so that a base and its candidates run in the same even if its tag moves.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Image {
    pub id: String,
    pub(crate) path: String,
}

/// What an install may reach through the proxy.
#[derive(Debug, Clone, Default)]
pub struct Egress {
    /// Each is `host:port`.
    pub hosts: BTreeSet<String>,
    /// Files of certificates to trust beside the system's.
    pub authorities: Vec<PathBuf>,
    /// Where there are private registries or `downloads`.
    pub gateway: Option<Arc<Gateway>>,
    /// Answers for `hosts` where it can.
    pub downloads: Option<Arc<Locked>>,
}

impl Egress {
    pub fn admit(&mut self, url: &url::Url) {
        if let (Some(host), Some(port)) = (url.host_str(), url.port_or_known_default()) {
            self.hosts.insert(format!("{host}:{port}"));
        }
    }
}

#[derive(Debug, Clone, Default)]
pub struct Command {
    pub argv: Vec<String>,
    /// A program that runs first, and is handed `argv` to start.
    pub wrapper: Vec<String>,
    /// More names for its own loopback.
    pub aliases: BTreeSet<String>,
    /// The working folder, below [`crate::ROOT`].
    pub folder: String,
    pub env: BTreeMap<String, String>,
    /// Searched before the system's folders.
    pub path: Vec<String>,
    /// And after them.
    pub last_path: Vec<String>,
    pub mounts: Vec<Mount>,
    pub image: Option<Image>,
    /// Without it the sandbox has only its own loopback.
    pub egress: Option<Egress>,
    /// A time cap of its own, where that is below the sandbox's.
    pub most_seconds: Option<u64>,
    /// What it is for, in the trace and the metrics.
    pub phase: Option<Phase>,
}

impl Command {
    /// The caps under which this command runs.
    pub(crate) fn caps(&self, usual: &SandboxSettings) -> SandboxSettings {
        let command_seconds = usual.command_seconds.min(self.most_seconds.unwrap_or(u64::MAX));
        SandboxSettings { command_seconds, ..usual.clone() }
    }

    pub fn args<S: Into<String>>(mut self, args: impl IntoIterator<Item = S>) -> Self {
        self.argv.extend(args.into_iter().map(Into::into));
        self
    }

    pub fn shell(self, script: &str) -> Self {
        self.args(["sh", "-c", script])
    }

    pub fn env(mut self, name: &str, value: impl Into<String>) -> Self {
        self.env.insert(name.to_owned(), value.into());
        self
    }

    pub fn online(mut self, egress: &Egress) -> Self {
        self.egress = Some(egress.clone());
        self
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum Cap {
    Memory,
    Processes,
    Cpu,
    Disk,
    Time,
    Output,
}

impl Cap {
    pub const ALL: [Self; 6] =
        [Self::Memory, Self::Processes, Self::Cpu, Self::Disk, Self::Time, Self::Output];

    /// "memory cap (sandbox.memory_mb = 2048)"
    pub fn describe(self, settings: &SandboxSettings) -> String {
        let (name, key, value) = match self {
            Self::Memory => ("memory", "memory_mb", settings.memory_mb),
            Self::Processes => ("process", "processes", settings.processes),
            Self::Cpu => ("CPU", "cpus", settings.cpus),
            Self::Disk => ("disk", "disk_mb", settings.disk_mb),
            Self::Time => ("time", "command_seconds", settings.command_seconds),
            Self::Output => ("output", "output_mb", settings.output_mb),
        };
        format!("{name} cap (sandbox.{key} = {value})")
    }
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub enum Exit {
    /// As a shell reports it: 128 plus the number for a signal.
    Code(i32),
    Breach {
        cap: Cap,
        description: String,
    },
}

impl Exit {
    pub fn code(&self) -> Option<i32> {
        match self {
            Self::Code(code) => Some(*code),
            Self::Breach { .. } => None,
        }
    }

    pub fn breached(&self) -> Option<Cap> {
        match self {
            Self::Code(_) => None,
            Self::Breach { cap, .. } => Some(*cap),
        }
    }
}

impl fmt::Display for Exit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Code(code) => write!(f, "exit code {code}"),
            Self::Breach { description, .. } => write!(f, "stopped at the sandbox's {description}"),
        }
    }
}

#[derive(Debug, Clone)]
pub struct Output {
    pub exit: Exit,
    /// Standard output and error, in the order written.
    pub text: String,
    pub seconds: f64,
    /// Hosts that the proxy would not admit.
    pub refused: BTreeSet<String>,
    /// Admitted hosts that the proxy could not reach.
    pub unreachable: BTreeSet<String>,
}

impl Output {
    pub fn succeeded(&self) -> bool {
        self.exit == Exit::Code(0)
    }
}
