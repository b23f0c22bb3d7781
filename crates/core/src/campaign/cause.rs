//! What unverified candidates are grouped by.

use crate::candidate::Checked;
use crate::gate::{GateName, Outcome};

/// Why a candidate is not verified, in words that leave out what is one repository's own.
pub fn cause_of(checked: &Checked) -> String {
    let failed = checked.gates.iter().find(|gate| gate.outcome == Outcome::Failed);
    let fixed = failed.map(|gate| match gate.name {
        GateName::Scope => "the change goes beyond what a fix may do",
        GateName::Resolved => "the flaw is still there",
        GateName::NoNewFindings => "the change brings a new finding",
        GateName::Targeted => "the named tests do not prove it",
        GateName::Regression => "the change breaks tests",
        GateName::Lint => "the linter objects",
    });
    fixed.map_or_else(|| in_general(&checked.reason), str::to_owned)
}

fn in_general(reason: &str) -> String {
    let start =
        reason.split(": ").next().unwrap_or_default().split([';', '(']).next().unwrap_or_default();
    let is_particular =
        |word: &str| word.contains(|c: char| c.is_ascii_digit() || "/_.".contains(c));
    let mut words = Vec::from_iter(
        start.split_whitespace().map(|word| if is_particular(word) { "…" } else { word }),
    );
    words.dedup();
    words.join(" ")
}
