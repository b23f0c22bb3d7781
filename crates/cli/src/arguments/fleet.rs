//! The arguments of the fleet's commands.

use std::net::SocketAddr;
use std::path::PathBuf;

use clap::{Args, Subcommand};
use nightmend_core::{JobState, Role};

#[derive(Subcommand)]
pub enum RepoCommand {
    /// Add repositories by their git URLs
    Add {
        #[arg(required_unless_present = "file", value_name = "URL")]
        urls: Vec<String>,
        /// A file with one URL a line
        #[arg(long)]
        file: Option<PathBuf>,
    },
    /// Follow an organisation or user on a forge, now and with each schedule's slot
    Discover {
        /// Its address, or its name if only one forge is configured
        #[arg(value_name = "ORG")]
        organisation: String,
        /// Take only names that fit one of these patterns
        #[arg(long, value_delimiter = ',', value_name = "PATTERN")]
        include: Vec<String>,
        /// Leave out names that fit one of these
        #[arg(long, value_delimiter = ',', value_name = "PATTERN")]
        exclude: Vec<String>,
        /// Take only those with one of these topics
        #[arg(long = "topic", value_delimiter = ',', value_name = "TOPIC")]
        topics: Vec<String>,
        /// Stop following it; its repositories stay
        #[arg(long, conflicts_with_all = ["include", "exclude", "topics"])]
        stop: bool,
    },
    /// List the added repositories
    List,
    /// Have the workers triage an added repository now
    Triage {
        url: String,
        /// Redo work that is unchanged, even if it failed or was rejected
        #[arg(long)]
        retry: bool,
    },
    /// Stop triaging a repository
    Remove { url: String },
}

#[derive(Subcommand)]
pub enum ScheduleCommand {
    /// Add a schedule, or replace the one of this name
    Set {
        name: String,
        /// A cron pattern, such as '0 2 * * *'
        cron: String,
        /// The zone whose clock the pattern reads
        #[arg(long, default_value = "UTC", value_name = "NAME")]
        time_zone: String,
        /// Spread the triages over this long
        #[arg(long, default_value_t = 60, value_name = "N")]
        window_minutes: u32,
    },
    /// List the project's schedules
    List,
    /// Remove a schedule
    Remove { name: String },
}

#[derive(Subcommand)]
pub enum PolicyCommand {
    /// Print the project's policy
    Show,
    /// Change it, as in `policy set publish=true labels=security,dependencies`
    Set {
        #[arg(required = true, value_name = "KEY=VALUE")]
        changes: Vec<String>,
    },
}

#[derive(Subcommand)]
pub enum CacheCommand {
    /// Drop this machine's test environments and downloads, and the project's kept test results and searches
    Clear,
}

#[derive(Subcommand)]
pub enum TokenCommand {
    /// Print a new token, for the projects that --project names or else for all
    Create {
        /// Whose it is; approvals and the audit log show this
        name: String,
        /// viewer, approver or admin
        #[arg(long)]
        role: Role,
    },
    /// List the tokens
    List,
    /// Revoke a token, by the id that `token list` shows
    Revoke { id: String },
}

#[derive(Args)]
pub struct Jobs {
    /// How many to list
    #[arg(long, default_value_t = 30, value_name = "N")]
    pub limit: usize,
    /// List only these: queued, running, parked, done, failed or cancelled
    #[arg(long)]
    pub state: Option<JobState>,
    /// Print a job's events until it ends
    #[arg(long, value_name = "ID", group = "action")]
    pub follow: Option<String>,
    /// Say something to a job's agent
    #[arg(long, value_names = ["ID", "TEXT"], num_args = 2, group = "action")]
    pub guide: Vec<String>,
    /// Cancel a job
    #[arg(long, value_name = "ID", group = "action")]
    pub cancel: Option<String>,
    /// Queue a failed or cancelled job again
    #[arg(long, value_name = "ID", group = "action")]
    pub retry: Option<String>,
}

#[derive(Args)]
pub struct Listen {
    /// The address to serve on [default: a port on 127.0.0.1]
    #[arg(long, env = "NIGHTMEND_LISTEN", value_name = "ADDR", value_parser = address)]
    pub listen: Option<SocketAddr>,
}

fn address(text: &str) -> Result<SocketAddr, &'static str> {
    let found = std::net::ToSocketAddrs::to_socket_addrs(text).ok().and_then(|mut all| all.next());
    found.ok_or("give a host and a port, such as 127.0.0.1:8090")
}

#[derive(Args)]
pub struct Work {
    /// The kinds of job to take [default: all]
    #[arg(long, value_delimiter = ',')]
    pub kinds: Vec<String>,
    /// How many jobs to run at once
    #[arg(long, value_name = "N")]
    pub concurrency: Option<usize>,
}
