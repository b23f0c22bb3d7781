//! semgrep's JSON, of code and of dependencies.

use std::collections::BTreeSet;

use nightmend_core::Severity;
use serde_json::Value;

use crate::read::collector::Collector;
use crate::read::format::{Form, Format};
use crate::read::json::Object;
use crate::read::packages::{Component, ecosystem};
use crate::read::rating::rated;
use crate::read::record::clipped;
use crate::read::values::{first, items, text, texts};
use crate::read::versions::next_fix;
use crate::read::{Record, RecordKind};

pub const FORMAT: Format = Format { name: "semgrep", forms: &[Form::Json(recognises, read)] };

/// Why it skips a file that it was meant to read.
const GIVING_UP: [&str; 4] = [
    "analysis_failed_parser_or_internal_error",
    "exceeded_size_limit",
    "insufficient_permissions",
    "too_many_matches",
];

fn recognises(report: &Object) -> bool {
    let results = report.get("results");
    (results.is_empty_list() && report.has_any(&["errors", "paths"])) || results.any_has("check_id")
}

fn read(report: &Object, collector: &mut Collector) {
    collector.list(report.get("results"), |result| [record(result)]);
    for error in items(&report.value("errors")) {
        // Its messages quote the source, so only the kind of error is kept.
        let kind = texts(&error["type"]).next().unwrap_or("an error");
        collector.unread.push((text(&error["path"]).to_owned(), kind.to_owned()));
    }
    let paths = report.get("paths").object();
    collector.is_blank = paths.get("scanned").is_empty_list();
    paths.get("skipped").each(|skipped| {
        let skipped = skipped.value();
        if GIVING_UP.contains(&text(&skipped["reason"])) {
            collector.unread.push((text(&skipped["path"]).into(), text(&skipped["reason"]).into()));
        }
    });
    // It lists its rules only when it is run with `--time`.
    let rules = report.get("time").get("rules").value();
    let rules = items(&rules).map(|rule| first([rule, &rule["id"]]).to_owned());
    let rules = Some(BTreeSet::from_iter(rules)).filter(|rules| !rules.is_empty());
    collector.scanners.insert(FORMAT.name.to_owned(), rules);
}

fn record(result: &Value) -> Record {
    let (extra, metadata) = (&result["extra"], &result["extra"]["metadata"]);
    let record = Record {
        closed: (extra["is_ignored"] == true).then(|| "suppressed in the source".to_owned()),
        ..Record::new(
            text(&result["check_id"]),
            &without_source(extra),
            severity(text(&extra["severity"])),
            text(&result["path"]),
            &result["start"]["line"],
        )
    };
    let found = &extra["sca_info"]["dependency_match"];
    let record = if found.is_object() {
        dependency(record, found, metadata)
    } else if metadata["product"] == "secrets" || metadata["secret_type"].is_string() {
        record.into_secret()
    } else {
        record
    };
    record.with_cwes(texts(&metadata["cwe"]))
}

/// "INFO" is the older word for "LOW", and a note in semgrep's SARIF.
fn severity(word: &str) -> Severity {
    if word == "INFO" { Severity::Low } else { rated(word, None) }
}

/// A rule's message has the matched code put in for its metavariables. Short names are harmless.
fn without_source(extra: &Value) -> String {
    let mut message = text(&extra["message"]).to_owned();
    let bound = extra["metavars"].as_object().into_iter().flatten().take(50);
    let bound = bound.map(|(name, bound)| (name.as_str(), text(&bound["abstract_content"])));
    for (name, source) in [("…", text(&extra["lines"]).trim())].into_iter().chain(bound) {
        if source.len() >= 8 || (source.len() > 2 && source.starts_with(['"', '\''])) {
            message = clipped(&message, 100_000).replace(source, clipped(name, 30));
        }
    }
    message
}

fn dependency(record: Record, found: &Value, metadata: &Value) -> Record {
    let package = &found["found_dependency"];
    let (name, version) = (text(&package["package"]), text(&package["version"]));
    let fixes = items(&metadata["sca-fix-versions"]).map(|fix| text(&fix[name]));
    let id = first([&metadata["sca-vuln-database-identifier"], &metadata["cve"]]);
    Record {
        kind: RecordKind::Dependency,
        rule: if id.is_empty() { record.rule.clone() } else { id.to_owned() },
        fixed_in: next_fix(version, fixes),
        ..record
    }
    .at(text(&found["lockfile"]), &package["line_number"])
    .with_aliases(texts(&metadata["cve"]).chain(texts(&metadata["ghsa"])))
    .with_component(Component::new(ecosystem(text(&package["ecosystem"])), name, version))
}
