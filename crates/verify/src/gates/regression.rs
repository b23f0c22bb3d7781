//! The gates that run code: installs a candidate, and holds its tests and linter against the base's.

use std::collections::{BTreeMap, BTreeSet};

use nightmend_core::text::{count, first_few};
use nightmend_core::{Exercised, Gate, GateName, Outcome};

use nightmend_testenv::{Build, TestEnv, TestRun};
use serde::{Deserialize, Serialize};

use super::targeted::{self, NamedRuns};
use super::{entry, exercise, failing_first, installed, new_tests};
use crate::baseline::{Baseline, NO_TESTS};
use crate::install::{Manner, Reuse};
use crate::{Result, blocked};

use crate::claims::{Claims, Proposal};
use crate::comparison::{self, losses, why_unhealthy};
use crate::lint::{self, LintRun};
use crate::project::BaseProject;

const REGRESSION: GateName = GateName::Regression;
pub(super) const AFTER_A_FAILURE: &str = "not run, since regression failed";

/// What one project's runs showed.
#[derive(Serialize, Deserialize)]
pub(crate) struct Tested {
    pub regression: Gate,
    pub lint: Gate,
    #[serde(skip)]
    pub named: Option<NamedRuns>,
    /// `None` if the patch changes neither the project's code nor its packages.
    pub exercised: Option<Exercised>,
    /// By moved package.
    pub loaded: BTreeMap<String, Exercised>,
    /// No test failed, and none was newly skipped.
    pub is_clean: bool,
    /// The names and versions that the tests had.
    pub installed: BTreeSet<(String, String)>,
}

impl Tested {
    pub fn passes(&self) -> bool {
        self.regression.outcome == Outcome::Passed && self.lint.outcome != Outcome::Failed
    }

    pub fn fails(&self) -> bool {
        [&self.regression, &self.lint].iter().any(|gate| gate.outcome == Outcome::Failed)
    }

    pub fn cut_short(regression: Gate, log: String) -> Self {
        let lint = GateName::Lint.skipped("not run, since the project could not be installed");
        Self {
            regression: Gate { log, ..regression },
            lint,
            named: None,
            exercised: Some(Exercised::Unknown),
            loaded: BTreeMap::new(),
            is_clean: false,
            installed: BTreeSet::new(),
        }
    }
}

/// How much care one try at a patch takes.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Care {
    /// On the base's packages where it can, and with no second look at a failure.
    Quick,
    /// In an install of its own, unless that is slow. What fails must fail again, and pass again on the base.
    Sure,
}

/// Runs the tests, and has `regression` say how they compare with the base's.
async fn run_tests(
    of: &BaseProject<'_>,
    baseline: &Baseline,
    env: &TestEnv<'_>,
    named: &[String],
    care: Care,
) -> Result<(Gate, Option<TestRun>)> {
    let Some(base) = &baseline.results.tests else {
        return Ok((without_tests(baseline, env).await?, baseline.test(env).await?));
    };
    // Named tests are judged by a whole run, even of a patch that fails.
    let fails_early = async || match named.is_empty() {
        true => failing_first::lost(of, baseline, env, care == Care::Sure).await,
        false => Ok(None),
    };
    // What those files leave behind could fail the whole suite, which a careful run cannot risk.
    if care == Care::Quick
        && let Some(lost) = fails_early().await?
    {
        return Ok((failing_first::gate(&lost), None));
    }
    // Tests that ran into a cap on the base would only do so again.
    let run = if base.exit.breached().is_some() { None } else { baseline.test(env).await? };
    let lost = run.as_ref().map(|run| losses(base, run)).unwrap_or_default();
    failing_first::note(of, base, &lost);
    if care == Care::Quick {
        let gate = compare(base, run.as_ref(), named, async { Ok(None) }, async {
            Ok(Some(base.clone()))
        });
        return Ok((gate.await?, run));
    }
    if !lost.is_empty()
        && let Some(again) = fails_early().await?
    {
        let both = comparison::confirmed(lost.clone(), &again);
        if !both.is_empty() {
            return Ok((REGRESSION.failed(comparison::describe(&both)), run));
        }
    }
    let gate =
        compare(base, run.as_ref(), named, baseline.test(env), of.rerun(baseline, Manner::of(env)))
            .await?;
    if gate.outcome == Outcome::Unverifiable
        && baseline.is_healthy
        && !lost.is_empty()
        && !env.is_layered
    {
        of.note_unsteady();
    }
    Ok((gate, run))
}

