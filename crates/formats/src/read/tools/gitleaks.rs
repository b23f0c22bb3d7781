//! gitleaks 8, and earlier versions with their lower-case fields.

use nightmend_core::Severity;
use serde_json::Value;

use crate::read::Record;
use crate::read::format::{Form, Format};
use crate::read::json::Object;
use crate::read::values::{first, text};

pub const FORMAT: Format =
    Format { name: "gitleaks", forms: &[Form::JsonRecords(recognises, record)] };

fn recognises(leak: &Object) -> bool {
    leak.has("offender") || (leak.has("File") && leak.has_any(&["RuleID", "Secret", "Match"]))
}

fn record(leak: &Value) -> Record {
    let rule = first([&leak["RuleID"], &leak["rule"], &leak["Description"]]);
    let record = Record::secret(rule, Severity::High);
    match leak["File"].as_str() {
        Some(path) => record.at(path, &leak["StartLine"]),
        None => record.at(text(&leak["file"]), &leak["lineNumber"]),
    }
}
