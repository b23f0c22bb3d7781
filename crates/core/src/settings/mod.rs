//! The operator's settings and their defaults.

mod hosts;
mod load;

use std::collections::BTreeMap;
use std::path::PathBuf;

use serde::de::{DeserializeOwned, Error};
use serde::{Deserialize, Deserializer, Serialize};
use serde_json::Value;

use crate::access::Grant;
use crate::graph::Tenant;
use crate::repair::ToolSet;
use crate::score::Weights;

pub use hosts::{ForgeKind, HostCredential, NamedCredential, Secret};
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
    pub broker: BrokerSettings,
    pub redis: RedisSettings,
    pub webhook: WebhookSettings,
    pub slack: SlackSettings,
    pub server: ServerSettings,
    pub oidc: OidcSettings,
    pub git: Git,
    pub publish: PublishSettings,
    pub cache: Cache,
    pub feeds: Feeds,
    pub scan: ScanSettings,
    pub weights: Weights,
    pub graph: GraphSettings,
    pub analyst: AnalystSettings,
    pub limits: Limits,
    pub sandbox: SandboxSettings,
    pub docker: DockerSettings,
    pub fix: FixSettings,
    pub model: ModelSettings,
    pub agent: AgentSettings,
    pub toolchains: Toolchains,
    pub queue: QueueSettings,
}

section!(Database {
    /// PostgreSQL, in place of the SQLite file in nightmend's home.
    url: Option<String> = None,
});

section!(BrokerSettings {
    url: Option<String> = None,
    /// Begins the name of each queue and of the exchange.
    prefix: String = "nightmend".into(),
    /// The most jobs that wait in one queue of the broker.
    backlog: u32 = 1_000,
});

section!(RedisSettings {
    url: Option<String> = None,
    /// Begins each key and channel.
    prefix: String = "nightmend".into(),
});

section!(WebhookSettings {
    url: Option<String> = None,
    secret: Option<String> = None,
});

section!(SlackSettings {
    /// An incoming webhook, for the morning reports.
    url: Option<String> = None,
    /// In its place, by project.
    projects: BTreeMap<String, String> = BTreeMap::new(),
});

section!(GraphSettings {
    /// A RedAmon graph's Bolt address. These three default to the NEO4J_ variables.
    uri: Option<String> = None,
    user: Option<String> = None,
    password: Option<String> = None,
    database: String = "neo4j".into(),
    /// By project. They are the operator's to set, or a project could name another's tenant.
    tenants: BTreeMap<String, Tenant> = BTreeMap::new(),
    /// For each collection.
    timeout_seconds: u64 = 60,
});

section!(AnalystSettings {
    /// Ten at most; 0 turns the analyst off.
    steps: u32 = 10,
    search_url: String = "https://api.tavily.com/search".into(),
});

section!(ServerSettings {
    /// The address at which people reach the pages.
    url: Option<String> = None,
    /// Other sites whose pages may open the sockets.
    origins: Vec<String> = Vec::new(),
});

section!(OidcSettings {
    issuer: Option<String> = None,
    client_id: Option<String> = None,
    client_secret: Option<String> = None,
    scopes: String = "openid profile email groups".into(),
    groups_claim: String = "groups".into(),
    groups: BTreeMap<String, Grant> = BTreeMap::new(),
});

section!(Git {
    /// The hosts whose repositories the API takes.
    hosts: Vec<String> = Vec::new(),
    credentials: BTreeMap<String, HostCredential> = BTreeMap::new(),
    /// Those that a project's policy may choose.
    named: BTreeMap<String, NamedCredential> = BTreeMap::new(),
    /// A repository, and the branch that is read in place of its default one. A policy sets it.
    #[serde(skip)]
    branch: Option<(String, String)> = None,
    /// For each of `hosts`, across the fleet; 0 means no limit.
    fetches_per_minute: u32 = 0,
    /// What the forges sign their webhooks with.
    webhook_secret: Option<String> = None,
});

word_enum! { SigningFormat { Ssh = "ssh", OpenPgp = "openpgp" } }

section!(PublishSettings {
    /// A key file for SSH, or a key's id for OpenPGP.
    signing_key: Option<String> = None,
    #[serde(deserialize_with = "any_case")]
    signing_format: SigningFormat = SigningFormat::Ssh,
    /// Between writes with one credential, across the fleet.
    write_interval_millis: u64 = 1_000,
    poll_seconds: u64 = 900,
    timeout_seconds: u64 = 30,
});

section!(Cache { mirrors_mb: u64 = 20_000 });

section!(Feeds {
    /// Read advisories from this folder, and download nothing.
    folder: Option<PathBuf> = None,
    osv_url: String = "https://storage.googleapis.com/osv-vulnerabilities".into(),
    kev_url: String =
        "https://www.cisa.gov/sites/default/files/feeds/known_exploited_vulnerabilities.json".into(),
    epss_url: String = "https://epss.empiricalsecurity.com/epss_scores-current.csv.gz".into(),
    refresh_hours: u64 = 12,
});

