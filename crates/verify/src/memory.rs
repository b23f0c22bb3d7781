//! Results that earlier jobs left in the journal, and whether they still hold.

use std::collections::BTreeSet;

use nightmend_core::digest::key;
use nightmend_core::metrics::process::count_lookup;
use nightmend_core::time::{self, Millis};
use nightmend_core::{Files, JournalScope};
use nightmend_packages::Blocklist;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::Result;
use crate::baseline::Baseline;
use crate::claims::Proposal;
use crate::gates::regression::Tested;
use crate::gates::scope::is_test_path;
use crate::inputs::{Footprint, Inputs, is_recent};
use crate::patches::masked_gate;
use crate::project::BaseProject;

const LAST_BASELINE: &str = "last baseline";

#[derive(Serialize, Deserialize)]
struct LastBaseline<B> {
    baseline: B,
    footprint: Option<Footprint>,
    package_files: Inputs,
    test_files: String,
}

impl BaseProject<'_> {
    pub async fn recall<T: DeserializeOwned>(&self, what: &str) -> Result<Option<T>> {
        let name = self.memo_name(what).await?;
        let json = self.tools.journal.recall(JournalScope::Repository, &name).await?;
        let dated = json.and_then(|json| serde_json::from_str::<(Millis, T)>(&json).ok());
        Ok(dated.filter(|(made_at, _)| is_recent(*made_at)).map(|(_, value)| value))
    }

    /// Names and messages are compared later, so they cannot be masked. What tells a secret is not kept.
    pub async fn remember(&self, what: &str, value: &(impl Serialize + Sync)) -> Result<()> {
        let json = serde_json::to_string(&(time::now(), value)).unwrap_or_default();
        if self.base.redaction().mask(&json) == json {
            let name = self.memo_name(what).await?;
            self.tools.journal.remember(JournalScope::Repository, &name, &json).await?;
        }
        Ok(())
    }

    fn test_files(&self) -> String {
        let (tree, is_test) = (&self.base.tree, |path: &&String| is_test_path(path));
        key(tree
            .listing()
            .keys()
            .filter(is_test)
            .map(|path| format!("{path} {:?}", tree.stamp(path))))
    }

    pub(crate) async fn remember_baseline(&self, baseline: &Baseline) -> Result<()> {
        let tree = &*self.base.tree;
        // One that is not worth keeping still overtakes the one before it.
        let last = baseline.results.are_worth_keeping().then(|| LastBaseline {
            baseline,
            footprint: self.reads.footprint(tree),
            package_files: Inputs::of(tree, self.package_files()),
            test_files: self.test_files(),
        });
        self.remember(LAST_BASELINE, &last).await
    }

    /// The baseline of an earlier revision with the same packages.
    pub(crate) async fn earlier(&self) -> Result<Option<&Baseline>> {
        let find = async || {
            let (tree, last) = (&*self.base.tree, self.recall(LAST_BASELINE).await?.flatten());
            let Some(LastBaseline::<Baseline> { baseline, footprint, package_files, test_files }) =
                last.filter(|_| self.tools.reuses_results)
            else {
                return Result::<_>::Ok(None);
            };
            let footprint = footprint.filter(|footprint| footprint.holds_in(tree));
            let still_holds = footprint.is_some();
            let lists_the_tests = baseline.results.are_clean() && test_files == self.test_files();
            self.reads.extend(footprint.into_iter().flat_map(|footprint| footprint.opened.paths));
            let is_of_use = package_files.hold_in(tree) && (still_holds || lists_the_tests);
            Ok(is_of_use.then_some(Baseline { is_outdated: !still_holds, ..baseline }))
        };
        Ok(self.earlier.get_or_try_init(find).await?.as_ref())
    }

    /// A package that no file pins may have been found malicious since it was installed.
    async fn has_malware(&self, packages: &BTreeSet<(String, String)>) -> Result<bool> {
        for (name, version) in packages {
            if let Some(version) = self.support().version(version)
                && self
                    .tools
                    .scanner
                    .record(self.project.ecosystem(), name, &version)
                    .await?
                    .is_some()
            {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// What the same change gave, if nothing that its runs or the base's read has changed since.
    pub(crate) async fn recall_result(&self, proposal: &Proposal<'_>) -> Result<Option<Tested>> {
        let Some(name) = result_name(proposal).filter(|_| self.tools.reuses_results) else {
            return Ok(None);
        };
        let kept = self.recall::<(Tested, Footprint)>(&name).await?;
        let mut kept = kept.filter(|(_, footprint)| footprint.holds_in(&*self.base.tree));
        if let Some((tested, _)) = &kept
            && self.has_malware(&tested.installed).await?
        {
            kept = None;
        }
        count_lookup("result", kept.is_some());
        Ok(kept.map(|(mut tested, _)| {
            tested.regression.detail += "; not run again, since nothing that they read has changed";
            tested
        }))
    }

    pub(crate) async fn remember_result(
        &self,
        proposal: &Proposal<'_>,
        tested: &mut Tested,
    ) -> Result<()> {
        let name = result_name(proposal).filter(|_| tested.passes());
        let Some((name, footprint)) = name.zip(self.reads.footprint(&*self.base.tree)) else {
            return Ok(());
        };
        let redaction = self.base.redaction().and(proposal.candidate.redaction());
        for gate in [&mut tested.regression, &mut tested.lint] {
            *gate = masked_gate(gate.clone(), &redaction).trimmed();
        }
        self.remember(&name, &(&*tested, footprint)).await
    }
}

/// `None` where named tests are run, whose results are not kept.
fn result_name(proposal: &Proposal<'_>) -> Option<String> {
    let Proposal { changes, placeholders, may_pass, .. } = proposal;
    let name = serde_json::json!(["result", changes, placeholders, may_pass]);
    proposal.tests.is_empty().then(|| name.to_string())
}
