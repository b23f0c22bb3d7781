//! Damaged reports are read or refused, and never panic.

use proptest::prelude::*;
use proptest::sample::{Index, select};
use serde_json::{Value, json};

use super::fixtures::{all_reports, listed_reports};
use crate::read::import;

const SPLICES: [&str; 14] =
    ["", "\"", "{", "}", "[", "]", ",", "\n", "<", ">", "&", "\0", "é", "\\ud800"];

fn stray_values() -> Vec<Value> {
    let texts = ["", "é", "@", "file:/é", "http://é:@/", "pkg:é/@", "CVSS:3.1/é", "CVSS:4.0/AV:N"];
    let others = [json!(null), json!(-1), json!(1e308), json!(u64::MAX), json!([[]]), json!({})];
    texts.map(Value::from).into_iter().chain(others).collect()
}

fn pointers(value: &Value, own: String) -> Vec<String> {
    let inner: Vec<(String, &Value)> = match value {
        Value::Array(list) => list.iter().enumerate().map(|(i, v)| (i.to_string(), v)).collect(),
        Value::Object(fields) => fields.iter().map(|(name, v)| (name.clone(), v)).collect(),
        _ => Vec::new(),
    };
    let below = inner.into_iter().flat_map(|(step, v)| pointers(v, format!("{own}/{step}")));
    below.chain([own.clone()]).collect()
}

fn assert_read_or_refused(report: &[u8]) {
    match import(report) {
        Ok(read) => {
            assert!(read.records.iter().all(|record| !record.rule.is_empty() && record.line > 0));
        }
        Err(refusal) => assert!(refusal.to_string().contains("; "), "{refusal} gives no way on"),
    }
}

#[test]
fn any_value_may_be_of_another_kind() {
    for (.., report) in listed_reports() {
        for pointer in pointers(&report, String::new()) {
            for stray in stray_values() {
                let mut damaged = report.clone();
                *damaged.pointer_mut(&pointer).unwrap() = stray;
                assert_read_or_refused(damaged.to_string().as_bytes());
            }
        }
    }
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 2_000,
        rng_seed: prop::test_runner::RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn any_bytes_may_be_replaced(
        report in select(all_reports()),
        edits in prop::collection::vec((any::<Index>(), 0..6_usize, select(&SPLICES[..])), 1..4),
    ) {
        let mut report = report.into_bytes();
        for (place, length, splice) in edits {
            let start = place.index(report.len());
            report.splice(start..(start + length).min(report.len()), splice.bytes());
        }
        assert_read_or_refused(&report);
    }
}
