//! The operator's settings and their defaults.

#[macro_use]
mod declare;
mod hosts;
mod load;
mod toolchains;
mod weights;

use std::collections::BTreeMap;
use std::net::SocketAddr;
use std::path::PathBuf;

use nightmend_core::graph::Tenant;
use nightmend_core::{Ecosystem, Grant, ToolSet, word_enum};
use serde::de::{DeserializeOwned, Error};
use serde::{Deserialize, Deserializer, Serialize};
use serde_json::Value;

pub use declare::Key;
pub use hosts::{ForgeKind, HostCredential, NamedCredential, Secret, WITHHELD};
pub use load::{SettingsError, toml_error};
use toolchains::{Images, PerEcosystem, Programs};
pub use weights::Weights;

settings! {
    database: Database,
    broker: BrokerSettings,
    redis: RedisSettings,
    webhook: WebhookSettings,
    slack: SlackSettings,
    server: ServerSettings,
    oidc: OidcSettings,
    git: Git,
    publish: PublishSettings,
    cache: Cache,
    feeds: Feeds,
    scan: ScanSettings,
    weights: Weights,
    graph: GraphSettings,
    analyst: AnalystSettings,
    limits: Limits,
    sandbox: SandboxSettings,
    docker: DockerSettings,
    fix: FixSettings,
    model: ModelSettings,
    agent: AgentSettings,
    toolchains: Toolchains,
    services: ServiceSettings,
    registries: Registries,
    queue: QueueSettings,
    log: LogSettings,
    metrics: MetricsSettings,
}

section!(Database {
    /// PostgreSQL, in place of the SQLite file in nightmend's home.
    url: Option<String> = None,
});

section!(BrokerSettings {
    /// RabbitMQ.
    url: Option<String> = None,
    /// Begins the name of each queue and of the exchange.
    prefix: String = "nightmend".into(),
    /// The most offers meant to stand in one queue.
    backlog: u32 = 1_000,
});

section!(RedisSettings {
    /// Redis.
    url: Option<String> = None,
    /// Begins each key and channel.
    prefix: String = "nightmend".into(),
});

section!(WebhookSettings {
    /// Where [notices](fleet.md#notices) are posted.
    url: Option<String> = None,
    /// What signs them.
    secret: Option<String> = None,
});

section!(SlackSettings {
    /// An incoming webhook, for the morning [reports](triage.md#reports).
    url: Option<String> = None,
    /// In its place, by project.
    projects: BTreeMap<String, String> = BTreeMap::new(),
});

section!(GraphSettings {
    /// A RedAmon [graph](graph.md)'s Bolt address, in place of `NEO4J_URI`.
    uri: Option<String> = None,
    /// In place of `NEO4J_USER`.
    user: Option<String> = None,
    /// In place of `NEO4J_PASSWORD`.
    password: Option<String> = None,
    /// The database on that server.
    database: String = "neo4j".into(),
    /// By project. They are the operator's to set, or a project could name another's tenant.
    tenants: BTreeMap<String, Tenant> = BTreeMap::new(),
    /// For each collection.
    timeout_seconds: u64 = 60,
});

section!(AnalystSettings {
    /// The most that the [analyst](triage.md#the-analyst) takes, up to ten; 0 turns it off.
    steps: u32 = 10,
    /// Where it searches the web.
    search_url: String = "https://api.tavily.com/search".into(),
});

section!(ServerSettings {
    /// The address at which people reach the pages.
    url: Option<String> = None,
    /// Other sites whose pages may open the sockets.
    origins: Vec<String> = Vec::new(),
});

section!(OidcSettings {
    /// The provider for [OpenID Connect](pages.md#signing-in).
    issuer: Option<String> = None,
    /// What the provider knows nightmend by.
    client_id: Option<String> = None,
    /// That client's secret.
    client_secret: Option<String> = None,
    /// What is asked for.
    scopes: String = "openid profile email groups".into(),
    /// The claim that lists a person's groups.
    groups_claim: String = "groups".into(),
    /// By group: a `role`, and the `projects` that it is for.
    groups: BTreeMap<String, Grant> = BTreeMap::new(),
});

