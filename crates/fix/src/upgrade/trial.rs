//! One trial: make a set of upgrades, and run the gates on the result.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicBool, Ordering};

use async_trait::async_trait;
use nightmend_core::digest::key;
use nightmend_core::text::{first_few, one_line};
use nightmend_core::time::{DAY, Millis};
use nightmend_core::{Checked, Finding, JournalScope, Move, Verdict};
use nightmend_packages::{CutOff, Obstacle, Upgrade};
use nightmend_testenv::TestEnv;
use nightmend_verify::copies::Renewal;
use nightmend_verify::{
    BaseProject, Result, Revision, Tools, Verifier, blocked, cleared, introduced,
};

use super::goals::{Goal, adopt_toolchain};
use super::search::{Choice, Trial, TrialRunner};
use super::survey::Survey;

/// How often newly pulled-in vulnerable packages are themselves upgraded before giving up.
const MAX_FOLLOW_UPS: usize = 2;

pub(super) struct Trials<'a> {
    tools: Tools<'a>,
    base: &'a Revision,
    resolver: &'a TestEnv<'a>,
    verifier: &'a Verifier<'a>,
    project: &'a BaseProject<'a>,
    goals: &'a [Goal],
    /// A trial has met an obstacle that time alone will remove.
    has_waited: AtomicBool,
}

#[async_trait]
impl TrialRunner for Trials<'_> {
    /// Each result is checkpointed, so a job that was killed repeats none.
    async fn try_out(&self, choice: &Choice, news: &Choice) -> Result<Trial> {
        let label = |(goal, level): (&usize, &usize)| {
            format!("{} {}", self.goals[*goal].package, self.goals[*goal].levels[*level].target)
        };
        let claims = choice
            .iter()
            .flat_map(|(goal, level)| &self.goals[*goal].levels[*level].clears)
            .map(ToString::to_string);
        let name = key(choice
            .iter()
            .map(label)
            .chain(claims)
            .chain([self.base.tree.id.to_string(), nightmend_verify::GATES_VERSION.to_owned()]));
        let journal = self.tools.journal;
        if let Some(trial) = journal
            .recall(JournalScope::Job, &name)
            .await?
            .and_then(|json| serde_json::from_str(&json).ok())
        {
            return Ok(self.note(trial));
        }
        let can_verify = self.project.can_verify().await?;
        adopt_toolchain(self.resolver, self.project).await?;
        journal
            .say("implementing_fix", &format!("trying {}", first_few(news.iter().map(label), 4)))
            .await?;
        let trial = match self.run(choice, can_verify && news.len() == 1).await? {
            Ok(checked)
                if checked.verdict == Verdict::Verified
                    || checked.is_unreached()
                    || (checked.verdict == Verdict::Unverifiable && !can_verify) =>
            {
                Trial::Passed(checked)
            }
            Ok(checked) => Trial::Stopped(checked),
            Err(cause) => Trial::Unresolvable(cause),
        };
        journal
            .remember(JournalScope::Job, &name, &serde_json::to_string(&trial).unwrap_or_default())
            .await?;
        let outcome = match &trial {
            Trial::Passed(checked) => format!("  {}", checked.verdict),
            stopped => format!("  stopped: {}", one_line(&stopped.reason(), 110)),
        };
        journal.say("verifying_fix", &outcome).await?;
        Ok(self.note(trial))
    }
}

impl<'a> Trials<'a> {
    pub fn new(
        verifier: &'a Verifier<'a>,
        project: &'a BaseProject<'a>,
        resolver: &'a TestEnv<'a>,
        goals: &'a [Goal],
    ) -> Self {
        let (tools, base) = (verifier.tools, &*verifier.base);
        Self { tools, base, resolver, verifier, project, goals, has_waited: AtomicBool::new(false) }
    }

    fn note(&self, trial: Trial) -> Trial {
        let waits = matches!(&trial, Trial::Unresolvable(obstacle) if obstacle.is_temporary);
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
        key(["dated", self.base.tree.id.as_str()])
    }

    /// Once one upgrade has needed the packages of its own time, every later trial keeps to that.
    pub async fn is_dated(&self) -> Result<bool> {
        Ok(self.tools.journal.recall(JournalScope::Job, &self.dated_key()).await?.is_some())
    }

    async fn run(&self, choice: &Choice, may_step_back: bool) -> Result<Result<Checked, Obstacle>> {
        let is_dated = self.is_dated().await?;
        let candidate = match self.candidate(choice, is_dated).await? {
            Ok(candidate) => candidate,
            Err(cause) => return Ok(Err(cause)),
        };
        let checked = self.check(choice, &candidate).await?;
        if checked.broke()
            && may_step_back
            && !is_dated
            && let Ok(earlier) = self.candidate(choice, true).await?
            && earlier.tree.id != candidate.tree.id
        {
            self.tools.journal.say("implementing_fix", "  again, as of the fix's date").await?;
            let again = self.check(choice, &earlier).await?;
            if again.verdict == Verdict::Verified || again.is_unreached() {
                self.tools.journal.remember(JournalScope::Job, &self.dated_key(), "yes").await?;
                return Ok(Ok(again));
            }
        }
        Ok(Ok(checked))
    }

