//! What the advisories and the project's limits say of each published version of one package.

use std::collections::BTreeSet;

use nightmend_core::text::first_few;
use nightmend_core::{Finding, Fingerprint};
use nightmend_ecosystems::READERS;
use nightmend_packages::{Obstacle, Upgrade, Version};
use nightmend_testenv::TestEnv;
use nightmend_verify::{Result, Verifier, blocked};

pub(super) struct Survey {
    name: String,
    /// Ascending: the version, whether it may be chosen, and the advisories that affect it.
    versions: Vec<(Version, bool, BTreeSet<String>)>,
    /// The later ones that only a limit rules out, ascending.
    barred: Vec<(Version, Obstacle)>,
    /// Why the registry does not list them.
    refusal: Option<String>,
}

impl Survey {
    /// For the copies that these findings are in.
    pub async fn of(
        Verifier { tools, base, .. }: &Verifier<'_>,
        env: &TestEnv<'_>,
        name: &str,
        findings: &[&Finding],
    ) -> Result<Self> {
        let ecosystem = env.project.ecosystem();
        let advisories = tools.scanner.advisories(ecosystem, name).await?;
        let exposures: Vec<_> = advisories
            .iter()
            .map(|advisory| (&advisory.id, advisory.exposure(env.runtime)))
            .collect();
        let own = |finding: &&Finding| {
            finding.package_name() == Some(name) && env.project.lockfiles.contains(&finding.path)
        };
        let had: BTreeSet<&String> =
            base.scan.findings.iter().filter(own).map(|finding| &finding.rule).collect();
        let releases = blocked(env.catalogue.releases(name).await)?;
        let advice = nightmend_ecosystems::of(ecosystem).advice_for_unlisted(name);
        let refusal = advice.map(str::to_owned).or(releases.as_ref().err().cloned());
        let releases = releases.unwrap_or_default();
        let copies = copies(findings);
        let locked = releases.iter().find(|release| Some(&release.version) == copies.first());
        let limits = blocked(env.limits().await)?.ok();
        let (mut versions, mut barred) = (Vec::new(), Vec::new());
        for release in releases.iter() {
            let version = &release.version;
            let affecting = exposures.iter().filter(|(_, exposure)| exposure.affects(version));
            let affecting: BTreeSet<String> = affecting.map(|(id, _)| (*id).clone()).collect();
            let is_fit = release.is_stable() && affecting.iter().all(|id| had.contains(id));
            let malice = advisories.iter().find(|one| one.malicious && affecting.contains(&one.id));
            let obstacle = match malice {
                Some(record) => {
                    Some(format!("{name} {version} is malicious ({})", record.id).into())
                }
                None => limits.and_then(|limits| limits.obstacle(name, release, locked)),
            };
            versions.push((version.clone(), is_fit && obstacle.is_none(), affecting));
            let is_wanted = (is_fit || malice.is_some()) && Some(version) > copies.first();
            barred
                .extend(obstacle.filter(|_| is_wanted).map(|obstacle| (version.clone(), obstacle)));
        }
        Ok(Self { name: name.to_owned(), versions, barred, refusal })
    }

    /// The upgrade that clears these findings and brings no new one, if every copy has somewhere to go.
    pub fn upgrade(&self, findings: &[&Finding]) -> Option<(Upgrade, Version)> {
        let is_hit = |affecting: &BTreeSet<String>| {
            findings.iter().any(|finding| affecting.contains(&finding.rule))
        };
        let from = copies(findings);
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
            kept: Vec::new(),
            forced: false,
        };
        let target = upgrade.choices(upgrade.from.last()?).first()?.clone();
        Some((upgrade, target))
    }

    /// Why no upgrade clears these findings.
    pub fn shortfall(&self, beyond: &[&Finding]) -> Obstacle {
        let rules = BTreeSet::from_iter(beyond.iter().map(|finding| &finding.rule));
        let cleared_by = |version: &Version| {
            let own = self.versions.iter().find(|(other, ..)| other == version);
            own.map_or(0, |(.., affecting)| {
                rules.iter().filter(|rule| !affecting.contains(**rule)).count()
            })
        };
        let helpful = self.barred.iter().filter(|(version, _)| cleared_by(version) > 0);
        // One that will come within reach by itself must be looked at again.
        match helpful.min_by_key(|(_, obstacle)| !obstacle.is_temporary) {
            Some((_, obstacle)) => obstacle.clone(),
            None if !self.versions.is_empty() => {
                let rules = first_few(&rules, 2);
                format!(
                    "no stable published version clears {rules} without bringing a new advisory"
                )
                .into()
            }
            None => self
                .refusal
                .clone()
                .unwrap_or("the registry does not list this package".into())
                .into(),
        }
    }

    pub fn levels(&self, findings: &[&Finding]) -> Vec<Level> {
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

pub(super) fn version_of(finding: &Finding) -> Option<Version> {
    finding
        .package
        .as_ref()
        .and_then(|package| READERS.of(package.ecosystem).version(&package.version))
}

pub(super) fn copies(findings: &[&Finding]) -> BTreeSet<Version> {
    findings.iter().filter_map(|finding| version_of(finding)).collect()
}

pub(super) struct Level {
    pub upgrade: Upgrade,
    pub clears: Vec<Fingerprint>,
    /// The lowest version that would do for the newest copy.
    pub target: Version,
}

impl Level {
    /// The same at the last release of its line, and of the next.
    pub fn higher(&self) -> Vec<Self> {
        let later = self.upgrade.choices(&self.target);
        let next_line = later.iter().find(|one| !one.is_compatible_with(&self.target));
        let last_of = |line: &Version| later.iter().rfind(|one| one.is_compatible_with(line));
        let at = |target: &Version| {
            let mut upgrade = self.upgrade.clone();
            upgrade.acceptable.retain(|version| version >= target);
            Self { upgrade, clears: self.clears.clone(), target: target.clone() }
        };
        [Some(&self.target), next_line].into_iter().flatten().filter_map(last_of).map(at).collect()
    }
}