section!(Git {
    /// The [hosts](fleet.md#git-hosts) whose repositories the API takes.
    hosts: Vec<String> = Vec::new(),
    /// By host: the file or variable that has its token or key.
    credentials: BTreeMap<String, HostCredential> = BTreeMap::new(),
    /// The projects for which a worker uses `git.credentials` and its account's own. `*` is any text.
    projects: Vec<String> = texts(&["default"]),
    /// Set for any other project, which gets only a credential that its policy chooses.
    #[serde(skip)]
    is_withheld: bool = false,
    /// Credentials that a project's policy may choose.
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
    /// Signs commits: a key file for SSH, or a key's id for `gpg`.
    signing_key: Option<String> = None,
    /// Or `openpgp`.
    #[serde(deserialize_with = "any_case")]
    signing_format: SigningFormat = SigningFormat::Ssh,
    /// Between writes with one credential, across the fleet.
    write_interval_millis: u64 = 1_000,
    /// How often open pull requests are looked at.
    poll_seconds: u64 = 900,
    /// For each request to a forge.
    timeout_seconds: u64 = 30,
});

section!(Cache {
    /// How much a worker keeps of fetched repositories.
    mirrors_mb: u64 = 20_000,
    /// How much a machine keeps of installed [test environments](caches.md). With 0 it keeps none.
    environments_mb: u64 = 20_000,
    /// The same of the packages that it has downloaded for any repository.
    downloads_mb: u64 = 10_000,
});

section!(Feeds {
    /// Read advisories from this folder, and download nothing.
    folder: Option<PathBuf> = None,
    /// Where OSV's archives are downloaded from.
    osv_url: String = "https://storage.googleapis.com/osv-vulnerabilities".into(),
    /// The same for the list of exploited flaws.
    kev_url: String =
        "https://www.cisa.gov/sites/default/files/feeds/known_exploited_vulnerabilities.json".into(),
    /// The same for EPSS scores.
    epss_url: String = "https://epss.empiricalsecurity.com/epss_scores-current.csv.gz".into(),
    /// How old a download may get.
    refresh_hours: u64 = 12,
});

section!(ScanSettings {
    /// Folders of ast-grep and YARA rules, used beside the built-in ones.
    rules: Vec<PathBuf> = Vec::new(),
    /// The [outside scanners](outside-scanners.md) to run, by name.
    outside: Vec<String> = Vec::new(),
    /// More of them, by name.
    commands: BTreeMap<String, ScanCommand> = BTreeMap::new(),
    /// In place of the pinned versions.
    versions: BTreeMap<String, String> = BTreeMap::new(),
    /// A file or folder of semgrep's rules.
    semgrep_rules: Option<PathBuf> = None,
    /// ClamAV's signatures.
    clamav_database: PathBuf = "/var/lib/clamav".into(),
    /// The sandbox's cap on memory for each outside scanner.
    outside_memory_mb: u64 = 6_144,
    /// Its cap on time.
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
    /// The largest file that is read, and the largest patch.
    file_mb: u64 = 50,
    /// The largest source file that is parsed.
    source_mb: u64 = 2,
    /// How long parsing one file may take.
    parse_seconds: u32 = 20,
    /// And how much memory.
    parse_memory_mb: u64 = 1_024,
    /// The most files in a repository.
    repository_files: usize = 200_000,
    /// The largest repository.
    repository_mb: u64 = 5_000,
    /// The longest fetch.
    fetch_seconds: u64 = 600,
    /// The most files that a patch may touch, lockfiles aside.
    patch_files: usize = 50,
    /// And the most lines.
    patch_lines: usize = 2_000,
});

