//! Reads what `go test -json` prints.

use std::collections::{HashMap, HashSet};

use nightmend_sandbox::Output;
use nightmend_testenv::{Messages, Status, TestRun};
use serde::Deserialize;

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct Event {
    action: String,
    #[serde(default)]
    package: String,
    #[serde(default)]
    test: String,
    #[serde(default)]
    output: String,
}

pub(super) fn read(output: Output, messages: &Messages) -> TestRun {
    let (mut events, mut plain, mut build_errors) = (Vec::new(), String::new(), Vec::new());
    for line in output.text.lines() {
        let event = serde_json::from_str::<Event>(line).ok();
        let said = event.as_ref().map_or(line, |event| event.output.trim_end());
        // Before Go 1.24 the compiler's complaints are not events.
        if event.as_ref().is_none_or(|event| event.action == "build-output")
            && said.contains(".go:")
        {
            build_errors.push(said.to_owned());
        }
        plain.extend([said, "\n"]);
        events.extend(event);
    }
    let mut run = TestRun::new(&Output { text: plain, ..output }, messages);
    let mut messages: HashMap<(&str, &str), &str> = HashMap::new();
    let mut with_failed_test = HashSet::new();
    for Event { action, package, test, output } in &events {
        let status = match action.as_str() {
            "pass" => Status::Passed,
            "fail" => Status::Failed,
            "skip" => Status::Skipped,
            _ if output.contains(".go:") || output.starts_with("panic:") => {
                messages.entry((package, test)).or_insert(output);
                continue;
            }
            _ => continue,
        };
        let message = messages.get(&(package.as_str(), test.as_str())).copied();
        if !test.is_empty() {
            with_failed_test.extend((status == Status::Failed).then_some(package));
            run.record(&format!("{package}::{test}"), status, message.unwrap_or_default());
        } else if status == Status::Failed && !with_failed_test.contains(package) {
            let cause = message.or(build_errors.first().map(String::as_str));
            run.record(package, Status::Broken, cause.unwrap_or_default());
        }
    }
    run
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::tests::{messages, outcomes, output};

    #[test]
    fn tests_are_named_by_package_and_a_package_that_does_not_build_is_broken() {
        let text = r#"{"Action":"build-output","ImportPath":"m/b","Output":"b/b.go:3:1: undefined: x\n"}
{"Action":"fail","Package":"m/b"}
{"Action":"pass","Package":"m","Test":"TestA/one"}
{"Action":"output","Package":"m","Test":"TestB","Output":"    m_test.go:9: got 2\n"}
{"Action":"fail","Package":"m","Test":"TestB"}
{"Action":"fail","Package":"m"}
{"Action":"skip","Package":"m/untested"}"#;
        let run = read(output(1, text), &messages());
        assert_eq!(outcomes(&run), [("m::TestA/one", [1, 0, 0]), ("m::TestB", [0, 1, 0])]);
        assert_eq!(run.tests["m::TestB"].message, "m_test.go:9: got 2");
        assert_eq!(Vec::from_iter(run.broken), [("m/b".into(), "b/b.go:3:1: undefined: x".into())]);
    }
}
