//! A campaign's remedies that need no model.

use std::collections::{BTreeMap, BTreeSet};

use nightmend_core::campaign::Prepared;
use nightmend_core::text::first_few;
use nightmend_core::{Fixer, Journal, Maker, Remediation, TreeId, Verdict};
use nightmend_ecosystems::READERS;
use nightmend_fix::{Outcome, codemod, script, upgrade};
use nightmend_verify::{Claims, Verifier, apply_patch, rewrite};

use super::{Made, Work};
use crate::Result;

impl Work<'_> {
    /// Each project's upgrades and the codemods, as one change.
    pub(super) async fn by_plain_code(&self) -> Result<Made> {
        let mut outcomes = self.upgrades().await?;
        let maker = if outcomes.is_empty() { Maker::Codemod } else { Maker::Upgrade };
        let mendable = Vec::from_iter(
            self.remediations.iter().filter(|one| one.fixer == Fixer::Codemod).cloned(),
        );
        if !mendable.is_empty() {
            outcomes.push(codemod::fix(self.verifier, &mendable).await?.into_one());
        }
        if outcomes.is_empty() {
            let titles = first_few(self.remediations.iter().map(|one| &one.title), 2);
            return Ok(Prepared::failed("there is no upgrade or codemod for it", titles).into());
        }
        Ok((maker, self.joined(outcomes).await?).into())
    }

    pub(super) async fn upgrades(&self) -> Result<Vec<Outcome>> {
        let mut by_project = BTreeMap::<Vec<String>, Vec<Remediation>>::new();
        for (one, remedy) in
            self.remediations.iter().filter_map(|one| Some((one, one.upgrade.as_ref()?)))
        {
            if one.fixer == Fixer::Upgrade {
                by_project
                    .entry(READERS.project_of(&*self.verifier.base.tree, &remedy.path).lockfiles)
                    .or_default()
                    .push(one.clone());
            }
        }
        let mut outcomes = Vec::new();
        for remediations in by_project.values() {
            let lockfile = remediations[0].upgrade.as_ref().map_or("", |remedy| &remedy.path);
            outcomes.push(upgrade::fix(self.verifier, lockfile, remediations).await?);
        }
        Ok(outcomes)
    }

    /// Those that passed, checked again together. If none did, one that shows why.
    pub(super) async fn joined(&self, mut outcomes: Vec<Outcome>) -> Result<Outcome> {
        let mut left_out = Vec::from_iter(outcomes.iter().flat_map(|one| one.left_out.clone()));
        // Code that no test runs does not ride on another change's verdict.
        if outcomes.iter().flat_map(|one| &one.checked).any(|one| one.verdict == Verdict::Verified)
        {
            let unreached = outcomes.extract_if(.., |one| {
                one.checked.as_ref().is_some_and(|one| one.is_unreached() && one.moves.is_empty())
            });
            left_out.extend(unreached.flat_map(|one| one.as_left_out()));
        }
        let passed =
            |one: &Outcome| one.checked.as_ref().map(|checked| checked.verdict != Verdict::Failed);
        outcomes.sort_by_key(|one| std::cmp::Reverse(passed(one)));
        let mut rest = outcomes.into_iter();
        let mut whole = Outcome { left_out, ..rest.next().unwrap_or_default() };
        let rest = Vec::from_iter(rest.filter(|one| passed(one) == Some(true)));
        let Some(first) = whole.checked.as_ref().filter(|_| !rest.is_empty()) else {
            return Ok(whole);
        };
        let (mut tree, mut findings) = (first.revision.clone(), first.findings.clone());
        whole.title += &format!(", and {} more", rest.len());
        for (checked, notes, remediations) in
            rest.into_iter().filter_map(|one| Some((one.checked?, one.notes, one.remediations)))
        {
            tree = apply_patch(&self.run.mirror, &tree, checked.diff.as_bytes())?;
            findings.extend(checked.findings);
            whole.notes.extend(notes);
            whole.remediations.extend(remediations);
        }
        let patch = self.run.mirror.diff(&self.verifier.base.tree.id, &tree)?.text;
        let checked = self
            .verifier
            .verify_patch(patch.as_bytes(), &Claims { findings, ..Claims::default() })
            .await?;
        Ok(Outcome { checked: Some(checked), ..whole })
    }

    pub(super) async fn by_rule(&self) -> Result<Made> {
        self.run.context.say("implementing_fix", "applying the campaign's rule").await?;
        let Verifier { tools, base, .. } = self.verifier;
        match rewrite::rewrite(*tools, base, &self.campaign.plan.remedy.rule).await? {
            Ok(edits) => {
                let tree = tools.mirror.edit(&base.tree.id, &edits)?;
                self.judged(Maker::Codemod, "the rule", &tree).await
            }
            Err(cause) => Ok(Prepared::failed("the rule could not be applied", cause).into()),
        }
    }

    pub(super) async fn by_script(&self) -> Result<Made> {
        self.run.context.say("implementing_fix", "running the campaign's script").await?;
        let paths = Vec::from_iter(BTreeSet::from_iter(
            self.claimed.iter().map(|finding| finding.path.as_str()),
        ));
        match script::run(self.verifier, &self.campaign.plan.remedy.script, &paths).await? {
            Ok(tree) => self.judged(Maker::Script, "the script", &tree).await,
            Err(cause) => Ok(Prepared::failed("the script failed", cause).into()),
        }
    }

    async fn judged(&self, maker: Maker, remedy: &str, tree: &TreeId) -> Result<Made> {
        let why = format!("{remedy} changes nothing");
        Ok(match (*tree == self.verifier.base.tree.id, self.claimed.first()) {
            (true, None) => Prepared::Unaffected { why }.into(),
            (true, Some(finding)) => {
                Prepared::failed(&why, format!("{} stays", finding.label())).into()
            }
            (false, _) => (maker, self.checked(tree).await?).into(),
        })
    }
}
