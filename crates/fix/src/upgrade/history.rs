//! What earlier searches found: this lockfile's last one, and those of the project's other repositories.

use std::collections::{BTreeMap, BTreeSet};

use nightmend_core::digest::key;
use nightmend_core::time::{self, Millis};
use nightmend_core::{Checked, Files, Fingerprint, JournalScope, Remediation, Verdict};
use nightmend_verify::{
    BaseProject, Depth, Inputs, Result, Verifier, apply_patch, blocked, cleared, is_recent,
};
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::goals::Goal;
use super::search::{Found, Start, Stop};
use super::suspects::has_word;

/// By package, a name for all that is asked of it.
pub(super) type Work = BTreeMap<String, String>;

pub(super) fn work_of(remediations: &[Remediation]) -> Work {
    let mut asked = BTreeMap::<&str, BTreeSet<String>>::new();
    for (one, upgrade) in remediations.iter().filter_map(|one| Some((one, one.upgrade.as_ref()?))) {
        asked
            .entry(&upgrade.package)
            .or_default()
            .insert(json!([one.findings, upgrade.fixes]).to_string());
    }
    asked.into_iter().map(|(package, all)| (package.to_owned(), key(all))).collect()
}

#[derive(Serialize, Deserialize)]
pub(super) struct LastSearch {
    /// When the oldest of its reasons for leaving something out was found.
    since: Millis,
    package_files: Inputs,
    patch: String,
    patched_files: Inputs,
    findings: Vec<Fingerprint>,
    verdict: Verdict,
    pub is_dated: bool,
    /// All that it was asked to upgrade.
    packages: Vec<String>,
    is_out_of_time: bool,
    settled: BTreeMap<String, Settled>,
}

#[derive(Serialize, Deserialize)]
struct Settled {
    work: String,
    /// The version that was taken.
    target: Option<String>,
    stop: Option<Stop>,
    /// The files that the stop's reason names. A change to one may be the cure.
    named_files: Inputs,
}

/// With the limits on releases, since a kept patch is not held against them again.
async fn name(verifier: &Verifier<'_>, project: &BaseProject<'_>) -> Result<String> {
    let (tools, project) = (verifier.tools, &project.project);
    let own =
        nightmend_ecosystems::of(project.ecosystem()).age_limits(&*verifier.base.tree, project);
    let operators =
        blocked(tools.toolbox.registry(project.ecosystem()).await)?.map(|one| &one.age_limits);
    let fix = &tools.settings.fix;
    Ok(format!("last search {:?}", (fix.min_release_days, fix.overrides, own, operators)))
}

impl LastSearch {
    /// With only what still holds of it.
    pub async fn recall(
        verifier: &Verifier<'_>,
        project: &BaseProject<'_>,
        work: &Work,
    ) -> Result<Option<Self>> {
        let (tree, last) = (
            &*verifier.base.tree,
            project.recall::<Option<Self>>(&name(verifier, project).await?).await?,
        );
        let holds = |last: &Self| is_recent(last.since) && last.package_files.hold_in(tree);
        let mut last = last.flatten().filter(|last| verifier.tools.reuses_results && holds(last));
        if let Some(last) = &mut last {
            let is_same_work = last.packages.iter().all(|package| work.contains_key(package));
            // A fix that is no longer wanted must not come back with the patch.
            last.findings.retain(|_| is_same_work);
            last.settled.retain(|package, one| {
                work.get(package) == Some(&one.work) && one.named_files.hold_in(tree)
            });
        }
        Ok(last)
    }

    /// Puts its patch through the gates on this base, if nothing is left to search for.
    pub async fn verify_again(
        &self,
        verifier: &Verifier<'_>,
        project: &BaseProject<'_>,
        work: &Work,
    ) -> Result<Option<Checked>> {
        let (tools, base) = (verifier.tools, &*verifier.base);
        if self.findings.is_empty()
            || self.settled.len() < work.len()
            || !self.patched_files.hold_in(&*base.tree)
        {
            return Ok(None);
        }
        let Ok(tree) = apply_patch(tools.mirror, &base.tree.id, self.patch.as_bytes()) else {
            return Ok(None);
        };
        tools.journal.say("verifying_fix", "checking the upgrades that passed last time").await?;
        let candidate = tools.revision(&tree).await?;
        let claimed = cleared(base, &candidate);
        let checked = verifier.verify_upgrade(project, &candidate, &claimed, Depth::Full).await?;
        let clears_as_much = self.findings.iter().all(|finding| checked.findings.contains(finding));
        Ok(Some(checked).filter(|checked| clears_as_much && checked.verdict >= self.verdict))
    }

