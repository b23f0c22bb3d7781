//! Finds which upgrades can be made together, which takes no tests, and tests those in one run.
//! On a failure it sets apart those that the failure names, and otherwise halves. Those left out
//! get more chances: at a higher version, in company with each other, and at a lower version.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Instant;

use async_trait::async_trait;
use nightmend_core::{Checked, Fingerprint, GateName, Outcome};
use nightmend_packages::Obstacle;
use nightmend_verify::{Depth, Result};
use serde::{Deserialize, Serialize};

use super::goals::Goal;

/// With this few left out, any two may be coupled; with more, only neighbours are suspected.
const FEW: usize = 4;
const OUT_OF_RUNS: &str = "not tried: the limit of test runs was reached (`fix.max_test_runs`)";
const OUT_OF_TIME: &str = "not tried yet: the search ran out of time (`fix.search_seconds`), and the next run goes on with it";

/// A level for each of some goals.
pub(super) type Choice = BTreeMap<usize, usize>;

#[derive(Clone, Serialize, Deserialize)]
pub(super) enum Trial {
    /// It can be made, and no gate that needs no tests objects.
    Resolves,
    /// As good a verdict as this project can give.
    Passed(Checked),
    /// Each with the packages that it points to.
    Stopped(Checked, Vec<String>),
    Unresolvable(Obstacle, Vec<String>),
}

#[async_trait]
pub(super) trait TrialRunner: Sync {
    /// `news` is the part of `choice` that has not passed yet.
    async fn try_out(&self, choice: &Choice, news: &Choice, depth: Depth) -> Result<Trial>;

    /// The search goes on, and this is its best so far.
    async fn offer(&self, best: &Checked) -> Result<()>;

    /// Whether the search has gone on for so long that someone would want an offer.
    fn is_slow(&self) -> bool;
}

/// Why a goal is not met in full.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub(super) struct Stop {
    pub version: String,
    pub reason: String,
    /// It got as far as the tests.
    pub broke: bool,
}

/// What is known before a search.
#[derive(Default)]
pub(super) struct Start {
    /// The goals that an earlier search has dealt with: the level that it took, and what stopped a better one.
    pub settled: BTreeMap<usize, (Option<usize>, Option<Stop>)>,
    /// Those that have broken other repositories.
    pub doubtful: BTreeSet<usize>,
    pub max_runs: usize,
    /// Past it, no more is tried once something has passed.
    pub deadline: Option<Instant>,
}

#[derive(Default)]
pub(super) struct Found {
    pub checked: Option<Checked>,
    pub accepted: Choice,
    pub stopped: BTreeMap<usize, Stop>,
    /// The goals for which something was left untried, or that time alone may free.
    pub unsettled: BTreeSet<usize>,
    pub is_out_of_time: bool,
}

#[derive(Clone, Default)]
struct Failure {
    reason: String,
    /// The packages that it points to.
    suspects: Vec<String>,
    ran_tests: bool,
    /// The package manager stopped it, before any test.
    does_not_install: bool,
    /// It may have been chance.
    is_unconfirmed: bool,
}

struct Search<'a> {
    goals: &'a [Goal],
    runner: &'a dyn TrialRunner,
    start: Start,
    runs: usize,
    found: Found,
    /// The least bad failure, to show if nothing passes.
    fallback: Option<Checked>,
    failures: BTreeMap<Choice, Failure>,
    /// What stopped each goal that this search has left out.
    blames: BTreeMap<usize, Failure>,
    /// What has passed its tests while the rest was still being resolved.
    passed: Choice,
    /// A goal that failed has had all of its chances.
    has_settled_one: bool,
}