/// A build that breaks fails the patch. One that passes proves little.
async fn without_tests(baseline: &Baseline, env: &TestEnv<'_>) -> Result<Gate> {
    let build = async || Result::<_>::Ok(blocked(env.build().await)?.unwrap_or_default());
    let Some(Build { command, failure }) = &baseline.results.build else {
        return Ok(REGRESSION.unverifiable(NO_TESTS));
    };
    if let Some(cause) = failure {
        return Ok(
            REGRESSION.unverifiable(format!("{NO_TESTS}; `{command}` fails on the base ({cause})"))
        );
    }
    let mut failure = build().await?.and_then(|build| build.failure);
    if failure.is_some() {
        failure = build().await?.and_then(|build| build.failure);
    }
    Ok(match failure {
        Some(cause) => REGRESSION.failed(format!("`{command}` now fails ({cause})")),
        None => REGRESSION.unverifiable(format!("`{command}` still passes, but {NO_TESTS}")),
    })
}

pub(super) async fn install_and_run(
    of: &BaseProject<'_>,
    baseline: &Baseline,
    proposal: &Proposal<'_>,
    care: Care,
) -> Result<Tested> {
    let Proposal { candidate, tests, ref placeholders, .. } = *proposal;
    let reuse = if care == Care::Quick { Reuse::Packages } else { baseline.careful_reuse() };
    let (env, installed) =
        of.install(baseline, &candidate.tree, placeholders, reuse.into()).await?;
    if let Err(cause) = installed {
        // What the proxy keeps from an install says nothing about the patch.
        let outcome = if env.refused().is_subset(&baseline.refused) {
            Outcome::Failed
        } else {
            Outcome::Unverifiable
        };
        return Ok(Tested::cut_short(
            REGRESSION.with(outcome, format!("it does not build: {cause}")),
            env.take_log(),
        ));
    }
    let (mut regression, run) = run_tests(of, baseline, &env, tests, care).await?;
    let is_clean = run.as_ref().zip(baseline.results.tests.as_ref()).is_some_and(|(run, base)| {
        let skipped_before = |name| base.tests.get(name).map_or(0, |tally| tally.skipped);
        run.is_clean()
            && run.tests.iter().all(|(name, tally)| tally.skipped <= skipped_before(name))
    });
    let unexercised = installed::note(of, &mut regression, &env, proposal);
    let (loaded, by_packages) = match run.as_ref().filter(|run| run.executed() > 0) {
        Some(_) => installed::loaded(of, &env, candidate),
        None => Default::default(),
    };
    if regression.outcome == Outcome::Passed {
        entry::check(of, baseline, &env, &mut regression).await?;
    }
    if regression.outcome != Outcome::Failed {
        regression.detail.extend(baseline.remarks.iter().map(|remark| format!("; {remark}")));
    }
    if let Some(run) =
        run.as_ref().filter(|_| regression.outcome == Outcome::Passed && proposal.may_pass)
        && let Some(objection) = new_tests::objection(of, baseline, proposal, run).await?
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
    regression.run = run.as_ref().map(comparison::summary).or(regression.run);
    regression.log = env.take_log();
    if regression.outcome == Outcome::Unverifiable {
        regression.log += &format!("\nOn the base:\n{}", baseline.results.log);
    }
    let linted =
        if regression.outcome == Outcome::Failed { None } else { LintRun::of(&env).await? };
    // Complaints are held against those of this very base, which needs no tests for that.
    let base_lint = match &linted {
        Some(now) if baseline.is_outdated && !now.is_clean() => {
            match of.control(baseline, Manner::of(&env)).await? {
                Some(base) => LintRun::of(&base).await?,
                None => baseline.results.lint.clone(),
            }
        }
        _ => baseline.results.lint.clone(),
    };
    // It may need what the tests build, and then only a whole run of the base will do.
    let crashed = |run: &Option<LintRun>| run.as_ref().is_some_and(LintRun::crashed);
    let is_clean = is_clean && (crashed(&baseline.results.lint) || !crashed(&base_lint));
    let lint = match regression.outcome {
        Outcome::Failed => GateName::Lint.skipped(AFTER_A_FAILURE),
        _ => lint::gate(base_lint.as_ref(), linted.as_ref()),
    };
    let exercised = match &run {
        Some(run) if proposal.may_pass && regression.outcome == Outcome::Passed => {
            let by_code = exercise::measure(of, baseline, proposal, run).await?;
            by_packages.into_iter().chain(by_code).reduce(exercise::together)
        }
        _ if unexercised => Some(Exercised::No),
        _ => Some(Exercised::Unknown),
    };
    let named = match run.filter(|_| !tests.is_empty()) {
        Some(after) => Some(new_tests::named_runs(of, baseline, proposal, after).await?),
        None => None,
    };
    let lint = Gate { log: env.take_log(), ..lint };
    Ok(Tested { regression, lint, named, exercised, loaded, is_clean, installed: env.installed() })
}

