//! Finding a way to install and test a project of the base, and what that gave.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::{Duration, Instant};

use nightmend_core::digest::key;
use nightmend_core::metrics::process::count_lookup;
use nightmend_core::text::first_few;
use nightmend_core::time::{self, Millis};
use nightmend_sandbox::Origin;
use nightmend_testenv::{TestEnv, TestRun, Toolchain};

use tokio::sync::OnceCell;

use crate::baseline::{Baseline, Results, START_SECONDS, Unbuildable};
use crate::comparison::is_healthy;
use crate::inputs::Inputs;
use crate::install::Install;
use crate::lint::LintRun;
use crate::project::BaseProject;
use crate::{Result, blocked};

const SLOW_INSTALL: Duration = Duration::from_secs(60);
const MAX_TOOLCHAINS: usize = 4;
/// Installs that get as far as their tests.
const MAX_TESTED: usize = 3;
impl BaseProject<'_> {
    /// Built at the first call, whose `named` tests are meant to fail.
    pub(crate) async fn baseline(
        &self,
        named: &[String],
    ) -> Result<&Result<Baseline, Unbuildable>> {
        self.baseline.get_or_try_init(|| Box::pin(build(self, named))).await
    }
}

/// Starts from the downloads that an earlier job left, but never fails for their sake.
async fn build(of: &BaseProject<'_>, named: &[String]) -> Result<Result<Baseline, Unbuildable>> {
    let toolchains = match of.toolchains().await? {
        Ok(toolchains) => toolchains,
        Err(cause) => return Ok(Err(Unbuildable { cause: cause.clone(), log: String::new() })),
    };
    of.tools.journal.say("verifying_fix", "installing and testing the unchanged project").await?;
    let kept = of.kept_install().await?;
    let mut search = Search::run(of, named, toolchains, kept.as_ref()).await?;
    let is_worse = |kept: &Install| {
        search.best.as_ref().is_none_or(|best| kept.note.was_healthy && !best.baseline.is_healthy)
    };
    let (is_suspect, downloads) = (kept.as_ref().is_some_and(is_worse), kept.as_ref());
    if is_suspect {
        of.tools.journal.say("verifying_fix", "again, with nothing from earlier runs").await?;
        search = Search::run(of, named, toolchains, None).await?;
    }
    let (plan, ecosystem) = (&of.plan, of.project.ecosystem());
    let lacks = blocked(of.tools.toolbox.lacks_version(ecosystem, plan).await)?.unwrap_or_default();
    let Some(Tested { env, baseline: mut best, inputs }) = search.best else {
        let wanted = first_few(&plan.system_packages, 6);
        let packages = (!wanted.is_empty())
            .then(|| format!("its own set-up installs {wanted} (see `toolchains.repositories`)"));
        let first = format!("the base does not build: {}", search.first_cause.unwrap_or_default());
        let cause = Vec::from_iter([first].into_iter().chain(lacks).chain(packages)).join("; ");
        return Ok(Err(Unbuildable { cause, log: search.log }));
    };
    if !best.is_healthy {
        best.results.lint = LintRun::of(&env).await?;
    }
    best.remarks = best.describe(&env).await?;
    let departure =
        of.toolchain_of(&best).await?.and_then(|one| one.departure_from(of.support(), plan));
    best.remarks.extend(lacks.or(departure));
    best.dated = blocked(env.dated_install().await)?.unwrap_or_default();
    best.refused = env.refused();
    of.remember_baseline(&best).await?;
    let install = of.own_install(&env, &best, inputs, downloads.filter(|_| !is_suspect)).await?;
    Ok(Ok(Baseline { install: OnceCell::from(Some(install)), ..best }))
}

impl Baseline {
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
            run.is_serial.then(|| "one test at a time, to stay within `sandbox.processes`".to_owned()),
                env.as_of.map(|_| "with unpinned packages as they were at its newest pin, since today's do not work".to_owned()),
        ];
        Ok(remarks.into_iter().flatten().collect())
    }

    fn merit(&self) -> (bool, usize, bool) {
        let Results { tests, build, .. } = &self.results;
        let builds = build.as_ref().is_some_and(|build| build.failure.is_none());
        (self.is_healthy, tests.as_ref().map_or(0, |run| run.total().passed), builds)
    }
}

struct Tested<'a> {
    env: TestEnv<'a>,
    baseline: Baseline,
    /// Of its install alone.
    inputs: Option<Inputs>,
}

/// The installs that have been tried.
#[derive(Default)]
struct Search<'a> {
    best: Option<Tested<'a>>,
    /// What an earlier job downloaded.
    kept: Option<&'a dyn Origin>,
    /// The last environment that did not build, for its downloads.
    failed: Option<TestEnv<'a>>,
    first_cause: Option<String>,
    log: String,
    tested: usize,
    is_over: bool,
}

