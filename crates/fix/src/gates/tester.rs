//! Installs a candidate in a sandbox, and holds its tests and linter against the base's.

use std::sync::Arc;

use nightmend_core::candidate::{FileChange, Move};
use nightmend_core::files::{Edits, Files};
use nightmend_core::gate::{Gate, GateName, Outcome};
use nightmend_core::package::Ecosystem;
use nightmend_core::text::{count, first_few};
use nightmend_ecosystems::Site;
use nightmend_ecosystems::results::TestRun;
use nightmend_ecosystems::version::Version;
use nightmend_git::Tree;
use tokio::sync::OnceCell;

use super::baseline::{Baseline, NO_TESTS, Unbuildable};
use super::comparison::{self, losses};
use super::lint::{self, LintRun};
use super::scope::is_test_path;
use super::targeted::{NamedRuns, is_named};
use crate::{Result, Revision, Suite, Tools, blocked};

const REGRESSION: GateName = GateName::Regression;

pub(crate) struct Tester<'a> {
    tools: Tools<'a>,
    base: &'a Revision,
    suite: &'a Suite,
    named_tests: &'a [String],
    baseline: OnceCell<Result<Baseline<'a>, Unbuildable>>,
    /// The base run afresh, before any patch is blamed.
    second_opinion: OnceCell<Option<TestRun>>,
}

pub(crate) struct Tested {
    pub regression: Gate,
    pub lint: Gate,
    pub named: Option<NamedRuns>,
    /// None of the packages that moved was installed.
    pub unexercised: bool,
}

impl Tested {
    fn cut_short(regression: Gate, log: String) -> Self {
        let lint = GateName::Lint.skipped("not run, since the project could not be installed");
        Self { regression: Gate { log, ..regression }, lint, named: None, unexercised: false }
    }
}

impl<'a> Tester<'a> {
    pub fn new(
        tools: Tools<'a>,
        base: &'a Revision,
        suite: &'a Suite,
        named_tests: &'a [String],
    ) -> Self {
        Self {
            tools,
            base,
            suite,
            named_tests,
            baseline: OnceCell::new(),
            second_opinion: OnceCell::new(),
        }
    }

    pub fn ecosystem(&self) -> Ecosystem {
        self.suite.project.ecosystem()
    }

    /// Whether the base's tests can verify a candidate at all.
    pub async fn can_verify(&self) -> Result<bool> {
        let tests = self
            .baseline()
            .await?
            .as_ref()
            .ok()
            .and_then(|baseline| baseline.results.tests.as_ref());
        Ok(tests.is_some_and(|run| self.unfitness(run).is_none()))
    }

