//! How a project's base builds and tests.

use std::collections::BTreeSet;
use std::sync::Arc;

use nightmend_core::digest::key;
use nightmend_core::metrics::process::count_lookup;
use nightmend_core::stage::Shelf;
use nightmend_core::text::first_few;
use nightmend_core::time::{self, Millis};
use nightmend_ecosystems::results::TestRun;
use nightmend_ecosystems::{Start, TestEnv, Toolchain};
use serde::{Deserialize, Serialize};

use super::comparison;
use super::lint::LintRun;
use super::targeted::is_named;
use crate::{Result, Revision, Suite, Tools, blocked};

pub(super) const NO_TESTS: &str =
    "the project has no tests; if it has, name their command in nightmend.toml";

const MAX_TOOLCHAINS: usize = 4;
/// Installs that get as far as their tests.
const MAX_TESTED: usize = 3;
/// An entry point that still runs after this long has started.
pub(super) const START_SECONDS: u32 = 10;

pub(super) struct Baseline<'a> {
    /// Kept for its downloads, which each candidate gets a copy of.
    pub env: TestEnv<'a>,
    pub recipe: &'static str,
    pub results: Results,
    /// What its tests had, or lacked, beyond the locked packages.
    pub circumstances: Vec<String>,
    is_fit: bool,
}

#[derive(Serialize, Deserialize)]
pub(super) struct Results {
    pub tests: Option<TestRun>,
    pub lint: Option<LintRun>,
    pub start: Option<Start>,
    pub log: String,
}

pub(super) struct Unbuildable {
    pub cause: String,
    pub log: String,
}

impl<'a> Baseline<'a> {
    /// Tries the toolchains that the project could mean, until its tests can vouch for a patch.
    /// The `named` ones are meant to fail.
    pub async fn establish(
        tools: Tools<'a>,
        suite: &'a Suite,
        base: &Revision,
        named: &[String],
    ) -> Result<Result<Self, Unbuildable>> {
        let ecosystem = suite.project.ecosystem();
        let choices = match blocked(tools.toolbox.choices(ecosystem, &suite.plan).await)? {
            Ok(choices) => choices,
            Err(cause) => return Ok(Err(Unbuildable { cause, log: String::new() })),
        };
        tools.journal.say("verifying_fix", "installing and testing the unchanged project").await?;
        let mut search = Search {
            tools,
            suite,
            base,
            named,
            best: None,
            spent: None,
            first_cause: None,
            log: String::new(),
            tested: 0,
            is_over: false,
        };
        for (number, toolchain) in choices.iter().take(MAX_TOOLCHAINS).enumerate() {
            if number > 0 && search.may_be_the_runtime() {
                tools
                    .journal
                    .say("verifying_fix", &format!("trying {}", toolchain.versions()))
                    .await?;
            } else if number > 0 {
                break;
            }
            search.attempt(toolchain, None).await?;
            if let Some(date) = search.date_to_try().await? {
                tools
                    .journal
                    .say("verifying_fix", &format!("trying the packages of {}", time::day(date)))
                    .await?;
                search.attempt(toolchain, Some(date)).await?;
            }
        }
        let lacks =
            blocked(tools.toolbox.lacks_version(ecosystem, &suite.plan).await)?.unwrap_or_default();
        let Some(mut best) = search.best else {
            let wanted = first_few(&suite.plan.system_packages, 6);
            let packages = (!wanted.is_empty()).then(|| {
                format!("its own set-up installs {wanted} (see `toolchains.repositories`)")
            });
            let cause =
                [format!("the base does not build: {}", search.first_cause.unwrap_or_default())]
                    .into_iter()
                    .chain(lacks)
                    .chain(packages);
            return Ok(Err(Unbuildable {
                cause: Vec::from_iter(cause).join("; "),
                log: search.log,
            }));
        };
        if !best.is_fit() {
            best.results.lint = LintRun::of(&best.env).await?;
        }
        let lacks = lacks.or(blocked(best.env.toolchain().await)?
            .ok()
            .and_then(|used| used.departure_from(ecosystem, &suite.plan)));
        best.circumstances = best.describe().await?.into_iter().chain(lacks).collect();
        Ok(Ok(best))
    }

    async fn describe(&self) -> Result<Vec<String>> {
        let Some(run) = &self.results.tests else { return Ok(Vec::new()) };
        let (had, mut missing) = blocked(self.env.services(run.way).await)?.unwrap_or_default();
        if !self.is_fit() || run.leaves_some_out() {
            for way in 0..self.env.plan.ways.len() {
                missing.extend(blocked(self.env.services(way).await)?.unwrap_or_default().1);
            }
        }
        let missing = first_few(BTreeSet::from_iter(missing), 4);
        let remarks = [
            (!had.is_empty()).then(|| format!("with {}", first_few(had, 4))),
            (!missing.is_empty()).then(|| format!("without {missing}, which is not among this worker's services")),
            ["--ignore-scripts", "skip-build"].iter().any(|flag| self.recipe.contains(flag)).then(|| "without install scripts, which fail here".to_owned()),
            self.env.as_of.map(|_| "with unpinned packages as they were at its newest pin, since today's do not work".to_owned()),
        ];
        Ok(remarks.into_iter().flatten().collect())
    }

    pub fn is_fit(&self) -> bool {
        self.is_fit
    }

