//! One trial: make a set of upgrades, and run the gates on the result.

use std::collections::BTreeMap;

use async_trait::async_trait;
use nightmend_core::candidate::Checked;
use nightmend_core::digest::key;
use nightmend_core::finding::Finding;
use nightmend_core::gate::Verdict;
use nightmend_core::stage::Shelf;
use nightmend_core::text::{first_few, one_line};
use nightmend_ecosystems::{Site, Upgrade};

use super::goals::{Goal, Survey};
use super::search::{Choice, Trial, Trier};
use crate::gates::findings::introduced;
use crate::verifier::{Claims, Verifier};
use crate::{Result, Revision, Tools, blocked};

/// How often newly pulled-in vulnerable packages are themselves upgraded before giving up.
const MOST_FOLLOW_UPS: usize = 2;

pub(super) struct Trials<'a, 'b> {
    pub tools: Tools<'a>,
    pub base: &'a Revision,
    pub resolver: &'a Site<'a>,
    pub verifier: &'a Verifier<'b>,
    pub goals: &'a [Goal],
}

#[async_trait]
impl Trier for Trials<'_, '_> {
    /// Each result is checkpointed, so a job that was killed repeats none.
    async fn try_out(&self, choice: &Choice, news: &Choice) -> Result<Trial> {
        let label = |(goal, level): (&usize, &usize)| {
            format!("{} {}", self.goals[*goal].package, self.goals[*goal].levels[*level].target)
        };
        let claims = choice
            .iter()
            .flat_map(|(goal, level)| &self.goals[*goal].levels[*level].clears)
            .map(ToString::to_string);
        let name =
            key(choice.iter().map(label).chain(claims).chain([self.base.tree.id.to_string()]));
        let journal = self.tools.journal;
        if let Some(trial) = journal
            .recall(Shelf::Checkpoint, &name)
            .await?
            .and_then(|json| serde_json::from_str(&json).ok())
        {
            return Ok(trial);
        }
        let can_verify = self.verifier.can_verify().await?;
        journal
            .say("implementing_fix", &format!("trying {}", first_few(news.iter().map(label), 4)))
            .await?;
        let trial = match self.run(choice).await? {
            Ok(checked)
                if checked.verdict == Verdict::Verified
                    || (checked.verdict == Verdict::Unverifiable && !can_verify) =>
            {
                Trial::Passed(checked)
            }
            Ok(checked) => Trial::Stopped(checked),
            Err(cause) => Trial::Unresolvable(cause),
        };
        journal
            .remember(Shelf::Checkpoint, &name, &serde_json::to_string(&trial).unwrap_or_default())
            .await?;
        let outcome = match &trial {
            Trial::Passed(checked) => format!("  {}", checked.verdict),
            stopped => format!("  stopped: {}", one_line(&stopped.reason(), 110)),
        };
        journal.say("verifying_fix", &outcome).await?;
        Ok(trial)
    }
}

impl Trials<'_, '_> {
    async fn run(&self, choice: &Choice) -> Result<Result<Checked, String>> {
        let levels = || choice.iter().map(|(goal, level)| &self.goals[*goal].levels[*level]);
        let mut upgrades: Vec<Upgrade> = levels().map(|level| level.upgrade.clone()).collect();
        let mut candidate = match self.revision(&upgrades).await? {
            Ok(candidate) => candidate,
            Err(cause) => return Ok(Err(cause)),
        };
        for _ in 0..MOST_FOLLOW_UPS {
            let follow_ups = self.follow_ups(&candidate).await?;
            if follow_ups.is_empty() {
                break;
            }
            upgrades.extend(follow_ups);
            let Ok(better) = self.revision(&upgrades).await? else { break };
            candidate = better;
        }
        // It must clear what it set out to, and gets the credit for whatever else it cleared.
        let cleared = candidate.cleared(self.base);
        let aimed_at =
            |finding: &Finding| levels().any(|level| level.clears.contains(&finding.fingerprint));
        let claimed: Vec<&Finding> = self
            .base
            .scan
            .findings
            .iter()
            .filter(|finding| aimed_at(finding) || cleared.contains(finding))
            .collect();
        Ok(Ok(self.verifier.check(&candidate, &claimed, &Claims::default()).await?))
    }

    async fn revision(&self, upgrades: &[Upgrade]) -> Result<Result<Revision, String>> {
        let outcome = blocked(self.resolver.project.manager.upgrade(self.resolver, upgrades).await);
        tracing::debug!(log = self.resolver.take_log(), "resolved");
        match outcome? {
            Ok(edits) => Ok(Ok(self
                .tools
                .revision(&self.tools.mirror.edit(&self.base.tree.id, &edits)?)
                .await?)),
            Err(cause) => Ok(Err(cause)),
        }
    }

    /// Upgrades for the vulnerable versions that lifting parents and siblings has brought in.
    async fn follow_ups(&self, candidate: &Revision) -> Result<Vec<Upgrade>> {
        let mut by_package: BTreeMap<&str, Vec<&Finding>> = BTreeMap::new();
        for finding in introduced(self.base, candidate) {
            by_package.entry(finding.package_name().unwrap_or_default()).or_default().push(finding);
        }
        let mut upgrades = Vec::new();
        for (package, findings) in by_package {
            let survey = Survey::of(self.tools, self.resolver, self.base, package).await?;
            upgrades.extend(survey.upgrade(&findings).map(|(upgrade, _)| upgrade));
        }
        Ok(upgrades)
    }
}
