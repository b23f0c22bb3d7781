//! Tries all upgrades together, bisects on failure, then gives those left out two more chances:
//! in company with each other, and at a lower version.

use std::collections::BTreeMap;

use async_trait::async_trait;
use nightmend_core::{Checked, Fingerprint, GateName, Outcome};
use nightmend_packages::Obstacle;
use nightmend_verify::Result;
use serde::{Deserialize, Serialize};

use super::goals::Goal;

/// With this few left out, any two may be coupled; with more, only neighbours are suspected.
const FEW: usize = 4;

/// A level for each of some goals.
pub(super) type Choice = BTreeMap<usize, usize>;

#[derive(Clone, Serialize, Deserialize)]
pub(super) enum Trial {
    /// As good a verdict as this project can give.
    Passed(Checked),
    Stopped(Checked),
    Unresolvable(Obstacle),
}

impl Trial {
    pub fn reason(&self) -> String {
        match self {
            Self::Passed(checked) | Self::Stopped(checked) => checked.reason.clone(),
            Self::Unresolvable(obstacle) => obstacle.reason.clone(),
        }
    }

    fn ran_tests(&self) -> bool {
        let (Self::Passed(checked) | Self::Stopped(checked)) = self else { return false };
        checked
            .gates
            .iter()
            .any(|gate| gate.name == GateName::Regression && gate.outcome != Outcome::Skipped)
    }
}

#[async_trait]
pub(super) trait TrialRunner: Sync {
    /// `news` is the part of `choice` that has not passed yet.
    async fn try_out(&self, choice: &Choice, news: &Choice) -> Result<Trial>;
}

pub(super) struct Found {
    pub checked: Option<Checked>,
    /// By goal: the version that was wanted, and what stopped it.
    pub stopped: BTreeMap<usize, (String, String)>,
    /// Those of them that got as far as the tests.
    pub broke: Vec<usize>,
}

struct Search<'a> {
    goals: &'a [Goal],
    runner: &'a dyn TrialRunner,
    runs_left: usize,
    accepted: Choice,
    best: Option<Checked>,
    /// The least bad failure, to show if nothing passes.
    fallback: Option<Checked>,
    /// Why each choice failed, and whether it got as far as the tests.
    failures: BTreeMap<Choice, (String, bool)>,
    stopped: BTreeMap<usize, (String, String)>,
    /// The goals that resolved and then failed, which company might cure.
    broke: Vec<usize>,
}

pub(super) async fn search(
    goals: &[Goal],
    runner: &dyn TrialRunner,
    max_runs: usize,
) -> Result<Found> {
    let (accepted, best, fallback, failures, stopped, broke) = Default::default();
    let mut search = Search {
        goals,
        runner,
        runs_left: max_runs,
        accepted,
        best,
        fallback,
        failures,
        stopped,
        broke,
    };
    search.bisect().await?;
    search.try_company().await?;
    for goal in search.stopped.keys().copied().collect::<Vec<_>>() {
        search.settle_for_less(goal).await?;
    }
    let mut stopped = std::mem::take(&mut search.stopped);
    for (index, goal) in goals.iter().enumerate() {
        if search.has_cleared(&goal.findings) {
            stopped.remove(&index);
        } else if let Some((version, obstacle)) = &goal.shortfall {
            stopped.entry(index).or_insert_with(|| (version.clone(), obstacle.reason.clone()));
        }
    }
    Ok(Found { checked: search.best.or(search.fallback), stopped, broke: search.broke })
}