    /// The upgrades made within the project's limits; if `is_dated`, with nothing later than the fix.
    async fn candidate(
        &self,
        choice: &Choice,
        is_dated: bool,
    ) -> Result<Result<Revision, Obstacle>> {
        let mut candidate = match self.resolve(choice, &CutOff::default()).await? {
            Ok(candidate) => candidate,
            Err(cause) => return Ok(Err(cause.into())),
        };
        let (env, moves) = (self.resolver, self.project.moves(&candidate));
        let fix_date = if is_dated { self.date_of_fix(&moves).await? } else { None };
        if let Ok(Some(cut_off)) = blocked(env.cut_off(&moves, fix_date).await)? {
            if let Ok(earlier) = self.resolve(choice, &cut_off).await? {
                candidate = earlier;
            }
            if let Ok(Some(obstacle)) =
                blocked(env.obstacle_among(&self.project.moves(&candidate)).await)?
            {
                return Ok(Err(obstacle));
            }
        }
        Ok(self.with_copies(candidate).await?.map_err(Obstacle::from))
    }

    /// With what the repository vendors or bundles made anew.
    async fn with_copies(&self, candidate: Revision) -> Result<Result<Revision, String>> {
        // Bundling installs, and the gates will refuse this one before anything is installed.
        if introduced(self.base, &candidate).next().is_some() {
            return Ok(Ok(candidate));
        }
        let Renewal { written, removed } = match self.project.renewal(&candidate).await? {
            Ok(renewal) => renewal,
            Err(cause) => return Ok(Err(cause)),
        };
        if written.is_empty() && removed.is_empty() {
            return Ok(Ok(candidate));
        }
        let (mirror, removed) =
            (self.tools.mirror, Vec::from_iter(removed.iter().map(String::as_str)));
        let tree = mirror.edit(&mirror.remove(&candidate.tree.id, &removed)?, &written)?;
        Ok(Ok(self.tools.revision(&tree).await?))
    }

    /// Just after the last of the fixes, and of the project's own dependencies that they raised.
    async fn date_of_fix(&self, moves: &[Move]) -> Result<Option<Millis>> {
        let is_direct = |name: &str| {
            self.base
                .scan
                .packages
                .iter()
                .any(|one| one.package.name == name && one.direct != Some(false))
        };
        let chosen = Vec::from_iter(
            moves.iter().filter(|moved| moved.clears || is_direct(&moved.package)).cloned(),
        );
        let arrivals = blocked(self.resolver.arrivals(&chosen).await)?.unwrap_or_default();
        Ok(arrivals.iter().map(|(.., date)| date + DAY).max())
    }

    async fn resolve(&self, choice: &Choice, cut_off: &CutOff) -> Result<Result<Revision, String>> {
        let mut upgrades = Vec::from_iter(
            choice.iter().map(|(goal, level)| self.goals[*goal].levels[*level].upgrade.clone()),
        );
        let mut candidate = match self.revision(&upgrades, cut_off).await? {
            Ok(candidate) => candidate,
            Err(cause) => return Ok(Err(cause)),
        };
        for _ in 0..MAX_FOLLOW_UPS {
            let follow_ups = self.follow_ups(&candidate).await?;
            if follow_ups.is_empty() {
                break;
            }
            upgrades.extend(follow_ups);
            let Ok(better) = self.revision(&upgrades, cut_off).await? else { break };
            candidate = better;
        }
        Ok(Ok(candidate))
    }

    async fn check(&self, choice: &Choice, candidate: &Revision) -> Result<Checked> {
        let levels = || choice.iter().map(|(goal, level)| &self.goals[*goal].levels[*level]);
        // It must clear what it set out to, and gets the credit for whatever else it cleared.
        let cleared = cleared(self.base, candidate);
        let aimed_at =
            |finding: &Finding| levels().any(|level| level.clears.contains(&finding.fingerprint));
        let claimed: Vec<&Finding> = self
            .base
            .scan
            .findings
            .iter()
            .filter(|finding| aimed_at(finding) || cleared.contains(finding))
            .collect();
        self.verifier.verify_upgrade(self.project, candidate, &claimed).await
    }

    async fn revision(
        &self,
        upgrades: &[Upgrade],
        cut_off: &CutOff,
    ) -> Result<Result<Revision, String>> {
        let outcome = blocked(self.resolver.upgrade(upgrades, cut_off).await);
        tracing::debug!(log = self.resolver.take_log(), "resolved");
        match outcome? {
            Ok(edits) => Ok(Ok(self
                .tools
                .revision(&self.tools.mirror.edit(&self.base.tree.id, &edits)?)
                .await?)),
            Err(cause) => Ok(Err(cause)),
        }
    }

    /// Upgrades for the vulnerable versions that raising parents and siblings has brought in.
    async fn follow_ups(&self, candidate: &Revision) -> Result<Vec<Upgrade>> {
        let mut by_package: BTreeMap<&str, Vec<&Finding>> = BTreeMap::new();
        for finding in introduced(self.base, candidate) {
            by_package.entry(finding.package_name().unwrap_or_default()).or_default().push(finding);
        }
        let mut upgrades = Vec::new();
        for (package, findings) in by_package {
            let survey = Survey::of(self.verifier, self.resolver, package, &findings).await?;
            upgrades.extend(survey.upgrade(&findings).map(|(upgrade, _)| upgrade));
        }
        Ok(upgrades)
    }
}
