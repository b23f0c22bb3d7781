//! The tools that run the gates and hand the work in.

use nightmend_core::Account;
use nightmend_core::text::one_line;
use schemars::JsonSchema;
use serde::Deserialize;

use super::Acts;
use super::arguments::invalid;
use crate::actions::Action;
use crate::answer::Refusal;
use crate::state::Check;

/// They only select among the results of a whole run, and never reach a command line.
pub(super) fn names(field: &str, tests: Vec<String>) -> Result<Vec<String>, Refusal> {
    if tests.len() > 20 || tests.iter().any(|test| test.trim().is_empty()) {
        return Err(invalid(format!("`{field}` must be at most 20 names, none of them blank")));
    }
    Ok(tests.iter().map(|test| one_line(test, 400)).collect())
}

/// Run every gate on your changes: their scope, the scanners, all the tests and the linter.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct RunGates {
    /// Tests that fail without your change and pass with it, such as `tests/test_a.py::test_b`.
    tests: Option<Vec<String>>,
}

impl Acts for RunGates {
    fn action(self) -> Result<Action, Refusal> {
        Ok(Action::Validate(None, self.tests.map(|tests| names("tests", tests)).transpose()?))
    }
}

#[derive(Deserialize, JsonSchema, PartialEq, Eq)]
#[serde(rename_all = "snake_case")]
enum Scope {
    Targeted,
    Regression,
}

/// Run the project's tests. `targeted` passes if the targets fail without your change and pass with
/// it. `regression` passes if no other test is lost.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct RunPytest {
    scope: Scope,
    /// For `targeted`: names such as `tests/test_a.py::test_b`.
    #[serde(default)]
    targets: Vec<String>,
    /// Not used: the sandbox's own limit applies.
    #[serde(rename = "timeout_seconds")]
    #[schemars(range(min = 5, max = 180))]
    _timeout_seconds: Option<usize>,
}

impl Acts for RunPytest {
    fn action(self) -> Result<Action, Refusal> {
        match self.scope {
            Scope::Regression => Ok(Action::Validate(Some(Check::Regression), None)),
            Scope::Targeted if self.targets.is_empty() => {
                Err(invalid("`targets` must name a test when `scope` is targeted"))
            }
            Scope::Targeted => {
                Ok(Action::Validate(Some(Check::Targeted), Some(names("targets", self.targets)?)))
            }
        }
    }
}

/// Run the project's linter on all of it. It passes if there is no new complaint.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct RunRuff {
    /// Not used: the whole project is checked.
    #[serde(default, rename = "paths")]
    _paths: Vec<String>,
    /// Not used: the sandbox's own limit applies.
    #[serde(rename = "timeout_seconds")]
    #[schemars(range(min = 5, max = 120))]
    _timeout_seconds: Option<usize>,
}

impl Acts for RunRuff {
    fn action(self) -> Result<Action, Refusal> {
        Ok(Action::Validate(Some(Check::Lint), None))
    }
}

/// Hand in the repair, once the state card says `ready_to_submit`. This ends your work.
#[derive(Deserialize, JsonSchema)]
pub(super) struct Submit {
    /// One line that says what the change does.
    #[schemars(length(min = 1, max = 1000))]
    summary: String,
    #[schemars(length(min = 1))]
    root_cause: String,
    /// Exactly the state card's.
    #[schemars(length(min = 1, max = 10))]
    changed_files: Vec<String>,
    #[serde(rename = "tests_run")]
    #[schemars(length(min = 1, max = 20))]
    _tests_run: Vec<String>,
    /// What a reviewer should look at.
    #[serde(default)]
    #[schemars(length(max = 10))]
    risk_notes: Vec<String>,
    #[schemars(range(min = 0, max = 1))]
    confidence: f64,
}

impl Acts for Submit {
    fn action(self) -> Result<Action, Refusal> {
        let account = Account {
            summary: one_line(&self.summary, 1_000),
            root_cause: one_line(&self.root_cause, 2_000),
            risk_notes: self.risk_notes.iter().map(|note| one_line(note, 300)).collect(),
            confidence: Some(self.confidence),
        };
        Ok(Action::Submit { account, changed_files: self.changed_files })
    }
}

/// Unlock a verified repair in order to change it. Its validations go stale.
#[derive(Deserialize, JsonSchema)]
pub(super) struct Reopen {
    #[schemars(length(max = 500))]
    reason: String,
}

impl Acts for Reopen {
    fn action(self) -> Result<Action, Refusal> {
        if self.reason.trim().is_empty() {
            Err(invalid("`reason` must not be blank"))
        } else {
            Ok(Action::Reopen(self.reason))
        }
    }
}
