//! A campaign's instruction to the agent. What it wrote for another repository is tried first.

use nightmend_agent::Task;
use nightmend_core::campaign::{Method, Prepared, Recipe};
use nightmend_core::{
    Checked, GateName, Journal, Maker, Outcome as GateOutcome, RepairRequest, Subject, Verdict,
};
use nightmend_fix::Outcome;
use nightmend_fix::replay::{Flaws, replays};
use nightmend_scan::Redaction;
use nightmend_verify::{Claims, StopAt, is_test_path};

use super::{Made, Work};
use crate::Result;
use crate::supervisor::JobSupervisor;

impl Work<'_> {
    pub(super) async fn by_agent(&self, with_model: bool) -> Result<Made> {
        // A package is upgraded by plain code. The agent only adapts what that breaks.
        let (mut upgrades, mut upgrade) = (self.upgrades().await?, None);
        let breaks = |one: &Outcome| one.checked.as_ref().is_some_and(Checked::broke);
        if let Some(broken) = upgrades.iter().position(breaks) {
            upgrade = upgrades.swap_remove(broken).checked;
        } else if !upgrades.is_empty() {
            return Ok((Maker::Upgrade, self.joined(upgrades).await?).into());
        }
        let work = &self.only_for(upgrade.as_ref());
        let recipes = self.run.context.store.recipes(self.campaign).await?;
        if let Some(outcome) = work.replay(&recipes, upgrade.as_ref()).await? {
            return Ok(Made { method: Method::Replay, ..(Maker::Agent, outcome).into() });
        }
        match with_model {
            true => work.ask_model(upgrade.as_ref()).await,
            false => Ok(Prepared::NeedsModel { recipes: recipes.len() as u32 }.into()),
        }
    }

    fn only_for(&self, upgrade: Option<&Checked>) -> Self {
        let is_wanted = |finding| upgrade.is_none_or(|upgrade| upgrade.findings.contains(finding));
        let claimed = self
            .claimed
            .iter()
            .copied()
            .filter(|finding| is_wanted(&finding.fingerprint))
            .collect();
        let remediations = self
            .remediations
            .iter()
            .filter(|one| one.findings.iter().any(is_wanted))
            .cloned()
            .collect();
        Self { claimed, remediations, ..*self }
    }

    async fn replay(
        &self,
        recipes: &[Recipe],
        upgrade: Option<&Checked>,
    ) -> Result<Option<Outcome>> {
        let start = upgrade.map_or(&self.verifier.base.tree.id, |upgrade| &upgrade.revision);
        let mut flaws = Flaws::new();
        for finding in self.claimed.iter().filter(|finding| finding.package.is_none()) {
            flaws.entry(&finding.path).or_default().push(finding.line);
        }
        for recipe in recipes {
            for edits in replays(recipe, &*self.verifier.base.tree, &flaws) {
                self.run
                    .context
                    .say("implementing_fix", "replaying a fix that the model wrote elsewhere")
                    .await?;
                let mut claims: Claims = self.claims();
                if self.claimed.is_empty() || edits.keys().any(|path| is_test_path(path)) {
                    claims.tests.clone_from(&recipe.tests);
                }
                let tree = self.run.mirror.edit(start, &edits)?;
                let checked =
                    self.verifier.verify(&tree, &self.claimed, &claims, StopAt::AnyFailure).await?;
                // Where the tests can prove nothing, the model could do no better.
                let is_untestable = checked.gates.iter().any(|gate| {
                    gate.name == GateName::Regression && gate.outcome == GateOutcome::Unverifiable
                });
                if checked.verdict == Verdict::Verified
                    || (checked.verdict == Verdict::Unverifiable && is_untestable)
                {
                    let note = format!(
                        "A language model, {}, wrote this edit for another repository, and it was replayed here.",
                        recipe.model
                    );
                    return Ok(Some(Outcome {
                        checked: Some(checked),
                        notes: vec![note],
                        ..self.outcome()
                    }));
                }
            }
        }
        Ok(None)
    }

    async fn ask_model(&self, upgrade: Option<&Checked>) -> Result<Made> {
        let (context, settings, plan) =
            (self.run.context, &self.run.engine.settings, &self.campaign.plan);
        let issue = [&plan.remedy.instruction, &self.outcome().title]
            .into_iter()
            .find(|text| !text.is_empty())
            .cloned();
        let subject = Subject::Defect {
            issue: issue.unwrap_or_default(),
            tests: plan.remedy.tests.clone(),
            diagnose: false,
        };
        let task = Task {
            request: &RepairRequest::new(subject),
            verifier: self.verifier,
            tool_set: settings.agent.tools,
            review: context.store.policy(&context.job.project).await?.review_edits,
            remediation: self.remediations.first(),
            claimed: self.claimed.clone(),
            upgrade,
        };
        let supervisor = JobSupervisor::new(context, &settings.agent).for_campaign(plan);
        let repaired = self.run.ask_agent(&supervisor, &task).await?;
        let mut report = repaired.report;
        report.spent = context.store.spent_by(&context.job.id).await?;
        let Some(checked) = repaired.checked else {
            let cause =
                format!("the model made no fix: {}", report.outcome.as_str().replace('_', " "));
            return Ok(Made {
                repair: Some(report.clone()),
                ..Prepared::failed(&cause, report).into()
            });
        };
        // A stand-in for a secret means nothing anywhere else.
        let recipe = (checked.verdict == Verdict::Verified && !Redaction::may_be_in(&checked.diff))
            .then(|| Recipe {
                model: report.model.clone(),
                diff: checked.diff.clone(),
                flaws: self
                    .claimed
                    .iter()
                    .map(|finding| (finding.path.clone(), finding.line))
                    .collect(),
                upgraded: upgrade
                    .iter()
                    .flat_map(|upgrade| &upgrade.files)
                    .map(|file| file.path.clone())
                    .collect(),
                tests: checked.named_tests.clone(),
            });
        let change = Ok((Maker::Agent, Outcome { checked: Some(checked), ..self.outcome() }));
        Ok(Made { change, method: Method::Model, repair: Some(report), recipe })
    }
}
