//! A patch's new tests are run on the base, and the old tests are run without them.

use std::sync::Arc;

use nightmend_core::{Edits, Files};
use nightmend_testenv::TestRun;

use super::scope::is_test_path;
use super::targeted::NamedRuns;
use crate::Result;
use crate::baseline::Baseline;
use crate::claims::Proposal;
use crate::comparison::{confirmed, describe, losses};
use crate::project::BaseProject;

fn paths<'p>(proposal: &Proposal<'p>) -> Vec<&'p str> {
    let new = proposal
        .changes
        .iter()
        .filter(|change| change.before.is_none() && is_test_path(&change.path));
    new.map(|change| change.path.as_str()).collect()
}

pub(super) async fn named_runs(
    of: &BaseProject<'_>,
    baseline: &Baseline,
    proposal: &Proposal<'_>,
    after: TestRun,
) -> Result<NamedRuns> {
    let content = |path: &str| Some((path.to_owned(), proposal.candidate.tree.bytes(path).ok()?));
    let new_tests: Edits = paths(proposal).into_iter().filter_map(content).collect();
    if new_tests.is_empty() {
        return Ok(NamedRuns {
            before: baseline.results.tests.clone(),
            after,
            log: baseline.results.log.clone(),
            has_new_tests: false,
        });
    }
    let (journal, mirror) = (of.tools.journal, of.tools.mirror);
    journal.say("verifying_fix", "running the new tests on the unchanged project").await?;
    let tree = mirror.tree(&mirror.edit(&of.base.tree.id, &new_tests)?)?;
    let (before, log) = of.fresh_run(baseline, &Arc::new(tree), &[]).await?;
    Ok(NamedRuns { before, after, log, has_new_tests: true })
}

/// A new test file runs in the old tests' process, and so could make them pass. `with` is the run that had it.
pub(super) async fn objection(
    of: &BaseProject<'_>,
    baseline: &Baseline,
    proposal: &Proposal<'_>,
    with: &TestRun,
) -> Result<Option<String>> {
    let (new_tests, mirror) = (paths(proposal), of.tools.mirror);
    let Some(base) = baseline.results.tests.as_ref().filter(|_| !new_tests.is_empty()) else {
        return Ok(None);
    };
    of.tools
        .journal
        .say("verifying_fix", "running the existing tests without the new ones")
        .await?;
    let tree = Arc::new(mirror.tree(&mirror.remove(&proposal.candidate.tree.id, &new_tests)?)?);
    // The existing tests, as they went beside the new ones.
    let mut expected = TestRun { exit: base.exit.clone(), ..with.clone() };
    expected.tests.retain(|name, _| base.tests.contains_key(name));
    let lost = async || {
        let (run, _) = of.fresh_run(baseline, &tree, &proposal.placeholders).await?;
        Result::<_>::Ok(run.map(|run| losses(&expected, &run)))
    };
    let what = match lost().await? {
        Some(first) if first.is_empty() => return Ok(None),
        Some(first) => describe(&confirmed(first, &lost().await?.unwrap_or_default())),
        None => "it does not build".to_owned(),
    };
    Ok((!what.is_empty()).then(|| format!("without the patch's new test files, {what}")))
}
