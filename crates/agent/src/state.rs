//! Where a repair stands: FastFix's revision, validations, lock and patch breaker, and its state card.

use std::collections::{BTreeMap, BTreeSet};

use nightmend_core::{Account, Reopening};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

const FAILURES_IN_A_ROW: u32 = 3;
const FAILURES_IN_ALL: u32 = 6;

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(crate) enum Check {
    Targeted,
    Regression,
    Lint,
}

impl Check {
    pub const ALL: [Self; 3] = [Self::Targeted, Self::Regression, Self::Lint];
}

#[derive(Debug, Clone, Serialize, Deserialize)]
struct Validation {
    revision: u32,
    epoch: u32,
    passed: bool,
}

/// A draft, and the tests that the model named for it.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Snapshot {
    pub patch: String,
    pub tests: Vec<String>,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub(crate) struct State {
    pub draft: Snapshot,
    pub last_verified: Option<Snapshot>,
    pub changed_files: Vec<String>,
    pub revision: u32,
    pub epoch: u32,
    validations: BTreeMap<Check, Validation>,
    /// A person named tests, or the model did for a described defect, so `targeted` must pass.
    pub needs_targeted: bool,
    pub read: BTreeSet<String>,
    pub breaker: Breaker,
    pub last_edit_error: Option<String>,
    pub reopenings: Vec<Reopening>,
    pub submitted: Option<Account>,
    pub guidance_taken: usize,
    /// Of work, on every worker so far.
    pub seconds: f64,
}

/// Stops a model that keeps writing patches that do not apply.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub(crate) struct Breaker {
    consecutive: u32,
    total: u32,
}

impl Breaker {
    pub fn fail(&mut self) {
        self.consecutive += 1;
        self.total += 1;
    }

    pub fn reset(&mut self) {
        self.consecutive = 0;
    }

    pub fn is_disabled(&self) -> bool {
        self.total >= FAILURES_IN_ALL
    }

    pub fn is_open(&self) -> bool {
        self.consecutive >= FAILURES_IN_A_ROW || self.is_disabled()
    }
}

impl State {
    pub fn revise(&mut self, patch: String, changed_files: Vec<String>) {
        (self.draft.patch, self.changed_files, self.last_edit_error) = (patch, changed_files, None);
        self.revision += 1;
        self.epoch += 1;
        self.breaker.reset();
    }

    pub fn reopen(&mut self, reason: String) {
        self.reopenings.push(Reopening {
            reopen_count: self.reopenings.len() as u32 + 1,
            revision: self.revision,
            reason,
            validation_epoch_before: self.epoch,
            validation_epoch_after: self.epoch + 1,
        });
        self.epoch += 1;
    }

    pub fn validate(&mut self, check: Check, passed: bool) {
        self.validations
            .insert(check, Validation { revision: self.revision, epoch: self.epoch, passed });
    }

    fn has_passed(&self, check: Check) -> bool {
        self.validations
            .get(&check)
            .is_some_and(|validation| validation.epoch == self.epoch && validation.passed)
    }

    /// The checks that must still pass before a submission.
    pub fn missing(&self) -> Vec<Check> {
        let is_needed = |check: &Check| *check != Check::Targeted || self.needs_targeted;
        Check::ALL.into_iter().filter(is_needed).filter(|check| !self.has_passed(*check)).collect()
    }

    /// A verified draft is easily lost to one more tidying edit. One that is only unverifiable
    /// stays open, since a test may yet be added.
    pub fn is_locked(&self) -> bool {
        self.missing().is_empty() && self.last_verified.as_ref() == Some(&self.draft)
    }

    fn phase(&self) -> &'static str {
        match () {
            () if self.submitted.is_some() => "submitted",
            () if self.changed_files.is_empty() => "diagnosing",
            () if self.missing().is_empty() => "ready_to_submit",
            () if self.has_passed(Check::Regression) => "regression_validated",
            () if self.has_passed(Check::Targeted) => "target_validated",
            () => "patched",
        }
    }

    pub fn card(&self, valid_actions: &[&str]) -> String {
        let gate = |check| {
            let validation = self.validations.get(&check);
            let status = match validation {
                None => "missing",
                Some(validation) if validation.epoch == self.epoch => "current",
                Some(_) => "stale",
            };
            let mut gate = json!({"status": status, "revision": validation.map(|v| v.revision), "passed": validation.map(|v| v.passed)});
            if check != Check::Targeted {
                gate["scope_complete"] = validation.is_some().into();
            }
            gate
        };
        let mut card: Value = json!({
            "revision": self.revision,
            "validation_epoch": self.epoch,
            "phase": self.phase(),
            "changed_files": self.changed_files,
            "ready_to_submit": self.missing().is_empty(),
            "ready_lock": self.is_locked(),
            "valid_actions": valid_actions,
            "last_edit_error": self.last_edit_error,
            "reopen_count": self.reopenings.len(),
            "patch_failures": {
                "consecutive": self.breaker.consecutive,
                "total": self.breaker.total,
                "temporarily_blocked": self.breaker.is_open() && !self.breaker.is_disabled(),
                "permanently_disabled": self.breaker.is_disabled(),
            },
            "validation": {"targeted": gate(Check::Targeted), "regression": gate(Check::Regression), "ruff": gate(Check::Lint)},
        });
        card.sort_all_objects();
        card.to_string()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_edit_or_a_reopening_makes_every_validation_stale() {
        let mut state = State { needs_targeted: true, ..State::default() };
        let pass_all = |state: &mut State| {
            Check::ALL.into_iter().for_each(|check| state.validate(check, true));
            state.last_verified = Some(state.draft.clone());
        };
        state.revise("one".into(), vec!["a.py".into()]);
        pass_all(&mut state);
        assert!(state.is_locked() && state.phase() == "ready_to_submit");
        state.reopen("a better way".into());
        assert_eq!(
            (state.missing().len(), state.revision, state.epoch, state.phase()),
            (3, 1, 2, "patched")
        );
        pass_all(&mut state);
        state.revise("two".into(), vec!["a.py".into()]);
        assert!(
            !state.is_locked()
                && state
                    .card(&[])
                    .contains(r#""targeted":{"passed":true,"revision":1,"status":"stale"}"#)
        );
    }

    #[test]
    fn the_breaker_opens_after_three_failures_in_a_row_and_for_good_after_six() {
        let mut breaker = Breaker::default();
        (0..3).for_each(|_| breaker.fail());
        assert!(breaker.is_open());
        breaker.reset();
        assert!(!breaker.is_open());
        (0..3).for_each(|_| breaker.fail());
        breaker.reset();
        assert!(breaker.is_open());
    }
}
