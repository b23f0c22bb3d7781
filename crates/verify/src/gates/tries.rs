//! The cheapest way to a sure answer from the gates that run code: a kept result, one run of the
//! patch alone, a quick run beside the base's, or a careful one.

use nightmend_core::GateName;
use nightmend_core::metrics::process::count_lookup;

use super::failing_first;
use super::regression::{AFTER_A_FAILURE, Care, Tested, install_and_run};
use crate::Result;
use crate::baseline::{Baseline, Unbuildable};
use crate::claims::Proposal;
use crate::comparison::losses;
use crate::install::Reuse;

use crate::project::BaseProject;

pub(crate) async fn check(of: &BaseProject<'_>, proposal: &Proposal<'_>) -> Result<Tested> {
    if let Some(kept) = of.recall_result(proposal).await? {
        return Ok(kept);
    }
    let mut tested = match against_earlier_base(of, proposal).await? {
        Some(tested) => tested,
        None => against_own_base(of, proposal).await?,
    };
    of.remember_result(proposal, &mut tested).await?;
    Ok(tested)
}

/// If every test passes, none that passes on the base can have been lost, so that need not be run.
async fn against_earlier_base(
    of: &BaseProject<'_>,
    proposal: &Proposal<'_>,
) -> Result<Option<Tested>> {
    let has_failed = of.failing().trees.contains(&proposal.candidate.tree.id);
    if of.baseline.initialized() || !proposal.tests.is_empty() || has_failed {
        return Ok(None);
    }
    let Some(baseline) = of.earlier().await? else { return Ok(None) };
    let still_holds = !baseline.is_outdated;
    let mut tested = attempt(of, baseline, proposal, Care::Quick).await?;
    let stands = match tested.passes() {
        true => still_holds || tested.is_clean,
        false => still_holds && proposal.is_screening,
    };
    if stands {
        count_lookup("baseline", true);
    }
    if stands && !still_holds {
        tested.regression.detail += "; none fails, so the base's were not run again";
    }
    Ok(stands.then_some(tested))
}

async fn against_own_base(of: &BaseProject<'_>, proposal: &Proposal<'_>) -> Result<Tested> {
    let baseline = match of.baseline(proposal.tests).await? {
        Ok(baseline) => baseline,
        Err(Unbuildable { cause, log }) => {
            return Ok(Tested::cut_short(GateName::Regression.unverifiable(cause), log.clone()));
        }
    };
    let tree = &proposal.candidate.tree;
    let (is_layered, has_failed) =
        (of.is_layered(baseline, tree), of.failing().trees.contains(&tree.id));
    let is_all_it_can_be = |one: &Tested| one.passes() || !(baseline.is_healthy || one.fails());
    let stays_layered = is_layered && baseline.is_slow_to_install;
    let can_stop_early =
        || proposal.tests.is_empty() && failing_first::worth_running(of, baseline).is_some();
    if proposal.is_screening
        || (!has_failed && ((is_layered && !stays_layered) || can_stop_early()))
    {
        let quick = attempt(of, baseline, proposal, Care::Quick).await?;
        if is_all_it_can_be(&quick) || (proposal.is_screening && quick.fails()) {
            return Ok(quick);
        }
    }
    let has_failed = of.failing().trees.contains(&tree.id);
    if has_failed
        && can_stop_early()
        && let Some(failed) = fails_alone(of, baseline, proposal).await?
    {
        return Ok(failed);
    }
    let sure = attempt(of, baseline, proposal, Care::Sure).await?;
    if has_failed && sure.passes() {
        failing_first::distrust(of);
    }
    if stays_layered && !is_all_it_can_be(&sure) && !passes_on_kept_packages(of, baseline).await? {
        of.distrust_layers();
        return attempt(of, baseline, proposal, Care::Sure).await;
    }
    if is_layered && !stays_layered && sure.passes() {
        of.distrust_layers();
    }
    Ok(sure)
}

/// Confirms a quick run's failure by its files alone, in a workspace that has run nothing else.
async fn fails_alone(
    of: &BaseProject<'_>,
    baseline: &Baseline,
    proposal: &Proposal<'_>,
) -> Result<Option<Tested>> {
    let (tree, manner) = (&proposal.candidate.tree, baseline.careful_reuse().into());
    let (env, installed) = of.install(baseline, tree, &proposal.placeholders, manner).await?;
    let lost =
        if installed.is_ok() { failing_first::lost(of, baseline, &env, true).await? } else { None };
    Ok(lost.map(|lost| Tested {
        lint: GateName::Lint.skipped(AFTER_A_FAILURE),
        ..Tested::cut_short(failing_first::gate(&lost), env.take_log())
    }))
}

/// Whether the base does as well on a copy of its packages as it did in its own install.
async fn passes_on_kept_packages(of: &BaseProject<'_>, baseline: &Baseline) -> Result<bool> {
    let manner = Reuse::Packages.into();
    Ok(match &baseline.results.tests {
        Some(base) => {
            of.rerun(baseline, manner).await?.is_some_and(|run| losses(base, &run).is_empty())
        }
        None => of.control(baseline, manner).await?.is_some(),
    })
}

async fn attempt(
    of: &BaseProject<'_>,
    baseline: &Baseline,
    proposal: &Proposal<'_>,
    care: Care,
) -> Result<Tested> {
    let tested = Box::pin(install_and_run(of, baseline, proposal, care)).await?;
    if tested.fails() {
        of.failing().trees.insert(proposal.candidate.tree.id.clone());
    }
    Ok(tested)
}
