//! Makes a set of upgrades, within the project's limits.

use std::collections::{BTreeMap, HashMap};
use std::sync::{Arc, Mutex, PoisonError};

use nightmend_core::time::{DAY, Millis};
use nightmend_core::{Finding, Move};
use nightmend_packages::{CutOff, Obstacle, Upgrade};
use nightmend_testenv::TestEnv;
use nightmend_verify::copies::Renewal;
use nightmend_verify::{BaseProject, Result, Revision, Tools, Verifier, blocked, introduced};

use super::goals::{Goal, adopt_toolchain};
use super::search::Choice;
use super::survey::Survey;

/// How often newly pulled-in vulnerable packages are themselves upgraded before giving up.
const MAX_FOLLOW_UPS: usize = 2;
/// Each holds a whole scan.
const MAX_KNOWN: usize = 8;

#[derive(Clone)]
pub(super) struct Made {
    /// With an obstacle, as far as it got.
    pub candidate: Option<Arc<Revision>>,
    pub obstacle: Option<Obstacle>,
}

pub(super) struct Resolving<'a> {
    tools: Tools<'a>,
    base: &'a Revision,
    resolver: &'a TestEnv<'a>,
    verifier: &'a Verifier<'a>,
    project: &'a BaseProject<'a>,
    goals: &'a [Goal],
    /// A set is made once, though it is looked at first and tested later.
    known: Mutex<HashMap<(Choice, bool), Made>>,
}

impl<'a> Resolving<'a> {
    pub fn new(
        verifier: &'a Verifier<'a>,
        project: &'a BaseProject<'a>,
        resolver: &'a TestEnv<'a>,
        goals: &'a [Goal],
    ) -> Self {
        let (tools, base) = (verifier.tools, &*verifier.base);
        Self { tools, base, resolver, verifier, project, goals, known: Mutex::default() }
    }

    /// If `is_dated`, with nothing later than the fix.
    pub async fn make(&self, choice: &Choice, is_dated: bool) -> Result<Made> {
        let (known, name) = (
            || self.known.lock().unwrap_or_else(PoisonError::into_inner),
            (choice.clone(), is_dated),
        );
        if let Some(made) = known().get(&name) {
            return Ok(made.clone());
        }
        adopt_toolchain(self.resolver, self.project).await?;
        let made = Box::pin(self.candidate(choice, is_dated)).await?;
        if known().len() >= MAX_KNOWN {
            known().clear();
        }
        known().insert(name, made.clone());
        Ok(made)
    }

    async fn candidate(&self, choice: &Choice, is_dated: bool) -> Result<Made> {
        let failed = |cause: String| Made { candidate: None, obstacle: Some(cause.into()) };
        let mut candidate = match self.resolve(choice, &CutOff::default()).await? {
            Ok(candidate) => candidate,
            Err(cause) => return Ok(failed(cause)),
        };
        let (env, moves) = (self.resolver, self.project.moves(&candidate));
        let fix_date = if is_dated { self.date_of_fix(&moves).await? } else { None };
        if let Ok(Some(cut_off)) = blocked(env.cut_off(&moves, fix_date).await)? {
            if let Ok(earlier) = self.resolve(choice, &cut_off).await? {
                candidate = earlier;
            }
            if let Ok(obstacle @ Some(_)) =
                blocked(env.obstacle_among(&self.project.moves(&candidate)).await)?
            {
                return Ok(Made { candidate: Some(Arc::new(candidate)), obstacle });
            }
        }
        let whole = |candidate| Made { candidate: Some(Arc::new(candidate)), obstacle: None };
        Ok(self.with_copies(candidate).await?.map_or_else(failed, whole))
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
