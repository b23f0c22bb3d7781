//! One revision of one project, laid out in a sandbox's workspace.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;
use std::sync::{Arc, Mutex, MutexGuard, OnceLock, PoisonError};

use nightmend_core::digest::short_key;
use nightmend_core::files::{Edits, Files};
use nightmend_core::paths;

use nightmend_core::stage::Fault;
use nightmend_core::text::{Text, head_and_tail};
use nightmend_core::time::{DAY, Millis};
use nightmend_sandbox::{Cap, Command, Exit, Mount, Output, Workspace};
use tokio::sync::OnceCell;

use crate::blocklist::Blocklist;
pub(crate) use crate::failure::{complaint, require_success};
use crate::limits::ProjectLimits;
use crate::lockfile::Entry;
use crate::plan::{PLACEHOLDER, Plan};
use crate::{
    Catalogue, EnvError, Project, Registry, Runtime, Toolbox, Toolchain, pattern, runtime,
};

const LOG_EACH_END: usize = 10_000;
/// How compilers and the loader find what the operator has added.
const SEARCH_PATHS: [(&str, &str); 4] = [
    ("CPATH", "include"),
    ("LIBRARY_PATH", "lib"),
    ("LD_LIBRARY_PATH", "lib"),
    ("PKG_CONFIG_PATH", "lib/pkgconfig"),
];

pub struct TestEnv<'a> {
    pub toolbox: &'a Toolbox,
    pub project: &'a Project,
    pub plan: &'a Plan,
    pub files: Arc<dyn Files>,
    /// Holds the revision under [`TestEnv::CHECKOUT`].
    pub workspace: Arc<Workspace>,
    pub catalogue: Catalogue<'a>,
    /// Variables that the project's commands get a made-up value for, unless it sets them itself.
    pub placeholders: Vec<String>,
    /// Without one, nothing is known to be malware.
    pub blocklist: Option<&'a dyn Blocklist>,
    /// What the files do not pin is installed as it was at this moment.
    pub as_of: Option<Millis>,
    /// And stays at these versions where it can.
    pub(crate) preferred: BTreeSet<(String, String)>,
    /// But these may be later than that moment.
    pub(crate) undated: BTreeSet<String>,
    /// Until one is set, the usual one.
    chosen: OnceLock<Arc<Toolchain>>,
    /// The lockfile as the package manager rewrites it when asked to change nothing.
    pub(crate) untouched: OnceCell<Result<String, EnvError>>,
    pub(crate) limits: OnceCell<ProjectLimits>,
    entries: OnceLock<Vec<Entry>>,
    record: Mutex<Record>,
}

/// An install whose unpinned packages are those of a past date.
pub struct DatedInstall {
    as_of: Millis,
    installed: BTreeSet<(String, String)>,
    /// What it would get today, if that resolves.
    todays: Option<Vec<(String, String)>>,
}

#[derive(Default)]
struct Record {
    log: String,
    refused: BTreeSet<String>,
    breached: bool,
}

impl<'a> TestEnv<'a> {
    pub const CHECKOUT: &'static str = "repo";
    /// Downloads and builds. A candidate gets a copy of its base's, and the copy is discarded.
    pub const CACHE: &'static str = "cache";

    pub fn new(
        toolbox: &'a Toolbox,
        project: &'a Project,
        plan: &'a Plan,
        files: Arc<dyn Files>,
        workspace: Arc<Workspace>,
    ) -> Self {
        let catalogue = Catalogue::new(toolbox, project.ecosystem());
        Self {
            toolbox,
            project,
            plan,
            files,
            workspace,
            catalogue,
            placeholders: Vec::new(),
            blocklist: None,
            as_of: None,
            preferred: BTreeSet::new(),
            undated: BTreeSet::new(),
            chosen: OnceLock::new(),
            untouched: OnceCell::new(),
            limits: OnceCell::new(),
            entries: OnceLock::new(),
            record: Mutex::default(),
        }
    }

    /// Only the first counts.
    pub fn adopt(&self, toolchain: &Arc<Toolchain>) {
        self.chosen.get_or_init(|| Arc::clone(toolchain));
    }

    /// What the project's lockfiles lock in this revision.
    pub(crate) fn entries(&self) -> impl Iterator<Item = &Entry> {
        let read =
            |path: &String| crate::project::read(self.project.manager, &*self.files, path).ok();
        let all = || self.project.lockfiles.iter().filter_map(read).flat_map(|lock| lock.entries);
        self.entries.get_or_init(|| all().collect()).iter()
    }

