//! The base's projects. Each is installed and tested once, and its candidates start from that.

use std::collections::BTreeSet;
use std::sync::Arc;

use nightmend_config::RepoConfig;
use nightmend_core::digest::key;
use nightmend_core::metrics::process::count_lookup;
use nightmend_core::text::first_few;
use nightmend_core::time::{self, Millis};
use nightmend_core::{JournalScope, paths};
use nightmend_ecosystems::{Generated, READERS};
use nightmend_git::Tree;
use nightmend_packages::Project;
use nightmend_sandbox::Workspace;
use nightmend_testenv::plan::Plan;
use nightmend_testenv::{DatedInstall, Start, TestEnv, TestRun, Toolchain};
use serde::{Deserialize, Serialize};
use tokio::sync::OnceCell;

use crate::comparison::is_healthy;
use crate::lint::LintRun;
use crate::revision::{Revision, Tools};
use crate::{Result, VerifyError, blocked};

pub(crate) const NO_TESTS: &str =
    "the project has no tests; if it has, name their command in nightmend.toml";

const MAX_TOOLCHAINS: usize = 4;
/// Installs that get as far as their tests.
const MAX_TESTED: usize = 3;
/// An entry point that still runs after this long has started.
pub(crate) const START_SECONDS: u32 = 10;

/// One project of the base, and all that has been learnt by running it.
pub struct BaseProject<'a> {
    pub(crate) tools: Tools<'a>,
    pub(crate) base: Arc<Revision>,
    pub project: Project,
    /// As the base has it: a patch cannot change how it is tested.
    pub(crate) plan: Plan,
    baseline: OnceCell<Result<Baseline, Unbuildable>>,
    rerun: OnceCell<Option<TestRun>>,
    /// What it vendors or bundles, made anew.
    pub(crate) generated: OnceCell<Result<Generated, String>>,
}

/// A project's base, installed and tested. It borrows nothing from the job that built it.
pub(crate) struct Baseline {
    /// Each candidate gets a copy of its downloads.
    workspace: Arc<Workspace>,
    toolchain: Arc<Toolchain>,
    recipe: &'static str,
    dated: Option<DatedInstall>,
    /// The hosts that the proxy kept from it.
    pub refused: BTreeSet<String>,
    pub results: Results,
    /// What its tests had, or lacked, beyond the locked packages.
    pub remarks: Vec<String>,
    /// Its tests can vouch for a patch.
    pub is_healthy: bool,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct Results {
    pub tests: Option<TestRun>,
    pub lint: Option<LintRun>,
    pub start: Option<Start>,
    pub log: String,
}

pub(crate) struct Unbuildable {
    pub cause: String,
    pub log: String,
}

impl<'a> BaseProject<'a> {
    pub(crate) fn new(tools: Tools<'a>, base: &Arc<Revision>, project: Project) -> Result<Self> {
        let config = RepoConfig::read(&*base.tree, &project.folder)
            .map_err(|error| VerifyError::Invalid(error.to_string()))?;
        Ok(Self {
            tools,
            base: Arc::clone(base),
            plan: nightmend_ecosystems::plan(&*base.tree, &project, config, tools.central),
            project,
            baseline: OnceCell::new(),
            rerun: OnceCell::new(),
            generated: OnceCell::new(),
        })
    }

    /// Whether a source file is in its folder and language.
    pub(crate) fn holds(&self, path: &str) -> bool {
        paths::below(&self.project.folder, path).is_some()
            && READERS.of_source(path).map(|one| one.ecosystem()) == Some(self.project.ecosystem())
    }

    /// Whether the base's tests can verify a candidate at all.
    pub async fn can_verify(&self) -> Result<bool> {
        Ok(self.baseline(&[]).await?.as_ref().is_ok_and(|baseline| baseline.is_healthy))
    }

    /// The one that the base was built with, or else would be first.
    pub async fn toolchain(&self) -> Result<Option<Arc<Toolchain>>> {
        Ok(match self.baseline.get() {
            Some(Ok(baseline)) => Some(Arc::clone(&baseline.toolchain)),
            _ => self.toolchains().await?.unwrap_or_default().into_iter().next(),
        })
    }