pub(super) async fn search(
    goals: &[Goal],
    runner: &dyn TrialRunner,
    start: Start,
) -> Result<Found> {
    let (runs, found, fallback, failures, blames, passed) = Default::default();
    let mut search = Search {
        goals,
        runner,
        start,
        runs,
        found,
        fallback,
        failures,
        blames,
        passed,
        has_settled_one: false,
    };
    let wanted = search.wanted();
    search.divide(vec![wanted], Depth::Files).await?;
    let mut untested = std::mem::replace(&mut search.found.accepted, search.passed.clone());
    untested.retain(|goal, _| !search.passed.contains_key(goal));
    let (doubtful, others) =
        untested.into_iter().partition(|(goal, _)| search.start.doubtful.contains(goal));
    search.divide(vec![doubtful, others], Depth::Screen).await?;
    for goal in search.blamed() {
        search.try_again(goal).await?;
    }
    search.try_company().await?;
    for goal in search.blamed() {
        search.settle_for_less(goal).await?;
        search.has_settled_one |= search.blames[&goal].ran_tests;
    }
    for (index, goal) in goals.iter().enumerate() {
        if search.has_cleared(&goal.findings) {
            search.found.stopped.remove(&index);
            search.found.unsettled.remove(&index);
        } else if let Some((version, obstacle)) = &goal.shortfall {
            let stop =
                Stop { version: version.clone(), reason: obstacle.reason.clone(), broke: false };
            search.found.stopped.entry(index).or_insert(stop);
            search.found.unsettled.extend(obstacle.is_temporary.then_some(index));
        }
    }
    Ok(Found { checked: search.found.checked.or(search.fallback), ..search.found })
}