section!(ScanSettings {
    /// Folders of ast-grep and YARA rules, used beside the built-in ones.
    rules: Vec<PathBuf> = Vec::new(),
    /// The outside scanners to run, by name.
    outside: Vec<String> = Vec::new(),
    /// More of them, by name.
    commands: BTreeMap<String, ScanCommand> = BTreeMap::new(),
    /// In place of the pinned versions.
    versions: BTreeMap<String, String> = BTreeMap::new(),
    semgrep_rules: Option<PathBuf> = None,
    clamav_database: PathBuf = "/var/lib/clamav".into(),
    outside_memory_mb: u64 = 6_144,
    outside_seconds: u64 = 1_800,
});

section!(ScanCommand {
    /// A shell command that writes SARIF to the file `$REPORT`.
    command: String = String::new(),
    /// Only a security tool's findings may be critical.
    security: bool = false,
    /// Files and folders of this machine that it needs to see.
    paths: Vec<PathBuf> = Vec::new(),
});

section!(Limits {
    file_mb: u64 = 50,
    /// The largest source file that is parsed.
    source_mb: u64 = 2,
    parse_seconds: u32 = 20,
    parse_memory_mb: u64 = 1_024,
    repository_files: usize = 200_000,
    repository_mb: u64 = 5_000,
    fetch_seconds: u64 = 600,
    /// The most that a patch may touch, lockfiles aside.
    patch_files: usize = 50,
    patch_lines: usize = 2_000,
});

word_enum! { SandboxKind { Bubblewrap = "bubblewrap", Docker = "docker" } }

section!(SandboxSettings {
    #[serde(deserialize_with = "any_case")]
    kind: SandboxKind = SandboxKind::Bubblewrap,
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

section!(DockerSettings {
    /// The engine's socket, in place of `DOCKER_HOST` or the usual one.
    host: Option<String> = None,
    image: String = "nightmend-sandbox".into(),
    python_image: Option<String> = None,
    node_image: Option<String> = None,
    cargo_image: Option<String> = None,
    go_image: Option<String> = None,
    java_image: Option<String> = None,
    ruby_image: Option<String> = None,
    php_image: Option<String> = None,
    dotnet_image: Option<String> = None,
});

section!(FixSettings {
    /// How many remediations of one repository get a fix in one run, in score order.
    max_remediations: usize = 100,
    /// How many test runs one lockfile's search may spend.
    max_test_runs: usize = 40,
    /// How many of them one triage hands to the agent.
    max_repairs: usize = 5,
});

section!(ModelSettings {
    /// Its prefix chooses the provider. With none, no model is ever called.
    name: Option<String> = None,
    /// Those that a project's policy may choose in its place.
    choices: Vec<String> = Vec::new(),
    /// A person named it for this command, so no policy changes it.
    #[serde(skip)]
    is_asked_for: bool = false,
    /// Asked when the first one's provider stays down.
    fallback: Option<String> = None,
    context_tokens: u64 = 200_000,
    output_tokens: u64 = 8_192,
    /// Tries of one call, on each model.
    attempts: u32 = 5,
    /// The wait before a first retry. It doubles each time.
    retry_millis: u64 = 1_000,
    /// How long a reply may stay silent.
    silence_seconds: u64 = 300,
    /// More fields for each request's body. An empty string removes one.
    options: BTreeMap<String, Value> = BTreeMap::new(),
    prices: BTreeMap<String, Price> = BTreeMap::new(),
});

section!(AgentSettings {
    #[serde(deserialize_with = "any_case")]
    tools: ToolSet = ToolSet::Full,
    steps: u32 = 100,
    /// Time spent waiting for a person does not count.
    seconds: u64 = 3_600,
    usd: f64 = 10.0,
    /// In place of `usd`, for a model with no known price.
    tokens: u64 = 4_000_000,
    patch_files: usize = 5,
    patch_lines: usize = 300,
    /// Globs. With none, the agent may edit whatever the `scope` gate allows.
    editable: Vec<String> = Vec::new(),
    /// How long a diff block waits for a person before its job parks.
    review_seconds: u64 = 300,
    /// Leave out of each request the results that no longer matter.
    projection: bool = true,
});

section!(Price {
    /// Dollars for a million tokens.
    input: f64 = 0.0,
    output: f64 = 0.0,
    cache_read: Option<f64> = None,
    cache_write: Option<f64> = None,
});

section!(Toolchains {
    python: String = "python3".into(),
    node: String = "node".into(),
    cargo: String = "cargo".into(),
    go: String = "go".into(),
    java: String = "java".into(),
    ruby: String = "ruby".into(),
    php: String = "php".into(),
    dotnet: String = "dotnet".into(),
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

/// People write `GitHub` and `Docker`.
fn any_case<'de, D: Deserializer<'de>, T: DeserializeOwned>(input: D) -> Result<T, D::Error> {
    let word = Option::<String>::deserialize(input)?.map(|word| word.to_lowercase());
    T::deserialize(Value::from(word)).map_err(D::Error::custom)
}

pub const MB: u64 = 1024 * 1024;
