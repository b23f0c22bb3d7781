//! Programs from the Python index that belong to no project, such as outside scanners.

use std::sync::Arc;

use nightmend_core::MemoryFiles;
use nightmend_packages::project;
use nightmend_sandbox::Command;
use nightmend_testenv::plan::Plan;
use nightmend_testenv::{Result, TestEnv, Toolbox};

use super::PyPi;
use super::environment::Tool;

/// A command with no arguments and no network, on whose path this release of a program is.
pub async fn python_program(toolbox: &Toolbox, name: &str, version: &str) -> Result<Command> {
    let nothing = Arc::new(MemoryFiles::default());
    let (project, plan) =
        (project::of_lockfile(&PyPi, &*nothing, "requirements.txt"), Plan::default());
    let env = TestEnv::new(
        toolbox,
        &PyPi,
        &project,
        &plan,
        nothing,
        Arc::new(toolbox.sandbox.workspace()?),
    );
    let tool = Tool { name, requirements: &format!("{name}=={version}") };
    let mut command = tool.add_to(&env, env.bare_command().await?).await?;
    command.path.insert(0, format!("{}/bin", tool.folder()));
    Ok(Command { folder: String::new(), ..command })
}