    /// Just after its newest pin was published; `None` if nothing floats or the registry gives no dates.
    pub async fn date_of_pins(&self) -> Result<Option<Millis>, EnvError> {
        let entries = self.entries().filter(|_| self.project.manager.floats());
        let pins = Vec::from_iter(entries.map(|entry| (entry.name.clone(), entry.version.clone())));
        Ok(self
            .catalogue
            .dates(&pins)
            .await?
            .into_iter()
            .flatten()
            .max()
            .map(|newest| newest + DAY))
    }

    /// `None` unless its unpinned packages were installed as of a past date.
    pub async fn dated_install(&self) -> Result<Option<DatedInstall>, EnvError> {
        let Some(as_of) = self.as_of else { return Ok(None) };
        let todays = match self.project.manager.todays_versions(self).await {
            Ok(versions) => Some(versions),
            Err(EnvError::Blocked(_)) => None,
            Err(fault) => return Err(fault),
        };
        Ok(Some(DatedInstall { as_of, installed: self.installed(), todays }))
    }

    /// Has this candidate keep the past versions that its base needed. What the patch would move
    /// in a fresh install still moves: a cap that it lifts can let a breaking release in.
    pub async fn follow(&mut self, base: &DatedInstall) -> Result<(), EnvError> {
        let mut moved = BTreeMap::new();
        if let Some(before) = &base.todays {
            let after = self.project.manager.todays_versions(self).await?;
            moved.extend(after.into_iter().filter(|one| !before.contains(one)));
        }
        self.as_of = self.date_of_pins().await?.max(Some(base.as_of));
        self.undated = moved.keys().cloned().collect();
        let kept = base.installed.iter().filter(|(name, _)| !self.undated.contains(name));
        self.preferred = kept.cloned().chain(moved).collect();
        Ok(())
    }

    /// Installs by one of the manager's recipes, then runs the repository's own set-up.
    pub async fn install(&self, recipe: &str) -> Result<(), EnvError> {
        self.project.manager.install(self, recipe).await?;
        self.refuse_malicious(self.installed()).await?;
        for script in &self.plan.config.test.setup {
            let command = crate::python::constrain(self, self.project_command().await?).await?;
            self.fetch(command.shell(script)).await?;
            self.refuse_malicious(self.installed()).await?;
        }
        Ok(())
    }

    pub fn installed(&self) -> BTreeSet<(String, String)> {
        self.runtime().installed(self).into_iter().collect()
    }

    /// Runs the repository's linter with no network. `None` means that it has none.
    pub async fn lint(&self) -> Result<Option<Output>, EnvError> {
        let argv = match &self.plan.config.lint.command {
            Some(script) => Some(Command::default().shell(script).argv),
            None => self.runtime().linter(self).await?,
        };
        let Some(argv) = argv else { return Ok(None) };
        Ok(Some(self.run(self.project_command().await?.args(argv)).await?))
    }

    /// Runs anyone's command at the repository's root, with the project's environment and no network.
    pub async fn shell(&self, argv: Vec<String>) -> Result<Output, EnvError> {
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

    pub(crate) fn runtime(&self) -> &'static dyn Runtime {
        runtime(self.project.ecosystem())
    }

    pub async fn toolchain(&self) -> Result<&Arc<Toolchain>, EnvError> {
        match self.chosen.get() {
            Some(chosen) => Ok(chosen),
            None => self.toolbox.toolchain(self.project.ecosystem()).await,
        }
    }

