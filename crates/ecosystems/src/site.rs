//! One revision of one project, laid out in a sandbox's workspace.

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use nightmend_core::digest::short_key;
use nightmend_core::files::{Edits, Files};
use nightmend_core::paths;
use nightmend_core::repo_config::RepoConfig;
use nightmend_core::stage::Fault;
use nightmend_core::text::{Text, head_and_tail};
use nightmend_sandbox::{Command, Output, Workspace};
use tokio::sync::OnceCell;

pub(crate) use crate::failure::{complaint, require_success};
use crate::results::TestRun;
use crate::{Catalogue, Project, Registry, Runtime, Toolbox, Toolchain, Trouble, pattern, runtime};

const LOG_EACH_END: usize = 10_000;
const PLACEHOLDER: &str = "a-placeholder-that-stands-for-the-real-value";

pub struct Site<'a> {
    pub toolbox: &'a Toolbox,
    pub project: &'a Project,
    pub config: &'a RepoConfig,
    pub files: Arc<dyn Files>,
    /// Holds the revision under [`Site::CHECKOUT`].
    pub workspace: Arc<Workspace>,
    pub catalogue: Catalogue<'a>,
    /// Variables that the project's commands get a made-up value for, unless it sets them itself.
    pub placeholders: Vec<String>,
    /// The lockfile as the package manager rewrites it when asked to change nothing.
    pub(crate) untouched: OnceCell<Result<String, Trouble>>,
    record: Mutex<Record>,
}

#[derive(Default)]
struct Record {
    log: String,
    refused: BTreeSet<String>,
    breached: bool,
}

impl<'a> Site<'a> {
    pub const CHECKOUT: &'static str = "repo";
    /// Downloads and builds. A candidate gets a copy of its base's, and the copy is discarded.
    pub const CACHE: &'static str = "cache";

    pub fn new(
        toolbox: &'a Toolbox,
        project: &'a Project,
        config: &'a RepoConfig,
        files: Arc<dyn Files>,
        workspace: Arc<Workspace>,
    ) -> Self {
        let catalogue = Catalogue::new(toolbox, project.ecosystem());
        Self {
            toolbox,
            project,
            config,
            files,
            workspace,
            catalogue,
            placeholders: Vec::new(),
            untouched: OnceCell::new(),
            record: Mutex::default(),
        }
    }

    /// Installs by one of the manager's recipes, then runs the repository's own set-up.
    pub async fn install(&self, recipe: &str) -> Result<(), Trouble> {
        self.project.manager.install(self, recipe).await?;
        for script in &self.config.test.setup {
            self.fetch(self.project_command().await?.shell(script)).await?;
        }
        Ok(())
    }

    pub fn installed(&self) -> BTreeSet<(String, String)> {
        self.runtime().installed(self).into_iter().collect()
    }

    /// Runs the tests with no network. `None` means that the project has none.
    /// Given the base's run, it keeps to that command: a laxer one could hide a break.
    pub async fn test(&self, like: Option<&TestRun>) -> Result<Option<TestRun>, Trouble> {
        let config = &self.config.test;
        let commands = match &config.command {
            Some(script) => vec![Command::default().shell(script).argv],
            None => self.runtime().test_commands(self),
        };
        let junit =
            config.junit.as_ref().and_then(|file| paths::resolve(&self.project.folder, file));
        let mut first = None;
        let allowed = |(index, _): &(usize, _)| like.is_none_or(|base| base.command == *index);
        for (index, argv) in commands.into_iter().enumerate().filter(allowed) {
            if let Some(path) = &junit {
                // A report that was committed, or left by an earlier run, must not count.
                self.write(path, "")?;
            }
            let mut run =
                self.runtime().run_tests(self, self.project_command().await?.args(argv)).await?;
            run.command = index;
            if let Some(path) = &junit {
                run.replace_with_junit(&self.read(path).unwrap_or_default());
            }
            if run.executed() > 0 || run.exit.breached().is_some() {
                return Ok(Some(run));
            }
            first.get_or_insert(run);
        }
        Ok(first)
    }

    /// Runs the repository's linter with no network. `None` means that it has none.
    pub async fn lint(&self) -> Result<Option<Output>, Trouble> {
        let argv = match &self.config.lint.command {
            Some(script) => Some(Command::default().shell(script).argv),
            None => self.runtime().linter(self).await?,
        };
        let Some(argv) = argv else { return Ok(None) };
        Ok(Some(self.run(self.project_command().await?.args(argv)).await?))
    }

    /// Runs anyone's command at the repository's root, with the project's environment and no network.
    pub async fn shell(&self, argv: Vec<String>) -> Result<Output, Trouble> {
        let command =
            Command { folder: Self::CHECKOUT.to_owned(), ..self.project_command().await? };
        Ok(self.run(command.args(argv)).await?)
    }

    /// Every command since the last call, with its output.
    pub fn take_log(&self) -> String {
        std::mem::take(&mut self.record().log)
    }

    /// The hosts that the proxy has refused.
    pub fn refused(&self) -> BTreeSet<String> {
        self.record().refused.clone()
    }

    /// Whether any command ran into a cap.
    pub fn breached(&self) -> bool {
        self.record().breached
    }

