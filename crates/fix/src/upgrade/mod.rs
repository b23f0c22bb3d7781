//! The upgrade fixer: finds the largest set of a lockfile's upgrades that passes the gates.

mod goals;
mod history;
mod resolving;
mod search;
mod survey;
mod suspects;
mod trial;

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use async_trait::async_trait;
use nightmend_core::metrics::process::count_lookup;
use nightmend_core::text::first_few;
use nightmend_core::{Checked, LeftOut, Remediation};
use nightmend_verify::{Depth, Result, Verifier, blocked};

use self::history::LastSearch;
use self::search::{Choice, Start, Stop, Trial, TrialRunner};
use self::trial::{Offers, Trials};
use crate::Outcome;

const DATED: &str = "The newest versions of what came along broke the project, so they are taken as of the fix's date.";
const NOT_YET: &str = "not tried yet: the search is still going on, or was stopped";

/// Takes the best that a long search has so far.
#[async_trait]
pub trait Interim: Sync {
    async fn offer(&self, outcome: Outcome) -> Result<()>;
}

/// Some upgrades of one lockfile.
struct Request<'a> {
    lockfile: &'a str,
    /// Most urgent first.
    remediations: &'a [Remediation],
    /// Only a lockfile's regular search has one. It also keeps to a time, and goes on from the last.
    interim: Option<&'a dyn Interim>,
}

/// `remediations` come most urgent first, and all belong to `lockfile`'s project.
pub async fn fix(
    verifier: &Verifier<'_>,
    lockfile: &str,
    remediations: &[Remediation],
) -> Result<Outcome> {
    Request { lockfile, remediations, interim: None }.fix(verifier).await
}

/// The same for all that is wanted of a lockfile, going on from its last search.
pub async fn fix_all(
    verifier: &Verifier<'_>,
    lockfile: &str,
    remediations: &[Remediation],
    interim: &dyn Interim,
) -> Result<Outcome> {
    Request { lockfile, remediations, interim: Some(interim) }.fix(verifier).await
}

#[async_trait]
impl Offers for Request<'_> {
    async fn offer(&self, best: &Checked, is_dated: bool) -> Result<()> {
        let Some(interim) = self.interim else { return Ok(()) };
        let not_yet = Stop { reason: NOT_YET.to_owned(), ..Stop::default() };
        let open = self
            .remediations
            .iter()
            .filter(|one| !one.findings.iter().all(|own| best.findings.contains(own)));
        let stops = open.filter_map(|one| Some((one.upgrade.as_ref()?.package.as_str(), &not_yet)));
        interim.offer(self.outcome(Some(best.clone()), &stops.collect(), is_dated)).await
    }
}

