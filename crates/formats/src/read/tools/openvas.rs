//! OpenVAS and Greenbone reports, as XML and as CSV.

use nightmend_core::Severity;
use serde_json::Value;

use crate::read::collector::Collector;
use crate::read::error::Cause;
use crate::read::format::{Form, Format};
use crate::read::rating::{rated, score};
use crate::read::table::Header;
use crate::read::values::{filled, first, number, one_or_many, text, whole};
use crate::read::{Record, RecordKind, ids, xml};

pub const FORMAT: Format =
    Format { name: "openvas", forms: &[Form::Xml(is_report, read_xml), Form::Csv(&HEADER, row)] };

const HEADER: Header = Header { is_own: is_header, last_column: "otherreferences" };
const FALSE_POSITIVE_SCORE: f64 = -1.0;

fn is_report(root: &str, whole: &str) -> bool {
    matches!(root, "get_reports_response" | "get_results_response")
        || (root == "report" && whole.contains("<results"))
}

fn is_header(columns: &[String]) -> bool {
    let has = |names: [&str; 3]| columns.iter().any(|column| names.contains(&column.as_str()));
    has(["nvtname", "nvtoid", "nvt"]) && has(["ip", "host", "hostname"])
}

fn read_xml(whole: &str, collector: &mut Collector) -> Result<(), Cause> {
    // What a refused request is answered with has no list of results.
    collector.is_blank = !whole.contains("<result");
    let is_unfinished = |status: &str| !status.trim_start().starts_with("Done");
    if whole.split("<scan_run_status>").skip(1).any(is_unfinished) {
        collector.fail("its scan did not run to the end");
    }
    xml::each_element(
        whole,
        |parent, name| name == "result" && matches!(parent, "results" | "get_results_response"),
        |raw| collector.value(&raw, |raw| [result(raw)]),
    )
}

/// The score decides, since older versions have no word above "High".
fn rated_record(id: &str, name: &str, points: &Value, word: &str) -> Record {
    let severity = number(points).map_or_else(|| rated(word, None), Severity::from_cvss);
    let is_false =
        word.eq_ignore_ascii_case("false positive") || number(points) == Some(FALSE_POSITIVE_SCORE);
    Record {
        cvss: score(points),
        closed: is_false.then(|| "false positive".to_owned()),
        ..Record::of(RecordKind::Host, id, name, severity)
    }
}

/// From "443", "443/tcp" or "https (443/tcp)"; "general/tcp" has none.
fn port(written: &Value) -> Option<u16> {
    whole(&text(written).split('/').next()?.rsplit('(').next()?.into())
}

fn result(result: &Value) -> Record {
    let test = &result["nvt"];
    let points = result.get("severity").filter(|points| number(points).is_some());
    let tagged =
        text(&test["tags"]).split('|').find_map(|tag| tag.trim().strip_prefix("solution="));
    let references = one_or_many(&test["refs"]["ref"]).filter(|own| own["@type"] != "url");
    let references = references.map(|own| text(&own["@id"])).chain([text(&test["cve"])]);
    Record {
        host: filled(first([&result["host"], &result["host"]["hostname"]])),
        port: port(&result["port"]),
        quality: whole(&result["qod"]["value"]),
        advice: filled(text(&test["solution"])).or(tagged.and_then(filled)),
        ..rated_record(
            first([&test["@oid"], &test["name"]]),
            first([&test["name"], &result["name"]]),
            points.unwrap_or(&test["cvss_base"]),
            text(&result["threat"]),
        )
    }
    .with_aliases(references.flat_map(ids::advisories))
}

fn row(row: &Value) -> Record {
    let name = first([&row["nvtname"], &row["nvt"]]);
    Record {
        host: filled(first([&row["ip"], &row["host"], &row["hostname"]])),
        port: port(&row["port"]),
        quality: whole(&row["qod"]),
        advice: filled(text(&row["solution"])),
        ..rated_record(
            first([&row["nvtoid"], &row["oid"], &row["nvtname"], &row["nvt"]]),
            name,
            row.get("cvss").unwrap_or(&row["severity"]),
            first([&row["severity"], &row["threat"]]),
        )
    }
    .with_aliases(ids::advisories(first([&row["cves"], &row["cvereferences"]])))
}
