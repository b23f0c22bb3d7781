//! Compares two runs of a test suite.

use std::collections::BTreeMap;

use nightmend_core::RunSummary;
use nightmend_core::text::{count, first_few};
use nightmend_sandbox::{Cap, Exit};
use nightmend_testenv::{Tally, TestRun};

/// Stands for the test command itself, when it fails with no test to blame.
const COMMAND: &str = "the test command";

/// What passed before and does not now, each with what became of it.
pub(crate) type Losses = BTreeMap<String, Loss>;

#[derive(Clone)]
pub(crate) enum Loss {
    Fails(String),
    Skipped,
    DoesNotLoad(String),
    Missing,
}

pub(crate) fn losses(base: &TestRun, now: &TestRun) -> Losses {
    let (old_families, new_families) = (families(base), families(now));
    let mut lost = Losses::new();
    for (name, old) in base.tests.iter().filter(|(_, old)| old.passed > 0) {
        let file = name.split("::").next().unwrap_or_default();
        let (family, broken) =
            (family(name), now.broken.iter().find(|(broken, _)| is_same_file(broken, file)));
        match (now.tests.get(name), broken) {
            (Some(new), _) if new.passed >= old.passed => {}
            (Some(new), _) if new.failed > 0 => {
                lost.insert(name.clone(), Loss::Fails(new.message.clone()));
            }
            (Some(new), _) if new.skipped > old.skipped => {
                lost.insert(name.clone(), Loss::Skipped);
            }
            (_, Some((file, cause))) => {
                lost.insert(file.clone(), Loss::DoesNotLoad(cause.clone()));
            }
            // Parameter ids that change from run to run are compared by count.
            (None, None)
                if new_families
                    .get(&family)
                    .is_some_and(|new| new.passed >= old_families[&family].passed) => {}
            _ => _ = lost.insert(name.clone(), Loss::Missing),
        }
    }
    for (name, new) in
        now.tests.iter().filter(|(name, new)| new.failed > 0 && !base.tests.contains_key(*name))
    {
        let excused = old_families.get(&family(name)).is_some_and(|old| old.failed > 0)
            || base
                .broken
                .keys()
                .any(|file| is_same_file(file, name.split("::").next().unwrap_or_default()));
        if !excused {
            lost.insert(name.clone(), Loss::Fails(new.message.clone()));
        }
    }
    for step in now.failed_steps.iter().filter(|step| !base.failed_steps.contains(step)) {
        lost.insert(format!("`{step}`"), Loss::Fails(String::new()));
    }
    let crashed = now.executed() == 0 && now.broken.is_empty();
    if now.exit.breached().is_some()
        || (crashed && !lost.is_empty())
        || (lost.is_empty() && base.exit == Exit::Code(0) && now.exit != base.exit)
    {
        return Losses::from([(COMMAND.to_owned(), Loss::Fails(now.complaint.clone()))]);
    }
    lost
}

/// The losses that a second comparison also shows. A run that collapsed as a whole clears no test.
pub(crate) fn confirmed(mut first: Losses, second: &Losses) -> Losses {
    if !second.is_empty() && first.contains_key(COMMAND) {
        return second.clone();
    }
    let in_second = |name: &str| {
        second
            .keys()
            .any(|other| other == COMMAND || is_within(name, other) || is_within(other, name))
    };
    first.retain(|name, _| in_second(name));
    first
}

fn is_within(test: &str, file_or_test: &str) -> bool {
    test == file_or_test || is_same_file(file_or_test, test.split("::").next().unwrap_or_default())
}

/// "a fails (why), b fails and 3 more"
pub(crate) fn describe(losses: &Losses) -> String {
    let mut worst_first: Vec<_> = losses.iter().collect();
    worst_first.sort_by_key(|(_, loss)| matches!(loss, Loss::Missing));
    let said = worst_first.into_iter().map(|(name, loss)| match loss {
        Loss::Fails(cause) => with_cause(&format!("{name} fails"), cause),
        Loss::Skipped => format!("{name} is now skipped"),
        Loss::DoesNotLoad(cause) => with_cause(&format!("{name} no longer loads"), cause),
        Loss::Missing => format!("{name} no longer runs"),
    });
    first_few(said, 2)
}

/// A name may be a test's whole name, its last parts, or the file or class that holds it.
pub(crate) fn is_named(test: &str, name: &str) -> bool {
    let parts = |text: &str| {
        format!(
            "/{}/",
            text.replace(".py", "").replace("::", "/").replace(['.', '['], "/").replace(" > ", "/")
        )
    };
    parts(test).contains(&parts(name)) || test.ends_with(&format!(" {name}"))
}

/// Whether a run of the base can vouch for a patch. A named file that does not load is excused,
/// but another way of running the tests may load it.
pub(crate) fn is_healthy(run: &TestRun, named: &[String]) -> bool {
    run.executed() > 0 && why_unhealthy(run, named).is_none()
}

/// Why a run of the base cannot vouch for anything, if it cannot. Named tests are expected to fail.
pub(crate) fn why_unhealthy(run: &TestRun, named: &[String]) -> Option<String> {
    let is_named =
        |test: &str| named.iter().any(|name| is_named(test, name) || is_named(name, test));
    if run.exit.breached().is_some() {
        return Some(format!("the base's tests were {}", run.exit));
    }
    let unnamed: Vec<(&String, &Tally)> =
        run.tests.iter().filter(|(name, _)| !is_named(name)).collect();
    let failed: usize = unnamed.iter().map(|(_, tally)| tally.failed).sum();
    let ran = failed + unnamed.iter().map(|(_, tally)| tally.passed).sum::<usize>();
    let broken: Vec<_> = run.broken.iter().filter(|(file, _)| !is_named(file)).collect();
    if broken.len() * 10 > run.file_count() {
        let (files, (file, cause)) = (count(run.file_count(), "test file"), broken[0]);
        Some(format!(
            "{} of {files} do not load on the base, such as {}",
            broken.len(),
            with_cause(file, cause)
        ))
    } else if let Some((name, tally)) =
        unnamed.iter().find(|(_, tally)| tally.failed > 0).filter(|_| failed * 10 > ran)
    {
        Some(format!(
            "{failed} of {} already fail on the base, such as {}",
            count(ran, "test"),
            with_cause(name, &tally.message)
        ))
    } else if run.executed() == 0 && run.broken.is_empty() {
        Some(with_cause("no test ran on the base", &run.complaint))
    } else {
        None
    }
}