impl Request<'_> {
    async fn fix(&self, verifier: &Verifier<'_>) -> Result<Outcome> {
        let (tools, project, began) =
            (verifier.tools, verifier.project_of(self.lockfile)?, Instant::now());
        let (limits, work) = (&tools.settings.fix, history::work_of(self.remediations));
        if let Err(reason) = blocked(tools.toolbox.registry(project.project.ecosystem()).await)? {
            let stop = Stop { reason, ..Stop::default() };
            let stops = work.keys().map(|package| (package.as_str(), &stop)).collect();
            return Ok(Outcome { is_provisional: true, ..self.outcome(None, &stops, false) });
        }
        let is_regular = self.interim.is_some();
        let last =
            if is_regular { LastSearch::recall(verifier, &project, &work).await? } else { None };
        if let Some(last) = &last
            && let Some(checked) = last.verify_again(verifier, &project, &work).await?
        {
            count_lookup("search", true);
            return Ok(self.outcome(Some(checked), &last.stops(), last.is_dated));
        }
        count_lookup("search", false);
        // Resolving may run packages' build code, so it has a workspace that no test ever sees.
        let resolver = project.env(&verifier.base.tree).await?;
        let goals = goals::goals(verifier, &resolver, &project, self.remediations).await?;
        let trials = Trials::new(verifier, &project, &resolver, &goals, Some(self));
        let doubtful = history::doubtful(verifier, &project, &goals).await?;
        let mut start = Start {
            doubtful: doubtful.clone(),
            max_runs: limits.max_test_runs,
            deadline: began
                .checked_add(Duration::from_secs(limits.search_seconds))
                .filter(|_| is_regular),
            ..Start::default()
        };
        if let Some(last) = &last {
            last.seed(&goals, &mut start);
            if last.is_dated {
                trials.keep_to_dates().await?;
            }
        }
        // Resolving mostly waits for the registry, so the base is tested meanwhile.
        let is_worth_testing =
            goals.iter().any(|goal| !goal.levels.is_empty() && goal.risky.is_ok());
        let base = async { if is_worth_testing { project.can_verify().await } else { Ok(false) } };
        let (found, _) =
            tokio::try_join!(Box::pin(search::search(&goals, &trials, start)), Box::pin(base))?;
        history::share(verifier, &project, &goals, &found, &doubtful).await?;
        let is_dated = trials.is_dated().await?;
        if is_regular {
            let mut this = LastSearch::of(verifier, &project, &work, &goals, &found, last.as_ref());
            this.iter_mut().for_each(|this| this.is_dated = is_dated);
            LastSearch::remember(this, verifier, &project).await?;
        }
        let stops = found.stopped.iter().map(|(goal, stop)| (goals[*goal].package.as_str(), stop));
        let is_provisional =
            !found.stopped.is_empty() && (found.is_out_of_time || trials.must_wait());
        Ok(Outcome { is_provisional, ..self.outcome(found.checked, &stops.collect(), is_dated) })
    }

    /// `stops` are by package.
    fn outcome(
        &self,
        checked: Option<Checked>,
        stops: &BTreeMap<&str, &Stop>,
        is_dated: bool,
    ) -> Outcome {
        let upgrades =
            self.remediations.iter().filter_map(|one| Some((one, one.upgrade.as_ref()?)));
        let (mut outcome, mut packages) = (Outcome::default(), Vec::new());
        for (remediation, upgrade) in upgrades {
            if checked
                .iter()
                .flat_map(|one| &one.findings)
                .any(|one| remediation.findings.contains(one))
            {
                outcome.remediations.push(remediation.id.clone());
                packages.extend(Some(&upgrade.package).filter(|one| !packages.contains(one)));
            }
            outcome.left_out.extend(stops.get(upgrade.package.as_str()).map(|stop| {
                LeftOut {
                    remediation: remediation.id.clone(),
                    package: upgrade.package.clone(),
                    version: Some(stop.version.clone())
                        .filter(|one| !one.is_empty())
                        .unwrap_or_else(|| upgrade.fixes.join(", ")),
                    reason: stop.reason.clone(),
                    broke: stop.broke,
                }
            }));
        }
        let title = format!("Upgrade {} in {}", first_few(packages, 3), self.lockfile);
        Outcome {
            title,
            checked,
            notes: Vec::from_iter(is_dated.then(|| DATED.to_owned())),
            ..outcome
        }
    }
}

/// One remediation's best upgrade, whatever the gates say of it, or why it cannot be made.
pub async fn regardless(
    verifier: &Verifier<'_>,
    lockfile: &str,
    remediation: &Remediation,
) -> Result<Result<Checked, String>> {
    let (project, alone) = (verifier.project_of(lockfile)?, std::slice::from_ref(remediation));
    let resolver = project.env(&verifier.base.tree).await?;
    let goals = goals::goals(verifier, &resolver, &project, alone).await?;
    let absent = || "the registry has no version that fixes it".to_owned();
    if goals.first().is_none_or(|goal| goal.levels.is_empty()) {
        let shortfall = goals.first().and_then(|goal| goal.shortfall.clone());
        return Ok(Err(shortfall.map_or_else(absent, |(_, obstacle)| obstacle.reason)));
    }
    let (trials, best) =
        (Trials::new(verifier, &project, &resolver, &goals, None), Choice::from([(0, 0)]));
    Ok(match trials.try_out(&best, &best, Depth::Full).await? {
        Trial::Passed(checked) | Trial::Stopped(checked, _) => Ok(checked),
        Trial::Unresolvable(obstacle, _) => Err(obstacle.reason),
        Trial::Resolves => Err(absent()),
    })
}