impl Search<'_> {
    /// Each goal at its best level, unless it is settled or cannot be made.
    fn wanted(&mut self) -> Choice {
        let mut wanted = Choice::new();
        for (index, goal) in self.goals.iter().enumerate() {
            if let Some((level, stop)) = self.start.settled.get(&index) {
                wanted.extend(level.map(|level| (index, level)));
                self.found.stopped.extend(stop.clone().map(|stop| (index, stop)));
            } else if let (Some(_), Err(cause)) = (goal.levels.first(), &goal.risky) {
                self.blame(index, 0, Failure { reason: cause.clone(), ..Failure::default() });
            } else if !goal.levels.is_empty() {
                wanted.insert(index, 0);
            }
        }
        wanted
    }

    fn blame(&mut self, goal: usize, level: usize, failure: Failure) {
        let version = self.goals[goal].levels[level].target.to_string();
        let stop = Stop { version, reason: failure.reason.clone(), broke: failure.ran_tests };
        self.found.stopped.insert(goal, stop);
        self.blames.insert(goal, failure);
    }

    fn blamed(&self) -> Vec<usize> {
        self.blames.keys().copied().collect()
    }

    fn has_cleared(&self, findings: &[Fingerprint]) -> bool {
        let best = self.found.checked.as_ref();
        best.is_some_and(|best| findings.iter().all(|finding| best.findings.contains(finding)))
    }

    /// Whether the next search would have less to do than this one had.
    fn has_gained(&self) -> bool {
        let mut open = self
            .goals
            .iter()
            .enumerate()
            .filter(|(index, _)| !self.start.settled.contains_key(index));
        self.has_settled_one
            || open.any(|(_, goal)| {
                goal.levels.first().is_some_and(|best| self.has_cleared(&best.clears))
            })
    }

    /// Why no more may be tried, if none may.
    fn limit(&mut self, depth: Depth) -> Option<&'static str> {
        let is_late = self.start.deadline.is_some_and(|deadline| Instant::now() >= deadline);
        self.found.is_out_of_time |= is_late && self.found.checked.is_some() && self.has_gained();
        let out_of_runs =
            (depth > Depth::Files && self.runs >= self.start.max_runs).then_some(OUT_OF_RUNS);
        self.found.is_out_of_time.then_some(OUT_OF_TIME).or(out_of_runs)
    }

    /// Adds these to what is accepted if they pass with it; otherwise says why not.
    async fn offer(&mut self, news: &Choice, depth: Depth) -> Result<Option<Failure>> {
        let mut choice = self.found.accepted.clone();
        choice.extend(news);
        let known = self.failures.get(&choice).cloned();
        if known.as_ref().is_some_and(|known| depth < Depth::Full || !known.is_unconfirmed) {
            return Ok(known);
        }
        // Another upgrade may have carried these along.
        let is_met = |(goal, level): (&usize, &usize)| {
            self.has_cleared(&self.goals[*goal].levels[*level].clears)
        };
        if !news.iter().all(is_met) {
            // Confirming a failure is part of the run that found it.
            let is_new_run = depth > Depth::Files && known.is_none();
            // What passed last time is never given up for want of time.
            let is_new =
                known.is_none() && !news.keys().any(|goal| self.start.settled.contains_key(goal));
            if let Some(limit) = is_new.then(|| self.limit(depth)).flatten() {
                self.found.unsettled.extend(news.keys());
                return Ok(Some(Failure { reason: limit.to_owned(), ..Failure::default() }));
            }
            if let Some(best) = &self.found.checked {
                self.runner.offer(best).await?;
            }
            let trial = self.runner.try_out(&choice, news, depth).await?;
            let failure = self.note(trial, news, depth);
            self.runs +=
                usize::from(is_new_run && failure.as_ref().is_none_or(|one| one.ran_tests));
            if let Some(failure) = failure {
                self.failures.insert(choice, failure.clone());
                return Ok(Some(failure));
            }
        }
        self.found.accepted = choice;
        Ok(None)
    }

    fn note(&mut self, trial: Trial, news: &Choice, depth: Depth) -> Option<Failure> {
        match trial {
            Trial::Resolves => None,
            Trial::Passed(checked) => {
                self.found.checked = Some(checked);
                None
            }
            Trial::Unresolvable(Obstacle { reason, is_temporary }, suspects) => {
                self.found
                    .unsettled
                    .extend(news.keys().filter(|_| is_temporary && news.len() == 1));
                Some(Failure { reason, suspects, does_not_install: true, ..Failure::default() })
            }
            Trial::Stopped(checked, suspects) => {
                let gate = |name| checked.gates.iter().find(|gate| gate.name == name);
                let regression =
                    gate(GateName::Regression).filter(|one| one.outcome != Outcome::Skipped);
                let ran_tests = regression.is_some();
                let failure = Failure {
                    reason: checked.reason.clone(),
                    suspects,
                    ran_tests,
                    does_not_install: regression.is_some_and(|one| one.run.is_none()),
                    is_unconfirmed: ran_tests && depth < Depth::Full,
                };
                let is_better =
                    self.fallback.as_ref().is_none_or(|known| checked.verdict > known.verdict);
                if is_better && !failure.is_unconfirmed {
                    self.fallback = Some(checked);
                }
                Some(failure)
            }
        }
    }

    /// A failure that has been confirmed once, as of a parent that several upgrades raise, is not confirmed again.
    async fn offer_alone(&mut self, one: &Choice) -> Result<Option<Failure>> {
        let confirmed = self.blames.values().filter(|blame| blame.ran_tests);
        let confirmed = BTreeSet::from_iter(confirmed.map(|blame| blame.reason.clone()));
        if !confirmed.is_empty() {
            let failure = self.offer(one, Depth::Screen).await?;
            if failure.as_ref().is_none_or(|failure| confirmed.contains(&failure.reason)) {
                return Ok(failure);
            }
        }
        self.offer(one, Depth::Full).await
    }

    /// Accepts what it can of these batches, the last first, and blames the rest one by one.
    async fn divide(&mut self, mut pending: Vec<Choice>, depth: Depth) -> Result<()> {
        while let Some(batch) = pending.pop() {
            let failure = match batch.len() == 1 && depth > Depth::Files {
                true => self.offer_alone(&batch).await?,
                false => self.offer(&batch, depth).await?,
            };
            let Some(failure) = failure else {
                if depth == Depth::Files && !pending.is_empty() {
                    self.test_early().await?;
                }
                continue;
            };
            match Vec::from_iter(&batch)[..] {
                [(goal, level)] => self.blame(*goal, *level, failure),
                _ => pending.extend(self.split(batch, &failure)),
            }
        }
        Ok(())
    }

    /// Where resolving is slow, the first set that resolves is tested at once, to have something to offer.
    async fn test_early(&mut self) -> Result<()> {
        if self.runs == 0 && self.runner.is_slow() {
            let resolving = std::mem::take(&mut self.found.accepted);
            self.offer(&resolving, Depth::Screen).await?;
            self.passed = std::mem::replace(&mut self.found.accepted, resolving);
        }
        Ok(())
    }

    /// The likeliest to pass comes last.
    fn split(&self, batch: Choice, failure: &Failure) -> Vec<Choice> {
        let is_named = |goal: &Goal| failure.suspects.contains(&goal.package);
        let is_risky = |goal: &Goal| goal.risky == Ok(true);
        let part = |is_suspect: &dyn Fn(&Goal) -> bool| -> (Choice, Choice) {
            batch.iter().partition(|(goal, _)| is_suspect(&self.goals[**goal]))
        };
        // A resolver's trouble mostly comes with a parent that had to be raised.
        let is_both = |goal: &Goal| is_named(goal) && (failure.ran_tests || is_risky(goal));
        let parts = [part(&is_both), part(&is_named), part(&is_risky)];
        if let Some((suspects, rest)) =
            parts.iter().find(|(one, other)| !one.is_empty() && !other.is_empty())
        {
            return vec![suspects.clone(), rest.clone()];
        }
        // Where most may fail, one at a time costs fewer runs than halving.
        let most_may_fail = parts.iter().any(|(_, rest)| rest.is_empty()) && batch.len() <= FEW;
        let (batch, size) = (
            Vec::from_iter(batch.clone()),
            if most_may_fail { 1 } else { batch.len().div_ceil(2) },
        );
        batch.chunks(size).rev().map(|some| some.iter().copied().collect()).collect()
    }

    /// Offers goals that were blamed, and withdraws the blame if they pass.
    async fn offer_again(&mut self, news: Choice) -> Result<bool> {
        let passes = match news.len() {
            1 => self.offer_alone(&news).await?.is_none(),
            _ => self.offer(&news, Depth::Screen).await?.is_none(),
        };
        for goal in news.keys().filter(|_| passes) {
            self.found.stopped.remove(goal);
            self.blames.remove(goal);
        }
        Ok(passes)
    }

    /// What kept a goal from being made or installed may be its lowest fix alone, or a goal that has since gone.
    async fn try_again(&mut self, index: usize) -> Result<()> {
        let (goal, blame) = (&self.goals[index], self.blames[&index].clone());
        let is_gone = |(other, one): (&usize, &Failure)| {
            one.ran_tests && *other != index && blame.suspects.contains(&self.goals[*other].package)
        };
        let best = (!blame.ran_tests && self.blames.iter().any(is_gone)).then_some(0);
        let is_its_own_fault = blame.does_not_install && blame.suspects == [goal.package.clone()];
        let higher = (goal.lesser..goal.levels.len()).filter(|_| is_its_own_fault);
        for level in best.into_iter().chain(higher) {
            if self.offer_again(Choice::from([(index, level)])).await? {
                break;
            }
        }
        Ok(())
    }

    /// Some upgrades pass only after, or only with, another. Two that fail alike have one cause.
    async fn try_company(&mut self) -> Result<()> {
        let broke = Vec::from_iter(
            self.blames.iter().filter(|(_, one)| one.ran_tests).map(|(goal, _)| *goal),
        );
        let goals = self.goals;
        let coupled = |a: usize, b: usize| {
            broke.len() <= FEW || goals[a].neighbours.contains(&goals[b].package)
        };
        let after_another = broke
            .iter()
            .filter(|a| self.found.accepted.keys().any(|b| coupled(**a, *b)))
            .map(|goal| vec![*goal]);
        let pairs = broke.iter().enumerate().flat_map(|(i, a)| {
            broke[..i].iter().filter(|b| coupled(*a, **b)).map(|b| vec![*b, *a])
        });
        let groups: Vec<Vec<usize>> = after_another.chain(pairs).chain([broke.clone()]).collect();
        for mut group in groups {
            group.retain(|goal| self.blames.contains_key(goal));
            let reasons = BTreeSet::from_iter(group.iter().map(|goal| &self.blames[goal].reason));
            if group.len() == 1 || reasons.len() > 1 {
                self.offer_again(group.into_iter().map(|goal| (goal, 0)).collect()).await?;
            }
        }
        Ok(())
    }

    /// Finds the best lesser level that passes, on the assumption that lower versions break less.
    async fn settle_for_less(&mut self, goal: usize) -> Result<()> {
        let levels = &self.goals[goal].levels[..self.goals[goal].lesser];
        let (mut best_open, mut end) = (1, levels.len());
        // The break is most likely at the major version.
        let mut guess =
            levels.iter().position(|level| !level.upgrade.is_major()).filter(|level| *level > 0);
        while best_open < end {
            let level = guess.take().unwrap_or((best_open + end - 1) / 2);
            match self.offer(&Choice::from([(goal, level)]), Depth::Full).await? {
                None => end = level,
                Some(_) => best_open = level + 1,
            }
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests;
