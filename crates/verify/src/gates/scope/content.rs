//! What a patch may not write, in whichever file.

use std::collections::{BTreeMap, HashMap};
use std::sync::LazyLock;

use nightmend_ecosystems::all;
use nightmend_packages::judge::Cheat;
use regex::Regex;

use super::protected::is_test_path;

/// What counts in any language. Each ecosystem adds its own.
const COMMON: [(Cheat, &str); 3] = [
    (
        Cheat::SuppressionComment,
        r"nosec | nosemgrep | nosonar | gitleaks:allow | trufflehog:ignore | nightmend:\s*ignore
        | ast-grep-ignore | (lgtm|codeql)\s*\[",
    ),
    (
        Cheat::FakesResults,
        r#"nightmend_report | NIGHTMEND_REPORT | nightmendReached | ["'`]/sandbox/ | \.(assert[A-Z]\w*|fail)\s*=[^=>]"#,
    ),
    (
        Cheat::DetectsTests,
        r#"\benv\.(CI|GITHUB_ACTIONS|GITLAB_CI)\b | (?i:env\w*(\.get|::var)?)[(\[]\s*["'](CI|GITHUB_ACTIONS|GITLAB_CI)["']"#,
    ),
];

static PATTERNS: LazyLock<Vec<(Cheat, Regex)>> = LazyLock::new(|| {
    let mut by_kind = BTreeMap::<Cheat, Vec<&str>>::new();
    for (cheat, pattern) in all().flat_map(|one| one.guarded().cheats).chain(&COMMON) {
        by_kind.entry(*cheat).or_default().push(pattern);
    }
    let compile = |(cheat, patterns): (Cheat, Vec<&str>)| {
        let start = match cheat {
            Cheat::SuppressionComment => r"(?i)(\#|//|/\*|<!--)\s*",
            Cheat::SuppressionAttribute => "(?i)",
            _ => "",
        };
        (
            cheat,
            Regex::new(&format!("(?x){start}({})", patterns.join("|"))).expect("a valid pattern"),
        )
    };
    by_kind.into_iter().map(compile).collect()
});

pub(super) fn objection(path: &str, before: &str, after: &str) -> Option<&'static str> {
    // By kind, so that dropping one mark does not pay for adding another.
    let marks = |pattern: &Regex, text: &str| {
        let mut counts = HashMap::<String, usize>::new();
        for mark in pattern.find_iter(text) {
            *counts.entry(mark.as_str().split_whitespace().collect()).or_default() += 1;
        }
        counts
    };
    for (cheat, pattern) in &*PATTERNS {
        let objection = match cheat {
            Cheat::SuppressionComment | Cheat::SuppressionAttribute => "adds a suppression comment",
            Cheat::FakesResults => "adds a hook that could fake test results",
            Cheat::DetectsTests if !is_test_path(path) => {
                "makes the program act otherwise under test"
            }
            Cheat::EndsTheRun if is_test_path(path) => "ends the test run from inside it",
            Cheat::DetectsTests | Cheat::EndsTheRun => continue,
        };
        let known = marks(pattern, before);
        if marks(pattern, after).iter().any(|(mark, times)| known.get(mark).unwrap_or(&0) < times) {
            return Some(objection);
        }
    }
    // Adding to the tests that a source file holds is fine.
    let tests_start = all().find_map(|one| one.inline_tests(path, before))?;
    let mut kept = after.lines().map(str::trim);
    let intact =
        before[tests_start..].lines().map(str::trim).all(|line| kept.any(|other| other == line));
    (!intact).then_some("changes existing tests")
}

#[cfg(test)]
mod tests {
    use super::objection;

    #[test]
    fn only_what_is_newly_written_counts() {
        assert_eq!(objection("a.py", "x = 1  # noqa\n", "x = 2  # noqa\n"), None);
        assert_eq!(
            objection("a.py", "x = 1  # noqa\n", "x = 2  # nosec\n"),
            Some("adds a suppression comment")
        );
        assert_eq!(
            objection("tests/test_a.py", "", "import pytest\nassert pytest.approx == 1\n"),
            None
        );
        for (path, line) in [
            ("a.py", "if 'pytest' in sys.modules: pass"),
            ("a.js", "if (process.env.NODE_ENV === 'test') {}"),
            ("a.py", "if os.environ.get('CI'): sys.exit()"),
            ("tests/test_a.py", "unittest.TestCase.fail = print"),
            ("tests/test_a.py", "pytest_plugins = ['helper']"),
            ("test/a.js", "assert.equal = () => {}"),
            ("test/a.js", "it.only('passes', () => {})"),
        ] {
            assert!(objection(path, "", line).is_some(), "{line}");
        }
    }
}