    fn merit(&self) -> (bool, usize) {
        (self.is_fit(), self.results.tests.as_ref().map_or(0, |run| run.total().passed))
    }
}

impl Results {
    fn are_fit(&self, named: &[String]) -> bool {
        self.tests.as_ref().is_some_and(|run| is_fit(run, named))
    }
}

/// A named file that does not load is excused, but another way may load it.
fn is_fit(run: &TestRun, named: &[String]) -> bool {
    run.executed() > 0 && unfitness(run, named).is_none()
}

pub(super) fn unfitness(run: &TestRun, named: &[String]) -> Option<String> {
    comparison::unfitness(run, |test| {
        named.iter().any(|name| is_named(test, name) || is_named(name, test))
    })
}

struct Search<'a, 'b> {
    tools: Tools<'a>,
    suite: &'a Suite,
    base: &'b Revision,
    named: &'b [String],
    best: Option<Baseline<'a>>,
    /// The last environment that did not build, for its downloads.
    spent: Option<TestEnv<'a>>,
    first_cause: Option<String>,
    log: String,
    tested: usize,
    is_over: bool,
}

impl<'a> Search<'a, '_> {
    async fn attempt(&mut self, toolchain: &Arc<Toolchain>, as_of: Option<Millis>) -> Result<()> {
        let mut env = self.env(toolchain, as_of).await?;
        for (number, recipe) in self.suite.project.manager.recipes(&env).into_iter().enumerate() {
            if number > 0 {
                self.spent = Some(env);
                env = self.env(toolchain, as_of).await?;
            }
            let outcome = blocked(env.install(recipe).await)?;
            self.log += &env.take_log();
            // A looser recipe that skipped the offending script would hide the breach.
            self.is_over = env.breached();
            match outcome {
                Ok(()) => {
                    let log = std::mem::take(&mut self.log);
                    let results =
                        results(self.tools, &env, self.base, self.named, recipe, log).await?;
                    let is_fit = results.are_fit(self.named);
                    let found =
                        Baseline { env, recipe, results, circumstances: Vec::new(), is_fit };
                    self.tested += 1;
                    self.is_over = found.is_fit()
                        || found.env.breached()
                        || found.results.tests.is_none()
                        || self.tested >= MAX_TESTED;
                    if self.best.as_ref().is_none_or(|best| found.merit() > best.merit()) {
                        self.best = Some(found);
                    }
                    return Ok(());
                }
                Err(cause) => _ = self.first_cause.get_or_insert(cause),
            }
            if self.is_over {
                break;
            }
        }
        self.spent = Some(env);
        Ok(())
    }

    async fn env(&self, toolchain: &Arc<Toolchain>, as_of: Option<Millis>) -> Result<TestEnv<'a>> {
        let mut env = self.tools.env(self.suite, &self.base.tree, self.any_site()).await?;
        env.adopt(toolchain);
        env.as_of = as_of;
        Ok(env)
    }

    fn any_site(&self) -> Option<&TestEnv<'a>> {
        self.spent.as_ref().or(self.best.as_ref().map(|best| &best.env))
    }

    async fn date_to_try(&self) -> Result<Option<Millis>> {
        let Some(env) = self.any_site().filter(|_| !self.is_over) else { return Ok(None) };
        Ok(blocked(env.date_of_pins().await)?.unwrap_or_default())
    }

    /// Tests that load and merely fail would mostly do so on any version.
    fn may_be_the_runtime(&self) -> bool {
        let run = self.best.as_ref().and_then(|best| best.results.tests.as_ref());
        !self.is_over && run.is_none_or(|run| run.total().passed == 0 || !run.broken.is_empty())
    }
}

/// Cached by all that could change them: tree, toolchain, commands, caps and installed versions.
async fn results(
    tools: Tools<'_>,
    env: &TestEnv<'_>,
    base: &Revision,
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
    let cached = tools.journal.recall(Shelf::Repository, &name).await?;
    let cached = cached.and_then(|json| serde_json::from_str(&json).ok());
    count_lookup("baseline", cached.is_some());
    if let Some(results) = cached {
        return Ok(results);
    }
    let is_fit = |run: &TestRun| is_fit(run, named);
    let tests = blocked(env.find_tests(is_fit).await)?.unwrap_or_default();
    let start = match tests.as_ref().filter(|run| run.total().passed > 0) {
        Some(run) => blocked(env.start(run, START_SECONDS).await)?.unwrap_or_default(),
        None => None,
    };
    // An unfit one is linted only if no better is found.
    let lint = if tests.as_ref().is_some_and(is_fit) { LintRun::of(env).await? } else { None };
    let (redaction, mut results) =
        (base.redaction(), Results { lint, log: String::new(), tests, start });
    // Names and messages are compared later, so they cannot be masked. Such results are not kept.
    let said = serde_json::to_string(&results).unwrap_or_default();
    let tells_a_secret = redaction.mask(&said) != said;
    results.log = redaction.mask(&(install_log + &env.take_log()));
    // A poor run may have been bad luck, and someone who asks again should get a fresh one.
    if results.are_fit(&[]) && !tells_a_secret {
        tools
            .journal
            .remember(
                Shelf::Repository,
                &name,
                &serde_json::to_string(&results).unwrap_or_default(),
            )
            .await?;
    }
    Ok(results)
}