    pub(crate) async fn registry(&self) -> Result<&'a Registry, EnvError> {
        self.toolbox.registry(self.project.ecosystem()).await
    }

    /// A command in the project's folder, with the toolchain on its path.
    pub(crate) async fn bare_command(&self) -> Result<Command, EnvError> {
        let toolchain = self.toolchain().await?;
        let mut command = Command {
            folder: format!("{}/{}", Self::CHECKOUT, self.project.folder),
            mounts: toolchain.mounts.clone(),
            image: toolchain.place.image().cloned(),
            path: toolchain.path.clone(),
            ..Command::default()
        };
        let folders = &self.plan.additions.folders;
        if let Some(absent) = folders.iter().find(|folder| !folder.is_dir()) {
            return Err(EnvError::Blocked(format!(
                "{}, which `toolchains.repositories` names, is not a folder",
                absent.display()
            )));
        }
        let below = |name: &str| {
            Vec::from_iter(folders.iter().map(|folder| folder.join(name).display().to_string()))
        };
        command.mounts.extend(folders.iter().map(Mount::in_place));
        command.path.extend(below("bin"));
        for (variable, name) in SEARCH_PATHS.into_iter().filter(|_| !folders.is_empty()) {
            command = command.env(variable, below(name).join(":"));
        }
        Ok(command.env("NO_COLOR", "1"))
    }

    pub(crate) async fn command(&self) -> Result<Command, EnvError> {
        self.runtime().command(self).await
    }

    /// With the variables that the repository sets for its tests.
    pub(crate) async fn project_command(&self) -> Result<Command, EnvError> {
        self.command_with(&self.plan.config.test.env).await
    }

    pub(crate) async fn command_with(
        &self,
        env: &BTreeMap<String, String>,
    ) -> Result<Command, EnvError> {
        let mut command = self.command().await?;
        let plain = |name: &str| {
            !name.is_empty() && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')
        };
        for name in &self.placeholders {
            command.env.entry(name.clone()).or_insert_with(|| PLACEHOLDER.to_owned());
        }
        command.env.extend(env.clone().into_iter().filter(|(name, _)| plain(name)));
        Ok(command)
    }

    pub(crate) async fn run(&self, command: Command) -> Result<Output, Fault> {
        let mut output = self.toolbox.sandbox.run(&self.workspace, &command).await?;
        output.text =
            pattern!(r"\x1b\[[0-9;?]*[A-Za-z]").replace_all(&output.text, "").into_owned();
        if let Exit::Breach { cap: Cap::Time, description } = &mut output.exit
            && let Some(most) = command.most_seconds.filter(|most| output.seconds >= *most as f64)
        {
            *description =
                format!("time cap of {most} s, for tests that were far quicker on the base");
        }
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
    pub(crate) async fn fetch(&self, command: Command) -> Result<Output, EnvError> {
        let registry = self.registry().await?;
        match require_success(self.run(command.online(&registry.egress)).await?) {
            Err(EnvError::Blocked(cause)) => {
                Err(EnvError::Blocked(self.explain_constraints(cause).await?))
            }
            outcome => outcome,
        }
    }

    /// Where a tool is kept. On first use `install` makes it, as the folder `tool`, in a sandbox
    /// that holds no repository, so that all may share it. `identity` starts with its packages.
    pub(crate) async fn keep_tool(
        &self,
        name: &str,
        identity: &[&str],
        install: impl Future<Output = Result<Command, EnvError>>,
    ) -> Result<PathBuf, EnvError> {
        let kept = self.toolbox.tools.join(format!("{name}-{}", short_key(identity)));
        if !kept.is_dir() {
            let install = Command { folder: String::new(), ..install.await? };
            let install = install.online(&self.registry().await?.egress);
            let workspace = self.toolbox.sandbox.workspace()?;
            require_success(self.toolbox.sandbox.run(&workspace, &install).await?)
                .map_err(|cause| Fault::new(format!("cannot install {}: {cause}", identity[0])))?;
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
    pub(crate) fn read(&self, path: &str) -> Result<String, EnvError> {
        let text = self
            .workspace
            .read(&paths::join(Self::CHECKOUT, path))
            .and_then(|bytes| Text::decode(&bytes).ok());
        text.map(|text| text.unix()).ok_or_else(|| EnvError::Blocked(format!("{path} is gone")))
    }

    pub(crate) fn write(&self, path: &str, content: impl AsRef<[u8]>) -> Result<(), Fault> {
        self.workspace.write(&paths::join(Self::CHECKOUT, path), content)
    }

    /// A file as the revision has it.
    pub(crate) fn original(&self, path: &str) -> Result<Text, EnvError> {
        self.files.text(path).map_err(|error| EnvError::Blocked(format!("{path} {error}")))
    }

    /// Gives the package manager these files in plain UTF-8, which is all that some can read.
    pub(crate) fn write_plain<'p>(
        &self,
        paths: impl IntoIterator<Item = &'p String>,
    ) -> Result<(), EnvError> {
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
