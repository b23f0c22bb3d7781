//! One odd record is reported, and the rest are kept.

use serde_json::json;

use super::fixtures::{
    OPENVAS_HEADER, OPENVAS_ROW, listed_reports, npm_audit, nuclei, openvas_xml,
};
use super::{imported, only_record};

#[test]
fn an_odd_item_of_a_list_is_named_in_every_format() {
    for (format, list, report) in listed_reports() {
        let good = only_record(&report);
        for odd in [json!(null), json!(7), json!("text"), json!({}), json!({"id": [true]})] {
            let mut report = report.clone();
            report.pointer_mut(list).unwrap().as_array_mut().unwrap().insert(0, odd.clone());
            let read = imported(report);
            assert_eq!((read.format, read.count, read.odd.len()), (format, 2, 1), "{odd}");
            assert!(read.odd[0].starts_with("record 1 "), "{format}: {:?}", read.odd);
            assert_eq!(read.records, std::slice::from_ref(&good), "{format}: {odd}");
        }
    }
}

#[test]
fn an_npm_entry_without_an_advisory_is_named() {
    let mut report = npm_audit();
    report["vulnerabilities"]["right"] = json!({"via": 7});
    let read = imported(report);
    assert_eq!((read.count, read.records.len()), (2, 1));
    assert_eq!(read.odd, ["record 2 names no advisory"]);
}

#[test]
fn a_broken_line_among_json_lines_is_one_odd_record() {
    let (first, last) = (nuclei("first"), nuclei("last"));
    for broken in [r#"{"template-id": "hal"#, "[INF] Templates loaded", "Scanning"] {
        for (report, place) in
            [(format!("{first}\n{broken}\n{last}\n"), 2), (format!("{broken}\n{first}\n{last}"), 1)]
        {
            let read = imported(report);
            let rules: Vec<_> = read.records.iter().map(|record| &record.rule).collect();
            assert_eq!(rules, ["first", "last"]);
            assert_eq!(read.odd, [format!("record {place} is not valid JSON")]);
        }
    }
}

#[test]
fn an_empty_xml_result_is_named() {
    let read = imported(openvas_xml("<result/>"));
    assert_eq!((read.count, read.records[0].title.as_str()), (2, "Weak & old"));
    assert_eq!(read.odd, ["record 1 has no fields that can be read"]);
}

#[test]
fn rows_without_a_test_or_with_slipped_cells_are_named() {
    let slipped = OPENVAS_ROW.replace("Weak ciphers", "Weak, old ciphers");
    let read = imported(format!("{OPENVAS_HEADER}\n{slipped}\n{OPENVAS_ROW}\nTotal,,2,,,,\n"));
    assert_eq!((read.count, read.records.len()), (3, 1));
    assert_eq!(
        read.odd,
        ["record 1 has more cells than there are columns", "record 3 has no rule id"]
    );
}

#[test]
fn the_list_of_odd_records_is_bounded() {
    let read = imported(format!("[{}{}]", nuclei("panel"), ",0".repeat(10_005)));
    assert_eq!((read.count, read.odd.len()), (10_006, 10_001));
    assert_eq!(read.odd[10_000], "5 more records are odd");
}
