//! The arguments of the commands for evidence and remediations.

use std::path::PathBuf;

use clap::{Args, Subcommand};
use nightmend_core::graph::{Collection, GraphSource};
use nightmend_core::{RemediationStatus, RemediationType, Severity};
use nightmend_server::routes::remediations::Sort;

#[derive(Args)]
pub struct Import {
    /// The report; `-` for standard input
    pub file: PathBuf,
    /// The repository that it is about [default: none, so the project's infrastructure]
    #[arg(long, value_name = "TARGET")]
    pub repo: Option<String>,
    /// It takes the place of the last report with this name [default: the file's name]
    #[arg(long, value_name = "NAME")]
    pub source: Option<String>,
    /// Print every row of the table
    #[arg(long)]
    pub all: bool,
}

#[derive(Subcommand)]
pub enum GraphCommand {
    /// Store a graph that `apoc.export.json` wrote, and triage it
    Load {
        file: PathBuf,
        /// It takes the place of the last one with this name [default: the file's name]
        #[arg(long, value_name = "NAME")]
        source: Option<String>,
        /// Whose nodes to take, if it has several tenants'
        #[arg(long, value_name = "USER/PROJECT")]
        tenant: Option<String>,
    },
    /// Collect the stored graph and Neo4j's, and rank what belongs to no repository
    Triage,
    /// Print a collection as JSON, as the last `graph triage` read it
    Show {
        collection: Collection,
        /// store or neo4j [default: both]
        #[arg(long, value_name = "SOURCE")]
        from: Option<GraphSource>,
    },
}

#[derive(Args)]
pub struct WorkList {
    /// Such as resolved or dismissed [default: all that are open]
    #[arg(long)]
    pub status: Option<RemediationStatus>,
    #[arg(long)]
    pub severity: Option<Severity>,
    /// Such as dependency_update or secret_rotation
    #[arg(long = "type", value_name = "TYPE")]
    pub kind: Option<RemediationType>,
    /// A repository, or `infrastructure`
    #[arg(long, value_name = "TARGET")]
    pub repo: Option<String>,
    /// An owner or an assignee
    #[arg(long, value_name = "NAME")]
    pub owner: Option<String>,
    /// Text in the title, or a CVE or CWE
    #[arg(long, value_name = "TEXT")]
    pub search: Option<String>,
    /// urgency, newest or due
    #[arg(long)]
    pub sort: Option<Sort>,
    /// How many to list
    #[arg(long, default_value_t = 50, value_name = "N")]
    pub limit: usize,
}

#[derive(Subcommand)]
pub enum RemediationCommand {
    /// Print its score, evidence, solution and history
    Show { id: String },
    /// Give it to someone, or to nobody
    Assign {
        id: String,
        #[arg(default_value = "", hide_default_value = true)]
        to: String,
    },
    /// Say that work which no scan can see the end of is done
    Close(super::Decision),
    /// Say that it is not work, until it gains a finding
    Dismiss(super::Decision),
    /// Accept its risk for a time; --note must say why
    Accept {
        #[command(flatten)]
        decision: super::Decision,
        /// The last day, such as 2030-01-31
        #[arg(long, value_name = "DATE")]
        until: String,
    },
    /// Undo a closing, a dismissal or an acceptance
    Reopen(super::Decision),
}
