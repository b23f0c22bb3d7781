//! `targeted`: the named tests fail on the base and pass now.

use nightmend_core::text::{count, first_few};
use nightmend_core::{Gate, GateName};
use nightmend_testenv::{Tally, TestRun};

use crate::claims::Claims;
use crate::comparison::{is_named, summary};

/// One project's runs before and after the patch, the former with the patch's new tests.
pub(crate) struct NamedRuns {
    /// `None` if the new tests stop the base from building.
    pub before: Option<TestRun>,
    pub after: TestRun,
    pub log: String,
    pub has_new_tests: bool,
}

fn tally(run: &TestRun, name: &str) -> Tally {
    let mut named = run.clone();
    named.tests.retain(|test, _| is_named(test, name));
    named.total()
}

pub(super) fn gate(claims: &Claims, projects: &[&NamedRuns]) -> Gate {
    let (gate, names) = (GateName::Targeted, &claims.tests);
    let Some(first) = projects.first().filter(|_| !names.is_empty()) else {
        return if names.is_empty() {
            gate.skipped("no test is named")
        } else {
            gate.unverifiable("the named tests could not be run")
        };
    };
    let objection = |name: &String| {
        let Some(runs) = projects.iter().find(|runs| tally(&runs.after, name) != Tally::default())
        else {
            return Some(format!("no test is called {name}"));
        };
        let after = tally(&runs.after, name);
        let failed_before = runs.before.as_ref().is_none_or(|before| match tally(before, name) {
            Tally { failed: 0, passed: 0, skipped: 0, .. } => {
                before.broken.len() > runs.after.broken.len() || before.executed() == 0
            }
            tally => tally.failed > 0,
        });
        match (after.failed == 0 && after.passed > 0, failed_before) {
            (false, _) => Some(format!("{name} does not pass")),
            (true, false) => {
                Some(format!("{name} does not fail on the base, so it proves nothing"))
            }
            (true, true) => None,
        }
    };
    let objections: Vec<String> = names.iter().filter_map(objection).collect();
    // A new test that imports a new name fails on any base, whatever it asserts.
    let never_ran = |name: &&String| {
        let on_base = |runs: &&NamedRuns| {
            !runs.has_new_tests
                || runs.before.as_ref().is_some_and(|before| tally(before, name).failed > 0)
        };
        claims.described && !projects.iter().any(on_base)
    };
    let gate = match (objections.is_empty(), names.iter().find(never_ran)) {
        (true, Some(name)) => gate.unverifiable(format!(
            "{name} does not load on the base, so it does not show the defect; use only what the base has"
        )),
        (true, None) => gate.passed(format!(
            "{} failing on the base, passing now",
            count(names.len(), "named test")
        )),
        (false, _) => gate.failed(first_few(objections, 3)),
    };
    let mut named = first.after.clone();
    named.tests.retain(|test, _| names.iter().any(|name| is_named(test, name)));
    Gate {
        run: Some(summary(&named)),
        log: projects.iter().map(|runs| runs.log.as_str()).collect(),
        ..gate
    }
}

#[cfg(test)]
mod tests {
    use nightmend_core::Outcome::{Failed, Passed, Unverifiable};

    use super::*;
    use crate::comparison::tests::run;

    #[test]
    fn a_named_test_must_fail_before_and_pass_after() {
        for (before, after, described, outcome, why) in [
            ("+a -f::t", "+a +f::t", true, Passed, "failing on the base, passing now"),
            ("+a +f::t", "+a +f::t", true, Failed, "does not fail on the base"),
            ("+a -f::t", "+a -f::t", true, Failed, "does not pass"),
            ("+a -f::t", "+a ~f::t", true, Failed, "does not pass"),
            ("+a", "+a", true, Failed, "no test is called t"),
            ("+a !f", "+a +f::t", false, Passed, "passing now"),
            ("+a !f", "+a +f::t", true, Unverifiable, "does not load on the base"),
        ] {
            let claims = Claims { tests: vec!["t".to_owned()], described, ..Claims::default() };
            let (before, after) = (Some(run(before)), run(after));
            let runs = NamedRuns { before, after, log: String::new(), has_new_tests: true };
            let gate = gate(&claims, &[&runs]);
            assert!(gate.outcome == outcome && gate.detail.contains(why), "{why}: {}", gate.detail);
        }
    }
}
