//! For each vulnerable package, the upgrades worth trying: the one that clears most, then lesser ones.

use std::collections::{BTreeMap, BTreeSet};

use nightmend_core::finding::Finding;
use nightmend_core::ids::{Fingerprint, RemediationId};
use nightmend_core::remediation::Remediation;
use nightmend_core::text::first_few;
use nightmend_ecosystems::version::Version;
use nightmend_ecosystems::{STANDARD_LIBRARY, Site, Upgrade};

use crate::{Result, Revision, Tools, blocked};

/// Ends each reason that time alone will remove.
pub(super) const TOO_YOUNG: &str = "is younger than `fix.min_release_days`";

pub(super) fn too_young(package: &str, version: &str) -> String {
    format!("{package} {version} {TOO_YOUNG}")
}

pub(super) struct Goal {
    pub package: String,
    pub remediations: Vec<RemediationId>,
    pub findings: Vec<Fingerprint>,
    /// Best first; each clears less than the one before, at a lower version.
    pub levels: Vec<Level>,
    /// Whether the best level is likely to break something, or else why it cannot be made.
    pub risky: Result<bool, String>,
    /// The named fix, and why even the best level falls short of it, if it does.
    pub shortfall: Option<(String, String)>,
    /// The packages that it needs or that need it.
    pub neighbours: BTreeSet<String>,
}

pub(super) struct Level {
    pub upgrade: Upgrade,
    pub clears: Vec<Fingerprint>,
    /// The lowest version that would do for the newest copy.
    pub target: Version,
}

/// What the advisories say of each published version of one package.
pub(super) struct Survey {
    name: String,
    /// Ascending: the version, whether it may be chosen, and the advisories that affect it.
    versions: Vec<(Version, bool, BTreeSet<String>)>,
    /// Those that could be chosen if they were older.
    young: Vec<Version>,
}

impl Survey {
    pub async fn of(
        tools: Tools<'_>,
        site: &Site<'_>,
        base: &Revision,
        name: &str,
    ) -> Result<Self> {
        let ecosystem = site.project.ecosystem();
        let advisories = tools.scanner.advisories(ecosystem, name).await?;
        let exposures: Vec<_> = advisories
            .iter()
            .map(|advisory| (&advisory.id, advisory.exposure(ecosystem)))
            .collect();
        let own = |finding: &&Finding| {
            finding.package_name() == Some(name) && site.project.lockfiles.contains(&finding.path)
        };
        let had: BTreeSet<&String> =
            base.scan.findings.iter().filter(own).map(|finding| &finding.rule).collect();
        let releases = blocked(site.catalogue.releases(name).await)?.unwrap_or_default();
        let ripe_before = tools.toolbox.ripe_before();
        let young = releases
            .iter()
            .filter(|release| release.is_stable() && !release.came_before(ripe_before));
        let young = young.map(|release| release.version.clone()).collect();
        let versions = releases.iter().map(|release| {
            let affecting =
                exposures.iter().filter(|(_, exposure)| exposure.affects(&release.version));
            let affecting: BTreeSet<String> = affecting.map(|(id, _)| (*id).clone()).collect();
            (
                release.version.clone(),
                release.is_stable()
                    && release.came_before(ripe_before)
                    && affecting.iter().all(|id| had.contains(id)),
                affecting,
            )
        });
        Ok(Self { name: name.to_owned(), versions: versions.collect(), young })
    }

    /// The upgrade that clears these findings and brings no new one, if every copy has somewhere to go.
    pub fn upgrade(&self, findings: &[&Finding]) -> Option<(Upgrade, Version)> {
        let is_hit = |affecting: &BTreeSet<String>| {
            findings.iter().any(|finding| affecting.contains(&finding.rule))
        };
        let packages = findings.iter().filter_map(|finding| finding.package.as_ref());
        let from: BTreeSet<Version> = packages
            .filter_map(|package| Version::parse(package.ecosystem, &package.version))
            .collect();
        let affected = self
            .versions
            .iter()
            .filter(|(_, _, affecting)| is_hit(affecting))
            .map(|(version, ..)| version);
        let acceptable =
            self.versions.iter().filter(|(_, eligible, affecting)| *eligible && !is_hit(affecting));
        let upgrade = Upgrade {
            name: self.name.clone(),
            affected: affected.chain(&from).cloned().collect(),
            acceptable: acceptable.map(|(version, ..)| version.clone()).collect(),
            from: from.into_iter().collect(),
            forced: false,
        };
        let target = upgrade.choices(upgrade.from.last()?).first()?.clone();
        Some((upgrade, target))
    }