    fn record(&self) -> MutexGuard<'_, Record> {
        self.record.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn runtime(&self) -> &'static dyn Runtime {
        runtime(self.project.ecosystem())
    }

    pub(crate) async fn toolchain(&self) -> Result<&'a Toolchain, Trouble> {
        self.toolbox.toolchain(self.project.ecosystem()).await
    }

    pub(crate) async fn registry(&self) -> Result<&'a Registry, Trouble> {
        self.toolbox.registry(self.project.ecosystem()).await
    }

    /// A command in the project's folder, with the toolchain on its path.
    pub(crate) async fn bare_command(&self) -> Result<Command, Trouble> {
        let toolchain = self.toolchain().await?;
        let command = Command {
            folder: format!("{}/{}", Self::CHECKOUT, self.project.folder),
            mounts: toolchain.mounts.clone(),
            image: toolchain.place.image().cloned(),
            path: toolchain.path.clone(),
            ..Command::default()
        };
        Ok(command.env("NO_COLOR", "1"))
    }

    pub(crate) async fn command(&self) -> Result<Command, Trouble> {
        self.runtime().command(self).await
    }

    /// With the variables that the repository sets for its tests.
    pub(crate) async fn project_command(&self) -> Result<Command, Trouble> {
        let mut command = self.command().await?;
        let plain = |name: &str| {
            !name.is_empty() && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')
        };
        for name in &self.placeholders {
            command.env.entry(name.clone()).or_insert_with(|| PLACEHOLDER.to_owned());
        }
        command
            .env
            .extend(self.config.test.env.clone().into_iter().filter(|(name, _)| plain(name)));
        Ok(command)
    }

    pub(crate) async fn run(&self, command: Command) -> Result<Output, Fault> {
        let mut output = self.toolbox.sandbox.run(&self.workspace, &command).await?;
        output.text =
            pattern!(r"\x1b\[[0-9;?]*[A-Za-z]").replace_all(&output.text, "").into_owned();
        let mut record = self.record();
        let (line, text) =
            (command.argv.join(" "), head_and_tail(output.text.trim_end(), LOG_EACH_END));
        record.log +=
            &format!("$ {line}\n{text}\n[{} after {:.1} s]\n", output.exit, output.seconds);
        for host in &output.refused {
            record.log += &format!("[the proxy refused {host}]\n");
        }
        record.breached |= output.exit.breached().is_some();
        record.refused.extend(output.refused.iter().cloned());
        Ok(output)
    }

    /// Runs a command that may reach the registries and must succeed.
    pub(crate) async fn fetch(&self, command: Command) -> Result<Output, Trouble> {
        let registry = self.registry().await?;
        require_success(self.run(command.online(&registry.egress)).await?)
    }

    /// Where a tool is kept. On first use `install` makes it, as the folder `tool`, in a sandbox
    /// that holds no repository, so that all may share it. `identity` starts with its packages.
    pub(crate) async fn keep_tool(
        &self,
        name: &str,
        identity: &[&str],
        install: impl Future<Output = Result<Command, Trouble>>,
    ) -> Result<PathBuf, Trouble> {
        let kept = self.toolbox.tools.join(format!("{name}-{}", short_key(identity)));
        if !kept.is_dir() {
            let install = Command { folder: String::new(), ..install.await? };
            let install = install.online(&self.registry().await?.egress);
            let workspace = self.toolbox.sandbox.workspace()?;
            require_success(self.toolbox.sandbox.run(&workspace, &install).await?)
                .map_err(|cause| Fault(format!("cannot install {}: {cause}", identity[0])))?;
            workspace.keep("tool", &kept)?;
        }
        Ok(kept)
    }

    /// Whether the repository's CI configuration holds this text.
    pub(crate) fn ci_runs(&self, command: &str) -> bool {
        let is_ci =
            |path: &&String| path.starts_with(".github/workflows/") || *path == ".gitlab-ci.yml";
        self.files
            .listing()
            .keys()
            .filter(is_ci)
            .any(|path| self.files.text_or_empty(path).contains(command))
    }

    /// A file as the sandbox has it now.
    pub(crate) fn read(&self, path: &str) -> Result<String, Trouble> {
        let text = self
            .workspace
            .read(&paths::join(Self::CHECKOUT, path))
            .and_then(|bytes| Text::decode(&bytes).ok());
        text.map(|text| text.unix()).ok_or_else(|| Trouble::Blocked(format!("{path} is gone")))
    }

    pub(crate) fn write(&self, path: &str, content: impl AsRef<[u8]>) -> Result<(), Fault> {
        self.workspace.write(&paths::join(Self::CHECKOUT, path), content)
    }

    /// A file as the revision has it.
    pub(crate) fn original(&self, path: &str) -> Result<Text, Trouble> {
        self.files.text(path).map_err(|error| Trouble::Blocked(format!("{path} {error}")))
    }

    /// Gives the package manager these files in plain UTF-8, which is all that some can read.
    pub(crate) fn write_plain<'p>(
        &self,
        paths: impl IntoIterator<Item = &'p String>,
    ) -> Result<(), Trouble> {
        for path in paths.into_iter().filter(|path| self.files.has(path)) {
            let text = self.original(path)?;
            if self.workspace.read(&paths::join(Self::CHECKOUT, path)).as_deref()
                != Some(text.content.as_bytes())
            {
                self.write(path, text.unix())?;
            }
        }
        Ok(())
    }

    pub(crate) fn write_edits(&self, edits: &Edits) -> Result<(), Fault> {
        edits.iter().try_for_each(|(path, bytes)| match Text::decode(bytes) {
            Ok(text) => self.write(path, text.unix()),
            Err(_) => self.write(path, bytes),
        })
    }

    /// The project's files, relative to its folder.
    pub(crate) fn own_paths(&self) -> impl Iterator<Item = &str> {
        self.files.listing().keys().filter_map(|path| paths::below(&self.project.folder, path))
    }

    pub(crate) fn has(&self, name: &str) -> bool {
        self.files.has(&self.project.path(name))
    }

    pub(crate) fn text_or_empty(&self, name: &str) -> String {
        self.files.text_or_empty(&self.project.path(name))
    }
}
