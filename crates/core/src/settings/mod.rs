//! The operator's settings and their defaults.

mod load;

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

pub use load::{SettingsError, toml_error};

/// Declares a section, with each key's default beside it.
macro_rules! section {
    ($name:ident { $($(#[$doc:meta])* $key:ident: $kind:ty = $default:expr),+ $(,)? }) => {
        #[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
        #[serde(default, deny_unknown_fields)]
        pub struct $name {
            $($(#[$doc])* pub $key: $kind),+
        }

        impl Default for $name {
            fn default() -> Self {
                Self { $($key: $default),+ }
            }
        }
    };
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Settings {
    pub database: Database,
    pub feeds: Feeds,
    pub limits: Limits,
    pub sandbox: SandboxSettings,
    pub fix: FixSettings,
    pub toolchains: Toolchains,
    pub queue: QueueSettings,
}

section!(Database {
    /// PostgreSQL, in place of the SQLite file in nightmend's home.
    url: Option<String> = None,
});

section!(Feeds {
    /// Read advisories from this folder, and download nothing.
    folder: Option<PathBuf> = None,
    osv_url: String = "https://storage.googleapis.com/osv-vulnerabilities".into(),
    kev_url: String =
        "https://www.cisa.gov/sites/default/files/feeds/known_exploited_vulnerabilities.json".into(),
    epss_url: String = "https://epss.empiricalsecurity.com/epss_scores-current.csv.gz".into(),
    refresh_hours: u64 = 12,
});

section!(Limits {
    file_mb: u64 = 50,
    repository_files: usize = 200_000,
    repository_mb: u64 = 5_000,
    fetch_seconds: u64 = 600,
    /// The most that a patch may touch, lockfiles aside.
    patch_files: usize = 50,
    patch_lines: usize = 2_000,
});

section!(SandboxSettings {
    memory_mb: u64 = 2_048,
    cpus: u64 = 2,
    processes: u64 = 512,
    disk_mb: u64 = 10_240,
    command_seconds: u64 = 600,
    output_mb: u64 = 32,
    /// Hosts (`host` or `host:port`) that installs may reach beside the registries.
    allow_hosts: Vec<String> = Vec::new(),
    /// Use cgroups where the machine allows it.
    cgroups: bool = true,
});

section!(FixSettings {
    /// How many remediations of one repository get a fix in one run, in score order.
    max_remediations: usize = 100,
    /// How many test runs one lockfile's search may spend.
    max_test_runs: usize = 40,
});

section!(Toolchains {
    python: String = "python3".into(),
    node: String = "node".into(),
    cargo: String = "cargo".into(),
});

section!(QueueSettings {
    lease_seconds: u64 = 30,
    /// The wait before a first retry. It doubles each time.
    retry_seconds: u64 = 2,
    /// Jobs run at once by one process; 0 means one for every two cores.
    concurrency: usize = 0,
    /// How long a stopping worker lets its jobs finish before it hands them back.
    drain_seconds: u64 = 20,
    keep_days: u32 = 30,
});

pub const MB: u64 = 1024 * 1024;
