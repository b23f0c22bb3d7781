//! Where a suite is slow, the files whose tests have failed for some patch are run first, and alone.

use std::collections::BTreeSet;

use nightmend_core::{Gate, GateName, RunSummary};
use nightmend_testenv::{TestEnv, TestRun};

use crate::baseline::Baseline;
use crate::comparison::{Loss, Losses, confirmed, describe, losses};
use crate::install::Manner;

use crate::project::BaseProject;
use crate::{Result, blocked};

/// A quicker suite takes little longer than its runner needs to start.
const SLOW_SECONDS: f64 = 5.0;
const MAX_FILES: usize = 3;

fn file_of(test: &str) -> &str {
    test.split("::").next().unwrap_or_default()
}

/// Takes the files of what a whole run has lost.
pub(super) fn note(of: &BaseProject<'_>, base: &TestRun, lost: &Losses) {
    let is_file =
        |name: &&str| base.tests.keys().any(|test| test.contains("::") && file_of(test) == *name);
    let files = BTreeSet::from_iter(lost.keys().map(|test| file_of(test)));
    let files =
        Vec::from_iter(files.into_iter().filter(is_file).take(MAX_FILES).map(str::to_owned));
    let mut failing = of.failing();
    if !files.is_empty() && files != failing.files {
        (failing.files, failing.pass_alone) = (files, None);
    }
}

/// The base's run and the files to try first, if that could save time.
pub(super) fn worth_running<'b>(
    of: &BaseProject<'_>,
    baseline: &'b Baseline,
) -> Option<(&'b TestRun, Vec<String>)> {
    let (failing, base) = (of.failing(), baseline.results.tests.as_ref()?);
    let is_slow = base.seconds >= SLOW_SECONDS && base.file_count() > failing.files.len();
    let can_tell =
        baseline.is_healthy && !failing.files.is_empty() && failing.pass_alone != Some(false);
    (is_slow && can_tell).then(|| (base, failing.files.clone()))
}

/// A tree that failed a quick run has passed a careful one, so those files may not bear running twice.
pub(super) fn distrust(of: &BaseProject<'_>) {
    of.failing().pass_alone = Some(false);
}

/// What fails in those files. With `confirm`, only what fails twice and passes on the base.
/// `None` says nothing of the patch, which then needs the whole suite.
pub(super) async fn lost(
    of: &BaseProject<'_>,
    baseline: &Baseline,
    env: &TestEnv<'_>,
    confirm: bool,
) -> Result<Option<Losses>> {
    let Some((base, files)) = worth_running(of, baseline) else { return Ok(None) };
    let pass_alone = of.failing().pass_alone;
    let run = async |env: &TestEnv<'_>| {
        let part = blocked(env.test_files(base, &files).await)?.unwrap_or_default();
        Result::<_>::Ok(part.map(|part| within(&files, losses(base, &part))).unwrap_or_default())
    };
    let mut lost = failures(run(env).await?);
    if confirm && !lost.is_empty() {
        lost = confirmed(lost, &failures(run(env).await?));
    }
    if confirm && !lost.is_empty() && pass_alone.is_none() {
        let part = match of.control(baseline, Manner::of(env)).await? {
            Some(control) => blocked(control.test_files(base, &files).await)?.unwrap_or_default(),
            None => None,
        };
        let passes = part.is_some_and(|part| {
            part.executed() > 0 && within(&files, losses(base, &part)).is_empty()
        });
        of.failing().pass_alone = Some(passes);
        lost.retain(|_, _| passes);
    }
    Ok(Some(lost).filter(|lost| !lost.is_empty()))
}

pub(super) fn gate(lost: &Losses) -> Gate {
    let run = RunSummary { failed_count: lost.len(), ..RunSummary::default() };
    Gate { run: Some(run), ..GateName::Regression.failed(describe(lost)) }
}

fn within(files: &[String], mut lost: Losses) -> Losses {
    lost.retain(|test, _| files.iter().any(|file| file == file_of(test)));
    lost
}

/// A test that did not run may only have been left out with the other files'.
fn failures(mut lost: Losses) -> Losses {
    lost.retain(|_, loss| matches!(loss, Loss::Fails(_) | Loss::DoesNotLoad(_)));
    lost
}
