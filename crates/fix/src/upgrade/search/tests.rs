//! The search against scripted trials.

use std::sync::Mutex;
use std::sync::atomic::{AtomicUsize, Ordering};

use nightmend_core::{Exercised, RunSummary, Verdict};
use nightmend_packages::{Upgrade, Version};

use super::*;
use crate::upgrade::survey::Level;

/// A package is a letter. Its best level is 2.0.0, which clears two findings, and its lesser one 1.1.0.
fn goals(names: &str) -> Vec<Goal> {
    let version = |text: &str| Version::parse_semver(text).unwrap();
    let goal = |name: char| {
        let findings = vec![format!("{name}1").into(), format!("{name}2").into()];
        let level = |versions: &[&str], clears: &[Fingerprint]| {
            let (from, acceptable) =
                (vec![version("1.0.0")], versions.iter().map(|one| version(one)).collect());
            let upgrade = Upgrade {
                name: name.into(),
                affected: from.clone(),
                from,
                acceptable,
                kept: Vec::new(),
                forced: false,
            };
            Level { upgrade, clears: clears.to_vec(), target: version(versions[0]) }
        };
        let mut levels = vec![
            level(&["2.0.0", "2.0.1", "3.0.0", "3.1.0", "4.0.0"], &findings),
            level(&["1.1.0"], &findings[..1]),
        ];
        levels.extend(levels[0].higher());
        let (shortfall, neighbours) = Default::default();
        Goal {
            package: name.into(),
            findings,
            levels,
            lesser: 2,
            risky: Ok(false),
            shortfall,
            neighbours,
        }
    };
    names.chars().map(goal).collect()
}

