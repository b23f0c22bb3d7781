//! One revision of one project in a sandbox, and the traits by which its ecosystem installs and tests it.

use std::collections::BTreeSet;
use std::sync::{Arc, Mutex, OnceLock};

use async_trait::async_trait;
use nightmend_core::metrics::process::Phase;
use nightmend_core::time::Millis;
use nightmend_core::{Edits, Fault, Files, paths};
use nightmend_packages::age_limit::AgeLimit;
use nightmend_packages::{Blocklist, CutOff, Entry, Minimum, Project, ProjectLimits, Upgrade};
use nightmend_sandbox::{Command, Watch, Workspace};
use tokio::sync::OnceCell;

use crate::catalogue::Catalogue;
use crate::error::{EnvError, Result};
use crate::plan::{Plan, Way};
use crate::registry::Registry;
use crate::results::TestRun;
use crate::toolbox::Toolbox;
use crate::toolchain::Toolchain;
use crate::tooling::Tooling;

pub struct TestEnv<'a> {
    pub toolbox: &'a Toolbox,
    pub runtime: &'static dyn Runtime,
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
    pub preferred: BTreeSet<(String, String)>,
    /// But these may be later than that moment.
    pub undated: BTreeSet<String>,
    /// The workspace has the [folders](Manager::installed_folders) of another revision's install.
    pub is_layered: bool,
    /// Sees which of the revision's files are opened.
    pub watch: Option<Arc<Watch>>,
    /// Until one is set, the usual one.
    chosen: OnceLock<Arc<Toolchain>>,
    /// The lockfile as the package manager rewrites it when asked to change nothing.
    pub untouched: OnceCell<Result<String>>,
    pub(crate) limits: OnceCell<ProjectLimits>,
    pub(crate) entries: OnceLock<Vec<Entry>>,
    pub(crate) record: Mutex<Record>,
}

#[derive(Default)]
pub(crate) struct Record {
    pub log: String,
    pub refused: BTreeSet<String>,
    pub breached: bool,
    /// The packages whose new copies, in the last moves that were looked at, are all for development.
    pub for_development: BTreeSet<String>,
    /// What the commands are for at present.
    pub phase: Option<Phase>,
}

impl<'a> TestEnv<'a> {
    pub const CHECKOUT: &'static str = crate::plan::values::CHECKOUT;
    /// Downloads and builds. A candidate gets a copy of its base's, and the copy is discarded.
    pub const CACHE: &'static str = "cache";

    pub fn new(
        toolbox: &'a Toolbox,
        runtime: &'static dyn Runtime,
        project: &'a Project,
        plan: &'a Plan,
        files: Arc<dyn Files>,
        workspace: Arc<Workspace>,
    ) -> Self {
        let catalogue = Catalogue::new(toolbox, project.ecosystem());
        Self {
            toolbox,
            runtime,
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
            is_layered: false,
            watch: None,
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

    pub fn manager(&self) -> &'static dyn Manager {
        self.runtime.manager(self.project)
    }

    pub async fn toolchain(&self) -> Result<&Arc<Toolchain>> {
        match self.chosen.get() {
            Some(chosen) => Ok(chosen),
            None => self.toolbox.toolchain(self.project.ecosystem()).await,
        }
    }

    pub async fn registry(&self) -> Result<&'a Registry> {
        self.toolbox.registry(self.project.ecosystem()).await
    }
}