impl Search<'_> {
    fn has_cleared(&self, findings: &[Fingerprint]) -> bool {
        self.best
            .as_ref()
            .is_some_and(|best| findings.iter().all(|finding| best.findings.contains(finding)))
    }

    /// Adds these to what is accepted if they pass with it; otherwise says why not.
    async fn offer(&mut self, news: Choice) -> Result<Option<(String, bool)>> {
        let mut choice = self.accepted.clone();
        choice.extend(&news);
        if let Some(known) = self.failures.get(&choice) {
            return Ok(Some(known.clone()));
        }
        // Another upgrade may have carried these along.
        if !news
            .iter()
            .all(|(goal, level)| self.has_cleared(&self.goals[*goal].levels[*level].clears))
        {
            if self.runs_left == 0 {
                return Ok(Some((
                    "not tried: the limit of test runs was reached (`fix.max_test_runs`)"
                        .to_owned(),
                    false,
                )));
            }
            let trial = self.runner.try_out(&choice, &news).await?;
            let failure = (trial.reason(), trial.ran_tests());
            self.runs_left -= usize::from(failure.1);
            if let Trial::Passed(checked) = trial {
                self.best = Some(checked);
            } else {
                if let Trial::Stopped(checked) = trial
                    && self.fallback.as_ref().is_none_or(|known| checked.verdict > known.verdict)
                {
                    self.fallback = Some(checked);
                }
                self.failures.insert(choice, failure.clone());
                return Ok(Some(failure));
            }
        }
        self.accepted = choice;
        Ok(None)
    }

    async fn offer_best(&mut self, goals: &[usize]) -> Result<Option<(String, bool)>> {
        let failure = self.offer(goals.iter().map(|goal| (*goal, 0)).collect()).await?;
        if failure.is_none() {
            self.stopped.retain(|goal, _| !goals.contains(goal));
            self.broke.retain(|goal| !goals.contains(goal));
        }
        Ok(failure)
    }

    async fn bisect(&mut self) -> Result<()> {
        let mut all = Vec::new();
        for (index, goal) in self.goals.iter().enumerate() {
            match (goal.levels.first(), &goal.risky) {
                (Some(best), Err(cause)) => {
                    _ = self.stopped.insert(index, (best.target.to_string(), cause.clone()))
                }
                (Some(_), Ok(_)) => all.push(index),
                (None, _) => {}
            }
        }
        let mut pending = vec![all];
        while let Some(batch) = pending.pop() {
            let Some((reason, ran_tests)) = self.offer_best(&batch).await? else { continue };
            let (risky, safe): (Vec<usize>, Vec<usize>) =
                batch.iter().partition(|goal| self.goals[**goal].risky == Ok(true));
            if let [goal] = batch[..] {
                self.stopped.insert(goal, (self.goals[goal].levels[0].target.to_string(), reason));
                self.broke.extend(ran_tests.then_some(goal));
            } else if !risky.is_empty() && !safe.is_empty() {
                pending.extend([risky, safe]);
            } else if safe.is_empty() && batch.len() <= FEW {
                // Where most may fail, one at a time costs fewer runs than halving.
                pending.extend(risky.into_iter().rev().map(|goal| vec![goal]));
            } else {
                let (first, second) = batch.split_at(batch.len() / 2);
                pending.extend([second.to_vec(), first.to_vec()]);
            }
        }
        Ok(())
    }

    /// Some upgrades pass only after, or only with, another.
    async fn try_company(&mut self) -> Result<()> {
        let broke = self.broke.clone();
        let goals = self.goals;
        let coupled = |a: usize, b: usize| {
            broke.len() <= FEW || goals[a].neighbours.contains(&goals[b].package)
        };
        let after_another = broke
            .iter()
            .filter(|a| self.accepted.keys().any(|b| coupled(**a, *b)))
            .map(|goal| vec![*goal]);
        let pairs = broke.iter().enumerate().flat_map(|(i, a)| {
            broke[..i].iter().filter(|b| coupled(*a, **b)).map(|b| vec![*b, *a])
        });
        let groups: Vec<Vec<usize>> = after_another.chain(pairs).chain([broke.clone()]).collect();
        for mut group in groups {
            group.retain(|goal| self.broke.contains(goal));
            if !group.is_empty() {
                self.offer_best(&group).await?;
            }
        }
        Ok(())
    }

    /// Finds the best lesser level that passes, on the assumption that lower versions break less.
    async fn settle_for_less(&mut self, goal: usize) -> Result<()> {
        let levels = &self.goals[goal].levels;
        let (mut best_open, mut end) = (1, levels.len());
        // The break is most likely at the major version.
        let mut guess =
            levels.iter().position(|level| !level.upgrade.is_major()).filter(|level| *level > 0);
        while best_open < end {
            let level = guess.take().unwrap_or((best_open + end - 1) / 2);
            match self.offer(Choice::from([(goal, level)])).await? {
                None => end = level,
                Some(_) => best_open = level + 1,
            }
        }
        Ok(())
    }
}
