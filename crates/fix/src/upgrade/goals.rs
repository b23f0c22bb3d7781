//! For each vulnerable package, the upgrades worth trying: the one that clears most, then lesser ones.

use std::collections::{BTreeMap, BTreeSet};

use nightmend_core::{Finding, Fingerprint, Remediation};
use nightmend_packages::{Obstacle, Upgrade, Version};
use nightmend_testenv::TestEnv;
use nightmend_verify::{BaseProject, Result, Verifier, blocked};

use super::survey::{Level, Survey, copies, version_of};

pub(super) struct Goal {
    pub package: String,

    pub findings: Vec<Fingerprint>,
    /// Best first; each clears less than the one before, at a lower version. From `lesser` on they
    /// clear what the best does at higher versions, in case that does not install.
    pub levels: Vec<Level>,
    pub lesser: usize,
    /// Whether the best level is likely to break something, or else why it cannot be made.
    pub risky: Result<bool, String>,
    /// The named fix, and why even the best level falls short of it, if it does.
    pub shortfall: Option<(String, Obstacle)>,
    /// The packages that it needs or that need it.
    pub neighbours: BTreeSet<String>,
}

/// How far some of a package's copies can go.
struct Prospect {
    levels: Vec<Level>,
    risky: Result<bool, String>,
    shortfall: Option<(String, Obstacle)>,
}

impl Prospect {
    async fn of(
        verifier: &Verifier<'_>,
        env: &TestEnv<'_>,
        package: &str,
        findings: &[&Finding],
        kept: &[Version],
    ) -> Result<Self> {
        let survey = Survey::of(verifier, env, package, findings).await?;
        let (mut levels, manager) = (survey.levels(findings), env.manager());
        for Level { upgrade, .. } in &mut levels {
            upgrade.affected.retain(|version| !kept.contains(version));
            upgrade.kept = kept.to_vec();
        }
        let mut risky = match levels.first() {
            Some(best) => blocked(manager.is_risky(env, &best.upgrade).await)?,
            None => Ok(false),
        };
        if risky.is_err() && verifier.tools.settings.fix.overrides && manager.can_override(env) {
            let forced = Upgrade { forced: true, ..levels[0].upgrade.clone() };
            if blocked(manager.is_risky(env, &forced).await)?.is_ok() {
                (levels[0].upgrade, risky) = (forced, Ok(true));
            }
        }
        let beyond = Vec::from_iter(findings.iter().copied().filter(|finding| {
            levels.first().is_none_or(|best| !best.clears.contains(&finding.fingerprint))
        }));
        let shortfall = beyond
            .first()
            .map(|first| (first.fixed_in.clone().unwrap_or_default(), survey.shortfall(&beyond)));
        Ok(Self { levels, risky, shortfall })
    }

    /// How many findings its best level clears, if that can be made.
    fn worth(&self) -> usize {
        self.levels.first().filter(|_| self.risky.is_ok()).map_or(0, |best| best.clears.len())
    }

    /// The same for only those copies that can go furthest, if leaving the others clears more.
    async fn or_some_copies(
        self,
        verifier: &Verifier<'_>,
        env: &TestEnv<'_>,
        package: &str,
        findings: &[&Finding],
    ) -> Result<Self> {
        let all = copies(findings);
        if all.len() < 2 || self.worth() == findings.len() {
            return Ok(self);
        }
        let in_copies = |is_chosen: &dyn Fn(&Version) -> bool| {
            let chosen =
                |finding: &&Finding| version_of(finding).is_some_and(|own| is_chosen(&own));
            Vec::from_iter(findings.iter().copied().filter(chosen))
        };
        let (mut kept, mut why) = (Vec::new(), None);
        for copy in &all {
            let own = in_copies(&|version| version == copy);
            let others = Vec::from_iter(all.iter().filter(|other| *other != copy).cloned());
            let alone = Self::of(verifier, env, package, &own, &others).await?;
            if alone.worth() == 0 {
                kept.push(copy.clone());
                let stuck = alone.levels.first().zip(alone.risky.err());
                why = stuck
                    .map(|(best, cause)| (best.target.to_string(), cause.into()))
                    .or(alone.shortfall);
            }
        }
        let moving = in_copies(&|version| !kept.contains(version));
        let mut some = Self::of(verifier, env, package, &moving, &kept).await?;
        for level in &mut some.levels {
            level.clears = vanishing(findings, &level.clears);
        }
        Ok(if some.worth() > self.worth() { Self { shortfall: why, ..some } } else { self })
    }
}

