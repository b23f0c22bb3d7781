//! One trial: make a set of upgrades, and run the gates on the result.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Mutex, PoisonError};
use std::time::Instant;

use async_trait::async_trait;
use nightmend_core::digest::key;
use nightmend_core::text::{first_few, one_line};
use nightmend_core::{Checked, Finding, JournalScope, Outcome, TreeId, Verdict};
use nightmend_packages::Obstacle;
use nightmend_testenv::TestEnv;
use nightmend_verify::{BaseProject, Depth, Result, Revision, Verifier, cleared};

use super::goals::Goal;
use super::resolving::{Made, Resolving};
use super::search::{Choice, Trial, TrialRunner};
use super::suspects::Evidence;

#[async_trait]
pub(super) trait Offers: Sync {
    async fn offer(&self, best: &Checked, is_dated: bool) -> Result<()>;
}

pub(super) struct Trials<'a> {
    verifier: &'a Verifier<'a>,
    project: &'a BaseProject<'a>,
    goals: &'a [Goal],
    resolving: Resolving<'a>,
    offers: Option<&'a dyn Offers>,
    /// When the last offer was made, or else the search began, and of which revision.
    last_offer: Mutex<(Instant, Option<TreeId>)>,
    /// A trial has met an obstacle that time alone will remove.
    has_waited: AtomicBool,
}

#[async_trait]
impl TrialRunner for Trials<'_> {
    /// Each result is checkpointed, so a job that was killed repeats none.
    async fn try_out(&self, choice: &Choice, news: &Choice, depth: Depth) -> Result<Trial> {
        let label = |(goal, level): (&usize, &usize)| {
            format!("{} {}", self.goals[*goal].package, self.goals[*goal].levels[*level].target)
        };
        let claims = choice
            .iter()
            .flat_map(|(goal, level)| &self.goals[*goal].levels[*level].clears)
            .map(ToString::to_string);
        let (journal, base) = (self.verifier.tools.journal, &self.verifier.base.tree.id);
        let rest =
            [base.to_string(), nightmend_verify::GATES_VERSION.to_owned(), format!("{depth:?}")];
        let name = key(choice.iter().map(label).chain(claims).chain(rest));
        let known = journal.recall(JournalScope::Job, &name).await?;
        if let Some(trial) = known.and_then(|json| serde_json::from_str(&json).ok()) {
            return Ok(self.note(trial));
        }
        let these = first_few(news.iter().map(label), 4);
        if depth > Depth::Files {
            // The base's own progress comes first.
            self.project.can_verify().await?;
            journal.say("implementing_fix", &format!("trying {these}")).await?;
        }
        let trial = Box::pin(self.run(choice, depth)).await?;
        let json = serde_json::to_string(&trial).unwrap_or_default();
        journal.remember(JournalScope::Job, &name, &json).await?;
        let said = match &trial {
            Trial::Resolves => return Ok(trial),
            Trial::Passed(checked) => format!("  {}", checked.verdict),
            Trial::Stopped(Checked { reason, .. }, _)
            | Trial::Unresolvable(Obstacle { reason, .. }, _) => match depth {
                Depth::Files => format!("cannot take {these}: {}", one_line(reason, 110)),
                _ => format!("  stopped: {}", one_line(reason, 110)),
            },
        };
        journal.say("verifying_fix", &said).await?;
        Ok(self.note(trial))
    }

    fn is_slow(&self) -> bool {
        let (since, _) = *self.last_offer.lock().unwrap_or_else(PoisonError::into_inner);
        self.offers.is_some()
            && since.elapsed().as_secs() >= self.verifier.tools.settings.fix.offer_after_seconds
    }

    /// A search that ends soon offers only its result.
    async fn offer(&self, best: &Checked) -> Result<()> {
        let is_due = self.is_slow() && {
            let mut last = self.last_offer.lock().unwrap_or_else(PoisonError::into_inner);
            let is_new = last.1.as_ref() != Some(&best.revision);
            if is_new {
                *last = (Instant::now(), Some(best.revision.clone()));
            }
            is_new
        };
        match self.offers.filter(|_| is_due) {
            Some(offers) => offers.offer(best, self.is_dated().await?).await,
            None => Ok(()),
        }
    }
}

impl<'a> Trials<'a> {
    pub fn new(
        verifier: &'a Verifier<'a>,
        project: &'a BaseProject<'a>,
        resolver: &'a TestEnv<'a>,
        goals: &'a [Goal],
        offers: Option<&'a dyn Offers>,
    ) -> Self {
        Self {
            verifier,
            project,
            goals,
            resolving: Resolving::new(verifier, project, resolver, goals),
            offers,
            last_offer: Mutex::new((Instant::now(), None)),
            has_waited: AtomicBool::new(false),
        }
    }

