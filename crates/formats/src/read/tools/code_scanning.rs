//! GitHub's code-scanning alerts, from its REST API.

use serde_json::{Value, json};

use super::{sarif, sarif_packages};
use crate::read::Record;
use crate::read::format::{Form, Format};
use crate::read::rating::rated;
use crate::read::values::{because, first, text, texts};

pub const FORMAT: Format = Format {
    name: "code-scanning",
    forms: &[Form::JsonRecords(|alert| alert.has("most_recent_instance"), record)],
};

fn record(alert: &Value) -> Record {
    let (rule, instance) = (&alert["rule"], &alert["most_recent_instance"]);
    let (place, state) = (&instance["location"], first([&alert["state"], &instance["state"]]));
    let record = Record {
        tool: text(&alert["tool"]["name"]).to_lowercase(),
        closed: (!matches!(state, "" | "open"))
            .then(|| because(state, text(&alert["dismissed_reason"]))),
        ..Record::new(
            text(&rule["id"]),
            first([&rule["description"], &rule["name"]]),
            rated(first([&rule["security_severity_level"], &rule["severity"]]), None),
            text(&place["path"]),
            &place["start_line"],
        )
    };
    let words = json!({
        "message": instance["message"]["text"],
        "help": rule["help"],
        "summary": rule["description"],
    });
    let record = sarif_packages::with_package(record, &words).with_cwes(texts(&rule["tags"]));
    sarif::sorted(record, sarif::kind_by_tags(&rule["tags"]))
}
