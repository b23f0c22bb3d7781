//! `lint`: the repository's own linter has no complaint that the base did not have.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use nightmend_core::text::{first_few, one_line};
use nightmend_core::{Gate, GateName, RunSummary};
use nightmend_sandbox::{Cap, Exit, Output};
use nightmend_testenv::TestEnv;
use regex::Regex;
use serde::{Deserialize, Serialize};

use crate::{Result, blocked};

pub(crate) const NONE: &str = "the repository has no linter";

static POSITION: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"(\S:\d+(:\d+)?:?\s|^\s*\d+:\d+\s|\(\d+,\d+\))|^\[warn\] \S+$")
        .expect("a valid pattern")
});

#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct LintRun {
    exit: Exit,
    seconds: f64,
    /// Each line that points at a place, without its numbers, and how often it came.
    complaints: BTreeMap<String, usize>,
    last_words: String,
}

impl LintRun {
    /// `None` if there is no linter.
    pub async fn of(env: &TestEnv<'_>) -> Result<Option<Self>> {
        Ok(match blocked(env.lint().await)? {
            Ok(output) => output.as_ref().map(Self::read),
            Err(cause) => Some(Self {
                exit: Exit::Code(127),
                seconds: 0.0,
                complaints: BTreeMap::new(),
                last_words: cause,
            }),
        })
    }

    fn read(output: &Output) -> Self {
        let mut complaints = BTreeMap::new();
        for line in output
            .text
            .lines()
            .filter(|line| POSITION.is_match(line) && !line.trim_start().starts_with("at "))
        {
            let unplaced = POSITION.replace(line, |found: &regex::Captures| {
                found[0].replace(|c: char| c.is_ascii_digit(), "")
            });
            *complaints.entry(one_line(&unplaced, 200)).or_default() += 1;
        }
        let said = output
            .text
            .lines()
            .find(|line| line.to_lowercase().contains("error"))
            .or(output.text.trim().lines().last());
        let last_words = format!("{}: {}", output.exit, one_line(said.unwrap_or_default(), 200));
        Self { exit: output.exit.clone(), seconds: output.seconds, complaints, last_words }
    }

    pub fn is_clean(&self) -> bool {
        self.exit == Exit::Code(0) && self.complaints.is_empty()
    }

    /// Linters exit with 1 or 2 when they complain, or with 101 if they are part of a compiler.
    pub fn crashed(&self) -> bool {
        self.exit != Exit::Code(0)
            && (self.complaints.is_empty() || !matches!(self.exit, Exit::Code(1 | 2 | 101)))
    }
}

pub(crate) fn gate(base: Option<&LintRun>, now: Option<&LintRun>) -> Gate {
    let name = GateName::Lint;
    let (Some(base), Some(now)) = (base, now) else { return name.skipped(NONE) };
    let new: Vec<&String> = now
        .complaints
        .iter()
        .filter(|(line, n)| base.complaints.get(*line).unwrap_or(&0) < n)
        .map(|(line, _)| line)
        .collect();
    let gate = if base.crashed() && now.exit != Exit::Code(0) {
        name.skipped(format!("the linter does not run on the base either ({})", base.last_words))
    } else if now.crashed() {
        name.failed(format!("the linter now crashes ({})", now.last_words))
    } else if !new.is_empty() && !base.crashed() {
        name.failed(format!("the linter now says: {}", first_few(new, 2)))
    } else if base.exit == Exit::Code(0) && now.exit != base.exit {
        name.failed(format!("the linter now fails ({})", now.last_words))
    } else {
        name.passed("the linter has no new complaint")
    };
    let run = RunSummary {
        returncode: now.exit.code(),
        timed_out: now.exit.breached() == Some(Cap::Time),
        duration_seconds: now.seconds,
        failed_count: now.complaints.values().sum(),
        ..RunSummary::default()
    };
    Gate { run: Some(run), ..gate }
}

#[cfg(test)]
mod tests {
    use super::*;
    use nightmend_core::Outcome::{self, *};

    fn outcome(base: (i32, &str), now: (i32, &str)) -> Outcome {
        let read = |(code, text): (i32, &str)| {
            let (refused, unreachable) = Default::default();
            LintRun::read(&Output {
                exit: Exit::Code(code),
                text: text.into(),
                seconds: 0.0,
                refused,
                unreachable,
            })
        };
        gate(Some(&read(base)), Some(&read(now))).outcome
    }

    #[test]
    fn only_new_complaints_and_new_crashes_fail() {
        let old = (1, "a.py:3:1: F401 unused os\nFound 1 error.");
        assert_eq!(outcome(old, (1, "a.py:9:1: F401 unused os\nFound 1 error.")), Passed);
        assert_eq!(outcome(old, (1, "a.py:3:1: F401 unused os\na.py:4:1: F401 unused os")), Failed);
        assert_eq!(outcome((0, ""), (0, "  3:1  warning  no-console")), Failed);
        assert_eq!(outcome(old, (1, "TypeError: x\n    at f (lib.js:1:2) ")), Failed);
        assert_eq!(outcome((127, "not found"), (127, "not found")), Skipped);
    }
}
