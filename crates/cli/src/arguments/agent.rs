//! The arguments of the commands that call a model.

use std::path::PathBuf;

use clap::Args;
use nightmend_agent::eval::TaskOutcome;
use nightmend_core::ToolSet;

#[derive(Args)]
pub struct Fix {
    /// A git URL, a git checkout or a plain folder
    pub target: String,
    /// What goes wrong
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
    pub issue: String,
    /// A test that fails now, and must pass
    #[arg(long = "test", value_name = "NAME")]
    pub tests: Vec<String>,
    /// Only read, and explain
    #[arg(long, conflicts_with = "review")]
    pub diagnose: bool,
    /// The agent's tools: full, structured or whole-file
    #[arg(long, value_name = "SET")]
    pub tools: Option<ToolSet>,
    /// Accept or reject each edit as it is made
    #[arg(long)]
    pub review: bool,
}

#[derive(Args)]
pub struct Eval {
    /// A folder of tasks, such as examples/fastapi-defects
    pub suite: PathBuf,
    /// Where the results go; an evaluation there is carried on
    #[arg(long, value_name = "DIR", default_value = "eval-results")]
    pub results: PathBuf,
    /// The agent's tools: full, structured or whole-file
    #[arg(long, value_name = "SET")]
    pub tools: Option<ToolSet>,
    /// Attempt only this task now
    #[arg(long = "task", value_name = "NAME")]
    pub tasks: Vec<String>,
    /// Call no model, and run the gates on each task's reference patch
    #[arg(long, group = "instead")]
    pub references: bool,
    /// Attempt nothing, and rebuild the aggregate from the results
    #[arg(long, group = "instead")]
    pub aggregate: bool,
    /// Correct the outcome of the one --task, leaving its result as it is
    #[arg(long, value_name = "OUTCOME", group = "instead", requires_all = ["tasks", "reason"])]
    pub erratum: Option<TaskOutcome>,
    /// Why the erratum is needed
    #[arg(long, value_name = "TEXT", requires = "erratum")]
    pub reason: Option<String>,
}
