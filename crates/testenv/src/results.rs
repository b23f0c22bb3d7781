//! Each test's name and outcome, whichever runner produced them.

use std::collections::{BTreeMap, BTreeSet};

use nightmend_core::text::one_line;
use nightmend_packages::pattern;
use nightmend_sandbox::{Exit, Output};
use serde::{Deserialize, Serialize};

use crate::messages::Messages;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Status {
    Passed,
    Failed,
    Skipped,
    /// A file of tests that did not load.
    Broken,
}

/// Several tests may share a name.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Tally {
    pub passed: usize,
    pub failed: usize,
    pub skipped: usize,
    /// The first failure's message.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub message: String,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct TestRun {
    /// Named `file::test` where the runner knows the file.
    pub tests: BTreeMap<String, Tally>,
    /// The files that did not load, each with the cause.
    pub broken: BTreeMap<String, String>,
    pub exit: Exit,
    pub seconds: f64,
    /// Which of the plan's ways this was, and which of that way's commands.
    pub way: usize,
    pub command: usize,
    /// What the command said, if it failed.
    pub complaint: String,
    /// Those that were to prepare it, and any but the last of its commands.
    pub failed_steps: Vec<String>,
    /// Its tests ran one at a time, since together they need more processes than a sandbox has.
    pub is_serial: bool,
}

/// One line of the report that nightmend's hooks write from inside a runner.
#[derive(Deserialize)]
struct Reported {
    name: String,
    status: Status,
    #[serde(default)]
    message: String,
}

pub(crate) fn without_colours(text: &str) -> String {
    pattern!(r"\x1b\[[0-9;?]*[A-Za-z]").replace_all(text, "").into_owned()
}

impl TestRun {
    pub fn new(output: &Output, messages: &Messages) -> Self {
        let complaint = if output.succeeded() { String::new() } else { messages.complaint(output) };
        Self {
            tests: BTreeMap::new(),
            broken: BTreeMap::new(),
            exit: output.exit.clone(),
            seconds: output.seconds,
            way: 0,
            command: 0,
            complaint,
            failed_steps: Vec::new(),
            is_serial: false,
        }
    }

    pub fn record(&mut self, name: &str, status: Status, message: &str) {
        let (name, message) = (one_line(name, 400), one_line(&without_colours(message), 160));
        if status == Status::Broken {
            self.broken.insert(name, message);
            return;
        }
        let tally = self.tests.entry(name).or_default();
        match status {
            Status::Passed => tally.passed += 1,
            Status::Failed => tally.failed += 1,
            Status::Skipped | Status::Broken => tally.skipped += 1,
        }
        if status == Status::Failed && tally.message.is_empty() {
            tally.message = message;
        }
    }

    pub fn total(&self) -> Tally {
        self.tests.values().fold(Tally::default(), |sum, tally| Tally {
            passed: sum.passed + tally.passed,
            failed: sum.failed + tally.failed,
            skipped: sum.skipped + tally.skipped,
            ..sum
        })
    }

    /// Whether any test failed, was skipped or did not load.
    pub fn leaves_some_out(&self) -> bool {
        !self.broken.is_empty() || self.tests.values().any(|tally| tally.failed + tally.skipped > 0)
    }

    /// Whether no test failed, and every file loaded.
    pub fn is_clean(&self) -> bool {
        self.broken.is_empty() && self.total().failed == 0
    }

    pub fn executed(&self) -> usize {
        let total = self.total();
        total.passed + total.failed
    }

    /// How many files held tests or failed to load.
    pub fn file_count(&self) -> usize {
        let loaded = self.tests.keys().filter_map(|name| Some(name.split_once("::")?.0));
        loaded.chain(self.broken.keys().map(String::as_str)).collect::<BTreeSet<_>>().len()
    }

    pub fn add_reported(&mut self, lines: &str) {
        for reported in lines.lines().filter_map(|line| serde_json::from_str::<Reported>(line).ok())
        {
            self.record(&reported.name, reported.status, &reported.message);
        }
    }