    fn young_fix(&self, rule: &str) -> Option<&Version> {
        let mut young = self.versions.iter().filter(|(version, ..)| self.young.contains(version));
        young.find(|(.., affecting)| !affecting.contains(rule)).map(|(version, ..)| version)
    }

    fn levels(&self, findings: &[&Finding]) -> Vec<Level> {
        let eligible = self.versions.iter().filter(|(_, eligible, _)| *eligible);
        let remainders: BTreeSet<&BTreeSet<String>> =
            eligible.map(|(_, _, affecting)| affecting).collect();
        let mut levels: Vec<Level> = Vec::new();
        for remaining in remainders {
            let cleared: Vec<&Finding> = findings
                .iter()
                .copied()
                .filter(|finding| !remaining.contains(&finding.rule))
                .collect();
            let clears = cleared.iter().map(|finding| finding.fingerprint.clone()).collect();
            levels.extend(self.upgrade(&cleared).map(|(upgrade, target)| Level {
                upgrade,
                clears,
                target,
            }));
        }
        levels.sort_by(|a, b| b.clears.len().cmp(&a.clears.len()).then(a.target.cmp(&b.target)));
        // Clearing less is worth a try only if it asks less: a lower version, or fewer copies moved.
        levels.dedup_by(|lesser, better| {
            lesser.target >= better.target && lesser.upgrade.from.len() >= better.upgrade.from.len()
        });
        levels
    }
}

pub(super) async fn goals(
    tools: Tools<'_>,
    site: &Site<'_>,
    base: &Revision,
    remediations: &[Remediation],
) -> Result<Vec<Goal>> {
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
    let edges: Vec<_> = site
        .project
        .lockfiles
        .iter()
        .filter_map(|path| base.lockfiles.get(path))
        .flat_map(|found| &found.lockfile.edges)
        .collect();
    let mut goals = Vec::new();
    for (package, group) in by_package {
        let findings: Vec<&Finding> = group
            .iter()
            .flat_map(|r| &r.findings)
            .filter_map(|id| by_fingerprint.get(id).copied())
            .collect();
        let survey = Survey::of(tools, site, base, package).await?;
        let mut levels = survey.levels(&findings);
        let mut risky = match levels.first() {
            Some(best) => blocked(site.project.manager.is_risky(site, &best.upgrade).await)?,
            None => Ok(false),
        };
        if risky.is_err() && tools.settings.fix.overrides && site.project.manager.can_override(site)
        {
            let forced = Upgrade { forced: true, ..levels[0].upgrade.clone() };
            if blocked(site.project.manager.is_risky(site, &forced).await)?.is_ok() {
                (levels[0].upgrade, risky) = (forced, Ok(true));
            }
        }
        let beyond: Vec<&&Finding> = findings
            .iter()
            .filter(|f| levels.first().is_none_or(|best| !best.clears.contains(&f.fingerprint)))
            .collect();
        let shortfall = beyond.first().map(|first| {
            let rules =
                first_few(beyond.iter().map(|finding| &finding.rule).collect::<BTreeSet<_>>(), 2);
let reason = match (survey.versions.is_empty(), survey.young_fix(&first.rule)) {
(true, _) if package == STANDARD_LIBRARY => {
    "this is Go's own library; raise the `toolchain` line, and build with that release".to_owned()
}
(true, _) => "the registry does not list this package".to_owned(),
(false, Some(young)) => too_young(package, young.as_str()),
(false, None) => format!("no stable published version clears {rules} without bringing a new advisory"),
};
            (first.fixed_in.clone().unwrap_or_default(), reason)
        });
        let neighbours = edges
            .iter()
            .filter(|(from, to)| from == package || to == package)
            .flat_map(|(from, to)| [from.clone(), to.clone()]);
        goals.push(Goal {
            package: package.to_owned(),
            remediations: group.iter().map(|remediation| remediation.id.clone()).collect(),
            findings: findings.iter().map(|finding| finding.fingerprint.clone()).collect(),
            neighbours: neighbours.collect(),
            levels,
            risky,
            shortfall,
        });
    }
    Ok(goals)
}
