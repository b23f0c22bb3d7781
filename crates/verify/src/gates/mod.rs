//! The six gates. `scope`, `resolved` and `no_new_findings` read the trees; the rest need a sandbox.

mod baseline;
mod comparison;
mod entry;
pub(crate) mod evasion;
pub(crate) mod exercise;
pub(crate) mod findings;
mod installed;
mod lint;
pub(crate) mod malicious;
mod new_tests;
pub(crate) mod scope;
mod targeted;
mod tester;
pub(crate) mod variables;

use nightmend_core::gate::{Gate, GateName, Outcome};

use crate::Claims;

pub(crate) use tester::{Proposal, Tested, Tester};

/// `targeted`, `regression` and `lint` over every project that the patch touches.
pub(crate) fn combine(claims: &Claims, results: Vec<Tested>) -> [Gate; 3] {
    let targeted = targeted::gate(
        claims,
        &results.iter().filter_map(|result| result.named.as_ref()).collect::<Vec<_>>(),
    );
    let (regressions, lints) =
        results.into_iter().map(|result| (result.regression, result.lint)).unzip();
    [
        targeted,
        worst(regressions).unwrap_or_else(|| {
            GateName::Regression.unverifiable("no project with tests holds the changed files")
        }),
        worst(lints).unwrap_or_else(|| GateName::Lint.skipped(lint::NONE)),
    ]
}

fn worst(gates: Vec<Gate>) -> Option<Gate> {
    let order = [Outcome::Failed, Outcome::Unverifiable, Outcome::Passed, Outcome::Skipped];
    let outcome =
        order.into_iter().find(|outcome| gates.iter().any(|gate| gate.outcome == *outcome))?;
    gates.into_iter().filter(|gate| gate.outcome == outcome).reduce(|mut all, next| {
        all.detail = format!("{}; {}", all.detail, next.detail);
        all.log += &next.log;
        if let (Some(sum), Some(run)) = (&mut all.run, next.run) {
            sum.duration_seconds += run.duration_seconds;
            sum.passed_count += run.passed_count;
            sum.failed_count += run.failed_count;
            sum.skipped_count += run.skipped_count;
        }
        all
    })
}
