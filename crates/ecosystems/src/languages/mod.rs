//! Languages whose projects are installed and tested, and whose packages are never upgraded.

mod dotnet;
mod host;
mod java;
mod php;
mod projects;
mod ruby;

use async_trait::async_trait;
use nightmend_config::settings::{DockerSettings, Toolchains};
use nightmend_core::files::{Edits, Files};
use nightmend_core::package::Ecosystem;
use nightmend_core::paths;
use nightmend_core::stage::Fault;
use nightmend_sandbox::{Command, ROOT};

use crate::inquiry::Place;
use crate::lockfile::Lockfile;
use crate::results::TestRun;
use crate::{EnvError, Manager, Registry, Release, Runtime, TestEnv, Toolchain, Upgrade};
pub(crate) use projects::projects;

pub(crate) const JAVA: Testable = Testable(&java::Java);
pub(crate) const RUBY: Testable = Testable(&ruby::Ruby);
pub(crate) const PHP: Testable = Testable(&php::Php);
pub(crate) const DOTNET: Testable = Testable(&dotnet::Dotnet);

/// Where runners are told to report. It lies outside the checkout, so nothing there is committed.
const REPORTS: &str = "reports";
/// What the install brought, as a name and a version on each line.
const INSTALLED: &str = "installed.txt";

struct Facts {
    ecosystem: Ecosystem,
    manifests: &'static [&'static str],
    /// The language's own comes first.
    extensions: &'static [&'static str],
    /// Ways to install, strictest first.
    recipes: &'static [&'static str],
    program: fn(&Toolchains) -> &str,
    image: fn(&DockerSettings) -> Option<&str>,
}

/// What differs from one of these languages to the next.
#[async_trait]
trait Language: Send + Sync {
    fn facts(&self) -> &'static Facts;

    /// Whether this file makes its folder a project.
    fn marks_project(&self, path: &str) -> bool {
        self.facts().manifests.contains(&paths::file_name(path))
    }

    /// Whether this marking file builds the projects below it as parts of its own.
    fn gathers_modules(&self, _files: &dyn Files, _path: &str) -> bool {
        false
    }

    async fn toolchain(&self, program: &str, place: Place) -> Result<Toolchain, EnvError>;

    async fn registry(&self, asked: &Toolchain) -> Result<Registry, EnvError>;

    /// Writes the tools' settings into the workspace, and adds the variables that lead to them.
    async fn configure(&self, env: &TestEnv<'_>, command: Command) -> Result<Command, EnvError>;

    async fn install(&self, env: &TestEnv<'_>, recipe: &str) -> Result<(), EnvError>;

    /// Shell scripts, to be tried until one runs some tests.
    fn test_scripts(&self, env: &TestEnv<'_>) -> Vec<String>;

    /// The workspace's folders that hold reports, beside [`REPORTS`].
    fn report_folders(&self, _site: &TestEnv<'_>) -> Vec<String> {
        Vec::new()
    }
}

/// A language as both the manager and the runtime of its projects.
pub(crate) struct Testable(&'static dyn Language);

impl Testable {
    fn by_hand<T>(&self) -> Result<T, EnvError> {
        Err(EnvError::Blocked(format!(
            "nightmend checks {} packages but does not upgrade them; upgrade by hand",
            self.ecosystem()
        )))
    }

    fn report_folders(&self, env: &TestEnv<'_>) -> Vec<String> {
        [vec![REPORTS.to_owned()], self.0.report_folders(env)].concat()
    }
}

/// A workspace's path as a command sees it.
fn inside(path: &str) -> String {
    format!("{ROOT}/{path}")
}

fn cache(name: &str) -> String {
    inside(&paths::join(TestEnv::CACHE, name))
}

/// Runs every script even if one fails, and fails if any did.
fn all_of(scripts: impl IntoIterator<Item = String>) -> Option<String> {
    let steps: String =
        scripts.into_iter().map(|script| format!("{script} || code=$?; ")).collect();
    (!steps.is_empty()).then(|| format!("code=0; {steps}exit $code"))
}

fn record_installed<'a>(
    env: &TestEnv<'_>,
    packages: impl Iterator<Item = (&'a str, &'a str)>,
) -> Result<(), EnvError> {
    let lines: String = packages.map(|(name, version)| format!("{name} {version}\n")).collect();
    Ok(env.workspace.write(INSTALLED, lines)?)
}

#[async_trait]
impl Manager for Testable {
    fn ecosystem(&self) -> Ecosystem {
        self.0.facts().ecosystem
    }

    /// Its lockfiles have readers of their own.
    fn recognises(&self, _: &str) -> bool {
        false
    }

    fn read(&self, _: &dyn Files, _: &str, _: &str) -> Result<Lockfile, String> {
        Err("is not a lockfile".to_owned())
    }

    fn can_upgrade(&self) -> bool {
        false
    }

    async fn upgrade(
        &self,
        _: &TestEnv<'_>,
        _: &[Upgrade],
        _: &crate::CutOff,
    ) -> Result<Edits, EnvError> {
        self.by_hand()
    }

    fn recipes(&self, _: &TestEnv<'_>) -> Vec<&'static str> {
        self.0.facts().recipes.to_vec()
    }

    async fn install(&self, env: &TestEnv<'_>, recipe: &str) -> Result<(), EnvError> {
        self.0.install(env, recipe).await
    }
}

#[async_trait]
impl Runtime for Testable {
    fn manifests(&self) -> &'static [&'static str] {
        self.0.facts().manifests
    }

    fn source_extensions(&self) -> &'static [&'static str] {
        self.0.facts().extensions
    }

    /// `unlocked` has its own table for these manifests.
    fn declares_dependencies(&self, _: &str) -> bool {
        false
    }

    fn image<'a>(&self, settings: &'a DockerSettings) -> Option<&'a str> {
        (self.0.facts().image)(settings)
    }

