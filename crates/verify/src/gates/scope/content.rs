//! What a patch may not write, in whichever file.

use std::collections::HashMap;
use std::sync::LazyLock;

use nightmend_core::candidate::FileChange;
use regex::Regex;

use super::{Change, build_files, is_test_path};

#[derive(Clone, Copy, PartialEq, Eq)]
enum Within {
    Any,
    /// Files that are not tests.
    Source,
    Tests,
}

const FORBIDDEN: [(&str, Within, &str); 4] = [
    (
        "adds a suppression comment",
        Within::Any,
        r"(?ix) (\#|//|/\*|<!--)\s*(
              noqa | lint:ignore | nosec | nosemgrep | nolint | nosonar | type:\s*ignore | pyright:\s*ignore | pragma:\s*no\s*cover
            | (pylint|flake8|ruff|mypy):\s*(disable|noqa|ignore) | eslint-disable | @ts-(ignore|nocheck|expect-error)
            | (istanbul|c8|v8)\s+ignore | gitleaks:allow | trufflehog:ignore | nightmend:\s*ignore | ast-grep-ignore
            | (lgtm|codeql)\s*\[ | rubocop:\s*(disable|todo) | phpcs:\s*(ignore|disable) | @phpstan-ignore | biome-ignore )
          | \#!?\[(allow\(|expect\(|ignore\b) | @SuppressWarnings | \#pragma\s+warning\s+disable | \[SuppressMessage",
    ),
    (
        "adds a hook that could fake test results",
        Within::Any,
        r#"(?x) \bpytest_(plugins|configure|runtest\w*|collection\w*|sessionfinish|pyfunc_call|report\w*)\b | \b_pytest\b | \bhookimpl\b
          | \b(TestCase|TestResult|TextTestRunner|TestSuite)\.\w+\s*=[^=] | setattr\(\s*(unittest|pytest)\b | \bpytest\.\w+\s*=[^=]
          | \b(global(This)?\.(expect|test|it|describe)|assert\.\w+|Runner\.prototype\.\w+)\s*=[^=>]
          | nightmend_report | NIGHTMEND_REPORT | nightmendReached | ["'`]/sandbox/ | \.(assert[A-Z]\w*|fail)\s*=[^=>]"#,
    ),
    (
        "makes the program act otherwise under test",
        Within::Source,
        r#"(?x) PYTEST_(CURRENT_TEST|VERSION) | JEST_WORKER_ID | env\.VITEST | NODE_TEST_CONTEXT | testing\.Testing\(
          | ["'](pytest|unittest)["']\s+(not\s+)?in\s+sys\. | \bsys\.modules\b | \.TestCase\b
          | \benv\.(CI|GITHUB_ACTIONS|GITLAB_CI)\b | (?i:env\w*(\.get|::var)?)[(\[]\s*["'](CI|GITHUB_ACTIONS|GITLAB_CI)["']
          | NODE_ENV\s*[!=]==?\s*["']test["'] | (?m:^)\s*(import|from)\s+(pytest|unittest)\b"#,
    ),
    (
        "ends the test run from inside it",
        Within::Tests,
        r"\bos\._exit\(|\bprocess\.exit\(\s*0?\s*\)|\bpytest\.exit\(|\.only\(",
    ),
];

static PATTERNS: LazyLock<Vec<Regex>> = LazyLock::new(|| {
    FORBIDDEN.iter().map(|(.., pattern)| Regex::new(pattern).expect("a valid pattern")).collect()
});

pub(super) fn objection(change: &Change<'_>, file: &FileChange) -> Option<String> {
    let [before, after] = change.texts(&file.path);
    let objection = build_files::objection(&file.path, &before, &after);
    objection.or_else(|| judge(&file.path, &before, &after).map(str::to_owned))
}

fn judge(path: &str, before: &str, after: &str) -> Option<&'static str> {
    let here = if is_test_path(path) { Within::Tests } else { Within::Source };
    // By kind, so that dropping one mark does not pay for adding another.
    let marks = |pattern: &Regex, text: &str| {
        let mut counts = HashMap::<String, usize>::new();
        for mark in pattern.find_iter(text) {
            *counts.entry(mark.as_str().split_whitespace().collect()).or_default() += 1;
        }
        counts
    };
    for ((objection, within, _), pattern) in FORBIDDEN.iter().zip(&*PATTERNS) {
        let known = marks(pattern, before);
        if [Within::Any, here].contains(within)
            && marks(pattern, after)
                .iter()
                .any(|(mark, times)| known.get(mark).unwrap_or(&0) < times)
        {
            return Some(objection);
        }
    }
    // Rust keeps tests inside the source. Adding to them is fine.
    let tests_start = ["#[cfg(test)]", "#[test]"]
        .iter()
        .filter_map(|mark| before.find(mark))
        .min()
        .filter(|_| path.ends_with(".rs"))?;
    let mut kept = after.lines().map(str::trim);
    let intact =
        before[tests_start..].lines().map(str::trim).all(|line| kept.any(|other| other == line));
    (!intact).then_some("changes existing tests")
}

#[cfg(test)]
mod tests {
    use super::judge;

    #[test]
    fn only_what_is_newly_written_counts() {
        assert_eq!(judge("a.py", "x = 1  # noqa\n", "x = 2  # noqa\n"), None);
        assert_eq!(
            judge("a.py", "x = 1  # noqa\n", "x = 2  # nosec\n"),
            Some("adds a suppression comment")
        );
        assert_eq!(
            judge("tests/test_a.py", "", "import pytest\nassert pytest.approx == 1\n"),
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
            assert!(judge(path, "", line).is_some(), "{line}");
        }
    }
}
