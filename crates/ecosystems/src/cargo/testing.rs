//! Reads what `cargo test` prints.

use nightmend_packages::pattern;
use nightmend_testenv::{Status, TestRun};

pub(super) fn read_libtest(run: &mut TestRun, text: &str) {
    let (mut suite, mut started) = (String::new(), None);
    for line in text.lines() {
        if let Some(found) =
            pattern!(r"^\s+(?:Running (?:unittests )?(\S+) \(.*/([^/]+)-\w+\)|Doc-tests (\S+))$")
                .captures(line)
        {
            suite = found.get(3).map_or_else(
                || format!("{}/{}", &found[2], &found[1]),
                |name| format!("{}/docs", name.as_str()),
            );
            started = None;
        }
        // What a test's own children print can come between its name and its outcome.
        let mut outcome = line;
        if let Some(found) = pattern!(r"^test (.+?)(?: \(line \d+\))?(?: - (?:should panic|compile fail|compile))? \.\.\. (.*)$").captures(line) {
            started = Some(format!("{suite}::{}", &found[1]));
            outcome = found.get(2).map_or("", |rest| rest.as_str());
        }
        let status = match outcome {
            "ok" => Status::Passed,
            "FAILED" => Status::Failed,
            _ if outcome.starts_with("ignored") => Status::Skipped,
            _ => continue,
        };
        if let Some(name) = started.take() {
            run.record(&name, status, "");
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::tests::{messages, outcomes, output};

    #[test]
    fn names_carry_their_suite_and_no_line_number() {
        let mut run = TestRun::new(&output(0, ""), &messages());
        read_libtest(
            &mut run,
            "     Running unittests src/lib.rs (/t/debug/deps/app-0a1b)\n\nrunning 3 tests\ntest a::x ... ok\n\
             test b - should panic ... noise\nFAILED\ntest c ... ignored, slow\ntest result: FAILED. 1 passed\n\
             \x20  Doc-tests app\ntest src/lib.rs - f (line 3) ... ok\ntest src/lib.rs - f (line 9) ... ok\n",
        );
        let expected = [
            ("app/docs::src/lib.rs - f", [2, 0, 0]),
            ("app/src/lib.rs::a::x", [1, 0, 0]),
            ("app/src/lib.rs::b", [0, 1, 0]),
            ("app/src/lib.rs::c", [0, 0, 1]),
        ];
        assert_eq!(outcomes(&run), expected);
    }
}