/// How an ecosystem's projects are run. The defaults suit one whose runners write reports.
#[async_trait]
pub trait Runtime: Tooling {
    fn manager(&self, _project: &Project) -> &'static dyn Manager {
        &ByHand
    }

    /// The environment in which the project's commands run.
    async fn command(&self, env: &TestEnv<'_>) -> Result<Command> {
        env.bare_command().await
    }

    /// That of the repository's own set-up, which may install more.
    async fn setup_command(&self, env: &TestEnv<'_>) -> Result<Command> {
        env.project_command().await
    }

    /// May have an entry point print `LISTENING` and end as soon as it listens.
    fn watch_start(&self, _env: &TestEnv<'_>, command: Command, _way: &Way) -> Result<Command> {
        Ok(command)
    }

    /// Adds what a package manager's complaint cannot know.
    async fn explain(&self, _env: &TestEnv<'_>, complaint: String) -> Result<String, Fault> {
        Ok(complaint)
    }

    /// Names and versions, read from what is really on disk.
    fn installed(&self, env: &TestEnv<'_>) -> Vec<(String, String)> {
        env.recorded_packages()
    }

    /// Those of them that the last test run loaded; `None` if that is not known.
    fn loaded(&self, _env: &TestEnv<'_>) -> Option<Vec<(String, String)>> {
        None
    }

    /// The commands that may run the tests, to be tried until one runs some.
    fn test_commands(&self, _env: &TestEnv<'_>) -> Vec<Vec<String>> {
        Vec::new()
    }

    /// Runs one test command, learning each test's name and outcome.
    async fn run_tests(&self, env: &TestEnv<'_>, command: Command) -> Result<TestRun> {
        env.run_reporting(command, |_| Vec::new()).await
    }

    /// Has a test command run its tests one at a time, as far as its runner can be told to.
    fn serially(&self, command: Command) -> Command {
        command
    }

    /// The command that builds a project, as the only check of one that has no tests.
    fn build_command(&self, _env: &TestEnv<'_>) -> Option<Vec<String>> {
        None
    }

    /// The repository's own linter, installed if need be.
    async fn linter(&self, _env: &TestEnv<'_>) -> Result<Option<Vec<String>>> {
        Ok(None)
    }

    /// The dates and ages past which the project takes no release.
    fn age_limits(&self, _files: &dyn Files, _project: &Project) -> Vec<AgeLimit> {
        Vec::new()
    }

    /// The oldest runtime that the project says it supports.
    fn minimum(&self, _env: &TestEnv<'_>) -> Option<Minimum> {
        None
    }
}

/// The tool that installs from one format of lockfile, and upgrades it.
#[async_trait]
pub trait Manager: Send + Sync {
    /// Ways to install, strictest first. A candidate is held to the one that its base needed.
    fn recipes(&self, _env: &TestEnv<'_>) -> Vec<&'static str> {
        vec!["install"]
    }

    async fn install(&self, env: &TestEnv<'_>, recipe: &str) -> Result<()>;

    /// The folders of the workspace that hold the packages, if [`Self::install`] can bring those of another
    /// revision to exactly what a fresh install would give. See [`TestEnv::is_layered`].
    fn installed_folders(&self, _env: &TestEnv<'_>, _recipe: &str) -> Vec<String> {
        Vec::new()
    }

    /// The smallest edits that make all of these upgrades. The caller checks that the cut-off was kept to.
    async fn upgrade(
        &self,
        env: &TestEnv<'_>,
        _upgrades: &[Upgrade],
        _cut_off: &CutOff,
    ) -> Result<Edits> {
        Err(by_hand(env.project))
    }

    /// A hint that spares test runs: whether the upgrade is likely to break something.
    /// An error says that it cannot be made at all.
    async fn is_risky(&self, env: &TestEnv<'_>, upgrade: &Upgrade) -> Result<bool> {
        env.project.can_upgrade().then(|| upgrade.is_major()).ok_or_else(|| by_hand(env.project))
    }

    /// Whether it heeds [`Upgrade::forced`].
    fn can_override(&self, _env: &TestEnv<'_>) -> bool {
        false
    }

    /// Whether an install takes the newest of whatever the files do not pin.
    fn floats(&self) -> bool {
        false
    }

    /// Where it [floats](Self::floats), the names and versions that a fresh install would take today.
    async fn todays_versions(&self, _env: &TestEnv<'_>) -> Result<Vec<(String, String)>> {
        Ok(Vec::new())
    }

    /// Whether even the packages for development must run on the project's oldest runtime.
    fn holds_all_to_minimum(&self) -> bool {
        false
    }

    /// Whether a package can be pinned back only within its line of compatible versions.
    fn pins_within_line(&self) -> bool {
        false
    }
}

/// The manager of a format that is only read. Whoever tries it learns the reason.
pub struct ByHand;

#[async_trait]
impl Manager for ByHand {
    async fn install(&self, env: &TestEnv<'_>, _: &str) -> Result<()> {
        Err(by_hand(env.project))
    }
}

fn by_hand(project: &Project) -> EnvError {
    let advice = project.format.and_then(|format| format.by_hand()).unwrap_or("upgrade by hand");
    let name = paths::file_name(project.name());
    EnvError::Blocked(format!("nightmend reads {name} but does not change it; {advice}"))
}