word_enum! { SandboxKind { Bubblewrap = "bubblewrap", Docker = "docker" } }

section!(SandboxSettings {
    /// Or `docker`.
    #[serde(deserialize_with = "any_case")]
    kind: SandboxKind = SandboxKind::Bubblewrap,
    /// Each sandbox's cap on memory.
    memory_mb: u64 = 2_048,
    /// How many cores it may use.
    cpus: u64 = 2,
    /// Its cap on processes, threads included.
    processes: u64 = 512,
    /// How much it may write.
    disk_mb: u64 = 10_240,
    /// For each command.
    command_seconds: u64 = 600,
    /// For each command.
    output_mb: u64 = 32,
    /// More hosts for installs: `host` (ports 80 and 443) or `host:port`.
    allow_hosts: Vec<String> = Vec::new(),
    /// Use cgroups with bubblewrap, where the machine allows it.
    cgroups: bool = true,
});

section!(#[serde(default)] DockerSettings {
    /// The engine's `unix://` address, in place of `DOCKER_HOST` or the usual socket.
    host: Option<String> = None,
    /// The [image](sandbox.md#docker) that commands run in.
    image: String = "nightmend-sandbox".into(),
    /// More images, from which a project gets the one whose Python, Node or Rust it asks for.
    more_images: Vec<String> = Vec::new(),
    ; per_ecosystem: Images
});

section!(FixSettings {
    /// How many more remediations of one repository one run tries: the untried by score, then those that failed longest ago.
    max_remediations: usize = 100,
    /// How many trials one lockfile's or one codemod's search may test.
    max_test_runs: usize = 40,
    /// After this long, a search for upgrades ends with the best that it has, and the next run goes on from there.
    search_seconds: u64 = 600,
    /// How long a search may go on without offering what has passed so far.
    offer_after_seconds: u64 = 30,
    /// How many remediations one triage hands to the [agent](agent.md).
    max_repairs: usize = 5,
    /// No upgrade takes or brings a release that is younger than this.
    min_release_days: u16 = 3,
    /// As a last resort, force a version that no parent allows.
    overrides: bool = true,
});

section!(ModelSettings {
    /// The [model](models.md) that repairs code. With none, no model is ever called.
    name: Option<String> = None,
    /// Those that a project's policy may name instead. They get no fallback or options.
    choices: Vec<String> = Vec::new(),
    /// A person named it for this command, so no policy changes it.
    #[serde(skip)]
    is_asked_for: bool = false,
    /// Asked when the first one's provider stays down.
    fallback: Option<String> = None,
    /// The model's context window.
    context_tokens: u64 = 200_000,
    /// The longest reply.
    output_tokens: u64 = 8_192,
    /// Tries of one call, on each model.
    attempts: u32 = 5,
    /// The wait before a first retry. It doubles each time.
    retry_millis: u64 = 1_000,
    /// How long a reply may stay silent.
    silence_seconds: u64 = 300,
    /// More fields for each request's body. An empty string removes one.
    options: BTreeMap<String, Value> = BTreeMap::new(),
    /// By model: `input`, `output`, `cache_read` and `cache_write`, in dollars for a million tokens.
    prices: BTreeMap<String, Price> = BTreeMap::new(),
});