    fn note(&self, trial: Trial) -> Trial {
        let waits = matches!(&trial, Trial::Unresolvable(obstacle, _) if obstacle.is_temporary);
        self.has_waited.fetch_or(waits, Ordering::Relaxed);
        trial
    }

    /// Whether some release was only too young.
    pub fn must_wait(&self) -> bool {
        let mut shortfalls = self.goals.iter().filter_map(|goal| goal.shortfall.as_ref());
        self.has_waited.load(Ordering::Relaxed)
            || shortfalls.any(|(_, obstacle)| obstacle.is_temporary)
    }

    fn dated_key(&self) -> String {
        key(["dated", self.verifier.base.tree.id.as_str()])
    }

    /// Once one upgrade has needed the packages of its own time, every later trial keeps to that.
    pub async fn is_dated(&self) -> Result<bool> {
        Ok(self
            .verifier
            .tools
            .journal
            .recall(JournalScope::Job, &self.dated_key())
            .await?
            .is_some())
    }

    pub async fn keep_to_dates(&self) -> Result<()> {
        Ok(self
            .verifier
            .tools
            .journal
            .remember(JournalScope::Job, &self.dated_key(), "yes")
            .await?)
    }

    async fn run(&self, choice: &Choice, depth: Depth) -> Result<Trial> {
        let is_dated = self.is_dated().await?;
        let candidate = match self.resolving.make(choice, is_dated).await? {
            Made { candidate: Some(candidate), obstacle: None } => candidate,
            Made { candidate, obstacle } => {
                let obstacle = obstacle.unwrap_or_else(|| String::new().into());
                let suspects = self.suspects(choice, candidate.as_deref(), &obstacle.reason, "");
                return Ok(Trial::Unresolvable(obstacle, suspects));
            }
        };
        let checked = self.check(choice, &candidate, depth).await?;
        if depth == Depth::Files && checked.verdict != Verdict::Failed {
            return Ok(Trial::Resolves);
        }
        if depth > Depth::Files && self.is_as_good_as_can_be(&checked).await? {
            return Ok(Trial::Passed(checked));
        }
        if checked.broke()
            && depth == Depth::Full
            && !is_dated
            && self.project.can_verify().await?
            && let Made { candidate: Some(earlier), obstacle: None } =
                self.resolving.make(choice, true).await?
            && earlier.tree.id != candidate.tree.id
        {
            self.verifier
                .tools
                .journal
                .say("implementing_fix", "  again, as of the fix's date")
                .await?;
            let again = self.check(choice, &earlier, Depth::Screen).await?;
            if self.is_as_good_as_can_be(&again).await? {
                self.keep_to_dates().await?;
                return Ok(Trial::Passed(again));
            }
        }
        let failed = checked.gates.iter().find(|gate| gate.outcome == Outcome::Failed);
        let log = failed.map_or("", |gate| &gate.log);
        let suspects = self.suspects(choice, Some(&candidate), &checked.reason, log);
        Ok(Trial::Stopped(checked, suspects))
    }

    async fn is_as_good_as_can_be(&self, checked: &Checked) -> Result<bool> {
        Ok(match checked.verdict {
            Verdict::Unverifiable => checked.is_unreached() || !self.project.can_verify().await?,
            verdict => verdict == Verdict::Verified,
        })
    }

    fn suspects(
        &self,
        choice: &Choice,
        candidate: Option<&Revision>,
        reason: &str,
        log: &str,
    ) -> Vec<String> {
        let moves = candidate.map(|one| self.project.moves(one)).unwrap_or_default();
        let lockfiles = &self.project.project.lockfiles;
        let locks = candidate
            .into_iter()
            .flat_map(|one| lockfiles.iter().filter_map(|path| one.lockfiles.get(path)));
        let edges = locks.flat_map(|found| &found.lockfile.edges);
        Evidence {
            reason,
            log,
            wanted: choice.keys().map(|goal| self.goals[*goal].package.as_str()).collect(),
            moved: moves.iter().map(|moved| moved.package.as_str()).collect(),
            edges: edges.map(|(from, to)| (from.as_str(), to.as_str())).collect(),
        }
        .suspects()
    }

    async fn check(&self, choice: &Choice, candidate: &Revision, depth: Depth) -> Result<Checked> {
        let (base, levels) = (&*self.verifier.base, || {
            choice.iter().map(|(goal, level)| &self.goals[*goal].levels[*level])
        });
        // It must clear what it set out to, and gets the credit for whatever else it cleared.
        let cleared = cleared(base, candidate);
        let aimed_at =
            |finding: &Finding| levels().any(|level| level.clears.contains(&finding.fingerprint));
        let claimed = base
            .scan
            .findings
            .iter()
            .filter(|finding| aimed_at(finding) || cleared.contains(finding));
        Box::pin(self.verifier.verify_upgrade(
            self.project,
            candidate,
            &Vec::from_iter(claimed),
            depth,
        ))
        .await
    }
}
