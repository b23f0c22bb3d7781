//! The command line.

mod agent;
mod campaign;
mod fleet;
mod triage;

use std::path::PathBuf;

use clap::{Args, Parser, Subcommand, ValueEnum};
use nightmend_core::{ProjectId, Severity};

pub use agent::{Eval, Fix};
pub use campaign::{CampaignCommand, Groups, Named, NewCampaign};
pub use fleet::{
    CacheCommand, Jobs, Listen, PolicyCommand, RepoCommand, ScheduleCommand, TokenCommand, Work,
};
pub use triage::{GraphCommand, Import, RemediationCommand, WorkList};

/// Finds vulnerable dependencies, secrets and flawed code, writes the fixes, and checks each in a sandbox.
#[derive(Parser)]
#[command(name = "nightmend", version, after_help = EXIT_CODES)]
pub struct Cli {
    #[command(subcommand)]
    pub command: Command,
    #[command(flatten)]
    pub global: Global,
}

const EXIT_CODES: &str = "Exit codes: 0 done; 1 a finding at or above --fail-on, or a patch or repair that is not verified; \
                          2 bad usage or an error; 3 a scan was incomplete, quarantined or failed.";

#[derive(Args)]
#[command(next_help_heading = "Options for every command")]
pub struct Global {
    /// How to print results; markdown, sarif, cyclonedx and openvex are for `scan` and `run`, and markdown, html and csv for `report` and `campaign show`
    #[arg(long, global = true, value_enum, default_value_t, ignore_case = true)]
    pub format: Output,
    /// Read advisories from this folder, and download none
    #[arg(long, global = true, env = "NIGHTMEND_ADVISORIES", value_name = "DIR")]
    pub advisories: Option<PathBuf>,
    /// Use the ast-grep and YARA rules in this folder too
    #[arg(long, global = true, value_name = "DIR")]
    pub rules: Vec<PathBuf>,
    /// Run these outside scanners too, in the sandbox
    #[arg(long, global = true, value_name = "NAME", value_delimiter = ',')]
    pub outside: Vec<String>,
    /// The model that repairs what upgrades and codemods cannot
    #[arg(long, global = true, value_name = "NAME")]
    pub model: Option<String>,
    /// The settings file [default: config.toml in nightmend's home]
    #[arg(long, global = true, env = "NIGHTMEND_CONFIG", value_name = "FILE")]
    pub config: Option<PathBuf>,
    /// The project that the repositories belong to [default: default]
    #[arg(
        long,
        global = true,
        env = "NIGHTMEND_PROJECT",
        value_name = "ID",
        value_delimiter = ','
    )]
    pub project: Vec<ProjectId>,
    /// Work through a fleet's API, with the token in NIGHTMEND_TOKEN
    #[arg(long, global = true, env = "NIGHTMEND_SERVER", value_name = "URL")]
    pub server: Option<String>,
}

#[derive(Clone, Copy, Default, PartialEq, Eq, ValueEnum)]
pub enum Output {
    #[default]
    Table,
    Json,
    #[value(alias = "md")]
    Markdown,
    Sarif,
    #[value(alias = "sbom")]
    Cyclonedx,
    #[value(alias = "vex")]
    Openvex,
    Html,
    Csv,
}

impl Output {
    pub fn document(self) -> Option<Self> {
        Some(self).filter(|output| !matches!(output, Self::Table | Self::Json))
    }
}

/// The two forms that every command has.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Format {
    Table,
    Json,
}