    async fn toolchain(&self, settings: &Toolchains, place: Place) -> Result<Toolchain, EnvError> {
        self.0.toolchain((self.0.facts().program)(settings), place).await
    }

    /// A project with nothing to download needs neither a registry nor a package manager.
    async fn registry(&self, asked: &Toolchain, used: &Toolchain) -> Result<Registry, EnvError> {
        match self.0.registry(asked).await {
            Err(EnvError::Blocked(_)) if std::ptr::eq(asked, used) => Registry::none(),
            outcome => outcome,
        }
    }

    async fn releases(&self, _: &Registry, _: &str) -> Result<Vec<Release>, EnvError> {
        self.by_hand()
    }

    async fn command(&self, env: &TestEnv<'_>) -> Result<Command, EnvError> {
        self.0.configure(env, env.bare_command().await?).await
    }

    fn installed(&self, env: &TestEnv<'_>) -> Vec<(String, String)> {
        let listed = env.workspace.read_text(INSTALLED).unwrap_or_default();
        let packages = listed.lines().filter_map(|line| line.split_once(' '));
        packages.map(|(name, version)| (self.ecosystem().normalise(name), version.into())).collect()
    }

    fn test_commands(&self, env: &TestEnv<'_>) -> Vec<Vec<String>> {
        let scripts = self.0.test_scripts(env);
        scripts.iter().map(|script| Command::default().shell(script).argv).collect()
    }

    async fn run_tests(&self, env: &TestEnv<'_>, command: Command) -> Result<TestRun, EnvError> {
        // A report that was committed, or left by an earlier run, must not count.
        for folder in self.report_folders(env) {
            env.workspace.fill(&folder, |_| Ok::<_, Fault>(()))?;
        }
        let output = env.run(command).await?;
        let mut run = TestRun::new(&output);
        for folder in self.report_folders(env) {
            for name in env.workspace.list(&folder) {
                let text = || env.workspace.read_text(&paths::join(&folder, &name));
                match name.rsplit('.').next() {
                    Some("jsonl") => run.add_reported(&text().unwrap_or_default()),
                    Some("xml" | "trx") => run.add_xml_report(&text().unwrap_or_default()),
                    _ => {}
                }
            }
        }
        if run.tests.is_empty() {
            run.add_tap(&output.text);
        }
        Ok(run)
    }

    async fn linter(&self, _: &TestEnv<'_>) -> Result<Option<Vec<String>>, EnvError> {
        Ok(None)
    }
}
