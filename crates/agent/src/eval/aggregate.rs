//! What became of each task, and the sum of them.

use std::collections::BTreeMap;

use nightmend_core::{Checked, RepairOutcome, RepairReport, Spend, ToolSet, Verdict};
use serde::{Deserialize, Serialize};

use super::Protocol;

nightmend_core::word_enum! {
    TaskOutcome {
        /// Submitted, and verified by the gates. Only this is a success.
        Verified = "verified",
        /// A revision was verified, but the model never handed it in.
        Unsubmitted = "unsubmitted",
        Unverifiable = "unverifiable",
        NotFixed = "not_fixed",
        ProviderFailure = "provider_failure",
        /// The machine failed, or the attempt was leased and never ended.
        Interrupted = "interrupted",
        NotAttempted = "not_attempted",
    }
}

#[derive(Debug, Serialize, Deserialize)]
pub struct TaskResult {
    pub task: String,
    pub outcome: TaskOutcome,
    pub detail: String,
    pub repair: Option<RepairReport>,
    pub checked: Option<Checked>,
}

impl TaskResult {
    /// `error` is that of a job that failed.
    pub fn new(
        task: &str,
        repair: Option<RepairReport>,
        checked: Option<Checked>,
        error: Option<String>,
    ) -> Self {
        let outcome = match (
            repair.as_ref().map(|repair| repair.outcome),
            checked.as_ref().map(|checked| checked.verdict),
        ) {
            (None, _) => TaskOutcome::Interrupted,
            (Some(RepairOutcome::ProviderFailure), _) => TaskOutcome::ProviderFailure,
            (Some(RepairOutcome::Submitted), Some(Verdict::Verified)) => TaskOutcome::Verified,
            (_, Some(Verdict::Verified)) => TaskOutcome::Unsubmitted,
            (_, Some(Verdict::Unverifiable)) => TaskOutcome::Unverifiable,
            _ => TaskOutcome::NotFixed,
        };
        let detail =
            repair.as_ref().map(|repair| repair.detail.clone()).or(error).unwrap_or_default();
        Self { task: task.to_owned(), outcome, detail, repair, checked }
    }
}

#[derive(Debug, Serialize)]
pub struct TaskSummary {
    pub task: String,
    pub outcome: TaskOutcome,
    /// Why `outcome` is not the one that was published.
    pub erratum: Option<String>,
    pub detail: String,
    pub steps: u32,
    pub spent: Spend,
}

#[derive(Debug, Serialize)]
pub struct Aggregate {
    pub protocol_sha256: String,
    pub model: String,
    pub tools: ToolSet,
    /// A recorded script tests the machinery, and has no rate.
    pub scripted: bool,
    /// Verified tasks over all of them, provider failures included, once each has had its attempt.
    pub rate: Option<f64>,
    pub counts: BTreeMap<TaskOutcome, usize>,
    pub spent: Spend,
    pub tasks: Vec<TaskSummary>,
}

impl Aggregate {
    pub(super) fn new(protocol: &Protocol, protocol_sha256: &str) -> Self {
        Self {
            protocol_sha256: protocol_sha256.to_owned(),
            model: protocol.model.clone(),
            tools: protocol.tools,
            scripted: protocol.model.starts_with("script/"),
            rate: None,
            counts: TaskOutcome::ALL.iter().map(|outcome| (*outcome, 0)).collect(),
            spent: Spend::default(),
            tasks: Vec::new(),
        }
    }

    pub(super) fn add(
        &mut self,
        task: &str,
        result: Option<TaskResult>,
        is_leased: bool,
        erratum: Option<(TaskOutcome, String)>,
    ) {
        let without_result =
            if is_leased { TaskOutcome::Interrupted } else { TaskOutcome::NotAttempted };
        let (corrected, erratum) = erratum.unzip();
        let outcome =
            corrected.or(result.as_ref().map(|result| result.outcome)).unwrap_or(without_result);
        let (steps, spent) = result
            .as_ref()
            .and_then(|result| result.repair.as_ref())
            .map(|repair| (repair.steps, repair.spent))
            .unwrap_or_default();
        self.tasks.push(TaskSummary {
            task: task.to_owned(),
            outcome,
            erratum,
            detail: result.map(|result| result.detail).unwrap_or_default(),
            steps,
            spent,
        });
        self.spent = self.spent + spent;
        *self.counts.entry(outcome).or_default() += 1;
        let has_rate = !self.scripted && self.counts[&TaskOutcome::NotAttempted] == 0;
        self.rate =
            has_rate.then(|| self.counts[&TaskOutcome::Verified] as f64 / self.tasks.len() as f64);
    }

    pub fn headline(&self) -> String {
        let others = self.counts.iter().skip(1).filter(|(_, tasks)| **tasks > 0);
        let others: String = others
            .map(|(outcome, tasks)| format!("; {tasks} {}", outcome.as_str().replace('_', " ")))
            .collect();
        let rate = match self.rate {
            Some(rate) => {
                format!("That is {:.0}%, on one attempt at each, for {}.", rate * 100.0, self.spent)
            }
            None if self.scripted => {
                "A recorded script tests the machinery; this is not a fix rate.".to_owned()
            }
            None => "There is no rate until every task has had its attempt.".to_owned(),
        };
        format!(
            "{} of {} verified and submitted{others}. {rate}",
            self.counts[&TaskOutcome::Verified],
            self.tasks.len()
        )
    }
}