impl<'a> Search<'a> {
    /// Tries the toolchains that the project could mean, until its tests can vouch for a patch.
    async fn run(
        of: &'a BaseProject<'a>,
        named: &[String],
        toolchains: &[Arc<Toolchain>],
        kept: Option<&'a Install>,
    ) -> Result<Self> {
        let (mut search, journal) =
            (Self { kept: kept.map(Install::origin), ..Self::default() }, of.tools.journal);
        for (number, toolchain) in toolchains.iter().take(MAX_TOOLCHAINS).enumerate() {
            if number > 0 && search.may_be_the_runtime() {
                journal.say("verifying_fix", &format!("trying {}", toolchain.versions())).await?;
            } else if number > 0 {
                break;
            }
            search.attempt(of, named, toolchain, None).await?;
            if let Some(date) = search.date_to_try().await? {
                let trying = format!("trying the packages of {}", time::day(date));
                journal.say("verifying_fix", &trying).await?;
                search.attempt(of, named, toolchain, Some(date)).await?;
            }
        }
        Ok(search)
    }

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
            let began = Instant::now();
            let outcome = blocked(env.install(recipe).await)?;
            let is_slow_to_install = began.elapsed() > SLOW_INSTALL;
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
            let (log, inputs) = (std::mem::take(&mut self.log), of.install_inputs(&env));
            let results = results(of, &env, named, recipe, log).await?;
            let found = Baseline {
                install: OnceCell::new(),
                toolchain: toolchain.description.clone(),
                recipe: recipe.to_owned(),
                is_slow_to_install,
                is_outdated: false,
                dated: None,
                refused: BTreeSet::new(),
                remarks: Vec::new(),
                is_healthy: results.tests.as_ref().is_some_and(|run| is_healthy(run, named)),
                results,
            };
            self.tested += 1;
            let has_nothing_to_mend = found.results.tests.is_none()
                && found.results.build.as_ref().is_none_or(|build| build.failure.is_none());
            self.is_over = found.is_healthy
                || env.breached()
                || has_nothing_to_mend
                || self.tested >= MAX_TESTED;
            if self.best.as_ref().is_none_or(|best| found.merit() > best.baseline.merit()) {
                self.best = Some(Tested { env, baseline: found, inputs });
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
        let own = self.any_env().map(|env| &*env.workspace as &dyn Origin);
        let mut env = of.watched_env(&of.base.tree, own.or(self.kept)).await?;
        env.adopt(toolchain);
        env.as_of = as_of;
        Ok(env)
    }

    fn any_env(&self) -> Option<&TestEnv<'a>> {
        self.failed.as_ref().or(self.best.as_ref().map(|best| &best.env))
    }

    async fn date_to_try(&self) -> Result<Option<Millis>> {
        let Some(env) = self.any_env().filter(|_| !self.is_over) else { return Ok(None) };
        Ok(blocked(env.date_of_pins().await)?.unwrap_or_default())
    }

    /// Tests that load and merely fail would mostly do so on any version.
    fn may_be_the_runtime(&self) -> bool {
        let run = self.best.as_ref().and_then(|best| best.baseline.results.tests.as_ref());
        !self.is_over && run.is_none_or(|run| run.total().passed == 0 || !run.broken.is_empty())
    }
}

/// Kept by all that could change them: tree, toolchain, commands, caps and installed versions.
async fn results(
    of: &BaseProject<'_>,
    env: &TestEnv<'_>,
    named: &[String],
    recipe: &str,
    install_log: String,
) -> Result<Results> {
    let toolchain =
        blocked(env.toolchain().await)?.map(|one| one.description.clone()).unwrap_or_default();
    let installed = serde_json::to_string(&env.installed()).unwrap_or_default();
    let name = key(["baseline", of.base.tree.id.as_str(), &toolchain, recipe, &installed]);
    let kept = of.recall::<(Results, Option<Inputs>)>(&name).await?;
    count_lookup("baseline", kept.is_some());
    if let Some((results, opened)) = kept {
        match opened {
            Some(opened) => of.reads.extend(opened.paths),
            None => of.reads.add(None),
        }
        return Ok(results);
    }
    let will_do = |run: &TestRun| is_healthy(run, named);
    let tests = blocked(env.find_tests(will_do).await)?.unwrap_or_default();
    let start = match tests.as_ref().filter(|run| run.total().passed > 0) {
        Some(run) => blocked(env.start(run, START_SECONDS).await)?.unwrap_or_default(),
        None => None,
    };
    let build =
        if tests.is_none() { blocked(env.build().await)?.unwrap_or_default() } else { None };
    // An unhealthy one is linted only if no better is found.
    let lint = if tests.as_ref().is_some_and(will_do) { LintRun::of(env).await? } else { None };
    let log = of.base.redaction().mask(&(install_log + &env.take_log()));
    let results = Results { tests, lint, start, build, log };
    if results.are_worth_keeping() {
        let opened = of.reads.footprint(&*of.base.tree).map(|footprint| footprint.opened);
        of.remember(&name, &(&results, opened)).await?;
    }
    Ok(results)
}