/// `again` runs the candidate's tests a second time and `rerun` the base's, each only if a test is lost.
async fn compare(
    base: &TestRun,
    run: Option<&TestRun>,
    named: &[String],
    again: impl Future<Output = Result<Option<TestRun>>>,
    rerun: impl Future<Output = Result<Option<TestRun>>>,
) -> Result<Gate> {
    let unhealthy = why_unhealthy(base, named);
    if base.exit.breached().is_some() {
        return Ok(REGRESSION.unverifiable(unhealthy.unwrap_or_default()));
    }
    let Some(run) = run else { return Ok(REGRESSION.failed("the tests are gone")) };
    let mut lost = losses(base, run);
    let at_first = lost.len();
    if !lost.is_empty()
        && run.exit.breached().is_none()
        && let Some(again) = again.await?
    {
        lost = comparison::confirmed(lost, &losses(base, &again));
    }
    if !lost.is_empty() {
        let is_no_worse =
            |rerun: &TestRun| unhealthy.is_some() || why_unhealthy(rerun, named).is_none();
        let Some(rerun) = rerun.await?.filter(is_no_worse) else {
            return Ok(
                REGRESSION.unverifiable("the base's tests do not give the same result twice")
            );
        };
        lost = comparison::confirmed(lost, &losses(&rerun, run));
    }
    if !lost.is_empty() {
        return Ok(REGRESSION.failed(comparison::describe(&lost)));
    }
    let total = run.total();
    let notes =
        [(at_first, "flaky"), (base.total().failed.min(total.failed), "failing on the base too")];
    let notes: String =
        notes.iter().filter(|(n, _)| *n > 0).map(|(n, what)| format!(", {n} {what}")).collect();
    Ok(match unhealthy {
        Some(cause) => REGRESSION.unverifiable(cause),
        None if total.passed == 0 => REGRESSION.unverifiable("no test passed"),
        None => REGRESSION
            .passed(format!("{} passed in the sandbox{notes}", count(total.passed, "test"))),
    })
}

