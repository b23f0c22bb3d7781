//! What nightmend writes, against the published schemas; and other tools' real reports, read.

use nightmend_formats::read;
use nightmend_testkit::samples::{SHELL_FLAW, token};
use nightmend_testkit::{World, required, succeed};
use proptest::prelude::*;
use proptest::sample::Index;
use proptest::test_runner::{Config, RngSeed, TestRunner};
use serde_json::Value;

use super::corpus;
use crate::expect::each;

const READERS: [(&str, read::Reader); 10] = [
    ("sarif", read::sarif),
    ("semgrep", read::semgrep),
    ("bandit", read::bandit),
    ("osv-scanner", read::osv_scanner),
    ("gitleaks", read::gitleaks),
    ("trufflehog", read::trufflehog),
    ("clamav", read::clamav),
    ("ruff", read::ruff),
    ("mypy", read::mypy),
    ("radon", read::radon),
];

fn violations(world: &World, schema: &str, document: &Value) -> String {
    world.write("../document.json", document.to_string());
    let mut python = world.command("python3");
    python
        .env("PYTHONPATH", required("NIGHTMEND_TEST_PYTHONPATH"))
        .args(["-c", include_str!("validate.py")]);
    succeed(python.arg(corpus("schemas").join(schema)).arg(world.path("document.json")))
}

#[test]
fn each_document_is_valid_and_says_only_what_was_checked() {
    let world = World::new();
    world.write("requirements.txt", "plain==1.0.0\nleft==1.0.0\nbystander==1.0.0\nloose\n");
    world.write(
        "web/package-lock.json",
        r#"{"packages": {"node_modules/@a/b": {"version": "1.0.0+x", "dev": true}}}"#,
    );
    world.write("odd [name] | <b>.py", format!("{SHELL_FLAW}A = '{}'\n", token("a")));
    world.write("nightmend.toml", "[[suppress]]\npackage = \"Left\"\nreason = \"*never* imported\"\njustification = \"vulnerable_code_not_in_execute_path\"\n");
    let written = |format: &str, schema: &str| {
        let [one, _] = [".", ". web"].map(|targets| {
            let mut document =
                world.nightmend(&format!("scan {targets} --format {format}")).expect(3).json();
            assert_eq!(violations(&world, schema, &document), "");
            let valid = document.clone();
            document["version"] = "none".into();
            assert_ne!(violations(&world, schema, &document), "");
            valid
        });
        one
    };
    let sarif = written("sarif", "sarif-schema-2.1.0.json");
    says!(sarif["runs"][0]["results"], "odd%20%5Bname%5D%20%7C%20%3Cb%3E.py", "suppressions");
    assert_eq!(read::sarif(&sarif.to_string()).unwrap().records.len(), 4);
    let bill = written("cyclonedx", "cyclonedx/bom-1.6.schema.json");
    says!(
        each(&bill["components"], "/purl"),
        "pkg:npm/%40a/b@1.0.0%2Bx",
        "pkg:pypi/bystander@1.0.0"
    );
    assert_eq!(each(&bill["compositions"], "/aggregate"), ["incomplete"]);
    let mut statuses =
        each(&written("openvex", "openvex_json_schema.json")["statements"], "/status");
    statuses.sort();
    assert_eq!(statuses, ["affected", "not_affected"]);
    says!(
        world.nightmend("scan . --format markdown").expect(3).stdout,
        "`odd [name] \\| <b>.py:5`",
        "\\*never\\* imported"
    );
    says!(world.nightmend("scan web --format openvex").expect(0).stderr, "none is written");
    says!(world.nightmend("list --format sarif").expect(2).error(), "only `scan` and `run`");
}

/// Each with its reader, its name and its number of records.
fn reports() -> Vec<(read::Reader, String, String, usize)> {
    let expected = std::fs::read_to_string(corpus("reports/expected.tsv")).unwrap();
    let rows = expected.lines().map(|row| row.split('\t').collect::<Vec<_>>());
    let known = rows.filter_map(|row| {
        let (_, reader) =
            READERS.iter().find(|(tool, _)| row[0].starts_with(&format!("reports/{tool}/")))?;
        let text = std::fs::read_to_string(corpus(row[0])).unwrap();
        Some((*reader, row[0].to_owned(), text, row.last()?.parse().unwrap()))
    });
    known.collect()
}

#[test]
fn real_reports_give_every_record_and_are_refused_when_cut_off() {
    let reports = reports();
    assert!(reports.len() >= 20);
    for (reader, name, text, records) in reports {
        assert_eq!(reader(&text).map(|report| report.records.len()), Ok(records), "{name}");
        assert!(
            reader(&text[..text.floor_char_boundary(text.trim_end().len() - 2)]).is_err(),
            "{name}"
        );
    }
}

#[test]
fn a_report_with_values_of_the_wrong_type_is_read_or_refused_by_every_reader() {
    let small = reports().into_iter().filter(|(.., text, _)| text.len() < 20_000);
    let small: Vec<Value> =
        small.filter_map(|(.., text, _)| serde_json::from_str(&text).ok()).collect();
    let wrong = prop::sample::select(vec!["null", "-1", "0", "1e99", "\"CWE-\"", "[[]]", "{}"]);
    let config =
        Config { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() };
    let cases = (any::<Index>(), prop::collection::vec(any::<Index>(), 0..8), wrong);
    let check = |(report, way, wrong): (Index, Vec<Index>, &str)| {
        let (mut report, mut pointer) = (report.get(&small).clone(), String::new());
        for step in way {
            match report.pointer(&pointer) {
                Some(Value::Array(items)) if !items.is_empty() => {
                    pointer += &format!("/{}", step.index(items.len()))
                }
                Some(Value::Object(fields)) if !fields.is_empty() => {
                    pointer += &format!(
                        "/{}",
                        fields
                            .keys()
                            .nth(step.index(fields.len()))
                            .unwrap()
                            .replace('~', "~0")
                            .replace('/', "~1")
                    )
                }
                _ => break,
            }
        }
        *report.pointer_mut(&pointer).unwrap() = serde_json::from_str(wrong).unwrap();
        let read = READERS.iter().filter_map(|(_, reader)| reader(&report.to_string()).ok());
        prop_assert!(read.flat_map(|report| report.records).all(|record| record.line >= 1));
        Ok(())
    };
    TestRunner::new(config).run(&cases, check).unwrap();
}