    pub fn stops(&self) -> BTreeMap<&str, &Stop> {
        self.settled
            .iter()
            .filter_map(|(package, one)| Some((package.as_str(), one.stop.as_ref()?)))
            .collect()
    }

    /// Has a search go on from here.
    pub fn seed(&self, goals: &[Goal], start: &mut Start) {
        for (index, goal) in goals.iter().enumerate() {
            let Some(Settled { target, stop, .. }) = self.settled.get(&goal.package) else {
                continue;
            };
            let level = goal
                .levels
                .iter()
                .position(|level| Some(level.target.as_str()) == target.as_deref());
            if level.is_some() || (target.is_none() && stop.is_some()) {
                start.settled.insert(index, (level, stop.clone()));
            }
        }
        // What is left of a search that ran out of time is what it could not pass.
        let open = (0..goals.len())
            .filter(|goal| self.is_out_of_time && !start.settled.contains_key(goal));
        start.doubtful.extend(Vec::from_iter(open));
    }

    /// `None` if nothing passed: then the next push searches afresh.
    pub fn of(
        verifier: &Verifier<'_>,
        project: &BaseProject<'_>,
        work: &Work,
        goals: &[Goal],
        found: &Found,
        earlier: Option<&Self>,
    ) -> Option<Self> {
        let (tree, checked) = (&*verifier.base.tree, found.checked.as_ref()?);
        let settle = |(index, goal): (usize, &Goal)| {
            let stop = found.stopped.get(&index).cloned();
            let reason = stop.as_ref().map_or("", |stop| &stop.reason);
            let named = tree.listing().keys().filter(|path| has_word(reason, path)).cloned();
            let settled = Settled {
                work: work.get(&goal.package)?.clone(),
                target: found
                    .accepted
                    .get(&index)
                    .map(|level| goal.levels[*level].target.to_string()),
                named_files: Inputs::of(tree, named),
                stop,
            };
            (!found.unsettled.contains(&index)).then(|| (goal.package.clone(), settled))
        };
        (!found.accepted.is_empty()).then(|| Self {
            since: earlier
                .filter(|one| !one.stops().is_empty())
                .map_or_else(time::now, |one| one.since),
            package_files: Inputs::of(tree, project.package_files()),
            patch: checked.diff.clone(),
            patched_files: Inputs::of(tree, checked.files.iter().map(|file| file.path.clone())),
            findings: checked.findings.clone(),
            verdict: checked.verdict,
            is_dated: false,
            packages: work.keys().cloned().collect(),
            is_out_of_time: found.is_out_of_time,
            settled: goals.iter().enumerate().filter_map(settle).collect(),
        })
    }

    pub async fn remember(
        last: Option<Self>,
        verifier: &Verifier<'_>,
        project: &BaseProject<'_>,
    ) -> Result<()> {
        project.remember(&name(verifier, project).await?, &last).await
    }
}

fn upgrade_name(project: &BaseProject<'_>, goal: &Goal) -> Option<String> {
    let best = goal.levels.first()?;
    let from = best.upgrade.from.last()?.numbers()[0].to_string();
    Some(key([
        "broke",
        project.project.ecosystem().as_str(),
        &goal.package,
        &from,
        best.target.as_str(),
    ]))
}

/// The goals whose best upgrade broke the last of the project's repositories that tried it.
pub(super) async fn doubtful(
    verifier: &Verifier<'_>,
    project: &BaseProject<'_>,
    goals: &[Goal],
) -> Result<BTreeSet<usize>> {
    let mut doubtful = BTreeSet::new();
    for (index, name) in
        goals.iter().enumerate().filter_map(|(at, goal)| Some((at, upgrade_name(project, goal)?)))
    {
        let said = verifier.tools.journal.recall(JournalScope::Project, &name).await?;
        doubtful.extend(said.filter(|said| said == "true").map(|_| index));
    }
    Ok(doubtful)
}

/// Notes where this search has found otherwise.
pub(super) async fn share(
    verifier: &Verifier<'_>,
    project: &BaseProject<'_>,
    goals: &[Goal],
    found: &Found,
    doubtful: &BTreeSet<usize>,
) -> Result<()> {
    for (index, goal) in goals.iter().enumerate() {
        let broke = found.stopped.get(&index).is_some_and(|stop| stop.broke);
        let is_news =
            if doubtful.contains(&index) { found.accepted.get(&index) == Some(&0) } else { broke };
        if let Some(name) = upgrade_name(project, goal).filter(|_| is_news) {
            verifier
                .tools
                .journal
                .remember(JournalScope::Project, &name, &broke.to_string())
                .await?;
        }
    }
    Ok(())
}