enum Answer {
    Passes,
    /// With its reason, which names its suspects by their letters in capitals.
    Fails(&'static str),
    DoesNotResolve(&'static str),
}

type Script = fn(&str, usize) -> Answer;

struct Scripted {
    goals: Vec<Goal>,
    /// It is given a set such as `a2.0.0 b1.1.0`, and the number of test runs so far.
    script: Script,
    runs: Mutex<Vec<String>>,
    offers: Mutex<Vec<usize>>,
    confirmations: AtomicUsize,
}

impl Scripted {
    fn new(goals: Vec<Goal>, script: Script) -> Self {
        let (runs, offers, confirmations) = Default::default();
        Self { goals, script, runs, offers, confirmations }
    }

    fn label(&self, choice: &Choice) -> String {
        let label = |(goal, level): (&usize, &usize)| {
            format!("{}{}", self.goals[*goal].package, self.goals[*goal].levels[*level].target)
        };
        Vec::from_iter(choice.iter().map(label)).join(" ")
    }

    fn checked(&self, choice: &Choice, verdict: Verdict, reason: &str) -> Checked {
        let clears =
            choice.iter().flat_map(|(goal, level)| self.goals[*goal].levels[*level].clears.clone());
        let gate = nightmend_core::Gate {
            run: Some(RunSummary::default()),
            ..GateName::Regression.failed(reason)
        };
        Checked {
            base: "base".into(),
            revision: self.label(choice).into(),
            diff: String::new(),
            patch_sha256: String::new(),
            files: Vec::new(),
            moves: Vec::new(),
            findings: clears.collect(),
            named_tests: Vec::new(),
            verdict,
            reason: reason.to_owned(),
            exercised: Exercised::Yes,
            gates: vec![gate],
            toolchain: String::new(),
        }
    }
}

#[async_trait]
impl TrialRunner for Scripted {
    async fn try_out(&self, choice: &Choice, _: &Choice, depth: Depth) -> Result<Trial> {
        let (label, mut runs) = (self.label(choice), self.runs.lock().unwrap());
        let named =
            |reason: &str| reason.matches(char::is_uppercase).map(str::to_lowercase).collect();
        let trial = match (self.script)(&label, runs.len()) {
            Answer::DoesNotResolve(why) => {
                return Ok(Trial::Unresolvable(why.to_owned().into(), named(why)));
            }
            _ if depth == Depth::Files => return Ok(Trial::Resolves),
            Answer::Passes => Trial::Passed(self.checked(choice, Verdict::Verified, "")),
            Answer::Fails(why) => {
                Trial::Stopped(self.checked(choice, Verdict::Failed, why), named(why))
            }
        };
        runs.push(label);
        self.confirmations.fetch_add(usize::from(depth == Depth::Full), Ordering::Relaxed);
        Ok(trial)
    }

    /// A goal named `z` makes it so.
    fn is_slow(&self) -> bool {
        self.goals.iter().any(|goal| goal.package == "z")
    }

    async fn offer(&self, best: &Checked) -> Result<()> {
        self.offers.lock().unwrap().push(best.findings.len());
        Ok(())
    }
}

struct Searched {
    taken: String,
    found: Found,
    runs: Vec<String>,
    offers: Vec<usize>,
}

async fn searched_from(names: &str, start: Start, script: Script) -> Searched {
    let runner = Scripted::new(goals(names), script);
    let found = search(&runner.goals, &runner, start).await.unwrap();
    let taken = runner.label(&found.accepted);
    Searched {
        taken,
        found,
        runs: runner.runs.into_inner().unwrap(),
        offers: runner.offers.into_inner().unwrap(),
    }
}

fn unlimited() -> Start {
    Start { max_runs: 100, ..Start::default() }
}

async fn searched(names: &str, script: Script) -> Searched {
    searched_from(names, unlimited(), script).await
}

const C_BREAKS: Script =
    |set, _| if set.contains("c2") { Answer::Fails("C is at fault") } else { Answer::Passes };

#[tokio::test]
async fn what_does_not_resolve_costs_no_test_run() {
    let script: Script = |set, _| match set.contains(['b', 'g']) {
        true => Answer::DoesNotResolve("no"),
        false => Answer::Passes,
    };
    let Searched { found, runs, .. } = searched("abcdefgh", script).await;
    assert_eq!(runs, ["a2.0.0 c2.0.0 d2.0.0 e2.0.0 f2.0.0 h2.0.0"]);
    assert_eq!(
        Vec::from_iter(found.stopped.iter().map(|(goal, stop)| (*goal, stop.broke))),
        [(1, false), (6, false)]
    );
}

#[tokio::test]
async fn where_resolving_is_slow_the_first_set_that_resolves_is_tested_and_offered() {
    let script: Script =
        |set, _| if set.contains('z') { Answer::DoesNotResolve("no") } else { Answer::Passes };
    let Searched { runs, offers, .. } = searched("abcz", script).await;
    assert_eq!(runs, ["a2.0.0 b2.0.0", "a2.0.0 b2.0.0 c2.0.0"]);
    assert_eq!(offers[0], 4);
}

#[tokio::test]
async fn a_named_suspect_is_set_apart_and_confirmed_before_it_is_blamed() {
    let Searched { found, runs, offers, .. } = searched("abcd", C_BREAKS).await;
    let all = "a2.0.0 b2.0.0 c2.0.0 d2.0.0";
    assert_eq!(runs, [all, "a2.0.0 b2.0.0 d2.0.0", all, "a2.0.0 b2.0.0 c1.1.0 d2.0.0"]);
    assert!(found.stopped[&2].broke && found.unsettled.is_empty());
    assert_eq!(offers[0], 6);
}

#[tokio::test]
async fn one_error_is_confirmed_once() {
    let script: Script = |_, _| Answer::Fails("A, B and C raise one parent");
    let mut goals = goals("abc");
    goals.iter_mut().for_each(|goal| goal.lesser = 1);
    let runner = Scripted::new(goals, script);
    let found = search(&runner.goals, &runner, unlimited()).await.unwrap();
    assert_eq!((found.stopped.len(), runner.confirmations.into_inner()), (3, 1));
}

#[tokio::test]
async fn a_failure_by_chance_blames_nothing() {
    let script: Script =
        |_, runs| if runs == 0 { Answer::Fails("B, by chance") } else { Answer::Passes };
    let Searched { taken, found, .. } = searched("ab", script).await;
    assert_eq!((taken.as_str(), found.stopped.len()), ("a2.0.0 b2.0.0", 0));
}

#[tokio::test]
async fn with_no_suspect_it_halves() {
    let script: Script =
        |set, _| if set.contains('f') { Answer::Fails("no name") } else { Answer::Passes };
    let Searched { taken, found, runs, .. } = searched("abcdefghijklmnop", script).await;
    assert_eq!((taken.split(' ').count(), Vec::from_iter(found.stopped.keys())), (15, vec![&5]));
    assert!(runs.len() <= 11, "{runs:#?}");
}

#[tokio::test]
async fn a_lowest_fix_that_does_not_install_gives_way_to_a_higher_one() {
    let script: Script = |set, _| {
        if set.contains("a2") { Answer::DoesNotResolve("A has no wheel") } else { Answer::Passes }
    };
    let Searched { taken, found, .. } = searched("ab", script).await;
    assert_eq!((taken.as_str(), found.stopped.len()), ("a3.1.0 b2.0.0", 0));
}

#[tokio::test]
async fn two_that_fail_alike_are_not_tried_as_a_pair_and_two_that_differ_are() {
    let alike: Script =
        |set, _| if set.contains('2') { Answer::Fails("the same") } else { Answer::Passes };
    let coupled: Script =
        |set, _| match (set.contains("a2"), set.contains("b2"), set.contains("c2")) {
            (_, _, true) => Answer::Fails("third"),
            (true, false, _) => Answer::Fails("first"),
            (false, true, _) => Answer::Fails("second"),
            _ => Answer::Passes,
        };
    let runs = searched("abc", alike).await.runs;
    assert!(!runs.iter().any(|set| set == "a2.0.0 c2.0.0" || set == "b2.0.0 c2.0.0"), "{runs:#?}");
    assert_eq!(searched("acb", coupled).await.taken, "a2.0.0 c1.1.0 b2.0.0");
}

#[tokio::test]
async fn a_goal_that_clashed_with_a_blamed_one_gets_its_turn() {
    let script: Script = |set, _| match (set.contains('a'), set.contains('b')) {
        (true, true) => Answer::DoesNotResolve("A and B clash"),
        (true, false) => Answer::Fails("A breaks"),
        _ => Answer::Passes,
    };
    assert_eq!(searched("ab", script).await.taken, "b2.0.0");
}

#[tokio::test]
async fn out_of_time_it_keeps_the_first_set_that_passed_and_leaves_the_rest_open() {
    let start = Start { deadline: Some(Instant::now()), ..unlimited() };
    let Searched { taken, found, .. } = searched_from("abc", start, C_BREAKS).await;
    assert_eq!(taken, "a2.0.0 b2.0.0");
    assert!(found.is_out_of_time && found.unsettled == [2].into());
}

#[tokio::test]
async fn a_search_that_goes_on_out_of_time_still_settles_a_goal() {
    let (settled, doubtful) = ([(0, (Some(0), None)), (1, (Some(0), None))].into(), [2].into());
    let start = Start { settled, doubtful, deadline: Some(Instant::now()), ..unlimited() };
    let Searched { taken, found, .. } = searched_from("abc", start, C_BREAKS).await;
    assert_eq!((taken.as_str(), found.unsettled.len()), ("a2.0.0 b2.0.0 c1.1.0", 0));
}

#[tokio::test]
async fn what_is_settled_is_not_searched_again() {
    let stop = Stop { reason: "as before".into(), broke: true, ..Stop::default() };
    let start =
        Start { settled: [(0, (Some(0), None)), (2, (Some(1), Some(stop)))].into(), ..unlimited() };
    let Searched { found, runs, .. } = searched_from("abc", start, C_BREAKS).await;
    assert_eq!(runs, ["a2.0.0 b2.0.0 c1.1.0"]);
    assert_eq!(found.stopped[&2].reason, "as before");
}

#[tokio::test]
async fn what_broke_elsewhere_goes_last() {
    let start = Start { doubtful: [2].into(), ..unlimited() };
    let runs = searched_from("abc", start, C_BREAKS).await.runs;
    assert_eq!(runs, ["a2.0.0 b2.0.0", "a2.0.0 b2.0.0 c2.0.0", "a2.0.0 b2.0.0 c1.1.0"]);
}

#[tokio::test]
async fn at_the_limit_of_runs_only_a_confirmed_failure_is_shown() {
    let script: Script = |_, _| Answer::Fails("always");
    let found = searched_from("ab", Start { max_runs: 2, ..Start::default() }, script).await.found;
    assert_eq!(found.checked.unwrap().revision.as_str(), "a2.0.0");
    assert_eq!(found.stopped[&1].reason, OUT_OF_RUNS);
}