    pub(crate) async fn toolchains(&self) -> Result<Result<Vec<Arc<Toolchain>>, String>> {
        blocked(self.tools.toolbox.choices(self.project.ecosystem(), &self.plan).await)
    }

    /// A throwaway copy of a tree with nothing installed, and a copy of a workspace's downloads.
    pub async fn env(&self, tree: &Arc<Tree>, cache: Option<&Workspace>) -> Result<TestEnv<'_>> {
        let Tools { toolbox, scanner, .. } = self.tools;
        let workspace = self.tools.workspace(tree).await?;
        if let Some(other) = cache {
            workspace.copy_from(other, TestEnv::CACHE).await?;
        }
        let mut env = TestEnv::new(
            toolbox,
            nightmend_ecosystems::of(self.project.ecosystem()),
            &self.project,
            &self.plan,
            tree.clone(),
            workspace,
        );
        env.blocklist = Some(scanner);
        Ok(env)
    }

    /// Installs a tree as the base was installed. The inner error says why it does not build.
    pub(crate) async fn install(
        &self,
        baseline: &Baseline,
        tree: &Arc<Tree>,
        placeholders: &[String],
    ) -> Result<(TestEnv<'_>, Result<(), String>)> {
        let mut env = self.env(tree, Some(&baseline.workspace)).await?;
        env.placeholders = placeholders.to_vec();
        env.adopt(&baseline.toolchain);
        let install = async {
            if let Some(dated) = &baseline.dated {
                env.follow(dated).await?;
            }
            env.install(baseline.recipe).await
        };
        let installed = blocked(install.await)?;
        Ok((env, installed))
    }

    /// Installs and tests a tree from scratch, and gives the log; `None` if it does not build.
    pub(crate) async fn fresh_run(
        &self,
        baseline: &Baseline,
        tree: &Arc<Tree>,
        placeholders: &[String],
    ) -> Result<(Option<TestRun>, String)> {
        let (env, installed) = self.install(baseline, tree, placeholders).await?;
        let run = if installed.is_ok() { baseline.test(&env).await? } else { None };
        Ok((run, env.take_log()))
    }

    /// The base's tests run a second time, before any patch is blamed.
    pub(crate) async fn rerun(&self, baseline: &Baseline) -> Result<Option<&TestRun>> {
        let run = async || self.fresh_run(baseline, &self.base.tree, &[]).await.map(|(run, _)| run);
        Ok(self.rerun.get_or_try_init(run).await?.as_ref())
    }

    /// Built at the first call, whose `named` tests are meant to fail.
    pub(crate) async fn baseline(
        &self,
        named: &[String],
    ) -> Result<&Result<Baseline, Unbuildable>> {
        self.baseline.get_or_try_init(|| self.build(named)).await
    }

    /// Tries the toolchains that the project could mean, until its tests can vouch for a patch.
    async fn build(&self, named: &[String]) -> Result<Result<Baseline, Unbuildable>> {
        let (Self { tools, plan, .. }, ecosystem) = (self, self.project.ecosystem());
        let toolchains = match self.toolchains().await? {
            Ok(toolchains) => toolchains,
            Err(cause) => return Ok(Err(Unbuildable { cause, log: String::new() })),
        };
        tools.journal.say("verifying_fix", "installing and testing the unchanged project").await?;
        let mut search = Search::default();
        for (number, toolchain) in toolchains.iter().take(MAX_TOOLCHAINS).enumerate() {
            if number > 0 && search.may_be_the_runtime() {
                let trying = format!("trying {}", toolchain.versions());
                tools.journal.say("verifying_fix", &trying).await?;
            } else if number > 0 {
                break;
            }
            search.attempt(self, named, toolchain, None).await?;
            if let Some(date) = search.date_to_try().await? {
                let trying = format!("trying the packages of {}", time::day(date));
                tools.journal.say("verifying_fix", &trying).await?;
                search.attempt(self, named, toolchain, Some(date)).await?;
            }
        }
        let lacks =
            blocked(tools.toolbox.lacks_version(ecosystem, plan).await)?.unwrap_or_default();
        let Some((env, mut best)) = search.best else {
            let wanted = first_few(&plan.system_packages, 6);
            let packages = (!wanted.is_empty()).then(|| {
                format!("its own set-up installs {wanted} (see `toolchains.repositories`)")
            });
            let first =
                format!("the base does not build: {}", search.first_cause.unwrap_or_default());
            let cause = Vec::from_iter([first].into_iter().chain(lacks).chain(packages)).join("; ");
            return Ok(Err(Unbuildable { cause, log: search.log }));
        };
        if !best.is_healthy {
            best.results.lint = LintRun::of(&env).await?;
        }
        best.remarks = best.describe(&env).await?;
        best.remarks.extend(
            lacks.or(best.toolchain.departure_from(nightmend_ecosystems::of(ecosystem), plan)),
        );
        best.dated = blocked(env.dated_install().await)?.unwrap_or_default();
        best.refused = env.refused();
        Ok(Ok(best))
    }
}