/// A file's affected copies are told apart only by their rank, so the last ranks are what a scan stops seeing.
fn vanishing(findings: &[&Finding], cleared: &[Fingerprint]) -> Vec<Fingerprint> {
    let mut left = findings.to_vec();
    left.sort_by_key(|finding| version_of(finding));
    let own = findings.iter().filter(|finding| cleared.contains(&finding.fingerprint));
    own.filter_map(|finding| {
        let last = left.iter().rposition(|other| other.same_flaw_and_file(finding))?;
        Some(left.remove(last).fingerprint.clone())
    })
    .collect()
}

pub(super) async fn goals(
    verifier: &Verifier<'_>,
    env: &TestEnv<'_>,
    project: &BaseProject<'_>,
    remediations: &[Remediation],
) -> Result<Vec<Goal>> {
    let base = &verifier.base;
    let mut by_package: Vec<(&str, Vec<&Remediation>)> = Vec::new();
    for (remediation, upgrade) in remediations.iter().filter_map(|r| Some((r, r.upgrade.as_ref()?)))
    {
        match by_package.iter_mut().find(|(package, _)| *package == upgrade.package) {
            Some((_, group)) => group.push(remediation),
            None => by_package.push((&upgrade.package, vec![remediation])),
        }
    }
    let by_fingerprint: BTreeMap<_, _> =
        base.scan.findings.iter().map(|finding| (&finding.fingerprint, finding)).collect();
    let edges: Vec<_> = env
        .project
        .lockfiles
        .iter()
        .filter_map(|path| base.lockfiles.get(path))
        .flat_map(|found| &found.lockfile.edges)
        .collect();
    // Asked for together, and what follows finds them known.
    let locked = by_package.iter().map(|(package, _)| ((*package).to_owned(), String::new()));
    _ = blocked(env.catalogue.dates(&Vec::from_iter(locked)).await)?;
    let mut goals = Vec::new();
    for (package, group) in by_package {
        let findings: Vec<&Finding> = group
            .iter()
            .flat_map(|r| &r.findings)
            .filter_map(|id| by_fingerprint.get(id).copied())
            .collect();
        let versions =
            base.scan.packages.iter().filter(|one| {
                one.package.name == package && env.project.lockfiles.contains(&one.path)
            });
        // Which of several pins is in force depends on the runtime.
        if BTreeSet::from_iter(versions.map(|one| &one.package.version)).len() > 1 {
            adopt_toolchain(env, project).await?;
        }
        let all = Prospect::of(verifier, env, package, &findings, &[]).await?;
        let Prospect { mut levels, risky, shortfall } =
            all.or_some_copies(verifier, env, package, &findings).await?;
        let lesser = levels.len();
        levels.extend(levels.first().map(Level::higher).unwrap_or_default());
        let neighbours = edges
            .iter()
            .filter(|(from, to)| from == package || to == package)
            .flat_map(|(from, to)| [from.clone(), to.clone()]);
        goals.push(Goal {
            package: package.to_owned(),

            findings: findings.iter().map(|finding| finding.fingerprint.clone()).collect(),
            neighbours: neighbours.collect(),
            levels,
            lesser,
            risky,
            shortfall,
        });
    }
    Ok(goals)
}

/// Only for a resolver that chooses by its runtime: an old one's tools could not do all that we ask.
pub(super) async fn adopt_toolchain(
    resolver: &TestEnv<'_>,
    project: &BaseProject<'_>,
) -> Result<()> {
    if nightmend_ecosystems::of(resolver.project.ecosystem()).resolves_by_runtime() {
        project.can_verify().await?;
        project.toolchain().await?.inspect(|toolchain| resolver.adopt(toolchain));
    }
    Ok(())
}
