//! The upgrade fixer: finds the largest set of a lockfile's upgrades that passes the gates.

mod goals;
mod search;
mod survey;
mod trial;

use nightmend_core::text::first_few;
use nightmend_core::{Checked, LeftOut, Remediation};
use nightmend_verify::{Result, Verifier, blocked};

use self::search::{Choice, Trial, TrialRunner};
use crate::Outcome;

const DATED: &str = "The newest versions of what came along broke the project, so they are taken as of the fix's date.";

/// `remediations` come most urgent first, and all belong to `lockfile`'s project.
pub async fn fix(
    verifier: &Verifier<'_>,
    lockfile: &str,
    remediations: &[Remediation],
) -> Result<Outcome> {
    let (tools, project) = (verifier.tools, verifier.project_of(lockfile)?);
    let ecosystem = project.project.ecosystem();
    if let Err(cause) = blocked(tools.toolbox.registry(ecosystem).await)? {
        let left_out = remediations.iter().filter_map(|remediation| {
            let upgrade = remediation.upgrade.as_ref()?;
            Some(LeftOut {
                remediation: remediation.id.clone(),
                package: upgrade.package.clone(),
                version: upgrade.fixes.join(", "),
                reason: cause.clone(),
                broke: false,
            })
        });
        return Ok(Outcome {
            left_out: left_out.collect(),
            is_provisional: true,
            ..Outcome::default()
        });
    }
    // Resolving may run packages' build code, so it has a workspace that no test ever sees.
    let resolver = project.env(&verifier.base.tree, None).await?;
    let goals = goals::goals(verifier, &resolver, &project, remediations).await?;
    let trials = trial::Trials::new(verifier, &project, &resolver, &goals);
    let found = search::search(&goals, &trials, tools.settings.fix.max_test_runs).await?;
    let claimed = |remediation: &&Remediation| {
        found.checked.as_ref().is_some_and(|checked| {
            remediation.findings.iter().any(|finding| checked.findings.contains(finding))
        })
    };
    let mut left_out = Vec::new();
    for (index, (version, reason)) in found.stopped {
        let goal = &goals[index];
        left_out.extend(goal.remediations.iter().map(|id| LeftOut {
            remediation: id.clone(),
            package: goal.package.clone(),
            version: version.clone(),
            reason: reason.clone(),
            broke: found.broke.contains(&index),
        }));
    }
    let answered: Vec<&Remediation> = remediations.iter().filter(claimed).collect();
    let mut packages: Vec<&str> = Vec::new();
    for upgrade in answered.iter().filter_map(|remediation| remediation.upgrade.as_ref()) {
        packages
            .extend(Some(upgrade.package.as_str()).filter(|package| !packages.contains(package)));
    }
    Ok(Outcome {
        title: format!("Upgrade {} in {lockfile}", first_few(packages, 3)),
        remediations: answered.iter().map(|remediation| remediation.id.clone()).collect(),
        checked: found.checked,
        is_provisional: !left_out.is_empty() && trials.must_wait(),
        notes: Vec::from_iter(trials.is_dated().await?.then(|| DATED.to_owned())),
        left_out,
    })
}

/// One remediation's best upgrade, whatever the gates say of it, or why it cannot be made.
pub async fn regardless(
    verifier: &Verifier<'_>,
    lockfile: &str,
    remediation: &Remediation,
) -> Result<Result<Checked, String>> {
    let (project, alone) = (verifier.project_of(lockfile)?, std::slice::from_ref(remediation));
    let resolver = project.env(&verifier.base.tree, None).await?;
    let goals = goals::goals(verifier, &resolver, &project, alone).await?;
    if goals.first().is_none_or(|goal| goal.levels.is_empty()) {
        let shortfall = goals.first().and_then(|goal| goal.shortfall.clone());
        let absent = || "the registry has no version that fixes it".to_owned();
        return Ok(Err(shortfall.map_or_else(absent, |(_, obstacle)| obstacle.reason)));
    }
    let trials = trial::Trials::new(verifier, &project, &resolver, &goals);
    let best = Choice::from([(0, 0)]);
    Ok(match trials.try_out(&best, &best).await? {
        Trial::Passed(checked) | Trial::Stopped(checked) => Ok(checked),
        Trial::Unresolvable(obstacle) => Err(obstacle.reason),
    })
}