#[derive(Subcommand)]
pub enum Command {
    /// Find and rank what is vulnerable; runs no repository code
    Scan(Scan),
    /// Scan, fix and verify, leaving candidates to approve
    Run(Run),
    /// Run the gates on any patch
    Verify(Verify),
    /// Have the agent repair, or only explain, a defect that you describe
    Fix(Fix),
    /// Measure the agent on a suite of defects, with one attempt at each
    Eval(Eval),
    /// Read another scanner's report; its format is detected
    Import(Import),
    /// List the repositories that have an advisory or a package
    Affected {
        /// An advisory's id, a package's name, NAME@VERSION or a package URL
        #[arg(value_name = "CVE|PACKAGE", value_parser = clap::builder::NonEmptyStringValueParser::new())]
        name: String,
    },
    /// List the project's open work, most urgent first
    Remediations(WorkList),
    /// Show, assign, close, dismiss or reopen one piece of work, or accept its risk
    #[command(subcommand)]
    Remediation(RemediationCommand),
    /// Print the morning report, or one repository's
    Report {
        /// A repository, or `infrastructure`
        target: Option<String>,
        /// How far back the morning report looks
        #[arg(long, default_value_t = 24, value_name = "N", conflicts_with = "target")]
        hours: u16,
    },
    /// Load, collect and show the evidence graph
    #[command(subcommand)]
    Graph(GraphCommand),
    /// Show a repository's modules, entry points, routes and tests; runs none of its code
    Map {
        target: String,
        /// Show only the routes that would answer this URL
        #[arg(long)]
        url: Option<String>,
    },
    /// List the candidates that await approval
    List {
        /// List every candidate, whatever its state
        #[arg(long)]
        all: bool,
    },
    /// Show a candidate's gates and diff
    Show {
        id: String,
        /// Add what each gate's commands printed
        #[arg(long)]
        logs: bool,
        /// Print long diffs whole
        #[arg(long)]
        full: bool,
    },
    /// Approve a candidate, which applies it to a folder, or publishes it if the policy says so
    Approve {
        #[command(flatten)]
        decision: Decision,
        /// Accept a candidate that could not be verified
        #[arg(long, alias = "unverifiable")]
        unverified: bool,
        /// Refuse unless the patch has this hash
        #[arg(long, value_name = "HASH")]
        patch_sha256: Option<String>,
    },
    /// Reject a candidate, which is then not offered again; with --note, the agent tries its own again
    Reject(Decision),
    /// Undo an applied candidate byte for byte, or a merged one by a pull request
    Rollback(Decision),
    /// Write a candidate's approval package to a folder
    Export { id: String, folder: PathBuf },
    /// Fix one thing in many repositories: review each change once, and roll it out in waves
    #[command(subcommand)]
    Campaign(CampaignCommand),
    /// List the open pull requests
    Pulls {
        /// List the merged and closed ones too
        #[arg(long)]
        all: bool,
    },
    /// Show or change how strictly the project scans, and how it publishes
    #[command(subcommand)]
    Policy(PolicyCommand),
    /// Clear what earlier runs have kept to save time
    #[command(subcommand)]
    Cache(CacheCommand),
    /// List the code rules
    Rules {
        /// Run each on its own samples
        #[arg(long)]
        test: bool,
    },
    /// Say what this machine lacks, and how to get it
    Doctor {
        /// Show how this repository would be tested, and what is missing for that
        target: Option<String>,
    },
    /// Choose the repositories that the project's schedules triage
    #[command(subcommand)]
    Repo(RepoCommand),
    /// Say when the project's repositories are triaged
    #[command(subcommand)]
    Schedule(ScheduleCommand),
    /// List the newest jobs, or follow, guide, cancel or retry one
    Jobs(Jobs),
    /// List the questions that parked jobs wait on
    Requests,
    /// Answer a parked job's question
    Answer {
        id: String,
        choice: String,
        /// Why; stored with the answer
        #[arg(long, default_value = "", hide_default_value = true)]
        note: String,
    },
    /// List the workers
    Workers,
    /// Make, list and revoke the API's tokens
    #[command(subcommand)]
    Token(TokenCommand),
    /// List who did what, newest first
    Audit {
        /// How many entries
        #[arg(long, default_value_t = 30, value_name = "N")]
        limit: usize,
    },
    /// Bring the database's schema up to date
    Migrate,
    /// Run the API, a scheduler and a worker in one process
    Serve {
        #[command(flatten)]
        listen: Listen,
        #[command(flatten)]
        work: Work,
    },
    /// Serve the REST API until stopped
    Api(Listen),
    /// Enqueue and dispatch jobs until stopped
    Scheduler(Listen),
    /// Run jobs until stopped
    Worker {
        #[command(flatten)]
        listen: Listen,
        #[command(flatten)]
        work: Work,
    },
    /// Exit with 0 if the role at --listen is making progress, and with 1 if not
    Ready(Listen),
    /// Print a shell's completions
    Completions {
        #[arg(ignore_case = true)]
        shell: clap_complete::Shell,
    },
    /// Print every command, setting or metric as Markdown, or the man page
    Reference {
        #[arg(ignore_case = true)]
        page: ReferencePage,
    },
}