pub(crate) fn summary(run: &TestRun) -> RunSummary {
    let total = run.total();
    RunSummary {
        returncode: run.exit.code(),
        timed_out: run.exit.breached() == Some(Cap::Time),
        duration_seconds: (run.seconds * 1000.0).round() / 1000.0,
        passed_count: total.passed,
        failed_count: total.failed,
        skipped_count: total.skipped,
    }
}

/// unittest names a module that does not load with dots, and its tests with a path.
fn is_same_file(broken: &str, file: &str) -> bool {
    broken == file
        || file.strip_suffix(".py").is_some_and(|module| {
            format!(".{}", module.replace('/', ".")).ends_with(&format!(".{broken}"))
        })
}

fn with_cause(what: &str, cause: &str) -> String {
    if cause.is_empty() { what.to_owned() } else { format!("{what} ({cause})") }
}

/// A test's name without its parameters and numbers.
fn family(name: &str) -> String {
    let bare = name.split_once('[').filter(|_| name.ends_with(']')).map_or(name, |(bare, _)| bare);
    bare.chars().filter(|c| !c.is_ascii_digit()).collect()
}

fn families(run: &TestRun) -> BTreeMap<String, Tally> {
    let mut families: BTreeMap<String, Tally> = BTreeMap::new();
    for (name, tally) in &run.tests {
        let sum = families.entry(family(name)).or_default();
        sum.passed += tally.passed;
        sum.failed += tally.failed;
    }
    families
}

#[cfg(test)]
pub(crate) mod tests {
    use super::*;
    use nightmend_testenv::Status;

    /// Each word is a test: `+` passed, `-` failed, `~` skipped, `!` a file that did not load.
    pub fn run(words: &str) -> TestRun {
        let exit = Exit::Code(i32::from(words.contains(['-', '!'])));
        let mut run = TestRun {
            tests: BTreeMap::new(),
            broken: BTreeMap::new(),
            exit,
            seconds: 0.0,
            way: 0,
            command: 0,
            failed_steps: Vec::new(),
            is_serial: false,
            complaint: String::new(),
        };
        for (mark, name) in words.split_whitespace().map(|word| word.split_at(1)) {
            let statuses = [
                ("+", Status::Passed),
                ("-", Status::Failed),
                ("~", Status::Skipped),
                ("!", Status::Broken),
            ];
            run.record(name, statuses.iter().find(|status| status.0 == mark).unwrap().1, "");
        }
        run
    }

    fn lost(base: &str, now: &str) -> String {
        describe(&losses(&run(base), &run(now)))
    }

    #[test]
    fn a_test_answers_to_each_runners_way_of_naming_it() {
        let test = "tests/test_a.py::Case::test_b[1]";
        for name in [test, "test_b", "Case::test_b", "tests/test_a.py", "tests.test_a.Case.test_b"]
        {
            assert!(is_named(test, name), "{name}");
        }
        assert!(is_named("test/a.js::parser reads a date", "reads a date"));
        assert!(!is_named(test, "test_") && !is_named(test, "est_b"));
    }

    #[test]
    fn a_test_that_passed_must_still_pass() {
        assert_eq!(lost("+a +b -c", "+a +b -c +d"), "");
        assert_eq!(lost("+a +b", "+a -b"), "b fails");
        assert_eq!(lost("+a +b", "+a ~b"), "b is now skipped");
        assert_eq!(lost("+a +b", "+a"), "b no longer runs");
        assert_eq!(lost("+a +a", "+a"), "a no longer runs");
        assert_eq!(lost("+a +f::b +f::c", "+a !f"), "f no longer loads");
        assert_eq!(lost("+a", "+a -new"), "new fails");
    }

    #[test]
    fn a_hang_after_the_last_test_is_a_loss() {
        let hung = TestRun {
            exit: Exit::Breach { cap: Cap::Time, description: String::new() },
            ..run("+a -b")
        };
        assert_eq!(describe(&losses(&run("+a -b"), &hung)), "the test command fails");
    }

    #[test]
    fn unstable_ids_are_compared_by_count() {
        assert_eq!(lost("+t[0xa] +t[0xb]", "+t[0xc] +t[0xd]"), "");
        assert_eq!(
            lost("+t[0xa] +t[0xb]", "+t[0xc]"),
            "t[0xa] no longer runs, t[0xb] no longer runs"
        );
    }

    #[test]
    fn a_base_may_fail_a_tenth_and_no_more() {
        let unfit = |words: &str| why_unhealthy(&run(words), &["named".to_owned()]);
        assert_eq!(unfit(&format!("{} -x -named", "+a ".repeat(9))), None);
        assert!(
            unfit(&format!("{} -x", "+a ".repeat(8)))
                .unwrap()
                .starts_with("1 of 9 tests already fail")
        );
        assert!(unfit("+f::a +g::a !h").unwrap().starts_with("1 of 3 test files do not load"));
        assert_eq!(unfit("~a").unwrap(), "no test ran on the base");
    }
}
