//! Running one outside scanner on a copy of the files.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use nightmend_core::files::Files;
use nightmend_core::paths;
use nightmend_core::stage::Fault;
use nightmend_core::text::one_line;
use nightmend_ecosystems::{EnvError, Toolbox, python_program};
use nightmend_formats::read::Report;
use nightmend_sandbox::{Command, Mount, Output, ROOT, Workspace};

use super::Outside;
use super::catalogue::{COPY, Origin, SCANNER_SETTINGS, Tool};

const OWN_FOLDER: &str = "/opt/nightmend/scanner";
const REPORT: &str = "report";

impl Outside {
    /// Its report, or why it gave none.
    pub(super) async fn run(
        &self,
        tool: &Tool<'_>,
        files: &Arc<dyn Files>,
    ) -> Result<Result<Report, String>, Fault> {
        if !files.listing().keys().any(|path| path.ends_with(tool.reads)) {
            return Ok(Ok(Report::default()));
        }
        match self.try_to_run(tool, files).await {
            Ok(report) => Ok(Ok(report)),
            Err(EnvError::Blocked(cause)) => Ok(Err(cause)),
            Err(EnvError::Fault(fault)) => Err(fault),
        }
    }

    async fn try_to_run(
        &self,
        tool: &Tool<'_>,
        files: &Arc<dyn Files>,
    ) -> Result<Report, EnvError> {
        let toolbox = &self.toolbox;
        let mut command = program(toolbox, tool).await?;
        if let Some((data, setting)) = self.data(tool) {
            let target =
                Path::new(OWN_FOLDER).join("data").join(data.file_name().unwrap_or_default());
            command = command.env("DATA", target.display().to_string());
            command.mounts.push(Mount { source: existing(&data, setting)?, target });
        }
        for path in self.extra_paths(tool) {
            command
                .mounts
                .push(Mount { source: existing(path, "scan.commands")?, target: path.clone() });
        }
        if tool.origin == Origin::Settings {
            command.folder = COPY.to_owned();
        }
        let workspace = Arc::new(toolbox.sandbox.workspace()?);
        let (filled, files, keep_all) =
            (Arc::clone(&workspace), Arc::clone(files), tool.is_prescan);
        crate::blocking(move || copy(&*files, &filled, keep_all)).await?;
        let command = command.env("REPORT", format!("{ROOT}/{REPORT}")).shell(tool.script);
        let output = toolbox.sandbox.run(&workspace, &command).await?;
        let report = workspace
            .read(REPORT)
            .filter(|_| output.exit.code().is_some_and(|code| tool.endings.contains(&code)));
        let report = report.ok_or_else(|| EnvError::Blocked(last_words(&output)))?;
        let report = nightmend_core::text::decode(&report)
            .map_err(|error| EnvError::Blocked(format!("its report {error}")))?;
        (tool.read)(&report)
            .map_err(|error| EnvError::Blocked(format!("{error}; {}", last_words(&output))))
    }
}

/// A command on whose path the scanner is, at its pinned version.
async fn program(toolbox: &Toolbox, tool: &Tool<'_>) -> Result<Command, EnvError> {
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

/// Regular files only: a link could lead a scanner to its own rules. What cannot be read is
/// already a problem of the scan.
fn copy(files: &dyn Files, workspace: &Workspace, keep_all: bool) -> Result<(), Fault> {
    workspace.fill(COPY, |folder| {
        let wanted = |path: &str| keep_all || !SCANNER_SETTINGS.contains(&paths::file_name(path));
        for (path, _) in
            files.listing().iter().filter(|(path, kind)| kind.is_file() && wanted(path))
        {
            let Ok(mut content) = files.bytes(path) else { continue };
            // TruffleHog has no flag against its comment, by which a patch could hide a secret.
            for at in Vec::from_iter(memchr::memmem::find_iter(&content, "trufflehog:ignore")) {
                content[at] = b'_';
            }
            std::fs::create_dir_all(folder.join(paths::parent(path)))
                .and_then(|()| std::fs::write(folder.join(path), content))
                .map_err(|error| Fault::io("copy the files for a scanner", &error))?;
        }
        Ok(())
    })
}

fn last_words(output: &Output) -> String {
    let line =
        output.text.lines().rfind(|line| !line.trim().is_empty()).unwrap_or("it printed nothing");
    format!("{} ({})", output.exit, one_line(line, 200))
}