impl Baseline {
    /// Runs an installed tree's tests as the base's were run.
    pub async fn test(&self, env: &TestEnv<'_>) -> Result<Option<TestRun>> {
        Ok(blocked(env.test(self.results.tests.as_ref()).await)?.unwrap_or_default())
    }

    async fn describe(&self, env: &TestEnv<'_>) -> Result<Vec<String>> {
        let Some(run) = &self.results.tests else { return Ok(Vec::new()) };
        let (had, mut missing) = blocked(env.services(run.way).await)?.unwrap_or_default();
        if !self.is_healthy || run.leaves_some_out() {
            for way in 0..env.plan.ways.len() {
                missing.extend(blocked(env.services(way).await)?.unwrap_or_default().1);
            }
        }
        let missing = first_few(BTreeSet::from_iter(missing), 4);
        let remarks = [
            (!had.is_empty()).then(|| format!("with {}", first_few(had, 4))),
            (!missing.is_empty()).then(|| format!("without {missing}, which is not among this worker's services")),
            ["--ignore-scripts", "skip-build"].iter().any(|flag| self.recipe.contains(flag)).then(|| "without install scripts, which fail here".to_owned()),
            env.as_of.map(|_| "with unpinned packages as they were at its newest pin, since today's do not work".to_owned()),
        ];
        Ok(remarks.into_iter().flatten().collect())
    }

    fn merit(&self) -> (bool, usize) {
        (self.is_healthy, self.results.tests.as_ref().map_or(0, |run| run.total().passed))
    }
}

/// The installs that have been tried.
#[derive(Default)]
struct Search<'a> {
    best: Option<(TestEnv<'a>, Baseline)>,
    /// The last environment that did not build, for its downloads.
    failed: Option<TestEnv<'a>>,
    first_cause: Option<String>,
    log: String,
    tested: usize,
    is_over: bool,
}

impl<'a> Search<'a> {
    /// Tests the first of the package manager's recipes that installs.
    async fn attempt(
        &mut self,
        of: &'a BaseProject<'a>,
        named: &[String],
        toolchain: &Arc<Toolchain>,
        as_of: Option<Millis>,
    ) -> Result<()> {
        let mut env = self.env(of, toolchain, as_of).await?;
        for (number, recipe) in env.manager().recipes(&env).into_iter().enumerate() {
            if number > 0 {
                self.failed = Some(env);
                env = self.env(of, toolchain, as_of).await?;
            }
            let outcome = blocked(env.install(recipe).await)?;
            self.log += &env.take_log();
            // A looser recipe that skipped the offending script would hide the breach.
            self.is_over = env.breached();
            if let Err(cause) = outcome {
                self.first_cause.get_or_insert(cause);
                if self.is_over {
                    break;
                }
                continue;
            }
            let log = std::mem::take(&mut self.log);
            let results = results(of, &env, named, recipe, log).await?;
            let found = Baseline {
                workspace: Arc::clone(&env.workspace),
                toolchain: Arc::clone(toolchain),
                recipe,
                dated: None,
                refused: BTreeSet::new(),
                remarks: Vec::new(),
                is_healthy: results.tests.as_ref().is_some_and(|run| is_healthy(run, named)),
                results,
            };
            self.tested += 1;
            self.is_over = found.is_healthy
                || env.breached()
                || found.results.tests.is_none()
                || self.tested >= MAX_TESTED;
            if self.best.as_ref().is_none_or(|(_, best)| found.merit() > best.merit()) {
                self.best = Some((env, found));
            }
            return Ok(());
        }
        self.failed = Some(env);
        Ok(())
    }

