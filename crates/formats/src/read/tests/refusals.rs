//! What cannot be read whole is refused, with the cause.

use serde_json::json;

use super::fixtures::{OPENVAS_HEADER, OPENVAS_ROW, listed_reports, nuclei, openvas_xml};
use super::{imported, refusal};
use crate::read::MAX_REPORT_MB;

#[track_caller]
fn assert_refused(report: impl AsRef<[u8]>, cause: &str) {
    let said = refusal(report);
    assert!(said.starts_with(cause), "{said}");
}

#[test]
fn other_documents_are_unknown() {
    for other in [
        "{}",
        "[1, 2]",
        r#"{"name": "app", "dependencies": {"left": "1.0.0"}}"#,
        "<html><body><p>Sign in",
        "<project><results/></project>",
        "name,age\nAda,36\n",
        "Scan complete",
    ] {
        assert_refused(other, "is in no format that nightmend reads; those are: sarif, ");
    }
    assert_refused(b"PK\x03\x04\x00\x00", "is not text");
}

#[test]
fn an_error_in_place_of_results_is_not_a_clean_scan() {
    for error in [
        json!({"error": {"code": "ENOLOCK"}}),
        json!({"data": null, "errors": [{"type": "FORBIDDEN"}]}),
        json!({"message": "Bad credentials", "documentation_url": "https://docs.example"}),
    ] {
        assert_refused(error.to_string(), "holds an error message instead of results");
    }
}

#[test]
fn json_and_xml_are_cut_off_wherever_they_end_early() {
    let json = listed_reports().into_iter().map(|(.., report)| report.to_string());
    for report in json.chain([openvas_xml("")]) {
        for end in 1..report.len() {
            assert_refused(&report[..end], "is cut off at line 1");
        }
    }
}

#[test]
fn a_cut_last_line_refuses_json_lines_even_after_a_broken_one() {
    let line = nuclei("panel");
    assert_refused(format!("{line}\n{{\"templ"), "is cut off at line 2");
    assert_refused(format!("{line}\nbroken\n{line}\n{{\"templ"), "is cut off at line 4");
}

#[test]
fn a_table_is_cut_off_in_its_header_in_a_row_or_in_quotes() {
    assert_refused(OPENVAS_HEADER.trim_end_matches("ences"), "is cut off at line 1");
    assert_refused(format!("{OPENVAS_HEADER}\n{}", &OPENVAS_ROW[..20]), "is cut off at line 2");
    assert_refused(format!("{OPENVAS_HEADER}\n,,,,,,\"one\n"), "is cut off at line 2");
    assert_eq!(imported(OPENVAS_HEADER).count, 0);
}

#[test]
fn broken_syntax_is_refused_with_its_line() {
    assert_refused("{\"runs\": [\n  {},\n]}", "is not valid JSON at line 3");
    assert_refused("<bom>\n<a></b></bom>", "is not valid XML at line 2");
}

#[test]
fn nesting_ends_at_128_levels() {
    let json = |depth: usize| {
        format!(r#"{{"runs": [], "x": {}{}}}"#, "[".repeat(depth - 1), "]".repeat(depth - 1))
    };
    let xml = |depth: usize| {
        format!("<bom>{}{}</bom>", "<a>".repeat(depth - 1), "</a>".repeat(depth - 1))
    };
    assert_eq!((imported(json(128)).format, imported(xml(128)).format), ("sarif", "cyclonedx"));
    for deep in [json(129), xml(129), "[".repeat(1_000_000), "<a>".repeat(1_000_000)] {
        assert_refused(deep, "is nested more than 128 levels deep");
    }
}

#[test]
fn a_file_over_the_limit_is_refused_unread() {
    assert_refused(vec![0; ((MAX_REPORT_MB as usize) << 20) + 1], "is larger than 200 MB");
}

#[test]
fn declared_entities_are_not_expanded() {
    let declared = r#"<!DOCTYPE report [<!ENTITY word "expanded">]>"#;
    let read = imported(format!("{declared}{}", openvas_xml("").replace("&amp;", "&word;")));
    assert_eq!(read.records[0].title, "Weak &word; old");
}
