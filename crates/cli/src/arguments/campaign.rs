//! The arguments of `nightmend campaign`.

use std::path::PathBuf;

use clap::{Args, Subcommand};
use nightmend_core::Severity;
use nightmend_core::campaign::RemedyKind;

#[derive(Subcommand)]
pub enum CampaignCommand {
    /// Start a campaign from flags
    Create(Box<NewCampaign>),
    /// Start a campaign from its file, or bring it in line with that file
    Apply {
        file: PathBuf,
        /// Only show what it would select and could cost
        #[arg(long, alias = "dry-run")]
        preview: bool,
    },
    /// List the campaigns
    List,
    /// Show a campaign's progress, and each repository's state; --format csv exports it
    #[command(alias = "status")]
    Show { name: String },
    /// Show each different change once, with its repositories, and the failures by cause
    Review {
        name: String,
        /// Print long diffs whole
        #[arg(long)]
        full: bool,
    },
    /// Approve the candidates that `review` listed under these groups
    Approve {
        #[command(flatten)]
        groups: Groups,
        /// Accept candidates that could not be verified
        #[arg(long, alias = "unverifiable")]
        unverified: bool,
    },
    /// Reject them; a changed remedy tries those repositories again
    Reject(Groups),
    /// Open no more pull requests for now
    Pause(Named),
    /// Go on after a pause or a halt
    Resume(Named),
    /// Try the failed and unverifiable repositories again
    Retry(Named),
    /// Ask the forge about its pull requests now; with no server, this also sends the next wave
    Refresh(Named),
    /// End it, and leave its pull requests open
    Close(Named),
    /// End it, and close its pull requests
    Cancel(Named),
    /// Cancel it, and open a revert for each merged fix
    Revert(Named),
}

#[derive(Args)]
pub struct Named {
    pub name: String,
    /// Who acts [default: your user name]
    #[arg(long, value_name = "NAME")]
    pub actor: Option<String>,
    /// Why; stored with it
    #[arg(long, default_value = "", hide_default_value = true)]
    pub note: String,
}

#[derive(Args)]
pub struct Groups {
    #[command(flatten)]
    pub campaign: Named,
    #[arg(required = true, value_name = "GROUP")]
    pub groups: Vec<String>,
}

#[derive(Args)]
pub struct NewCampaign {
    /// [default: made from what it selects]
    pub name: Option<String>,
    /// Only show what it would select and could cost
    #[arg(long, alias = "dry-run")]
    pub preview: bool,
    /// Of the pull requests that a rule, a script or the agent makes
    #[arg(long)]
    pub title: Option<String>,
    /// After this day it is marked as overdue
    #[arg(long, value_name = "YYYY-MM-DD")]
    pub deadline: Option<String>,

    /// A CVE or another of an advisory's ids
    #[arg(long, value_name = "ID", value_delimiter = ',', help_heading = SELECT)]
    pub advisory: Vec<String>,
    /// A vulnerable package
    #[arg(long, value_name = "NAME", value_delimiter = ',', help_heading = SELECT)]
    pub package: Vec<String>,
    /// A code or secret rule
    #[arg(long, value_name = "ID", value_delimiter = ',', help_heading = SELECT)]
    pub rule: Vec<String>,
    /// A weakness, such as CWE-89
    #[arg(long, value_name = "ID", value_delimiter = ',', help_heading = SELECT)]
    pub cwe: Vec<String>,
    /// This or worse
    #[arg(long, help_heading = SELECT)]
    pub severity: Option<Severity>,
    /// Only what is known to be exploited
    #[arg(long, help_heading = SELECT)]
    pub kev: bool,
    /// A URL, a name such as acme/shop, or a pattern such as 'acme/*'
    #[arg(long, value_name = "PATTERN", value_delimiter = ',', help_heading = SELECT)]
    pub repo: Vec<String>,
    /// A file with one of those a line
    #[arg(long, value_name = "FILE", help_heading = SELECT)]
    pub repo_file: Option<PathBuf>,
    /// Repositories to leave out, named as for --repo
    #[arg(long, value_name = "PATTERN", value_delimiter = ',', help_heading = SELECT)]
    pub exclude: Vec<String>,
    /// Of a discovered repository
    #[arg(long, value_delimiter = ',', help_heading = SELECT)]
    pub topic: Vec<String>,

    /// upgrade, codemod or agent [default: the upgrade or codemod of each finding]
    #[arg(long, value_name = "KIND", help_heading = REMEDY)]
    pub remedy: Option<RemedyKind>,
    /// Apply the `fix` of your own ast-grep rule
    #[arg(long, value_name = "FILE", group = "own", help_heading = REMEDY)]
    pub codemod: Option<PathBuf>,
    /// Run this in the sandbox, and take what it changes
    #[arg(long, value_name = "FILE", group = "own", help_heading = REMEDY)]
    pub script: Option<PathBuf>,
    /// Tell the agent what to do
    #[arg(long, value_name = "TEXT", group = "own", help_heading = REMEDY)]
    pub instruction: Option<String>,
    /// A test that must fail without the change and pass with it
    #[arg(long = "test", value_name = "NAME", help_heading = REMEDY)]
    pub tests: Vec<String>,
    /// The most that models may cost in all [default: 50]
    #[arg(long, value_name = "USD", help_heading = REMEDY)]
    pub budget: Option<f64>,

    /// The size of the first wave [default: 1]
    #[arg(long, value_name = "N", help_heading = ROLLOUT)]
    pub canary: Option<u32>,
    /// How many times larger each wave is [default: 4]
    #[arg(long, value_name = "N", help_heading = ROLLOUT)]
    pub growth: Option<u32>,
    /// The most repositories in one wave [default: 100]
    #[arg(long, value_name = "N", help_heading = ROLLOUT)]
    pub largest_wave: Option<u32>,
    /// How long a wave is watched before the next [default: 30]
    #[arg(long, value_name = "N", help_heading = ROLLOUT)]
    pub soak_minutes: Option<u32>,
    /// Halt when more than this share fails its CI or is refused [default: 20]
    #[arg(long, value_name = "N", help_heading = ROLLOUT)]
    pub halt_percent: Option<u32>,
    /// When pull requests may open, such as 'mon-fri 09:00-17:00'
    #[arg(long, help_heading = ROLLOUT)]
    pub window: Vec<String>,
    /// Of the windows [default: UTC]
    #[arg(long, value_name = "NAME", help_heading = ROLLOUT)]
    pub time_zone: Option<String>,
}

const SELECT: &str = "What it selects; all that is given must hold";
const REMEDY: &str = "Its remedy";
const ROLLOUT: &str = "Its rollout";
