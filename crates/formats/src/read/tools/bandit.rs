//! bandit's JSON.

use serde_json::Value;

use crate::read::collector::Collector;
use crate::read::format::{Form, Format};
use crate::read::json::Object;
use crate::read::rating::rated;
use crate::read::values::{items, text};
use crate::read::{Record, ids};

pub const FORMAT: Format = Format { name: "bandit", forms: &[Form::Json(recognises, read)] };

/// Their messages quote the password, and older versions give them no CWE.
const PASSWORD_TESTS: [&str; 3] = ["B105", "B106", "B107"];

fn recognises(report: &Object) -> bool {
    let results = report.get("results");
    (results.is_empty_list() && report.has_any(&["generated_at", "metrics"]))
        || results.any_has("test_id")
}

fn read(report: &Object, collector: &mut Collector) {
    collector.list(report.get("results"), |result| [record(result)]);
    for error in items(&report.value("errors")) {
        collector
            .unread
            .push((text(&error["filename"]).to_owned(), text(&error["reason"]).to_owned()));
    }
    // Beside the totals, each file that it read has its own.
    let mut entries = 0;
    report.get("metrics").each_field(|_, _| entries += 1);
    collector.is_blank =
        entries == 1 && report.get("metrics").get("_totals").get("loc").value() == 0;
}

fn record(result: &Value) -> Record {
    let test = text(&result["test_id"]);
    Record::new(
        test,
        text(&result["issue_text"]),
        rated(text(&result["issue_severity"]), None),
        text(&result["filename"]),
        &result["line_number"],
    )
    .with_cwes(ids::numbered_cwes(&result["issue_cwe"]["id"]))
    .with_cwes(PASSWORD_TESTS.contains(&test).then_some("CWE-259"))
}