    async fn env(
        &self,
        of: &'a BaseProject<'a>,
        toolchain: &Arc<Toolchain>,
        as_of: Option<Millis>,
    ) -> Result<TestEnv<'a>> {
        let mut env = of.env(&of.base.tree, self.any_env().map(|env| &*env.workspace)).await?;
        env.adopt(toolchain);
        env.as_of = as_of;
        Ok(env)
    }

    fn any_env(&self) -> Option<&TestEnv<'a>> {
        self.failed.as_ref().or(self.best.as_ref().map(|(env, _)| env))
    }

    async fn date_to_try(&self) -> Result<Option<Millis>> {
        let Some(env) = self.any_env().filter(|_| !self.is_over) else { return Ok(None) };
        Ok(blocked(env.date_of_pins().await)?.unwrap_or_default())
    }

    /// Tests that load and merely fail would mostly do so on any version.
    fn may_be_the_runtime(&self) -> bool {
        let run = self.best.as_ref().and_then(|(_, best)| best.results.tests.as_ref());
        !self.is_over && run.is_none_or(|run| run.total().passed == 0 || !run.broken.is_empty())
    }
}

/// Cached by all that could change them: tree, toolchain, commands, caps and installed versions.
async fn results(
    BaseProject { tools, base, .. }: &BaseProject<'_>,
    env: &TestEnv<'_>,
    named: &[String],
    recipe: &str,
    install_log: String,
) -> Result<Results> {
    let toolchain =
        blocked(env.toolchain().await)?.map(|one| one.description.clone()).unwrap_or_default();
    let inventory = tools.toolbox.inventory(env.project.ecosystem()).await?;
    let environment = (
        env.plan,
        inventory,
        &tools.settings.services,
        &tools.settings.sandbox,
        tools.toolbox.sandbox.name(),
        env.installed(),
    );
    let environment = serde_json::to_string(&environment).unwrap_or_default();
    let name = key([
        crate::GATES_VERSION,
        base.tree.id.as_str(),
        env.project.name(),
        &toolchain,
        recipe,
        &environment,
    ]);
    let cached = tools.journal.recall(JournalScope::Repository, &name).await?;
    let cached = cached.and_then(|json| serde_json::from_str(&json).ok());
    count_lookup("baseline", cached.is_some());
    if let Some(results) = cached {
        return Ok(results);
    }
    let will_do = |run: &TestRun| is_healthy(run, named);
    let tests = blocked(env.find_tests(will_do).await)?.unwrap_or_default();
    let start = match tests.as_ref().filter(|run| run.total().passed > 0) {
        Some(run) => blocked(env.start(run, START_SECONDS).await)?.unwrap_or_default(),
        None => None,
    };
    // An unhealthy one is linted only if no better is found.
    let lint = if tests.as_ref().is_some_and(will_do) { LintRun::of(env).await? } else { None };
    let (redaction, mut results) =
        (base.redaction(), Results { lint, log: String::new(), tests, start });
    // Names and messages are compared later, so they cannot be masked. Such results are not kept.
    let said = serde_json::to_string(&results).unwrap_or_default();
    let tells_a_secret = redaction.mask(&said) != said;
    results.log = redaction.mask(&(install_log + &env.take_log()));
    // A poor run may have been bad luck, and someone who asks again should get a fresh one.
    if results.tests.as_ref().is_some_and(|run| is_healthy(run, &[])) && !tells_a_secret {
        tools
            .journal
            .remember(
                JournalScope::Repository,
                &name,
                &serde_json::to_string(&results).unwrap_or_default(),
            )
            .await?;
    }
    Ok(results)
}