    async fn baseline(&self) -> Result<&Result<Baseline<'a>, Unbuildable>> {
        self.baseline
            .get_or_try_init(|| Baseline::establish(self.tools, self.suite, self.base))
            .await
    }

    fn unfitness(&self, run: &TestRun) -> Option<String> {
        comparison::unfitness(run, |test| {
            self.named_tests.iter().any(|name| is_named(test, name) || is_named(name, test))
        })
    }

    pub async fn check(&self, candidate: &Revision, changes: &[FileChange]) -> Result<Tested> {
        let baseline = match self.baseline().await? {
            Ok(baseline) => baseline,
            Err(Unbuildable { cause, log }) => {
                return Ok(Tested::cut_short(REGRESSION.unverifiable(cause), log.clone()));
            }
        };
        let (site, installed) = self.install(baseline, &candidate.tree).await?;
        if let Err(cause) = installed {
            // What the proxy keeps from an install says nothing about the patch.
            let outcome = if site.refused().is_subset(&baseline.site.refused()) {
                Outcome::Failed
            } else {
                Outcome::Unverifiable
            };
            return Ok(Tested::cut_short(
                REGRESSION.with(outcome, format!("it does not build: {cause}")),
                site.take_log(),
            ));
        }
        // Tests that ran into a cap on the base would only do so again.
        let breached =
            baseline.results.tests.as_ref().is_some_and(|run| run.exit.breached().is_some());
        let run = if breached {
            None
        } else {
            blocked(site.test(baseline.results.tests.as_ref()).await)?.unwrap_or_default()
        };
        let mut regression = self.regression(baseline, &site, run.as_ref()).await?;
        let unexercised = self.note_what_was_installed(&mut regression, &site, candidate, changes);
        let refused = first_few(site.refused(), 3);
        if !refused.is_empty() {
            regression.detail += &format!("; the proxy refused {refused}");
        }
        regression.run = run.as_ref().map(comparison::summary);
        regression.log = site.take_log();
        if regression.outcome == Outcome::Unverifiable {
            regression.log += &format!("\nOn the base:\n{}", baseline.results.log);
        }
        let lint = match regression.outcome {
            Outcome::Failed => GateName::Lint.skipped("not run, since regression failed"),
            _ => lint::gate(baseline.results.lint.as_ref(), LintRun::of(&site).await?.as_ref()),
        };
        let named = match run.filter(|_| !self.named_tests.is_empty()) {
            Some(after) => Some(self.named_runs(baseline, candidate, changes, after).await?),
            None => None,
        };
        Ok(Tested { regression, lint: Gate { log: site.take_log(), ..lint }, named, unexercised })
    }

    async fn install(
        &self,
        baseline: &Baseline<'a>,
        tree: &Arc<Tree>,
    ) -> Result<(Site<'a>, Result<(), String>)> {
        let site = self.tools.site(self.suite, tree, Some(&baseline.site)).await?;
        let installed = blocked(site.install(baseline.recipe).await)?;
        Ok((site, installed))
    }

    /// Installs and tests a tree from scratch; `None` if it does not build.
    async fn fresh_run(
        &self,
        baseline: &Baseline<'a>,
        tree: &Arc<Tree>,
    ) -> Result<(Option<TestRun>, String)> {
        let (site, installed) = self.install(baseline, tree).await?;
        let run = if installed.is_ok() {
            blocked(site.test(baseline.results.tests.as_ref()).await)?.unwrap_or_default()
        } else {
            None
        };
        Ok((run, site.take_log()))
    }

    async fn regression(
        &self,
        baseline: &Baseline<'a>,
        site: &Site<'_>,
        run: Option<&TestRun>,
    ) -> Result<Gate> {
        let Some(base) = &baseline.results.tests else {
            return Ok(REGRESSION.unverifiable(NO_TESTS));
        };
        if base.exit.breached().is_some() {
            return Ok(REGRESSION.unverifiable(self.unfitness(base).unwrap_or_default()));
        }
        let Some(run) = run else { return Ok(REGRESSION.failed("the tests are gone")) };
        let mut lost = losses(base, run);
        let at_first = lost.len();
        if !lost.is_empty()
            && run.exit.breached().is_none()
            && let Ok(Some(again)) = blocked(site.test(baseline.results.tests.as_ref()).await)?
        {
            lost = comparison::confirmed(lost, &losses(base, &again));
        }
        if !lost.is_empty() {
            let rerun = self.second_opinion.get_or_try_init(async || {
                self.fresh_run(baseline, &self.base.tree).await.map(|(run, _)| run)
            });
            let Some(rerun) = rerun
                .await?
                .as_ref()
                .filter(|rerun| self.unfitness(rerun).is_some() <= self.unfitness(base).is_some())
            else {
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
        Ok(match self.unfitness(base) {
            Some(cause) => REGRESSION.unverifiable(cause),
            None if total.passed == 0 => REGRESSION.unverifiable("no test passed"),
            None => REGRESSION
                .passed(format!("{} passed in the sandbox{notes}", count(total.passed, "test"))),
        })
    }

    /// Tests vouch only for the versions that they ran against. Returns whether that was none
    /// of the candidate's.
    fn note_what_was_installed(
        &self,
        gate: &mut Gate,
        site: &Site<'_>,
        candidate: &Revision,
        changes: &[FileChange],
    ) -> bool {
        let lockfiles: Vec<&str> =
            self.suite.project.lockfiles.iter().map(String::as_str).collect();
        let (installed, moves) =
            (site.installed(), crate::verifier::moves(self.base, candidate, &lockfiles));
        let same = |a: &str, b: &str| {
            Version::parse(self.ecosystem(), a) == Version::parse(self.ecosystem(), b)
        };
        let is_locked = |name: &str, version: &str| {
            let mut locked = candidate
                .scan
                .packages
                .iter()
                .filter(|locked| lockfiles.contains(&locked.path.as_str()));
            locked
                .any(|locked| locked.package.name == name && same(&locked.package.version, version))
        };
        let stray = installed.iter().find(|(name, version)| {
            moves.iter().any(|moved| moved.package == *name) && !is_locked(name, version)
        });
        // Go still selects a module that another requires, though `go.mod` has stopped naming it.
        let may_remain = |moved: &&Move| {
            !moved.to.is_empty() || (moved.clears && self.ecosystem() == Ecosystem::Go)
        };
        let (tested, untested): (Vec<_>, Vec<_>) =
            moves.iter().filter(may_remain).partition(|moved| {
                installed.iter().any(|(name, version)| {
                    *name == moved.package && moved.to.iter().any(|to| same(to, version))
                })
            });
        let only_dependencies =
            changes.iter().all(|change| super::scope::is_dependency_file(candidate, &change.path));
        let unexercised = tested.is_empty()
            && !untested.is_empty()
            && (only_dependencies || untested.iter().any(|moved| moved.clears));
        let untested = first_few(untested.iter().map(|moved| &moved.package), 4);
        if gate.outcome == Outcome::Passed {
            if let Some((name, version)) = stray {
                *gate = REGRESSION.unverifiable(format!(
                    "the tests ran with {name} {version}, which the candidate does not lock"
                ));
            } else if unexercised {
                *gate = REGRESSION.unverifiable(format!("the tests do not install {untested}"));
            } else if !untested.is_empty() {
                gate.detail += &format!("; not installed, so not tested: {untested}");
            }
        }
        unexercised
    }

    async fn named_runs(
        &self,
        baseline: &Baseline<'a>,
        candidate: &Revision,
        changes: &[FileChange],
        after: TestRun,
    ) -> Result<NamedRuns> {
        let new_tests =
            changes.iter().filter(|change| change.before.is_none() && is_test_path(&change.path));
        let new_tests: Edits = new_tests
            .filter_map(|change| {
                Some((change.path.clone(), candidate.tree.bytes(&change.path).ok()?))
            })
            .collect();
        if new_tests.is_empty() {
            return Ok(NamedRuns {
                before: baseline.results.tests.clone(),
                after,
                log: baseline.results.log.clone(),
            });
        }
        self.tools
            .journal
            .say("verifying_fix", "running the new tests on the unchanged project")
            .await?;
        let tree =
            self.tools.mirror.tree(&self.tools.mirror.edit(&self.base.tree.id, &new_tests)?)?;
        let (before, log) = self.fresh_run(baseline, &Arc::new(tree)).await?;
        Ok(NamedRuns { before, after, log })
    }
}
