//! TruffleHog 3, and version 2 with its `stringsFound`.

use nightmend_core::Severity;
use serde_json::Value;

use crate::read::Record;
use crate::read::format::{Form, Format};
use crate::read::json::Object;
use crate::read::values::{first, label, text};

pub const FORMAT: Format =
    Format { name: "trufflehog", forms: &[Form::JsonRecords(recognises, record)] };

fn recognises(found: &Object) -> bool {
    found.has_any(&["SourceMetadata", "DetectorName", "stringsFound"])
}

fn record(found: &Value) -> Record {
    let sources = found["SourceMetadata"]["Data"].as_object();
    let source = sources.and_then(|sources| sources.values().next()).unwrap_or(found);
    // A verified secret is known to work.
    let severity = if found["Verified"] == true { Severity::Critical } else { Severity::High };
    let rule = match first([&found["DetectorName"], &found["reason"]]) {
        "" => label(&found["DetectorType"]),
        name => name.to_owned(),
    };
    let path = source["file"].as_str().unwrap_or(text(&source["path"]));
    Record::secret(&rule, severity).at(path, &source["line"])
}