section!(AgentSettings {
    /// Or `structured`, or `whole-file`.
    #[serde(deserialize_with = "any_case")]
    tools: ToolSet = ToolSet::Full,
    /// The most in one run.
    steps: u32 = 100,
    /// For one run. Time spent waiting for a person does not count.
    seconds: u64 = 3_600,
    /// One job's budget.
    usd: f64 = 10.0,
    /// In place of `usd`, for a model with no known price.
    tokens: u64 = 4_000_000,
    /// The most files that a model may change.
    patch_files: usize = 5,
    /// And the most lines.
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

section!(#[serde(default)] Toolchains {
    /// By pattern of repositories: the `image` or `folders` that hold their [system packages](testing.md#system-packages).
    repositories: BTreeMap<String, Additions> = BTreeMap::new(),
    ; per_ecosystem: Programs
});

impl Toolchains {
    pub fn program(&self, ecosystem: Ecosystem) -> &str {
        self.per_ecosystem.get(ecosystem, "").as_str().unwrap_or_default()
    }

    /// Patterns for further versions; `None` if the ecosystem has no such setting.
    pub fn more_programs(&self, ecosystem: Ecosystem) -> Option<Vec<&str>> {
        let patterns = self.per_ecosystem.get(ecosystem, "s").as_array()?;
        Some(patterns.iter().filter_map(Value::as_str).collect())
    }
}

impl DockerSettings {
    pub fn image_for(&self, ecosystem: Ecosystem) -> Option<&str> {
        self.per_ecosystem.get(ecosystem, "_image").as_str()
    }
}

section!(Additions {
    /// Under Docker, in place of every other.
    image: Option<String> = None,
    /// Prefixes, each with a `bin`, `include` or `lib`.
    folders: Vec<PathBuf> = Vec::new(),
});

section!(ServiceSettings {
    /// The built-in [services](testing.md#services) that tests may have, where they are installed.
    allow: Vec<String> = texts(&["postgres", "mysql", "redis", "mongodb"]),
    /// More of them, by name: a shell script that returns once the service is up.
    scripts: BTreeMap<String, String> = BTreeMap::new(),
    /// Prefixes on this machine whose `bin` has services' programs.
    folders: Vec<PathBuf> = Vec::new(),
});

section!(Registries {
    /// By the start of its URLs, each [private registry](testing.md#private-registries): `token_variable` or `token_file`, `username`, `names` and `projects`.
    private: BTreeMap<String, PrivateRegistry> = BTreeMap::new(),
    /// The projects that may use a token whose registry names none, or a password in a package manager's URL. By default only `default`; `*` is any text.
    projects: Vec<String> = texts(&["default"]),
});

section!(PrivateRegistry {
    token_file: Option<PathBuf> = None,
    token_variable: Option<String> = None,
    /// With it the token is sent as a password, and without it as a bearer's.
    username: Option<String> = None,
    /// Patterns of the packages that no other registry may supply.
    names: Vec<String> = Vec::new(),
    /// Those that may use the token, in place of `registries.projects`.
    projects: Option<Vec<String>> = None,
});

fn texts(all: &[&str]) -> Vec<String> {
    all.iter().map(|text| (*text).to_owned()).collect()
}

section!(QueueSettings {
    /// How long a silent worker keeps a job.
    lease_seconds: u64 = 30,
    /// The wait before a first retry. It doubles each time.
    retry_seconds: u64 = 2,
    /// Jobs run at once by one process; 0 means one for every two cores.
    concurrency: usize = 0,
    /// How long a stopping worker lets its jobs finish before it hands them back.
    drain_seconds: u64 = 20,
    /// How long the scheduler keeps finished jobs, their events, and candidates that were superseded undecided.
    keep_days: u32 = 30,
});

word_enum! { LogFormat { Text = "text", Json = "json" } }

section!(LogSettings {
    /// Or `json`, with one object a line.
    #[serde(deserialize_with = "any_case")]
    format: LogFormat = LogFormat::Text,
});

section!(MetricsSettings {
    /// Another address for `/metrics` and the health checks, where no token is needed.
    listen: Option<SocketAddr> = None,
    /// How often a scheduler counts the fleet's [figures](metrics.md).
    census_seconds: u32 = 15,
});

/// People write `GitHub` and `Docker`.
fn any_case<'de, D: Deserializer<'de>, T: DeserializeOwned>(input: D) -> Result<T, D::Error> {
    let word = Option::<String>::deserialize(input)?.map(|word| word.to_lowercase());
    T::deserialize(Value::from(word)).map_err(D::Error::custom)
}

pub const MB: u64 = 1024 * 1024;
