//! The upgrade fixer: finds the largest set of a lockfile's upgrades that passes the gates.

mod goals;
mod search;
mod trial;

use nightmend_core::candidate::{Checked, LeftOut};
use nightmend_core::ids::RemediationId;
use nightmend_core::remediation::Remediation;
use nightmend_ecosystems::Project;

use crate::verifier::Verifier;
use crate::{Result, Revision, Suite, Tools, blocked};

pub struct Outcome {
    /// The best that was found. If nothing passed, a failed try that shows why.
    pub checked: Option<Checked>,
    /// The remediations that it answers, wholly or in part.
    pub remediations: Vec<RemediationId>,
    pub left_out: Vec<LeftOut>,
    /// Nothing was tried, because this machine lacks something. The next run should look again.
    pub machine_unfit: bool,
}

/// `remediations` come most urgent first, and all belong to `lockfile`'s project.
pub async fn fix(
    tools: Tools<'_>,
    base: &Revision,
    lockfile: &str,
    remediations: &[Remediation],
) -> Result<Outcome> {
    let suites = [Suite::new(&*base.tree, Project::of_lockfile(&*base.tree, lockfile))?];
    let ecosystem = suites[0].project.ecosystem();
    if let Err(cause) = blocked(tools.toolbox.registry(ecosystem).await)? {
        let left_out = remediations.iter().filter_map(|remediation| {
            let upgrade = remediation.upgrade.as_ref()?;
            Some(LeftOut {
                remediation: remediation.id.clone(),
                package: upgrade.package.clone(),
                version: upgrade.fixes.join(", "),
                reason: cause.clone(),
            })
        });
        return Ok(Outcome {
            checked: None,
            remediations: Vec::new(),
            left_out: left_out.collect(),
            machine_unfit: true,
        });
    }
    // Resolving may run packages' build code, so it has a workspace that no test ever sees.
    let resolver = tools.site(&suites[0], &base.tree, None).await?;
    let goals = goals::goals(tools, &resolver, base, remediations).await?;
    let verifier = Verifier::new(tools, base, &suites, &[]);
    let trials =
        trial::Trials { tools, base, resolver: &resolver, verifier: &verifier, goals: &goals };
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
        }));
    }
    Ok(Outcome {
        remediations: remediations.iter().filter(claimed).map(|r| r.id.clone()).collect(),
        checked: found.checked,
        machine_unfit: false,
        left_out,
    })
}