impl Command {
    /// Whether it could be the first to put something into a project, or is a role.
    pub fn may_make_project(&self) -> bool {
        matches!(
            self,
            Self::Run(_)
                | Self::Verify(_)
                | Self::Fix(_)
                | Self::Eval(_)
                | Self::Import(_)
                | Self::Graph(GraphCommand::Load { .. })
                | Self::Policy(PolicyCommand::Set { .. })
                | Self::Repo(RepoCommand::Add { .. } | RepoCommand::Discover { .. })
                | Self::Schedule(ScheduleCommand::Set { .. })
                | Self::Token(TokenCommand::Create { .. })
                | Self::Doctor { .. }
                | Self::Migrate
                | Self::Serve { .. }
                | Self::Api(_)
                | Self::Scheduler(_)
                | Self::Worker { .. }
        )
    }
}

#[derive(Clone, Copy, ValueEnum)]
pub enum ReferencePage {
    Commands,
    Settings,
    Metrics,
    Man,
}

#[derive(Args)]
pub struct Reporting {
    /// Exit with 1 if a finding is at least this severe: critical, high, medium, low or info
    #[arg(long, value_name = "SEVERITY")]
    pub fail_on: Option<Severity>,
    /// List every package too
    #[arg(long)]
    pub packages: bool,
    /// Print every row of the table
    #[arg(long)]
    pub all: bool,
}

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
pub enum Scanner {
    Deps,
    Secrets,
    Code,
    Malware,
}

#[derive(Args)]
pub struct Scan {
    /// A git URL, a git checkout or a plain folder
    #[arg(required = true, value_name = "TARGET")]
    pub targets: Vec<String>,
    /// The scanners to run
    #[arg(long, value_enum, value_delimiter = ',', ignore_case = true)]
    pub only: Vec<Scanner>,
    /// Search every past commit for secrets too
    #[arg(long)]
    pub history: bool,
    /// Quarantine for a secret too
    #[arg(long)]
    pub strict: bool,
    /// Count the findings that the repository's nightmend.toml suppresses
    #[arg(long)]
    pub no_suppressions: bool,
    /// Fetch and read everything afresh, and keep no copy
    #[arg(long)]
    pub no_cache: bool,
    #[command(flatten)]
    pub reporting: Reporting,
}

#[derive(Args)]
pub struct Run {
    /// A git URL, a git checkout or a plain folder
    #[arg(required = true, value_name = "TARGET")]
    pub targets: Vec<String>,
    /// Redo work that is unchanged, even if it failed or was rejected
    #[arg(long)]
    pub retry: bool,
    /// Open pull requests for what is approved; on a terminal, ask about what is not
    #[arg(long)]
    pub publish: bool,
    #[command(flatten)]
    pub reporting: Reporting,
}

#[derive(Args)]
pub struct Verify {
    /// A git URL, a git checkout or a plain folder, without the patch applied
    pub target: String,
    /// The patch, as `git diff` writes it; `-` for standard input
    #[arg(long, value_name = "FILE")]
    pub patch: PathBuf,
    /// A finding that the patch must fix
    #[arg(long = "finding", value_name = "FINGERPRINT")]
    pub findings: Vec<String>,
    /// A test that must fail without the patch and pass with it
    #[arg(long = "test", value_name = "NAME")]
    pub tests: Vec<String>,
}

#[derive(Args)]
pub struct Decision {
    /// Its id, or the beginning of it
    pub id: String,
    /// Who decides [default: your user name]
    #[arg(long, value_name = "NAME")]
    pub actor: Option<String>,
    /// Why; stored with the decision
    #[arg(long, default_value = "", hide_default_value = true)]
    pub note: String,
}
