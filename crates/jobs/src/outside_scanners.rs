//! Runs other people's scanners in the sandbox, with no network.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use async_trait::async_trait;
use nightmend_core::Fault;
use nightmend_core::text::one_line;
use nightmend_ecosystems::python_program;
use nightmend_sandbox::{Command, Mount, Output, ROOT};
use nightmend_scan::{Origin, ScannerOutput, ScannerRun, ScannerSandbox};
use nightmend_testenv::{EnvError, Toolbox};

const OWN_FOLDER: &str = "/opt/nightmend/scanner";
const REPORT: &str = "report";

pub(crate) struct InSandbox(pub Toolbox);

#[async_trait]
impl ScannerSandbox for InSandbox {
    fn root(&self) -> &'static str {
        ROOT
    }

    async fn run(&self, tool: ScannerRun<'_>) -> Result<Result<ScannerOutput, String>, Fault> {
        match run(&self.0, tool).await {
            Ok(output) => Ok(Ok(output)),
            Err(EnvError::Blocked(cause)) => Ok(Err(cause)),
            Err(EnvError::Fault(fault)) => Err(fault),
        }
    }
}

async fn run(toolbox: &Toolbox, tool: ScannerRun<'_>) -> Result<ScannerOutput, EnvError> {
    let mut command = program(toolbox, &tool).await?;
    if let Some((data, setting)) = &tool.data {
        let target = Path::new(OWN_FOLDER).join("data").join(data.file_name().unwrap_or_default());
        command = command.env("DATA", target.display().to_string());
        command.mounts.push(Mount { source: existing(data, setting)?, target });
    }
    for path in tool.paths {
        command
            .mounts
            .push(Mount { source: existing(path, "scan.commands")?, target: path.clone() });
    }
    if tool.origin == Origin::Settings {
        command.folder = tool.folder.to_owned();
    }
    let workspace = Arc::new(toolbox.sandbox.workspace()?);
    let (filled, folder, copy) = (Arc::clone(&workspace), tool.folder, tool.copy);
    tokio::task::spawn_blocking(move || filled.fill(folder, &*copy))
        .await
        .map_err(Fault::new)??;

    let command = command.env("REPORT", format!("{ROOT}/{REPORT}")).shell(tool.script);
    let output = toolbox.sandbox.run(&workspace, &command).await?;
    Ok(ScannerOutput {
        report: workspace.read(REPORT),
        code: output.exit.code(),
        last_words: last_words(&output),
    })
}

/// A command on whose path the scanner is, at its pinned version.
async fn program(toolbox: &Toolbox, tool: &ScannerRun<'_>) -> Result<Command, EnvError> {
    let mut command = Command { image: toolbox.sandbox.image(None).await?, ..Command::default() };
    let name = match tool.origin {
        Origin::Python => return python_program(toolbox, tool.name, tool.version).await,
        Origin::Settings => return Ok(command),
        Origin::Program(name) => name,
    };
    let path = std::env::var_os("PATH").unwrap_or_default();
    let on_machine =
        std::env::split_paths(&path).find_map(|folder| folder.join(name).canonicalize().ok());
    if let Some(source) = on_machine.filter(|_| command.image.is_none()) {
        command.mounts.push(Mount { source, target: format!("{OWN_FOLDER}/bin/{name}").into() });
        command.path.push(format!("{OWN_FOLDER}/bin"));
    }
    let asked = command.clone().shell(&format!("{name} --version"));
    let answer = toolbox.sandbox.run(&toolbox.sandbox.workspace()?, &asked).await?;
    let is_pinned = tool.version.is_empty()
        || answer.text.split_whitespace().any(|word| word.trim_start_matches('v') == tool.version);
    match (answer.succeeded(), is_pinned) {
        (true, true) => Ok(command),
        (true, false) => Err(EnvError::Blocked(format!(
            "it is `{}`, not {}; install that, or name yours in `scan.versions`",
            one_line(answer.text.lines().next().unwrap_or_default(), 80),
            tool.version
        ))),
        (false, _) => Err(EnvError::Blocked(format!(
            "`{name}` does not run; put it on PATH, or in the sandbox's image"
        ))),
    }
}

fn existing(path: &Path, setting: &str) -> Result<PathBuf, EnvError> {
    path.canonicalize().map_err(|error| {
        EnvError::Blocked(format!("cannot use {}: {error}; check `{setting}`", path.display()))
    })
}

fn last_words(output: &Output) -> String {
    let line =
        output.text.lines().rfind(|line| !line.trim().is_empty()).unwrap_or("it printed nothing");
    format!("{} ({})", output.exit, one_line(line, 200))
}