    pub fn replace_with_junit(&mut self, xml: &str) {
        (self.tests, self.broken) = Default::default();
        self.add_xml_report(xml);
    }

    /// Reads the Test Anything Protocol. A group counts only through its members.
    pub fn add_tap(&mut self, text: &str) {
        struct Group {
            indent: usize,
            name: String,
            members: usize,
            failures: usize,
        }
        let mut groups: Vec<Group> = Vec::new();
        let mut yaml_indent = None;
        for line in text.lines() {
            let (trimmed, indent) = (line.trim(), line.len() - line.trim_start().len());
            match (yaml_indent, trimmed) {
                (None, "---") if indent > 0 => yaml_indent = Some(indent),
                (Some(opened), "...") if indent == opened => yaml_indent = None,
                _ => {}
            }
            if yaml_indent.is_some() {
                continue;
            }
            if let Some(name) = trimmed.strip_prefix("# Subtest: ") {
                groups.push(Group { indent, name: name.to_owned(), members: 0, failures: 0 });
            }
            let point =
                pattern!(r"^(not )?ok \d+(?: -)?\s*(.*?)\s*(?:# (?i:(skip|todo)|time=).*)?$");
            let Some(point) = point.captures(trimmed) else { continue };
            let (failed, name) = (point.get(1).is_some() && point.get(3).is_none(), &point[2]);
            let mut closed = None;
            while let Some(group) =
                groups.pop_if(|g| g.indent > indent || (g.indent == indent && closed.is_none()))
            {
                closed = Some(group);
            }
            if closed.is_some_and(|group| group.members > 0 && (!failed || group.failures > 0)) {
                continue;
            }
            for group in &mut groups {
                group.members += 1;
                group.failures += usize::from(failed);
            }
            let path: Vec<&str> =
                groups.iter().map(|group| group.name.as_str()).chain([name]).collect();
            let status = match point.get(3) {
                Some(_) => Status::Skipped,
                None if failed => Status::Failed,
                None => Status::Passed,
            };
            self.record(&path.join(" > "), status, "");
        }
    }
}

#[cfg(test)]
pub(crate) mod tests {
    use super::*;

    pub(crate) fn empty_run() -> TestRun {
        let (refused, unreachable) = Default::default();
        TestRun::new(
            &Output {
                exit: Exit::Code(0),
                text: String::new(),
                seconds: 0.0,
                refused,
                unreachable,
            },
            &Messages::new([]),
        )
    }

    pub(crate) fn outcomes(run: &TestRun) -> Vec<(&str, [usize; 3])> {
        run.tests.iter().map(|(name, t)| (name.as_str(), [t.passed, t.failed, t.skipped])).collect()
    }

    #[test]
    fn tap_counts_members_and_not_their_groups() {
        let mut run = empty_run();
        run.add_tap(
            "TAP version 13\n# Subtest: suite\n    # Subtest: adds\n    ok 1 - adds\n      ---\n      \
             error: |-\n        ok 9 - quoted\n      ...\n    not ok 2 - divides # time=3ms\n    \
             ok 3 - later # SKIP\nnot ok 1 - suite\nok 2 plain\nok, that is all\n",
        );
        assert_eq!(
            outcomes(&run),
            [
                ("plain", [1, 0, 0]),
                ("suite > adds", [1, 0, 0]),
                ("suite > divides", [0, 1, 0]),
                ("suite > later", [0, 0, 1])
            ]
        );
    }

    #[test]
    fn junit_cases_are_read_with_their_messages() {
        let mut run = empty_run();
        run.replace_with_junit(
            r#"<testsuites><testsuite><testcase classname="a" name="x"/>
               <testcase classname="a" name="y"><error message="boom"/></testcase>
               <testcase classname="b" name="z"><skipped/></testcase></testsuite></testsuites>"#,
        );
        assert_eq!(outcomes(&run), [("a::x", [1, 0, 0]), ("a::y", [0, 1, 0]), ("b::z", [0, 0, 1])]);
        assert_eq!((run.tests["a::y"].message.as_str(), run.file_count()), ("boom", 2));
    }
}
