//! Installs a candidate in a sandbox, and holds its tests and linter against the base's.

use std::collections::BTreeMap;
use std::sync::Arc;

use nightmend_core::candidate::{Exercised, FileChange};
use nightmend_core::finding::Finding;
use nightmend_core::gate::{Gate, GateName, Outcome};
use nightmend_core::paths;
use nightmend_core::text::{count, first_few};
use nightmend_ecosystems::results::TestRun;
use nightmend_ecosystems::{Project, TestEnv, Toolchain, ecosystem_of_source};
use nightmend_git::Tree;
use nightmend_sandbox::Output;
use tokio::sync::OnceCell;

use super::baseline::{Baseline, NO_TESTS, Unbuildable, unfitness};
use super::comparison::{self, losses};
use super::lint::{self, LintRun};
use super::targeted::NamedRuns;
use super::{entry, exercise, installed, new_tests};
use crate::copies::Copies;
use crate::{Result, Revision, Suite, Tools, blocked};

const REGRESSION: GateName = GateName::Regression;

pub(crate) struct Tester<'a> {
    pub(super) tools: Tools<'a>,
    pub(super) base: &'a Revision,
    suite: &'a Suite,
    pub copies: Copies<'a>,
    baseline: OnceCell<Result<Baseline<'a>, Unbuildable>>,
    /// The base run afresh, before any patch is blamed.
    second_opinion: OnceCell<Option<TestRun>>,
}

pub(crate) struct Proposal<'p> {
    pub candidate: &'p Revision,
    pub changes: &'p [FileChange],
    /// The named ones.
    pub tests: &'p [String],
    /// The variables that now hold what were hard-coded secrets.
    pub placeholders: Vec<String>,
    /// No gate has failed so far, so further runs could still matter.
    pub may_pass: bool,
}

pub(crate) struct Tested {
    pub regression: Gate,
    pub lint: Gate,
    pub named: Option<NamedRuns>,
    /// `None` if the patch changes neither the project's code nor its packages.
    pub exercised: Option<Exercised>,
    /// By moved package.
    pub loaded: BTreeMap<String, Exercised>,
}

impl Tested {
    fn cut_short(regression: Gate, log: String) -> Self {
        let lint = GateName::Lint.skipped("not run, since the project could not be installed");
        Self {
            regression: Gate { log, ..regression },
            lint,
            named: None,
            exercised: Some(Exercised::Unknown),
            loaded: BTreeMap::new(),
        }
    }
}

impl<'a> Tester<'a> {
    pub fn new(tools: Tools<'a>, base: &'a Revision, suite: &'a Suite) -> Self {
        let copies = Copies::new(tools, base, suite);
        Self {
            tools,
            base,
            suite,
            copies,
            baseline: OnceCell::new(),
            second_opinion: OnceCell::new(),
        }
    }

    pub fn project(&self) -> &Project {
        &self.suite.project
    }

    /// Whether a source file is in its project's folder and language.
    pub fn holds(&self, path: &str) -> bool {
        paths::below(&self.project().folder, path).is_some()
            && ecosystem_of_source(path) == Some(self.project().ecosystem())
    }