/// `targeted`, `regression` and `lint` over every project that the patch touches.
pub(crate) fn combine(claims: &Claims, results: Vec<Tested>) -> [Gate; 3] {
    let targeted = targeted::gate(
        claims,
        &results.iter().filter_map(|result| result.named.as_ref()).collect::<Vec<_>>(),
    );
    let (regressions, lints) =
        results.into_iter().map(|result| (result.regression, result.lint)).unzip();
    [
        targeted,
        worst(regressions).unwrap_or_else(|| {
            GateName::Regression.unverifiable("no project with tests holds the changed files")
        }),
        worst(lints).unwrap_or_else(|| GateName::Lint.skipped(lint::NONE)),
    ]
}

fn worst(gates: Vec<Gate>) -> Option<Gate> {
    let order = [Outcome::Failed, Outcome::Unverifiable, Outcome::Passed, Outcome::Skipped];
    let outcome =
        order.into_iter().find(|outcome| gates.iter().any(|gate| gate.outcome == *outcome))?;
    gates.into_iter().filter(|gate| gate.outcome == outcome).reduce(|mut all, next| {
        all.detail = format!("{}; {}", all.detail, next.detail);
        all.log += &next.log;
        if let (Some(sum), Some(run)) = (&mut all.run, next.run) {
            sum.duration_seconds += run.duration_seconds;
            sum.passed_count += run.passed_count;
            sum.failed_count += run.failed_count;
            sum.skipped_count += run.skipped_count;
        }
        all
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::comparison::tests::run;

    /// The runs of the base and the candidate, then of each again. An empty one must not be needed.
    async fn gate([base, now, base_again, again]: [&str; 4]) -> String {
        let rerun = run(base_again);
        let needed = |words: &str| assert!(!words.is_empty(), "a needless run");
        let again = async {
            needed(again);
            Ok(Some(run(again)))
        };
        let rerun = async {
            needed(base_again);
            Ok(Some(rerun))
        };
        let gate = compare(&run(base), Some(&run(now)), &[], again, rerun).await.unwrap();
        format!("{}: {}", gate.outcome, gate.detail)
    }

    #[tokio::test]
    async fn a_patch_is_blamed_only_for_what_fails_twice_and_passes_twice_on_the_base() {
        let many = "+a ".repeat(9);
        let (good, bad) = (&format!("{many} +b"), &format!("{many} -b"));
        for (runs, expected) in [
            ([good, good, "", ""], "passed: 10 tests passed in the sandbox"),
            ([good, bad, good, bad], "failed: b fails"),
            ([good, bad, "", good], "passed: 9 tests passed in the sandbox, 1 flaky"),
            ([good, bad, bad, bad], "passed: 9 tests passed in the sandbox, 1 flaky"),
            (
                [bad, bad, "", ""],
                "passed: 9 tests passed in the sandbox, 1 failing on the base too",
            ),
            (
                [good, bad, "-a -b", bad],
                "unverifiable: the base's tests do not give the same result twice",
            ),
        ] {
            assert_eq!(gate(runs).await, expected, "{runs:?}");
        }
    }

    #[tokio::test]
    async fn an_unhealthy_base_can_fail_a_patch_but_not_pass_one() {
        assert!(gate(["+a -b", "+a -b", "", ""]).await.starts_with("unverifiable: 1 of 2 tests"));
        assert_eq!(gate(["+a -b", "-a -b", "+a -b", "-a -b"]).await, "failed: a fails");
        assert_eq!(gate(["~a", "~a", "", ""]).await, "unverifiable: no test ran on the base");
    }

    #[test]
    fn of_several_projects_the_worst_outcome_counts() {
        let (passed, failed) = (REGRESSION.passed("a"), REGRESSION.failed("b"));
        let unsure = REGRESSION.unverifiable("c");
        let detail =
            |gates: &[&Gate]| worst(gates.iter().copied().cloned().collect()).unwrap().detail;
        assert_eq!(detail(&[&passed, &unsure, &failed]), "b");
        assert_eq!(detail(&[&passed, &unsure]), "c");
        assert_eq!(detail(&[&passed, &passed]), "a; a");
        assert_eq!(combine(&Claims::default(), Vec::new())[1].outcome, Outcome::Unverifiable);
    }
}
