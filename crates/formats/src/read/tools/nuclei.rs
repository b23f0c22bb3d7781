//! nuclei's JSON lines and JSON export, of versions 2 and 3.

use serde_json::Value;

use crate::read::format::{Form, Format};
use crate::read::json::Object;
use crate::read::rating::{rated, score_or_vector};
use crate::read::values::{filled, first, text, texts, whole};
use crate::read::{Record, RecordKind, ids};

pub const FORMAT: Format =
    Format { name: "nuclei", forms: &[Form::JsonRecords(recognises, record)] };

fn recognises(found: &Object) -> bool {
    found.has_any(&["template-id", "templateID", "template_id"])
        || (found.has("template") && found.has("matched"))
}

fn record(found: &Value) -> Record {
    // The earliest versions have no `info`.
    let info = found.get("info").unwrap_or(found);
    let class = &info["classification"];
    let id = first(["template-id", "templateID", "template_id", "template"].map(|key| &found[key]));
    let cvss = score_or_vector(&class["cvss-score"], &class["cvss-metrics"]);
    let title = match first([&found["matcher-name"], &found["matcher_name"]]) {
        "" => text(&info["name"]).to_owned(),
        matcher => format!("{}: {matcher}", text(&info["name"])),
    };
    let record = Record {
        cvss,
        advice: filled(text(&info["remediation"])),
        port: whole(&found["port"]),
        parameter: filled(text(&found["fuzzing_parameter"])),
        closed: (found["matcher-status"] == false).then(|| "passed".to_owned()),
        ..Record::of(RecordKind::Web, id, &title, rated(text(&info["severity"]), cvss))
    }
    .with_aliases(texts(&class["cve-id"]).chain([id]).flat_map(ids::advisories))
    .with_cwes(texts(&class["cwe-id"]));
    let place =
        first(["matched-at", "matched_at", "matched", "url", "host"].map(|key| &found[key]));
    if found["type"] == "file" { record.in_file(place) } else { record.at_address(place) }
}