    /// The findings that its tests cannot vouch for a fix of.
    pub async fn unreached<'f>(&self, findings: Vec<&'f Finding>) -> Result<Vec<&'f Finding>> {
        let fit = self.baseline().await?.as_ref().ok().filter(|baseline| baseline.is_fit());
        match fit.and_then(|baseline| Some((baseline, baseline.results.tests.as_ref()?))) {
            Some((baseline, run)) => exercise::unreached(self, baseline, run, findings).await,
            None => Ok(findings),
        }
    }

    /// Whether the base's tests can verify a candidate at all.
    pub async fn can_verify(&self) -> Result<bool> {
        Ok(self.baseline().await?.as_ref().is_ok_and(Baseline::is_fit))
    }

    /// The one that the base was built with, or else would be first.
    pub async fn toolchain(&self) -> Result<Option<Arc<Toolchain>>> {
        Ok(match self.baseline.get() {
            Some(Ok(baseline)) => blocked(baseline.env.toolchain().await)?.ok().cloned(),
            _ => blocked(
                self.tools.toolbox.choices(self.project().ecosystem(), &self.suite.plan).await,
            )?
            .unwrap_or_default()
            .into_iter()
            .next(),
        })
    }

    pub async fn base_log(&self) -> Result<String> {
        Ok(match self.baseline().await? {
            Ok(baseline) if baseline.results.tests.is_none() => NO_TESTS.to_owned(),
            Ok(baseline) => baseline.results.log.clone(),
            Err(Unbuildable { cause, log }) => format!("{log}\n{cause}"),
        })
    }

    /// `None` if the project's environment cannot be had.
    pub async fn shell(&self, tree: &Arc<Tree>, argv: Vec<String>) -> Result<Option<Output>> {
        let Ok(baseline) = self.baseline().await? else { return Ok(None) };
        // What does not build is just what someone may want to look into.
        let (env, _) = self.install(baseline, tree, &[]).await?;
        Ok(blocked(env.shell(argv).await)?.ok())
    }

    async fn baseline(&self) -> Result<&Result<Baseline<'a>, Unbuildable>> {
        self.baseline_for(&[]).await
    }

    async fn baseline_for(&self, named: &[String]) -> Result<&Result<Baseline<'a>, Unbuildable>> {
        self.baseline
            .get_or_try_init(|| Baseline::establish(self.tools, self.suite, self.base, named))
            .await
    }

    pub async fn check(&self, proposal: &Proposal<'_>) -> Result<Tested> {
        let Proposal { candidate, changes, tests, ref placeholders, .. } = *proposal;
        let baseline = match self.baseline_for(tests).await? {
            Ok(baseline) => baseline,
            Err(Unbuildable { cause, log }) => {
                return Ok(Tested::cut_short(REGRESSION.unverifiable(cause), log.clone()));
            }
        };
        let (env, installed) = self.install(baseline, &candidate.tree, placeholders).await?;
        if let Err(cause) = installed {
            // What the proxy keeps from an install says nothing about the patch.
            let outcome = if env.refused().is_subset(&baseline.env.refused()) {
                Outcome::Failed
            } else {
                Outcome::Unverifiable
            };
            return Ok(Tested::cut_short(
                REGRESSION.with(outcome, format!("it does not build: {cause}")),
                env.take_log(),
            ));
        }
        // Tests that ran into a cap on the base would only do so again.
        let breached =
            baseline.results.tests.as_ref().is_some_and(|run| run.exit.breached().is_some());
        let run = if breached {
            None
        } else {
            blocked(env.test(baseline.results.tests.as_ref()).await)?.unwrap_or_default()
        };
        let mut regression = self.regression(baseline, &env, run.as_ref(), tests).await?;
        let unexercised = installed::note(self.base, &mut regression, &env, candidate, changes);
        let (loaded, by_packages) = match run.as_ref().filter(|run| run.executed() > 0) {
            Some(_) => installed::loaded(self.base, &env, candidate),
            None => Default::default(),
        };
        if regression.outcome == Outcome::Passed {
            entry::check(self, baseline, &env, &mut regression).await?;
        }
        if regression.outcome != Outcome::Failed {
            regression
                .detail
                .extend(baseline.circumstances.iter().map(|remark| format!("; {remark}")));
        }
        if let Some(run) =
            run.as_ref().filter(|_| regression.outcome == Outcome::Passed && proposal.may_pass)
            && let Some(objection) = new_tests::objection(self, baseline, proposal, run).await?
        {
            regression = REGRESSION.failed(objection);
        }
        if !placeholders.is_empty() {
            regression.detail += &format!("; with a placeholder in {}", first_few(placeholders, 3));
        }
        let refused = first_few(env.refused(), 3);
        if !refused.is_empty() {
            regression.detail += &format!("; the proxy refused {refused}");
        }
        regression.run = run.as_ref().map(comparison::summary);
        regression.log = env.take_log();
        if regression.outcome == Outcome::Unverifiable {
            regression.log += &format!("\nOn the base:\n{}", baseline.results.log);
        }
        let lint = match regression.outcome {
            Outcome::Failed => GateName::Lint.skipped("not run, since regression failed"),
            _ => lint::gate(baseline.results.lint.as_ref(), LintRun::of(&env).await?.as_ref()),
        };
        let exercised = match &run {
            Some(run) if proposal.may_pass && regression.outcome == Outcome::Passed => {
                let by_code = exercise::measure(self, baseline, proposal, run).await?;
                by_packages.into_iter().chain(by_code).reduce(exercise::together)
            }
            _ if unexercised => Some(Exercised::No),
            _ => Some(Exercised::Unknown),
        };
        let named = match run.filter(|_| !tests.is_empty()) {
            Some(after) => Some(new_tests::named_runs(self, baseline, proposal, after).await?),
            None => None,
        };
        Ok(Tested {
            regression,
            lint: Gate { log: env.take_log(), ..lint },
            named,
            exercised,
            loaded,
        })
    }

    pub(super) async fn install(
        &self,
        baseline: &Baseline<'a>,
        tree: &Arc<Tree>,
        placeholders: &[String],
    ) -> Result<(TestEnv<'a>, Result<(), String>)> {
        let mut env = self.tools.env(self.suite, tree, Some(&baseline.env)).await?;
        env.placeholders = placeholders.to_vec();
        let install = async {
            env.adopt(baseline.env.toolchain().await?);
            env.follow(&baseline.env).await?;
            env.install(baseline.recipe).await
        };
        let installed = blocked(install.await)?;
        Ok((env, installed))
    }

    /// Installs and tests a tree from scratch; `None` if it does not build.
    pub(super) async fn fresh_run(
        &self,
        baseline: &Baseline<'a>,
        tree: &Arc<Tree>,
        placeholders: &[String],
    ) -> Result<(Option<TestRun>, String)> {
        let (env, installed) = self.install(baseline, tree, placeholders).await?;
        let run = if installed.is_ok() {
            blocked(env.test(baseline.results.tests.as_ref()).await)?.unwrap_or_default()
        } else {
            None
        };
        Ok((run, env.take_log()))
    }

    async fn regression(
        &self,
        baseline: &Baseline<'a>,
        env: &TestEnv<'_>,
        run: Option<&TestRun>,
        named: &[String],
    ) -> Result<Gate> {
        let Some(base) = &baseline.results.tests else {
            return Ok(REGRESSION.unverifiable(NO_TESTS));
        };
        if base.exit.breached().is_some() {
            return Ok(REGRESSION.unverifiable(unfitness(base, named).unwrap_or_default()));
        }
        let Some(run) = run else { return Ok(REGRESSION.failed("the tests are gone")) };
        let mut lost = losses(base, run);
        let at_first = lost.len();
        if !lost.is_empty()
            && run.exit.breached().is_none()
            && let Ok(Some(again)) = blocked(env.test(baseline.results.tests.as_ref()).await)?
        {
            lost = comparison::confirmed(lost, &losses(base, &again));
        }
        if !lost.is_empty() {
            let rerun = self.second_opinion.get_or_try_init(async || {
                self.fresh_run(baseline, &self.base.tree, &[]).await.map(|(run, _)| run)
            });
            let Some(rerun) = rerun.await?.as_ref().filter(|rerun| {
                unfitness(rerun, named).is_some() <= unfitness(base, named).is_some()
            }) else {
                return Ok(
                    REGRESSION.unverifiable("the base's tests do not give the same result twice")
                );
            };
            lost = comparison::confirmed(lost, &losses(rerun, run));
        }
        if !lost.is_empty() {
            return Ok(REGRESSION.failed(comparison::describe(&lost)));
        }
        let total = run.total();
        let notes = [
            (at_first, "flaky"),
            (base.total().failed.min(total.failed), "failing on the base too"),
        ];
        let notes: String =
            notes.iter().filter(|(n, _)| *n > 0).map(|(n, what)| format!(", {n} {what}")).collect();
        Ok(match unfitness(base, named) {
            Some(cause) => REGRESSION.unverifiable(cause),
            None if total.passed == 0 => REGRESSION.unverifiable("no test passed"),
            None => REGRESSION
                .passed(format!("{} passed in the sandbox{notes}", count(total.passed, "test"))),
        })
    }
}
