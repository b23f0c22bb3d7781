//! Gates, and the verdict that follows from them alone.

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::text::{head_and_tail, one_line, printable};

word_enum! {
    GateName {
        Scope = "scope",
        Resolved = "resolved",
        NoNewFindings = "no_new_findings",
        Targeted = "targeted",
        Regression = "regression",
        Lint = "lint",
    }
}

word_enum! {
    Outcome {
        Passed = "passed",
        Failed = "failed",
        Skipped = "skipped",
        Unverifiable = "unverifiable",
    }
}

word_enum! {
    /// Ordered from worst to best.
    Verdict { Failed = "failed", Unverifiable = "unverifiable", Verified = "verified" }
}

/// How the command behind a gate went.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct RunSummary {
    pub returncode: Option<i32>,
    pub timed_out: bool,
    pub duration_seconds: f64,
    pub passed_count: usize,
    pub failed_count: usize,
    pub skipped_count: usize,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Gate {
    pub name: GateName,
    pub outcome: Outcome,
    pub detail: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub run: Option<RunSummary>,
    /// Kept in the approval package only.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub log: String,
}

impl Gate {
    /// With its text, which came from a repository, made printable and of a bounded size.
    pub fn trimmed(self) -> Self {
        Self {
            detail: one_line(&self.detail, 700),
            log: printable(&head_and_tail(&self.log, 30_000)),
            ..self
        }
    }
}

impl GateName {
    pub fn with(self, outcome: Outcome, detail: impl Into<String>) -> Gate {
        Gate { name: self, outcome, detail: detail.into(), run: None, log: String::new() }
    }

    pub fn passed(self, detail: impl Into<String>) -> Gate {
        self.with(Outcome::Passed, detail)
    }

    pub fn failed(self, detail: impl Into<String>) -> Gate {
        self.with(Outcome::Failed, detail)
    }

    pub fn skipped(self, detail: impl Into<String>) -> Gate {
        self.with(Outcome::Skipped, detail)
    }

    pub fn unverifiable(self, detail: impl Into<String>) -> Gate {
        self.with(Outcome::Unverifiable, detail)
    }
}

/// The verdict, and the words that justify it.
pub fn judge(gates: &[Gate]) -> (Verdict, String) {
    if let Some(gate) = gates.iter().find(|gate| gate.outcome == Outcome::Failed) {
        return (Verdict::Failed, format!("{}: {}", gate.name, gate.detail));
    }
    let find = |name| gates.iter().find(|gate| gate.name == name);
    let passed = |name| find(name).is_some_and(|gate| gate.outcome == Outcome::Passed);
    let detail =
        |name| find(name).map_or_else(|| format!("{name} did not run"), |g| g.detail.clone());
    let proof = if passed(GateName::Targeted) { GateName::Targeted } else { GateName::Resolved };
    let needed = [GateName::Scope, GateName::NoNewFindings, GateName::Regression, proof];
    match needed.into_iter().find(|name| !passed(*name)) {
        Some(missing) => (Verdict::Unverifiable, detail(missing)),
        None => (Verdict::Verified, format!("{}; {}", detail(proof), detail(GateName::Regression))),
    }
}

#[cfg(test)]
mod tests {
    use super::GateName::*;
    use super::*;

    fn verdict(others: &[(GateName, Outcome)]) -> Verdict {
        let outcome = |name| others.iter().find(|o| o.0 == name).map_or(Outcome::Passed, |o| o.1);
        judge(&GateName::ALL.iter().map(|&name| name.with(outcome(name), "")).collect::<Vec<_>>()).0
    }

    #[test]
    fn any_failed_gate_fails_the_candidate() {
        for &name in GateName::ALL {
            assert_eq!(verdict(&[(name, Outcome::Failed)]), Verdict::Failed);
        }
    }

    #[test]
    fn verified_needs_tests_and_one_proof_of_the_fix() {
        let skipped = Outcome::Skipped;
        assert_eq!(verdict(&[(Targeted, skipped), (Lint, skipped)]), Verdict::Verified);
        assert_eq!(verdict(&[(Resolved, skipped)]), Verdict::Verified);
        assert_eq!(verdict(&[(Resolved, skipped), (Targeted, skipped)]), Verdict::Unverifiable);
        for name in [Scope, NoNewFindings, Regression] {
            assert_eq!(verdict(&[(name, Outcome::Unverifiable)]), Verdict::Unverifiable);
        }
        assert_eq!(judge(&[]).0, Verdict::Unverifiable);
    }
}
